"""Cut instruments out of training stills, for `train --instruments`: python tools/cut_instruments.py DATA OUT

The outlines in `instruments.json` are model-labelled: a vision-language model chose the stills and boxed each
instrument, and SAM 2.1 (facebook/sam2.1-hiera-tiny) outlined it.
"""

import json
import sys
from pathlib import Path

from PIL import Image, ImageDraw


def main(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    outlines = json.loads(Path(__file__).with_name("instruments.json").read_text())
    for name, outline in outlines.items():
        with Image.open(data / name) as still:
            mask = Image.new("L", still.size)
            ImageDraw.Draw(mask).polygon([tuple(corner) for corner in outline], 255)
            still.putalpha(mask)
            still.crop(mask.getbbox()).save(out / f"{Path(name).stem}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
