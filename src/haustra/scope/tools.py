"""Which of a tracker's named tools are the scope's sensors, in what order, and which is on the patient.

Files and live links decide here alike. PLUS names a transform `<Tool>To<Frame>`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.scope.recording import Recording
from haustra.storage import limits

TRACKER, REFERENCE = "Tracker", "Reference"
MOST_PLACES = 32  # No tracker has more sensors, so a higher number is a serial number and no place.
NUMBERED = re.compile(r"(\D*)(\d{1,9})")
MISSING = np.full((4, 4), np.nan)


@dataclass(frozen=True)
class ToolRoles:
    sensors: dict[str, str]
    """Each sensor's id, tip first, with the name of its transform; that is empty if it has none."""
    reference: str
    """The name of the transform of the sensor on the patient, if one is needed and there."""
    frame: str
    """The coordinates of the sensors' poses."""
    left_out: tuple[str, ...]

    def reference_pose(self, poses: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """Poses in the reference's frame already follow the patient: there, the reference never moves."""
        return np.eye(4) if self.frame == REFERENCE else poses.get(self.reference)

    def announce(self, where: object) -> None:
        log.info("%s: sensors, tip first: %s", where, ", ".join(self.sensors) or "none")
        if self.left_out:
            log.warning(
                "%s: %d left out: %s. To choose the scope's sensors, name them with --sensor, tip first.",
                *(where, len(self.left_out), ", ".join(self.left_out)),
            )


def assign_roles(names: Sequence[str], chosen: Sequence[str] = (), frame: str | None = None) -> ToolRoles:
    """From the names of transforms. `chosen` are the sensors, tip first, by tool or by transform.

    Unless `frame` is given, it is the one that has the most sensors.
    """
    by_frame: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        tool, parent = split_name(name)
        by_frame[parent][tool] = name

    def sensors(parent: str) -> dict[str, str]:
        tools = by_frame[parent]
        if chosen:
            known = {**tools, **{name: name for name in tools.values()}}
            return {name: known.get(name, "") for name in chosen}
        candidates = [
            tool for tool in tools if not _is_reference(tool) and (tool != TRACKER or tool == parent)
        ]
        return {tool: tools.get(tool, "") for tool in _tip_first(candidates)}

    def reference(parent: str) -> str:
        found = (name for tool, name in by_frame[parent].items() if _is_reference(tool))
        return next((name for name in found if name not in sensors(parent).values()), "")

    def merit(parent: str) -> tuple[int, bool, bool, bool]:
        count = sum(map(bool, sensors(parent).values()))
        return count, parent == TRACKER and bool(reference(parent)), parent == REFERENCE, parent == TRACKER

    frame = frame or max(list(by_frame), key=merit, default=TRACKER)
    used = {split_name(name)[0] for name in (*sensors(frame).values(), reference(frame))}
    if frame == REFERENCE:
        used.update(tool for tool in by_frame[TRACKER] if _is_reference(tool))
    left_out = tuple(name for name in names if split_name(name)[0] not in used)
    return ToolRoles(sensors(frame), reference(frame), frame, left_out)


def split_name(name: str) -> tuple[str, str]:
    """A transform's tool and frame. OpenIGTLink may have cut the frame's name short."""
    match = re.fullmatch(r"(.+?)To([A-Z].*|)", name)
    tool, frame = match.groups() if match else (name, "")
    if TRACKER.startswith(frame):
        return tool, TRACKER
    return tool, REFERENCE if REFERENCE.startswith(frame) or _is_reference(frame) else frame


def _is_reference(tool: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W\d_]+", " ", tool).casefold()
    return bool(re.search(r"reference|\bref\b|^patient$", words))


def _tip_first(tools: Sequence[str]) -> list[str]:
    """The largest series of numbered tools, so that no stylus joins the scope, behind any tool named Tip."""
    tips = [
        tool
        for tool in tools
        if re.search("tip|distal", tool, re.I)
        and not re.search(r"stylus|pointer|needle|probe|\d", tool, re.I)
    ]
    stems = {tool: match[1] for tool in tools if (match := NUMBERED.match(tool))}
    if not stems:
        return [*tips, *(tool for tool in tools if tool not in tips)]
    stem = Counter(stems.values()).most_common(1)[0][0]
    series = in_their_places([tool for tool in stems if stems[tool] == stem])
    return [*tips, *series[bool(tips) and series[0] not in tools :]]


def in_their_places(ids: Sequence[str]) -> list[str]:
    """A series such as 2, 3, 5 with an id for each sensor that it lacks: 1, 2, 3, 4, 5. Other ids stay."""
    matches = [match for name in ids if (match := NUMBERED.match(name))]
    by_number = {int(match[2]): match.string for match in matches}
    if len(by_number) < len(ids) or len({match[1] for match in matches}) != 1 or max(by_number) > MOST_PLACES:
        return list(ids)
    places = range(min(1, *by_number), max(by_number) + 1)
    return [by_number.get(number, f"{matches[0][1]}{number}") for number in places]


def recording_of_tools(
    path: Path, time_s: np.ndarray, poses: Mapping[str, np.ndarray], chosen: Sequence[str] = ()
) -> Recording:
    """Each named transform has (frames, 4, 4) poses, NaN where missing, whose z axis lies along the shaft.

    A frame that repeats the time of the one before is dropped.
    """
    roles = assign_roles(list(poses), chosen)
    if unknown := [name for name in chosen if not roles.sensors[name]]:
        tools = dict.fromkeys(split_name(name)[0] for name in poses)
        raise no_such_sensor(path, unknown, [tool for tool in tools if not _is_reference(tool)])
    if not roles.sensors or not len(time_s):
        raise HaustraError(
            f"{path}: it holds no poses of a scope's sensors. Record with the tools connected."
        )
    roles.announce(path)
    limits.ROWS.check(len(roles.sensors) * len(time_s), path)
    new = np.diff(time_s, prepend=-np.inf) != 0

    def each_frame(pose: np.ndarray) -> np.ndarray:
        return np.broadcast_to(pose, (len(time_s), 4, 4))[new]

    matrices = np.stack([each_frame(poses.get(name, MISSING)) for name in roles.sensors.values()], axis=1)
    reference = roles.reference_pose(poses)
    return Recording(
        path.name.split(".igs.")[0].removesuffix(path.suffix),
        tuple(roles.sensors),
        (time_s[new] - time_s[0]).round(9),
        position_mm=matrices[..., :3, 3],
        direction=matrices[..., :3, 2],
        tracker_from_reference=None if reference is None else each_frame(reference),
    )


def no_such_sensor(path: Path, unknown: Sequence[str], known: Sequence[str]) -> HaustraError:
    return HaustraError(f"{path}: it has no sensor {', '.join(unknown)}. Choose from: {', '.join(known)}.")


def check_distinct(sensors: Sequence[str]) -> None:
    if len(set(sensors)) < len(sensors):
        raise HaustraError(f"--sensor names a sensor twice: {', '.join(sensors)}. Name each once, tip first.")
