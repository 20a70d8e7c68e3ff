"""From a tracker's named tools to a recording of the scope."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from haustra.errors import HaustraError
from haustra.scope.faults import FARTHEST_MM
from haustra.scope.recording import Recording
from haustra.storage.files import number_order


def recording_of_tools(
    path: Path, time_s: np.ndarray, tracker_from_tool: Mapping[str, np.ndarray]
) -> Recording:
    """Each tool has (frames, 4, 4) poses, NaN where missing, whose z axis lies along the shaft.

    The first whose name has "reference" in it is on the patient; the others are the scope's, in number order.
    A frame that repeats the time of the one before is dropped.
    """
    new = np.diff(time_s, prepend=-np.inf) != 0
    poses = {
        name: np.where((np.abs(matrices) < FARTHEST_MM).all(axis=(1, 2), keepdims=True), matrices, np.nan)[
            new
        ]
        for name, matrices in tracker_from_tool.items()
    }
    reference = next((poses.pop(name) for name in list(poses) if "reference" in name.casefold()), None)
    if not poses or not len(time_s):
        raise HaustraError(
            f"{path}: it holds no poses of a scope's sensors. Record with the tools connected."
        )
    sensors = tuple(sorted(poses, key=number_order))
    matrices = np.stack([poses[name] for name in sensors], axis=1)
    return Recording(
        path.name.split(".igs.")[0].removesuffix(path.suffix),
        sensors,
        (time_s[new] - time_s[0]).round(9),
        position_mm=matrices[..., :3, 3],
        direction=matrices[..., :3, 2],
        tracker_from_reference=reference,
    )
