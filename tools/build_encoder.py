"""Rebuild the shipped image encoder from the public data: python tools/build_encoder.py DATA"""

import sys
from pathlib import Path

from haustra.labels.read import read_labels
from haustra.runtime.encoder import ENCODER
from haustra.training.encoder import write_encoder
from haustra.training.ivy.data.samples import Sample, still_samples, to_jpeg
from haustra.video.picture import WHOLE
from haustra.video.sources import open_source

SIDE_PX = 320


def main(data: Path) -> None:
    def samples(*names: str) -> list[Sample]:
        images = [image for name in names for image in read_labels(data / f"{name}.json").merged().images]
        return still_samples(images, ["polyp"], SIDE_PX)

    clip = open_source(data / "video/clips/colon10k-1.mp4")
    frames = [Sample(to_jpeg(frame.picture.view(WHOLE, (SIDE_PX, SIDE_PX)))) for frame in clip.frames()]
    stills = samples("stills-train", "stills-extra", "stomach")
    write_encoder(stills, samples("video-negative-train") + frames[::2], ENCODER)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
