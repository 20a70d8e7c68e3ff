"""Rebuild the shipped embedder from the public data: python tools/build_embedder.py DATA"""

import sys
from pathlib import Path

from haustra.labels.read import read_labels
from haustra.labels.types import LabelledImage
from haustra.runtime.embedder import EMBEDDER

SIDE_PX = 384


def split_stills(data: Path) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """Those to train on, and those to choose the limits on: every second one with two to four polyps."""

    def read(*names: str) -> list[LabelledImage]:
        return [image for name in names for image in read_labels(data / f"{name}.json").merged().images]

    colons = read("stills-train", "stills-extra")
    held_out = [image for image in colons + read("stills-val") if 2 <= len(image.xyxy) <= 4][::2]
    return [
        image for image in colons + read("stomach") if len(image.xyxy) and image not in held_out
    ], held_out


def main(data: Path) -> None:
    from haustra.training.embedder.network import write_embedder  # The benchmark needs no torch.
    from haustra.training.ivy.data.samples import still_samples

    write_embedder(still_samples(split_stills(data)[0], ["polyp"], SIDE_PX), EMBEDDER)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
