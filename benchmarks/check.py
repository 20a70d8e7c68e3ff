"""CPU time and peak memory of `haustra check`, on more and more generated stills.

python benchmarks/check.py 3000 30000
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

SIZE = (128, 96)
STILLS_A_PATIENT = 3


def write_stills(folder: Path, count: int) -> None:
    """A folder for each patient, with the same few file names in each, and a YOLO label for every still."""
    random = np.random.default_rng(0)
    for at in range(count):
        blotches = cv2.resize(random.random((9, 9), np.float32), SIZE, interpolation=cv2.INTER_CUBIC)
        bgr = np.multiply.outer(0.6 + 0.4 * blotches, np.float32([100, 130, 220])).clip(0, 255)
        patient, name = divmod(at, STILLS_A_PATIENT)
        images, labels = (folder / kind / f"patient{patient}" for kind in ("images", "labels"))
        for each in (images, labels):
            each.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(images / f"{name}.jpg"), bgr.astype(np.uint8))
        (labels / f"{name}.txt").write_text("0 0.5 0.5 0.3 0.3\n")


def measure(count: int) -> tuple[float, float]:
    """Seconds of CPU, and megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        write_stills(Path(scratch, "stills"), count)
        command = [
            sys.executable,
            "-m",
            "haustra",
            "check",
            "--stills",
            f"{scratch}/stills",
            "--out",
            scratch,
        ]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit("The check failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


if __name__ == "__main__":
    for count in map(int, sys.argv[1:] or (3000, 30000)):
        cpu_s, memory_mb = measure(count)
        print(f"{count} stills: {cpu_s:.1f} s of CPU, {memory_mb:.0f} MB", flush=True)
