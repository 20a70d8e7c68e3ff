"""A made-up colon whose markers are a known function of the scope, and a camera that renders it."""

import json
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from haustra.scope.recording import Anus, Recording
from haustra.storage.tables import write_table

COLON_RADIUS_MM, MARKER_RADIUS_MM, TABLE_Y_MM = 20.0, 8.0, 45.0
LENS = ("width", "height", "fx", "fy", "cx", "cy", "dist_k1_k2_p1_p2_k3")
KINECT_LIKE = {
    "depth": dict(zip(LENS, (512, 424, 365, 366, 250, 208, [0.1, -0.28, 0, 0, 0.1]), strict=True)),
    "color": dict(zip(LENS, (960, 540, 530, 529, 478, 260, [0.05, -0.07, 0, 0, 0.02]), strict=True)),
    "depth_to_color": {
        "R": Rotation.from_rotvec([0.008, -0.008, 0.016]).as_matrix().tolist(),
        "t_m": [-0.052, 0, 0],
    },
}

_corners = CubicSpline(
    np.linspace(0, 1, 9),
    [[0, 10, 0], [5, 0, 80], [80, -15, 140], [115, 5, 250], [85, -10, 350],
     [-10, -25, 325], [-100, -5, 345], [-125, 10, 240], [-105, 0, 140]],
)(np.linspace(0, 1, 800))  # fmt: skip
_arcs = np.r_[0, np.linalg.norm(np.diff(_corners, axis=0), axis=1).cumsum()]
rest, LENGTH_MM = CubicSpline(_arcs, _corners), _arcs[-1]


def colon(arc_mm, depth_mm):
    """The centerline with the tip at a depth: the scope pushes the colon aside, most of all near its tip."""
    push = (
        np.exp(-(((arc_mm - depth_mm) / 200) ** 2))
        * np.clip(arc_mm / 150, 0, 1)
        * np.clip(depth_mm / 200, 0, 1)
    )
    return rest(arc_mm) + push[..., None] * [22, -14, -24]


def true_markers(depth_mm, count=12):
    return colon(np.linspace(LENGTH_MM - 15, 70, count), depth_mm) - [0, COLON_RADIUS_MM + 5, 0]


def withdrawal(seed, time_s, duration_s):
    """The tip's depth: uneven pulls from the cecum to the anus."""
    steps = np.random.default_rng(seed).exponential(size=int(duration_s * 1.5)) ** 2 + 0.02
    share = np.r_[0, steps.cumsum()] / steps.sum()
    return 25 + (LENGTH_MM - 35) * (1 - np.interp(time_s, np.linspace(0, duration_s, len(share)), share))


def toy_run(seed, frames=80, sensors=5, markers=8, rate_hz=6.0, offset_mm=1.5):
    rng = np.random.default_rng(seed)
    time_s = np.arange(frames) / rate_hz
    depth_mm = withdrawal(seed, time_s, frames / rate_hz)[:, None]
    arc_mm = depth_mm - np.arange(sensors) * 750 / sensors
    ahead = colon(arc_mm + 0.5, depth_mm) - colon(arc_mm - 0.5, depth_mm)
    markers_mm = np.array([true_markers(depth, markers) for depth in depth_mm])
    return Recording(
        f"toy{seed}",
        tuple(str(number + 1) for number in range(sensors)),
        time_s,
        colon(arc_mm, depth_mm) + rng.normal(0, 0.2, ahead.shape),
        ahead / np.linalg.norm(ahead, axis=2, keepdims=True),
        markers_mm + rng.normal(0, offset_mm, (markers, 3)) + rng.normal(0, 1, markers_mm.shape),
        Anus(rest(0.0)),
    ).without_poses(arc_mm < 1)


def transform(turn, shift_mm):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift_mm
    return matrix


def apply(matrix, points):
    return points @ matrix[:3, :3].T + matrix[:3, 3]


CT_FROM_TRACKER = transform([0.4, -1.1, 0.7], [300, -200, 150])
CAMERA_FROM_CT = np.linalg.inv(transform([-np.pi / 2 + 0.08, 0.05, -0.04], [-30, -800, 120]))
ORANGE, BLUE, GREY = (225, 120, 60), (30, 70, 210), (120, 120, 115)


def distort(flat, lens):
    k1, k2, p1, p2, k3 = lens["dist_k1_k2_p1_p2_k3"]
    x, y = flat[..., 0], flat[..., 1]
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    tangential = np.stack(
        [2 * p1 * x * y + p2 * (r2 + 2 * x * x), p1 * (r2 + 2 * y * y) + 2 * p2 * x * y], -1
    )
    return flat * radial[..., None] + tangential


