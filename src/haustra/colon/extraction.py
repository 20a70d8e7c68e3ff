"""From a scan to a colon, or to the reason why it holds no whole one."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import ndimage

from haustra.colon.anatomy import Colon
from haustra.colon.centerline import Trace, trace_centerline
from haustra.colon.landmarks import find_junctions
from haustra.colon.lumen import find_lumen
from haustra.colon.volume import Volume
from haustra.errors import HaustraError

SHORTEST_MM = 700.0  # Adult colons measure 1 to 3 m on CT.
LONG_MM = 2500.0  # The mean on CT is 1,890.
SHORTEST_REMNANT_MM = 250.0
SMALLEST_FRAME_MM = 80.0  # From side to side, and from the anus up.
FARTHEST_BRIDGE_MM = 160.0  # Sought even when it is then refused, to say how long the gap is.
CUT_MM2 = 300.0  # Lumen on a face of the scan. A mask that was merely cropped tight touches with less.
DEEP_FOLDS = 0.25  # Every fold then looks like the way into small bowel. Inflated colons have about 0.15.
FACES = ("bottom", "front", "right side", "top", "back", "left side")


def extract_colon(
    scan: Volume, landmarks: Mapping[str, np.ndarray], max_gap_mm: float, label: int | None = None
) -> tuple[Colon, Volume]:
    """The colon and its lumen. Errors say what is wrong, and leave it to the caller to say where."""
    lumen = find_lumen(scan, label)
    reach_mm = max(max_gap_mm, FARTHEST_BRIDGE_MM)
    trace = trace_centerline(lumen, landmarks.get("anus"), landmarks.get("cecum"), reach_mm)
    notes = _check_faces(lumen, trace)
    _check_course(trace, trusted="cecum" in landmarks)
    colon = Colon(
        trace.centerline, trace.radius_mm, trace.bridged, find_junctions(trace.centerline, landmarks)
    )
    for (stretch,) in ndimage.find_objects(ndimage.label(trace.bridged)[0]):
        start_mm, end_mm = trace.centerline.arc_mm[stretch][[0, -1]]
        where = f"{start_mm:.0f} mm from the anus ({colon.segment(start_mm)})"
        gap = f"{end_mm - start_mm:.0f} mm, starting {where}"
        if end_mm - start_mm > max_gap_mm:
            raise HaustraError(
                f"this is not a whole colon: its lumen is missing for {gap}. "
                f"Use the other scan position, or bridge it with --max-gap {end_mm - start_mm + 5:.0f}."
            )
        notes.append(f"The lumen is collapsed or missing for {gap}. It is bridged by a straight line.")
    if trace.left_out_mm3 > 0.1 * trace.lumen.voxels.sum() * lumen.voxel_mm3:
        if trace.narrowing > DEEP_FOLDS:
            raise HaustraError(
                f"its folds are so deep that the course may miss a part: {trace.left_out_mm3 / 1000:.0f} ml "
                "of lumen lies off it. Give a mask of the colon alone, with its folds smoothed."
            )
        notes.append(
            f"{trace.left_out_mm3 / 1000:.0f} ml of lumen was left out as stomach or small bowel. "
            "Check in the preview that the centerline reaches the cecum."
        )
    if colon.length_mm > LONG_MM:
        notes.append("The course is unusually long. Check in the preview that it takes in no small bowel.")
    return replace(colon, notes=tuple(notes)), trace.lumen


def _check_faces(lumen: Volume, trace: Trace) -> list[str]:
    """Notes on where the scan's edge cuts the colon. Raises if the colon's course leaves the scan."""
    own = trace.lumen
    distances_mm = lumen.distance_to_faces_mm(own.to_lps(np.argwhere(own.voxels)[::3]))
    spacing_mm = np.tile(lumen.spacing_mm, 2)
    cuts_mm2 = 3 * (distances_mm < spacing_mm / 2).sum(axis=0) * lumen.voxel_mm3 / spacing_mm
    notes = []
    if cuts_mm2[0] > CUT_MM2 / 3:
        notes.append("The scan cuts the rectum off. The centerline starts at the cut, not at the anus.")
    for face in np.flatnonzero(cuts_mm2[1:] > CUT_MM2) + 1:
        if trace.bridged.any():
            raise HaustraError(
                f"this is not a whole colon: the {FACES[face]} of the scan cuts it off, and it is in pieces. "
                "Use a scan that covers it from the anus to both flexures."
            )
        notes.append(f"The {FACES[face]} of the scan cuts into the colon. The centerline may be short there.")
    return notes


def _check_course(trace: Trace, trusted: bool) -> None:
    """A cecum that the user gave is `trusted`: after surgery, or with situs inversus, a colon runs
    otherwise."""
    left_mm, _, up_mm = (trace.centerline.points_mm - trace.centerline.points_mm[0]).T
    length_mm = trace.centerline.length_mm
    if length_mm < SHORTEST_REMNANT_MM:
        raise HaustraError(
            f"this is not a colon: its lumen is only {length_mm:.0f} mm long. Check the file and "
            "the landmarks."
        )
    if trusted:
        return
    if length_mm > LONG_MM:
        end = ", ".join(f"{value:.0f}" for value in trace.centerline.points_mm[-1])
        raise HaustraError(
            f"its course is {length_mm:.0f} mm long, so it may run on into small bowel: few colons pass "
            f"{LONG_MM:.0f}. Mark the cecum and give it with --landmarks. It now ends at {end} in LPS."
        )
    if length_mm < SHORTEST_MM:
        fault = f"its course is {length_mm:.0f} mm long, and a colon has at least {SHORTEST_MM:.0f}"
    elif min(np.ptp(left_mm), up_mm.max()) < SMALLEST_FRAME_MM:
        fault = "it does not frame the abdomen"
    elif up_mm[-1] > up_mm.max() - 30 or left_mm[-1] > left_mm.max() - np.ptp(left_mm) / 4:
        fault = "it ends at the top or the left of the abdomen, not at a cecum"
    elif (up_mm - left_mm).argmax() < (up_mm + left_mm).argmax():
        fault = (
            "it reaches the hepatic flexure before the splenic one, so a part is missing or it is mirrored"
        )
    else:
        return
    raise HaustraError(
        f"this is not a whole colon: {fault}. If it is all that the patient has, mark its end as "
        "the cecum in --landmarks."
    )
