"""Recognise a file's format."""

import os
import re
from pathlib import Path

from . import itk, nifti, raw

PathLike = str | os.PathLike[str]

ITK = "MetaImage or NRRD"
_BY_SUFFIX = {
    "NIfTI": nifti.SUFFIXES,
    ITK: itk.SUFFIXES,
    ".npy": (".npy",),
    "TIFF": (".tif", ".tiff"),
}
# GATE's phantoms have no first line that names the format.
_INTERFILE_MARK = re.compile(rb"interfile|matrix[ _]?size[ \t]*\[1\]", re.IGNORECASE)


def format_of(path: Path) -> str:
    """Name the format, by the ending or the first bytes; "raw" if neither tells."""
    if path.is_dir():
        return "DICOM"
    with path.open("rb") as file:
        if not (start := file.read(4096)):
            raise ValueError(f"{path} is empty.")
    for name, suffixes in _BY_SUFFIX.items():
        if path.name.lower().endswith(suffixes):
            return name
    if raw.is_dicom(path):
        return "DICOM"
    if _INTERFILE_MARK.search(start):
        return "Interfile"
    if _INTERFILE_MARK.search(start.replace(b"\0", b"")):
        raise ValueError(f"{path} is an Interfile header in UTF-16; save it as UTF-8.")
    return "raw"