def project(points, lens):
    return distort(points[..., :2] / points[..., 2:], lens) * [lens["fx"], lens["fy"]] + [
        lens["cx"],
        lens["cy"],
    ]


@dataclass
class View:
    """A ray tracer of spheres over a table, which shares no code with the product."""

    lens: dict
    view_from_ct: np.ndarray

    @cached_property
    def rays(self):
        rows, columns = np.mgrid[: self.lens["height"], : self.lens["width"]].astype(np.float32)
        seen = np.dstack(
            [(columns - self.lens["cx"]) / self.lens["fx"], (rows - self.lens["cy"]) / self.lens["fy"]]
        )
        flat = seen.copy()
        for _ in range(6):
            flat += seen - distort(flat, self.lens)
        rays = np.dstack([flat, np.ones_like(rows)])
        return rays / np.linalg.norm(rays, axis=2, keepdims=True)

    @cached_property
    def table_mm(self):
        normal = self.view_from_ct[:3, 1]
        return (
            apply(self.view_from_ct, np.array([0, TABLE_Y_MM, 0])) @ normal / (self.rays @ normal)
        ).astype("f4")

    def trace(self, spheres):
        """The depth and the colour of each pixel. Blue spheres are glossy."""
        range_mm, rgb = self.table_mm.copy(), np.tile(np.uint8(GREY), (*self.table_mm.shape, 1))
        for centre_mm, radius_mm, colour in spheres:
            centre_mm = apply(self.view_from_ct, centre_mm)
            column, row = project(centre_mm, self.lens).astype(int)
            reach = int(1.2 * radius_mm * self.lens["fx"] / centre_mm[2]) + 2
            box = np.s_[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach]
            along = self.rays[box] @ centre_mm
            half = np.sqrt((radius_mm**2 - centre_mm @ centre_mm + along**2).clip(0))
            hit = (half > 0) & (along - half < range_mm[box])
            range_mm[box][hit] = (along - half)[hit]
            normal = (self.rays[box][hit] * (along - half)[hit][:, None] - centre_mm) / radius_mm
            light = (normal @ [0.35, -0.35, -0.87]).clip(0, 1)[:, None]
            gloss = (colour == BLUE) * (2 * light**30).clip(max=1)
            rgb[box][hit] = (0.45 + 0.55 * light) * colour * (1 - gloss) + 255 * gloss
        return range_mm * self.rays[..., 2], rgb


class Camera:
    def __init__(self, calibration=KINECT_LIKE):
        mount = np.eye(4)
        mount[:3, :3], mount[:3, 3] = calibration["depth_to_color"]["R"], calibration["depth_to_color"]["t_m"]
        mount[:3, 3] *= 1000
        self.calibration = calibration
        self.color = View(calibration["color"], CAMERA_FROM_CT)
        self.depth = View(calibration["depth"], np.linalg.inv(mount) @ CAMERA_FROM_CT)

    def render(self, spheres, rng):
        """Colour with blur and noise; depth with 2 mm noise, mixed pixels at edges, and holes."""
        rgb = cv2.GaussianBlur(self.color.trace(spheres)[1], (3, 3), 0.6)
        rgb = cv2.add(rgb, rng.integers(0, 8, rgb.shape, dtype=np.uint8))
        depth_mm = self.depth.trace(spheres)[0]
        mixed = rng.random(depth_mm.shape, dtype="f4") < 0.3
        depth_mm = np.where(mixed, cv2.GaussianBlur(depth_mm, (3, 3), 0.5), depth_mm)
        depth_mm += 2 * rng.standard_normal(depth_mm.shape, dtype="f4")
        depth_mm[rng.random(depth_mm.shape, dtype="f4") < 0.08] = 0
        for centre in rng.uniform([170, 110], [350, 310], (6, 2)).astype(int):
            cv2.circle(depth_mm, centre.tolist(), 4, 0, -1)
        return rgb, depth_mm.round().astype(np.uint16)

    def pixel(self, point_mm):
        return project(apply(CAMERA_FROM_CT, point_mm), self.calibration["color"])


def cover(marker_mm, aside_mm):
    """A grey ball between the camera and a marker, which hides it wholly, or partly if put aside."""
    towards = np.linalg.inv(CAMERA_FROM_CT)[:3, 3] - marker_mm
    return marker_mm + 45 * towards / np.linalg.norm(towards) + aside_mm, 14.0, GREY


