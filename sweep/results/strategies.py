"""Which axes apply to which strategy.

The grid gives every strategy a label on every axis. But an axis may vary a setting that a block
does not use: another block's, or the width of a scatter filter that is switched off. That block's
cells are then copies, and only the first is kept.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sweep.store.manifest import Manifest

from .labels import BLOCK_AXES, NOT_APPLICABLE, describe, label_text, split_dims

if TYPE_CHECKING:
    import pandas as pd


class Strategies:
    """The real strategies of a study.

    Attributes
    ----------
    manifest : Manifest
        Without the copies.
    digest : str
        A hash of all that determines the study's cells.
    dims : list of str
        The dimensions whose labels choose a strategy.
    """

    def __init__(self, manifest: Manifest) -> None:
        self._coords, (_, self.dims) = manifest.coords, split_dims(manifest.coords)
        self.digest = hashlib.sha256(" ".join(manifest.readings).encode()).hexdigest()
        positions, files = np.array(manifest.positions), np.array(manifest.readings, object)
        at = dict(zip(self._coords, np.unravel_index(positions, manifest.shape), strict=True))
        self._unused_by_block = {
            block["name"]: [
                axis
                for axis in BLOCK_AXES
                # A block that does not take an axis sits at one label, whatever was asked for.
                if {self._coords[axis][i] for i in np.unique(at[axis][at["reconstruction"] == n])}
                != set(block.get(axis) or manifest.study["axes"].get(axis) or ())
            ]
            for n, block in enumerate(manifest.study["reconstruction"])
        }
        settings = [dim for dim in self.dims if "." in dim]
        self._unused = {dim: self._unused_where(dim, manifest) for dim in settings}
        copies, strategy = np.zeros(len(files), bool), tuple(at[dim] for dim in self.dims)
        for dim, unused in self._unused.items():
            copies |= unused[strategy] & (at[dim] > 0)
        self.manifest = replace(
            manifest, positions=positions[~copies].tolist(), readings=files[~copies].tolist()
        )

    def _unused_where(self, dim: str, manifest: Manifest) -> NDArray[np.bool_]:
        """Find the strategies whose readings files are the same at every label of a setting."""
        dims, files = list(self._coords), np.full(manifest.shape, "", object)
        files.flat[manifest.positions] = np.array(manifest.readings, object)
        axis = dims.index(dim)
        same = (files == files.take([0], axis)).all(axis, keepdims=True)
        others = tuple(n for n, name in enumerate(dims) if name not in self.dims)
        unused = np.array(np.broadcast_to(same, files.shape).all(others))
        if files.shape[axis] == 1:  # nothing to compare, so go by the block that the axis names
            blocks = self._coords["reconstruction"]
            named = [name for name in blocks if dim.startswith(f"reconstruction.{name}.")]
            unused[[not named or name == max(named, key=len) for name in blocks]] = False
        return unused

    def blanked(self, cells: "pd.DataFrame", blank: Any = None) -> "pd.DataFrame":
        """Put ``blank`` for each label of a setting that the row's strategy does not use."""
        import pandas as pd

        if not self._unused or cells.empty:
            return cells
        at = tuple(pd.Index(self._coords[dim]).get_indexer(cells[dim]) for dim in self.dims)
        return cells.assign(
            **{
                dim: pd.Series(
                    np.where(rows, blank, cells[dim].astype(object)), cells.index, object
                )
                for dim, unused in self._unused.items()
                if (rows := unused[at]).any()
            }
        )

    def shown(self, labels: Mapping[str, Any]) -> dict[str, Any]:
        """Blank a row's iteration, FWHM and beta too, where its block does not take them."""
        unused = self._unused_by_block[labels["reconstruction"]]
        return {**labels, **dict.fromkeys(unused, NOT_APPLICABLE)}

    def names(self, cells: "pd.DataFrame", dims: list[str]) -> list[str]:
        """Name each row's strategy by those of ``dims`` that it uses."""
        rows: list[Any] = self.blanked(cells, NOT_APPLICABLE)[dims].to_dict("records")
        return [describe(self.shown(row), dims) for row in rows]

    def named(self, cells: "pd.DataFrame", dims: list[str]) -> "pd.DataFrame":
        """Give a column ``strategy``, and as text the dimensions that tell the rows apart."""
        blocks = cells.groupby("reconstruction")
        apart = [dim for dim in dims if dim == "reconstruction" or blocks[dim].nunique().max() > 1]
        factors = self.blanked(cells, NOT_APPLICABLE)[apart].map(label_text)
        return factors.assign(strategy=self.names(cells, apart))
