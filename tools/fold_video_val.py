"""Split `video-val` by source video: python tools/fold_video_val.py DATA WORK

`WORK/video-fit.json` may be trained on. `WORK/video-held-out.json` is for choosing models and thresholds.
"""

import json
import sys
from pathlib import Path

HELD_OUT = {"C1_seq11", "C1_neg5", "C4_v7", "C6_neg16", "C6_seq22"}


def main(data: Path, work: Path) -> None:
    coco = json.loads((data / "video-val.json").read_text())
    work.mkdir(parents=True, exist_ok=True)
    for name, is_held_out in (("video-fit", False), ("video-held-out", True)):
        images = [
            image | {"file_name": str(data.resolve() / image["file_name"])}
            for image in coco["images"]
            if (image["group"] in HELD_OUT) == is_held_out
        ]
        ids = {image["id"] for image in images}
        boxes = [box for box in coco["annotations"] if box["image_id"] in ids]
        (work / f"{name}.json").write_text(json.dumps(coco | {"images": images, "annotations": boxes}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
