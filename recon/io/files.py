"""Choose the reader or the writer for a volume or for projections."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import interfile_projections, interfile_volumes, itk, nifti, raw, simind
from .formats import ITK, PathLike, format_of
from .interfile_header import Header, data_file_for
from .interfile_pixels import DATA_FILE
from .projections import Orbit, Overrides, Projections
from .volume import Volume, checked_orientation, orientation_note


def read_volume(
    path: PathLike,
    *,
    shape: Sequence[int] | None = None,
    voxel_mm: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    orientation: str | None = None,
    unit: str | None = None,
) -> Volume:
    """Read a volume: NIfTI, a DICOM series, MetaImage, NRRD, Interfile, XCAT, raw or .npy.

    Parameters
    ----------
    path : path-like
        For Interfile, the header. For a DICOM series, its folder or any of its slices. For XCAT,
        the ``.bin`` file, with its log beside it.
    shape : (slices, rows, columns), optional
        Of a raw file.
    voxel_mm : float or three floats, optional
        In the order of the file's indices: ``[i, j, k]`` for NIfTI, else slices first. Raw files
        and .npy need it; for the others it replaces the header's.
    dtype : data-type, optional
        Of a raw file, such as ``">u2"``. The default is little-endian float32.
    orientation : str, optional
        Where the column, row and slice index grow to (NIfTI: i, j, k), in letters from Left, Right,
        Posterior, Anterior, Superior and Inferior. Without it, raw files and .npy are taken as
        ``"LPS"``, which leaves their array as it is. Interfile of an unknown writer needs it.
    unit : str, optional
        Of the values, in place of the file's word. See `mu_per_cm_of`.

    Returns
    -------
    Volume

    Examples
    --------
    >>> import numpy as np
    >>> from recon import io
    >>> np.save("volume.npy", [[[1]], [[2]]])
    >>> io.read_volume("volume.npy", voxel_mm=4, orientation="LPI").values.tolist()  # feet first
    [[[2]], [[1]]]
    """
    path = Path(path)
    kind = format_of(path)
    if kind == "TIFF":
        raise ValueError(f"{path} is {kind}, from which no volume is read; convert it to NIfTI.")
    if kind != "raw" and (shape is not None or dtype is not None):
        raise ValueError(f"{path} is {kind} and states its own shape and dtype; leave them out.")
    if orientation is not None:
        orientation = checked_orientation(orientation)
    if kind == "NIfTI":
        volume = nifti.read_volume(path, voxel_mm, orientation)
    elif kind == ITK:
        volume = itk.read_volume(path, voxel_mm, orientation)
    elif kind == "DICOM":
        from . import dicom_series  # pydicom is slow to import

        volume = dicom_series.read_volume(path, voxel_mm, orientation)
    elif kind == "Interfile":
        volume = interfile_volumes.read_volume(Header(path), voxel_mm, orientation)
    else:
        volume = _read_bare_volume(path, kind, shape, voxel_mm, dtype, orientation)
    if orientation is not None:
        volume = replace(volume, notes=(*volume.notes, orientation_note(orientation, "as given")))
    return volume if unit is None else replace(volume, unit=unit)


def _read_bare_volume(
    path: Path,
    kind: str,
    shape: Sequence[int] | None,
    voxel_mm: ArrayLike | None,
    dtype: DTypeLike | None,
    orientation: str | None,
) -> Volume:
    if (shape is None or voxel_mm is None) and (log := raw.xcat_log(path)):
        logged_shape, logged_mm = raw.xcat_grid(log)
        shape = logged_shape if shape is None else shape
        voxel_mm = logged_mm if voxel_mm is None else voxel_mm
    if kind == "raw" and (shape is None or len(shape) != 3):
        raise ValueError(
            f"{path} has no header; give its Interfile header instead, or XCAT's .bin file with "
            "its log beside it, or give shape (slices, rows, columns) and voxel_mm."
        )
    if voxel_mm is None:
        raise ValueError(f"{path} does not state its voxel size; give voxel_mm.")
    stored = raw.read_npy(path) if shape is None else raw.read_raw(path, shape, _dtype(dtype))
    if shape is not None:
        raw.require_plausible_floats(stored, path)
    notes = () if orientation else (orientation_note("LPS", "assumed"),)
    axes = (orientation or "LPS")[::-1]
    return Volume.from_stored(
        stored, voxel_mm, axes, name=str(path), unit=raw.xcat_unit(path), notes=notes
    )


def _dtype(given: DTypeLike | None) -> np.dtype[Any]:
    try:
        dtype = np.dtype("<f4" if given is None else given)
    except TypeError:
        dtype = np.dtype(object)
    if dtype.kind not in "uif":
        raise ValueError(f"dtype must be a number type such as float32 or >u2, got {given!r}.")
    return dtype


def files_written(path: PathLike) -> list[Path]:
    """List the files that `write_volume` would write, or refuse the name.

    Parameters
    ----------
    path : path-like

    Returns
    -------
    list of Path
        The named file first.

    Examples
    --------
    >>> from recon import io
    >>> [file.name for file in io.files_written("image.hv")]
    ['image.hv', 'image.v']
    """
    path = Path(path)
    if path.name.lower().endswith(nifti.SUFFIXES):
        return [path]
    if (suffix := path.suffix.lower()) in interfile_volumes.DATA_SUFFIXES:
        return [path, data_file_for(path, interfile_volumes.DATA_SUFFIXES[suffix])]
    raise ValueError(f"{path} must end in .nii.gz or .nii (NIfTI), or .hv or .h33 (Interfile).")


def write_volume(path: PathLike, volume: Volume) -> None:
    """Write NIfTI (``.nii.gz``, ``.nii``) or Interfile (``.hv``, ``.h33``), by the ending.

    Parameters
    ----------
    path : path-like
        For Interfile, the header. The pixels go beside it.
    volume : Volume

    Examples
    --------
    >>> import numpy as np
    >>> from recon import io
    >>> volume = io.Volume(np.ones((2, 3, 4)), (5.0, 4.0, 4.0))
    >>> io.write_volume("image.nii.gz", volume)
    >>> io.read_volume("image.nii.gz").voxel_mm
    (5.0, 4.0, 4.0)
    """
    header, *data = files_written(path)
    # Neither format has booleans or half floats.
    widened = {"b1": np.uint8, "f2": np.float32}.get(volume.values.dtype.str[1:])
    if widened:
        volume = replace(volume, values=volume.values.astype(widened))
    if data:
        interfile_volumes.write_volume(header, data[0], volume)
    else:
        nifti.write_volume(header, volume)


def read_projections(
    path: PathLike,
    *,
    radius_mm: ArrayLike | None = None,
    start_deg: float | None = None,
    direction: str | None = None,
    first_row: str | None = None,
    mirror_bins: bool = False,
    axis_offset_mm: float | None = None,
    arc_deg: float | None = None,
) -> Projections:
    """Read projections from Interfile, DICOM NM TOMO, or a MetaImage or NRRD stack of views.

    Parameters
    ----------
    path : path-like
        For Interfile, the header. The other arguments replace what it states or implies.
    radius_mm : float or array_like of shape (n_views,), optional
    start_deg : float, optional
        The first view's angle, as in `recon.Geometry`: 0 is behind the patient.
    direction : {"CW", "CCW"}, optional
        Seen from the feet. Angles rise with CCW.
    first_row : {"head", "feet"}, optional
        The end at which the file's images start.
    mirror_bins : bool
        Reverse each row.
    axis_offset_mm : float, optional
        How far the axis of rotation lies to the right of the middle of the file's images.
    arc_deg : float, optional
        The number of a head's views times the step between them.

    Returns
    -------
    Projections

    Raises
    ------
    Undecided
        If the file's start angle has several meanings. This is a ValueError that lists them.

    Examples
    --------
    >>> import numpy as np, recon
    >>> from recon import io
    >>> geometry = recon.Geometry((2, 8, 8), 4.0, [0, 90, 180, 270], 200)
    >>> io.write_projections("scan.hs", io.Projections.from_geometry(np.ones((4, 2, 8)), geometry))
    >>> scan = io.read_projections("scan.hs", start_deg=30)
    >>> scan.counts.shape, scan.orbit.angles_deg.tolist()
    ((1, 4, 2, 8), [30.0, 120.0, 210.0, 300.0])
    """
    path = Path(path)
    overrides = Overrides(
        radius_mm, start_deg, direction, first_row, mirror_bins, axis_offset_mm, arc_deg
    )
    if (kind := _projection_format(path)) == "Interfile":
        return interfile_projections.read_projections(Header(path), overrides)
    if kind == ITK:
        return itk.read_projections(path, overrides)
    from .dicom import Scan

    return Scan(path, overrides).projections()


def read_orbit(path: PathLike, **overrides: Any) -> Orbit:
    """Read only the geometry of projections.

    Parameters
    ----------
    path, **overrides
        As for `read_projections`.

    Returns
    -------
    Orbit

    Examples
    --------
    >>> import numpy as np, recon
    >>> from recon import io
    >>> geometry = recon.Geometry((2, 8, 8), 4.0, [0, 90, 180, 270], 200)
    >>> io.write_projections("scan.hs", io.Projections.from_geometry(np.ones((4, 2, 8)), geometry))
    >>> io.read_orbit("scan.hs").describe()[1:]
    ['2 rows of 4 mm, 8 bins of 4 mm', 'radius 200 mm']
    """
    path = Path(path)
    if (kind := _projection_format(path)) == "Interfile":
        return interfile_projections.read_orbit(Header(path), Overrides(**overrides))
    if kind == ITK:
        return itk.read_projections(path, Overrides(**overrides)).orbit
    from .dicom import Scan

    return Scan(path, Overrides(**overrides)).orbit()


def _projection_format(path: Path) -> str:
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name the file of projections in it.")
    if (kind := format_of(path)) not in ("Interfile", "DICOM", ITK):
        raise ValueError(
            f"{path} is neither an Interfile header (such as .hs or .h00) nor DICOM, MetaImage or "
            "NRRD; give projections in one of those."
        )
    return kind


def files_of(path: PathLike) -> list[Path]:
    """List every file that reading ``path`` depends on: headers, pixels, slices, logs, orbits.

    Parameters
    ----------
    path : path-like
        As for `read_volume` or `read_projections`.

    Returns
    -------
    list of Path

    Examples
    --------
    >>> import numpy as np, recon
    >>> from recon import io
    >>> geometry = recon.Geometry((2, 8, 8), 4.0, [0, 90, 180, 270], 200)
    >>> io.write_projections("scan.hs", io.Projections.from_geometry(np.ones((4, 2, 8)), geometry))
    >>> [file.name for file in io.files_of("scan.hs")]
    ['scan.hs', 'scan.s']
    """
    path = Path(path)
    if (kind := format_of(path)) == ITK:
        return itk.files_of(path)
    if kind == "DICOM":
        from . import dicom_series

        return dicom_series.files_of(path)
    if kind == "Interfile":
        header = Header(path)
        named = [header.file(DATA_FILE), simind.orbit_file(header)]
    else:
        named = [raw.xcat_log(path)]
    return list(dict.fromkeys([path, *filter(None, named)]))
