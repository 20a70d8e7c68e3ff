"""A model on the test splits, under spoilt pictures, and what its privacy rules cost.

python benchmarks/accuracy.py DATA [MODEL]
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from redaction import redacted

import haustra
from haustra.detection.boxes import LOWEST_SCORE
from haustra.evaluation.matching import Matches
from haustra.labels.read import read_labels
from haustra.labels.types import sequences
from haustra.video.images import read_image
from haustra.workflows.evaluation.predictors import as_frames

SPOILERS = {  # For the 384 x 288 pictures of CVC-ClinicDB.
    "unspoilt": lambda rgb: rgb,
    "motion blur, 11 px": lambda rgb: cv2.blur(rgb, (11, 1)),
    "defocus, sigma 2 px": lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 2),
    "JPEG quality 20": lambda rgb: cv2.imdecode(
        cv2.imencode(".jpg", rgb[..., ::-1], [1, 20])[1], cv2.IMREAD_COLOR_RGB
    ),
    "half the light": lambda rgb: rgb // 2,
    "red -10%, blue +15%": lambda rgb: cv2.multiply(rgb, (0.9, 1, 1.15, 0)),
}


def main(data: Path, model: str | None = None) -> None:
    detector = haustra.Detector(model)
    for split in ("kvasir-test", "clinicdb-test", "video-test"):
        scored = haustra.evaluate(data / f"{split}.json", model=model)
        print(
            split,
            f"AP50:95 {scored.ap50_95:.3f}",
            {size: round(part.sensitivity, 2) for size, part in scored.by_size.items()},
        )
        for name, estimate in scored.intervals.items():
            if estimate.low is not None:
                print(f"  {name}: {estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})")
        print("  ", {name: round(part.ap50, 2) for name, part in scored.by_sequence.items() if part.boxes})

    alone = haustra.Detector(model, second_look=False)
    for split, each in (("kvasir", alone), ("clinicdb", alone), ("video", alone), ("video", detector)):
        images = read_labels(data / f"{split}-test.json").images
        found = Matches.of([one.xyxy for one in images], [each(one.path, LOWEST_SCORE) for one in images])
        print(
            f"{split}-test as stills, {'without' if each is alone else 'with'} the second look:",
            f"AP50 {found.average_precision():.3f}, sensitivity at 5% {found.sensitivity_at(0.05):.3f}",
        )

    stills = read_labels(data / "clinicdb-test.json").images
    pictures = [read_image(image.path) for image in stills]
    for name, spoil in SPOILERS.items():
        found = [detector(spoil(rgb), LOWEST_SCORE) for rgb in pictures]
        ap50 = Matches.of([image.xyxy for image in stills], found).average_precision()
        print(f"clinicdb-test, {name}: AP50 {ap50:.3f}")

    frames = (
        frame
        for run in sequences(read_labels(data / "video-test.json").images)
        for frame in redacted(as_frames(run))
    )
    print(f"video-test: {np.mean([view.is_hidden for view, _ in frames]):.2%} of the frames are hidden")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
