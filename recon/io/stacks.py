"""Stacks of 2D images, which have no place in a patient."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import itk, nifti, raw
from .formats import ITK, PathLike, format_of
from .volume import require_finite


def read_stack(path: PathLike) -> NDArray[np.float32]:
    """Read 2D images ``(n, y, x)`` from .npy, TIFF pages, MetaImage, NRRD or NIfTI ``[x, y, n]``.

    Nothing is turned or flipped, so that pixel positions listed elsewhere keep their meaning.
    A .npy file may have several slices to an image, ``(n, slice, y, x)``.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    float32 ndarray of shape (n, [slice,] y, x)

    Examples
    --------
    >>> import numpy as np
    >>> from recon import io
    >>> np.save("slice.npy", np.ones((8, 6)))
    >>> io.read_stack("slice.npy").shape
    (1, 8, 6)
    """
    path = Path(path)
    readers = {
        ".npy": raw.read_npy,
        "NIfTI": lambda file: nifti.read_array(file).T,
        "TIFF": _read_tiff,
        ITK: lambda file: itk.read_array(file)[0],
    }
    if (kind := format_of(path)) not in readers:
        raise ValueError(
            f"{path} must be a stack of images in .npy, NIfTI, TIFF, MetaImage or NRRD."
        )
    stack = readers[kind](path)
    if not 2 <= stack.ndim <= 3 + (kind == ".npy") or stack.dtype.kind not in "buif":
        raise ValueError(
            f"{path} must hold grey images (n, y, x), got {stack.dtype} of shape {stack.shape}."
        )
    require_finite(stack, str(path))
    return np.array(stack, np.float32, ndmin=3, order="C", copy=None)


def _read_tiff(path: Path) -> NDArray[Any]:
    import tifffile

    with raw.decoding(path, "TIFF"), tifffile.TiffFile(path) as file:
        # A file written page by page has one series for each.
        first, n_series = file.series[0], len(file.series)
        if first.axes.endswith("S"):
            raise ValueError("its pages are in colour; save them as grey values.")
        if any(series.shape[-2:] != first.shape[-2:] for series in file.series):
            raise ValueError("its pages differ in size.")
        raw.require_sane_shape((sum(series.size for series in file.series),), path)
        if n_series == 1:
            return first.asarray()
        return np.concatenate([np.array(series.asarray(), ndmin=3) for series in file.series])
