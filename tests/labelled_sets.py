"""Small pictures, videos and label files for the tests of labels and of `check`."""

import json
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

SIZE = (160, 120)
BOX = [40, 30, 80, 90]


def mucosa(seed, size=SIZE):
    """A warm, blotchy picture that resembles no other."""
    blotches = cv2.resize(np.random.default_rng(seed).random((9, 9)), size, interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(seed).normal(0, 3, (*size[::-1], 1))
    return (np.multiply.outer(0.6 + 0.4 * blotches, [220, 130, 100]) + grain).clip(0, 255).astype(np.uint8)


def put(root, files):
    """Write text, an array, or for a number that seed's picture, under each name."""
    for name, content in files.items():
        (path := Path(root, name)).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            Image.fromarray(mucosa(content) if isinstance(content, int) else content).save(path)
    return root


def mask(*boxes, ink=255, size=SIZE):
    pixels = np.zeros((*size[::-1], *np.shape(ink)), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = ink
    return pixels


def voc(*boxes, name="polyp", size=SIZE, more="", each=""):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{name}</name>{each}<bndbox>{corners.format(*box)}</bndbox></object>" for box in boxes
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{more}{sides}{objects}</annotation>"


def coco(*images, box=BOX):
    """Each image is a file name, or a dictionary of its fields. All have the same box."""
    fields = [{"file_name": image} if isinstance(image, str) else image for image in images]
    bbox = [box[0], box[1], box[2] - box[0], box[3] - box[1]]
    return json.dumps(
        {
            "images": [
                {"id": at, "width": SIZE[0], "height": SIZE[1], **each} for at, each in enumerate(fields)
            ],
            "annotations": [{"image_id": at, "category_id": 7, "bbox": bbox} for at in range(len(fields))],
            "categories": [{"id": 7, "name": "polyp"}],
        }
    )


def video(path, seconds, rate_hz=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=rate_hz, width=64, height=48)
        frame = av.VideoFrame.from_ndarray(mucosa(0, (64, 48)), "rgb24").reformat(format="yuv420p")
        for frame.pts in range(seconds * rate_hz):
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def dicom_still(path, seed, patient):
    from pydicom import Dataset
    from pydicom.uid import VLEndoscopicImageStorage

    path.parent.mkdir(parents=True, exist_ok=True)
    still = Dataset()
    still.SOPClassUID, still.PatientID, still.PatientName = VLEndoscopicImageStorage, patient, "Test^Name"
    still.set_pixel_data(mucosa(seed), "RGB", 8)
    still.save_as(path, enforce_file_format=True)
