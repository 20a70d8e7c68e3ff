"""Patients, known by a hash of their id."""

import hashlib
from pathlib import Path
from unicodedata import normalize

from haustra.errors import FileError
from haustra.video.images import is_dicom

HASHED = "patient#"
PATIENT_COLUMN = {"patient": ("patient_id", "patient_no", "patient_number", "subject", "subject_id", "group")}


def patient_key(name: str) -> str:
    """The same for an id typed into a table and for that id in a DICOM header. Empty stays empty."""
    if not name or name.startswith(HASHED):
        return name
    return (
        HASHED
        + hashlib.sha256(normalize("NFKC", name).strip().casefold().encode(errors="replace")).hexdigest()[:16]
    )


def dicom_patient(path: Path, is_still: bool = False) -> str:
    """The key of a readable DICOM file's patient. Empty for other files, and where the id was removed."""
    if not is_dicom(path):
        return ""
    import pydicom

    header = pydicom.dcmread(
        path, stop_before_pixels=True, force=True, specific_tags=["PatientID", "NumberOfFrames"]
    )
    if is_still and int(header.get("NumberOfFrames") or 1) > 1:
        raise FileError(path, "it is a video, and its labels name no frame.", "Export the labelled frame.")
    return patient_key(str(header.get("PatientID") or ""))
