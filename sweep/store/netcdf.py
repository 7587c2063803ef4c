"""The one way in which we write netCDF."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr


def netcdf_bytes(dataset: "xr.Dataset") -> bytes:
    """Encode a dataset in memory, since HDF5 cannot recover from a write to a full disk.

    ``to_netcdf`` would take a lock on the cluster of Dask's default client, if the user has one,
    and fail to release it.
    """
    import h5netcdf
    from xarray.backends import H5NetCDFStore

    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        dataset.dump_to_store(H5NetCDFStore(file))
    return buffer.getvalue()
