"""A plausible colon from a seed."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from haustra.colon.anatomy import Colon, Target
from haustra.geometry.curves import Curve, evenly, nearest_arc

# Left, posterior and up from the anus in mm, and how far each place varies between people.
COURSE = np.array(
    [
        [0, 0, 0, 0],
        [0, -8, 35, 0],
        [0, 22, 75, 4],
        [-5, 10, 125, 5],
        [-15, -25, 150, 6],  # Rectosigmoid junction.
        [-50, -70, 125, 12],
        [-45, -115, 175, 16],
        [5, -125, 215, 20],
        [40, -115, 150, 16],
        [55, -80, 105, 12],
        [100, -80, 150, 8],  # Descending-sigmoid junction.
        [120, -40, 220, 6],
        [125, -15, 310, 6],
        [112, -25, 400, 10],  # Splenic flexure.
        [88, -85, 385, 10],
        [75, -130, 305, 16],
        [20, -150, 250, 22],
        [-45, -145, 275, 18],
        [-68, -110, 345, 10],
        [-105, -65, 355, 8],  # Hepatic flexure.
        [-118, -55, 280, 6],
        [-108, -80, 195, 8],  # Ileocecal valve.
        [-85, -100, 140, 10],
    ],
    dtype=float,
)
JUNCTION_ROWS = [4, 10, 13, 19, 21]
RADII_MM = (21.0, 14.0, 16.0, 21.0, 25.0, 27.0)  # By segment.
TARGETS = 3


def synthetic_colon(seed: int) -> Colon:
    """With a polyp each in its first, second and last third."""
    random = np.random.default_rng(seed)
    course_mm = (COURSE[:, :3] + COURSE[:, 3:] * random.normal(size=(len(COURSE), 3))) * random.uniform(
        0.92, 1.1, 3
    )
    chords = Curve.through(course_mm)
    centerline = evenly(
        CubicSpline(chords.arc_mm, course_mm, bc_type="natural")(np.arange(0, chords.length_mm))
    )
    junctions_mm = np.array([nearest_arc(centerline, point_mm)[0] for point_mm in course_mm[JUNCTION_ROWS]])
    arc_mm = centerline.arc_mm
    radius_mm = gaussian_filter1d(np.take(RADII_MM, np.searchsorted(junctions_mm, arc_mm)), 15)
    radius_mm *= random.uniform(0.85, 1.1) * np.interp(arc_mm, [0, 60], [0.35, 1])
    targets = []
    for number in range(TARGETS):
        index = int(len(arc_mm) * (number + random.uniform(0.3, 0.8)) / TARGETS)
        across = np.cross(
            centerline.points_mm[index + 1] - centerline.points_mm[index], random.normal(size=3)
        )
        position_mm = centerline.points_mm[index] + across * radius_mm[index] / np.linalg.norm(across)
        targets.append(Target(f"target {number + 1}", tuple(position_mm.tolist()), float(arc_mm[index])))
    note = f"This colon is synthetic, made from seed {seed}."
    return Colon(centerline, radius_mm, np.zeros(len(arc_mm), bool), junctions_mm, tuple(targets), (note,))
