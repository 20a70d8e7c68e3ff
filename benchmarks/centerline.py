"""Centerlines against the published ones, their time beside kimimaro's, and a full-size CT.

    python benchmarks/centerline.py DATA_FOLDER [PYTHON_WITH_KIMIMARO]

Times are CPU times. Both tools start from the mask in memory, at its own resolution.
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from haustra.colon.anatomy import MAX_GAP_MM
from haustra.colon.extraction import extract_colon
from haustra.colon.scans import read_scan
from haustra.geometry.curves import evenly
from haustra.storage.tables import read_table

PEER = """
import sys, time, numpy as np, kimimaro
mask, spacing = np.asfortranarray(np.load(sys.argv[1])), [float(size) for size in sys.argv[2:]]
started = time.process_time()
kimimaro.skeletonize(mask, {"scale": 3, "const": 30}, anisotropy=spacing, fix_branching=False, progress=False)
print(time.process_time() - started)
"""
FULL_SIZE = (512, 512, 600)
THICK_MM = 5


def published(path):
    axes = [f"{axis}_lps_mm" for axis in "xyz"]
    rows = read_table(path, dict.fromkeys([*axes, "landmark"], ()))
    rows = rows[: [row.text("landmark") for row in rows].index("AO") + 1]
    return evenly(np.array([[row.number(axis) for axis in axes] for row in rows]), 1.0)


def compare(path, peer, scratch):
    truth, scan = published(path), read_scan(Path(str(path).replace("centerline.csv", "mask.nii.gz")))
    started = time.process_time()
    line = extract_colon(scan, {}, MAX_GAP_MM)[0].centerline
    spent_s = time.process_time() - started
    pairs = ((line, truth), (truth, line))
    distance_mm = np.mean([KDTree(one.points_mm).query(other.points_mm)[0].mean() for one, other in pairs])
    anus_mm = np.linalg.norm(line.points_mm[0] - truth.points_mm[0])
    print(
        f"{path.stem}: length {line.length_mm / truth.length_mm - 1:+.1%}, distance {distance_mm:.1f} mm,",
        end=" ",
    )
    print(f"anus off by {anus_mm:.0f} mm, {spent_s:.2f} s", flush=True)
    step = round(THICK_MM / scan.spacing_mm[0])
    thick = (
        scan.with_voxels(scan.voxels[first::step], np.array([first, 0, 0]), np.array([step, 1, 1]))
        for first in range(step)
    )
    errors = [extract_colon(one, {}, MAX_GAP_MM)[0].length_mm / truth.length_mm - 1 for one in thick]
    print(
        f"  {THICK_MM} mm slices, at each offset: length {min(errors):+.1%} to {max(errors):+.1%}", flush=True
    )
    if peer:
        np.save(scratch / "mask.npy", scan.voxels)
        command = [peer, "-c", PEER, scratch / "mask.npy", *map(str, scan.spacing_mm)]
        print(f"  kimimaro: {float(subprocess.check_output(command)):.2f} s", flush=True)


def full_size(data, scratch):
    """The real colonography, resampled to a clinical grid, in a process of its own to see its peak memory."""
    small = sitk.ReadImage(data / "colons" / "colonography_ct.nii.gz")
    spacing = np.multiply(small.GetSpacing(), np.subtract(small.GetSize(), 1)) / np.subtract(FULL_SIZE, 1)
    sitk.WriteImage(
        sitk.Resample(small, FULL_SIZE, outputOrigin=small.GetOrigin(), outputSpacing=spacing.tolist()),
        scratch / "ct.nii",
    )
    command = [
        sys.executable,
        "-m",
        "haustra",
        "plan",
        scratch / "ct.nii",
        "--out",
        scratch / "plan",
        "--no-train",
    ]
    subprocess.run(command, check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{FULL_SIZE}: {used.ru_utime + used.ru_stime:.1f} s, {used.ru_maxrss / 1e6:.2f} GB", flush=True)


def main(data, peer=None):
    with tempfile.TemporaryDirectory() as scratch:
        full_size(Path(data), Path(scratch))
        for path in sorted(Path(data, "colons").glob("*_centerline.csv")):
            compare(path, peer, Path(scratch))


if __name__ == "__main__":
    main(*sys.argv[1:])