def tube_mesh():
    arc_mm, angle = np.linspace(0, LENGTH_MM, 200), np.linspace(0, 2 * np.pi, 40, endpoint=False)
    across = np.cross(rest(arc_mm, 1), [0, 1, 0])
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    ring = np.cos(angle)[:, None, None] * across + np.sin(angle)[:, None, None] * np.cross(
        rest(arc_mm, 1), across
    )
    here = np.arange(40 * 200).reshape(40, 200)
    beside = np.roll(here, 1, axis=0)
    quads = np.stack([here[:, :-1], beside[:, :-1], beside[:, 1:], here[:, 1:]], axis=-1).reshape(-1, 4)
    return (rest(arc_mm) + COLON_RADIUS_MM * ring).reshape(-1, 3), np.r_[quads[:, :3], quads[:, [0, 2, 3]]]


def film_run(folder, seed, frames, camera, start_s=1.7):
    """Write all that `haustra shape record` reads. Returns the true markers, and the true poses, in the CT.

    Every third frame has covered markers, a blue decoy lies beside the colon in the middle of the run, and
    the landmarks are about 2 mm off.
    """
    rng = np.random.default_rng(seed)
    duration_s = frames / 6 + start_s
    run = toy_run(seed, round(duration_s * 40), rate_hz=40)
    lines = ["ObjectType = Image"]
    for index, poses in enumerate(run.transformed(np.linalg.inv(CT_FROM_TRACKER))):
        lines.append(f"Seq_Frame{index:04}_Timestamp = {5000 + poses.time_s}")
        for sensor, (position_mm, direction) in enumerate(
            zip(poses.position_mm, poses.direction, strict=True)
        ):
            matrix = np.eye(4)
            matrix[:3, 2], matrix[:3, 3] = direction * (-1 if sensor == 1 else 1), position_mm
            name = f"Seq_Frame{index:04}_Coil{sensor}ToTrackerTransform"
            lines.append(f"{name} = {' '.join(map(str, np.nan_to_num(matrix).ravel()))}")
            lines.append(f"{name}Status = {'OK' if poses.working[sensor] else 'INVALID'}")
    (folder / "run.igs.mha").write_text("\n".join(lines) + "\nElementDataFile = LOCAL\n")

    time_s, markers_mm = start_s + np.arange(frames) / 6, []
    for frame, depth_mm in enumerate(withdrawal(seed, time_s, len(run) / 40)):
        markers_mm.append(true_markers(depth_mm))
        spheres = [
            (centre, COLON_RADIUS_MM, ORANGE) for centre in colon(np.arange(0, LENGTH_MM, 8), depth_mm)
        ]
        spheres += [(centre, MARKER_RADIUS_MM, BLUE) for centre in markers_mm[-1]]
        if frame % 3 == 1:
            hidden, half = rng.choice(markers_mm[-1], 2, replace=False)
            spheres += [cover(hidden, 0), cover(half, np.array([rng.uniform(10, 22), 0, 0]))]
        if 0.4 < frame / frames < 0.6:
            spheres.append((rest(400.0) + np.array([-35, 20, -45]), MARKER_RADIUS_MM, BLUE))
        rgb, depth = camera.render(spheres, rng)
        cv2.imwrite(str(folder / f"c{frame}.jpg"), rgb[..., ::-1])
        cv2.imwrite(str(folder / f"d{frame}.png"), depth)
    rows = [[90 + time, f"c{frame}.jpg", f"d{frame}.png"] for frame, time in enumerate(time_s)]
    write_table(folder / "frames.csv", ["time_s", "color", "depth"], rows)

    landmarks_mm = np.array([[x, TABLE_Y_MM, z] for x in (-200, 200) for z in (0, 200, 400)])
    rows = []
    for point_mm in landmarks_mm:
        touched_mm = apply(np.linalg.inv(CT_FROM_TRACKER), point_mm) + rng.normal(0, 1.2, 3)
        rows.append(["tracker", *touched_mm, "", "", *point_mm])
        rows.append(["camera", "", "", "", *camera.pixel(point_mm + rng.normal(0, 1.2, 3)), *point_mm])
    columns = ["device", "x_mm", "y_mm", "z_mm", "u_px", "v_px", "ct_x_mm", "ct_y_mm", "ct_z_mm"]
    write_table(folder / "landmarks.csv", columns, rows)
    write_table(folder / "centerline.csv", columns[1:4], rest(np.arange(0, LENGTH_MM, 5)).round(3))
    (folder / "camera.json").write_text(json.dumps(camera.calibration))
    vertices, triangles = tube_mesh()
    mesh = [f"v {x} {y} {z}" for x, y, z in vertices] + [f"f {a} {b} {c}" for a, b, c in triangles + 1]
    (folder / "surface.obj").write_text("\n".join(mesh))
    return np.array(markers_mm), run.frames(np.round(time_s * 40).astype(int).clip(max=len(run) - 1))
