"""Poses from an OpenIGTLink server, such as PLUS in front of an NDI Aurora.

pyigtl's client keeps only the newest message of each name, so the socket is read here: what is not read yet
waits in order, and no frame is lost.
"""

import socket
import time
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from urllib.parse import urlsplit

import numpy as np

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.scope.faults import FaultFilter
from haustra.scope.igtl_messages import NAME_BYTES, PoseDecoder, ToolPose, cut_name, tracking_request
from haustra.scope.igtl_server import TRACKER_PORT
from haustra.scope.recording import Poses, Recording
from haustra.scope.tools import MISSING, ToolRoles, assign_roles, check_distinct, split_name
from haustra.storage import limits
from haustra.storage.files import number_order

QUIET_S = 0.25  # After this long with no pose, a frame with every sensor missing is given.
DEAD_S = 5.0  # After this long, the connection is made anew: a pulled cable closes nothing.
SAME_FRAME_S = 0.002  # PLUS gives one frame's tools one stamp; other servers stamp each as it is sent.
DISCOVERY_FRAMES = 10

Tools = dict[str, np.ndarray]
"""One frame's (4, 4) poses by name."""


def is_link(source: str) -> bool:
    return source.startswith("igtl://")


class TrackerLink:
    """A live tracker. It connects when `frames` is iterated, and reconnects by itself.

    Args:
        address: `igtl://HOST:PORT`.
        sensors: The names of the scope's tools or transforms, tip first. By default they are the numbered
            tools, from 1. One that first appears late then takes its place, so frames may gain rows.

    Raises:
        HaustraError: The address is malformed, or two of the names cannot be told apart.
    """

    def __init__(self, address: str, sensors: Sequence[str] = ()) -> None:
        try:
            parts = urlsplit(address)
            self._address = parts.hostname or "127.0.0.1", parts.port or TRACKER_PORT
        except ValueError:
            raise HaustraError(f"{address}: write the tracker's address as igtl://HOST:PORT.") from None
        check_distinct(sensors)
        self._whole_names = {cut_name(name): name for name in sensors}
        if len(self._whole_names) < len(sensors):
            raise HaustraError(
                f"OpenIGTLink cuts names to {NAME_BYTES} characters, and two of {', '.join(sensors)} are "
                "then the same. Give the tools shorter names in the server."
            )
        self._where, self._chosen = address, tuple(sensors)
        self.sensors = self._chosen
        """The ids of the last frame's sensors, tip first."""
        self._until_s = np.inf

    def frames(self, seconds: float | None = None) -> Iterator[Poses]:
        """Every frame, timed from the first; through silence and reconnection, until `seconds` or `stop`."""
        self._until_s = time.monotonic() + (np.inf if seconds is None else seconds)
        timed = self._timed()
        first = list(islice(timed, 1 if self._chosen else DISCOVERY_FRAMES))
        if not first:
            return
        names = {name for _, tools in first for name in tools}
        roles = self._roles(names, None)
        faults = FaultFilter(len(self.sensors))
        for time_s, tools in chain(first, timed):
            if not tools.keys() <= names:
                names.update(tools)
                before, roles = self.sensors, self._roles(names, roles)
                faults = faults if self.sensors == before else FaultFilter(len(self.sensors))
            matrices = np.array([tools.get(name, MISSING) for name in roles.sensors.values()] or [MISSING])
            yield faults(Poses(time_s, matrices[:, :3, 3], matrices[:, :3, 2], roles.reference_pose(tools)))

    def stop(self) -> None:
        """End `frames` within `QUIET_S`. Any thread may call this."""
        self._until_s = -np.inf

    def recording(self, frames: Sequence[Poses]) -> Recording:
        """The frames as one recording, with the sensors numbered from 1."""
        values = np.full((2, len(frames), len(self.sensors), 3), np.nan)
        references = np.full((len(frames), 4, 4), np.nan)
        for frame, poses in enumerate(frames):
            values[:, frame, : len(poses.direction)] = poses.position_mm, poses.direction
            if poses.tracker_from_reference is not None:
                references[frame] = poses.tracker_from_reference
        return Recording(
            "live",
            tuple(str(number + 1) for number in range(len(self.sensors))),
            np.array([poses.time_s for poses in frames]),
            values[0],
            values[1],
            tracker_from_reference=references if np.isfinite(references).any() else None,
        )

    def _roles(self, names: Collection[str], before: ToolRoles | None) -> ToolRoles:
        """Once a sensor has been seen, the coordinates stay as they are."""
        frame = before.frame if before and any(before.sensors.values()) else None
        roles = assign_roles(sorted(names, key=number_order), self._chosen, frame)
        self.sensors = tuple(roles.sensors) or ("1",)
        roles.announce(self._where)
        if unseen := [sensor for sensor, name in roles.sensors.items() if not name]:
            log.warning("%s: not seen yet: sensor %s.", self._where, ", ".join(unseen))
        for name in roles.sensors.values():
            frameless = name.removeprefix(split_name(name)[0]) in ("", "To")
            if roles.reference and frameless and len(name.encode()) == NAME_BYTES:
                raise HaustraError(
                    f"{self._where}: OpenIGTLink has cut the name {name}, so it may be in the tracker's "
                    "coordinates or in the reference's. Give the whole names with --sensor, tip first."
                )
        return roles

    def _timed(self) -> Iterator[tuple[float, Tools]]:
        """Time follows the server's stamps. Where they stop or go back, it follows this computer's clock."""
        time_s, zero_s, last_s = None, 0.0, 0.0
        for stamp_s, tools in self._stamped():
            now_s = time.monotonic()
            if time_s is None and not tools:
                continue
            if time_s is not None and tools and time_s + 1e-6 < stamp_s - zero_s < time_s + DEAD_S:
                time_s = round(stamp_s - zero_s, 6)
            else:
                time_s = 0.0 if time_s is None else round(time_s + max(now_s - last_s, 1e-4), 6)
                zero_s = stamp_s - time_s if tools else zero_s
            last_s = now_s
            yield time_s, tools

    def _stamped(self) -> Iterator[tuple[float, Tools]]:
        """A frame ends at a repeated name or a later stamp; or, with no wait, once it has every tool."""
        tools: Tools = {}
        stamp_s, expected = 0.0, set[str]()
        second_s, first_stamp_s, count = -np.inf, 0.0, 0
        for batch in self._batches():
            for pose in batch:
                # Both clocks must agree, so that a backlog or a hastened replay is not taken for a flood.
                if time.monotonic() > second_s + 1 or abs(pose.stamp_s - first_stamp_s) > 1:
                    second_s, first_stamp_s, count = time.monotonic(), pose.stamp_s, 0
                limits.POSE_RATE.check(count := count + 1, self._where)
                name = self._whole_names.get(pose.name, pose.name)
                if name in tools or (tools and pose.stamp_s > stamp_s + SAME_FRAME_S):
                    expected.update(tools)
                    yield stamp_s, tools
                    tools = {}
                stamp_s = stamp_s if tools else pose.stamp_s
                tools[name] = pose.matrix
                limits.SENSORS.check(max(len(expected), len(tools)), self._where)
            if not batch or (expected and tools.keys() >= expected):
                expected.update(tools)
                yield stamp_s, tools
                tools = {}

    def _batches(self) -> Iterator[list[ToolPose]]:
        """The poses that arrive together. None at all stands for `QUIET_S` without a pose."""
        complained = False
        while time.monotonic() < self._until_s:
            try:
                with socket.create_connection(self._address, QUIET_S) as connection:
                    log.info("Connected to %s", self._where)
                    complained = False
                    yield from self._read(connection)
            except OSError as error:
                if not complained:
                    log.warning("%s: %s. Trying again.", self._where, error.strerror or error)
                complained = True
            time.sleep(QUIET_S)
            yield []

    def _read(self, connection: socket.socket) -> Iterator[list[ToolPose]]:
        decoder, asked = PoseDecoder(self._where), False
        heard_s = posed_s = time.monotonic()
        while time.monotonic() < self._until_s:
            batch: list[ToolPose] = []
            try:
                if not (chunk := connection.recv(1 << 16)):
                    raise ConnectionError("the server closed the connection")
                batch = list(decoder.feed(chunk))
                heard_s = time.monotonic()
            except TimeoutError:
                if time.monotonic() - heard_s > DEAD_S:
                    raise
            if batch or time.monotonic() - posed_s >= QUIET_S:
                yield batch
                posed_s = time.monotonic()
                if not decoder.kind and not asked:
                    connection.sendall(tracking_request())
                    asked = True
