"""The user's postfilter. It runs once for each slab, and its slices are stored for all readers."""

import numpy as np

from sweep.plugins.code import PluginCode
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .images import Postfilter, stored
from .reconstruct import Volume


class OwnFilter(Recipe):
    """A function of a volume. ``fwhm`` is None unless it takes that axis."""

    code: PluginCode
    fwhm: float | None
    reach_slices: int


def left_to_apply(postfilter: Postfilter | OwnFilter) -> Postfilter | None:
    """Give the filter that readers apply themselves: ours are too quick to be worth storing."""
    return None if isinstance(postfilter, OwnFilter) else postfilter


class Filtered(Recipe):
    """The slices that are read of one iterate, after the user's postfilter."""

    kind = "filtered"
    sources = ("sweep/stages/own_filter.py",)

    volume: Volume
    iteration: int
    postfilter: OwnFilter

    def run(self, slab_name: str, store: Store) -> None:
        slab, own = store.load(slab_name), self.postfilter
        support = stored(store, self.volume.model.maps.name, "support")
        # Exactly the declared reach, so that the result does not depend on what else is stored.
        given = np.array(self.volume.kept_slices(own.reach_slices))
        volume = np.zeros((len(given), *support.shape), np.float32)
        volume[:, support] = slab["values"][slab["slices"].searchsorted(given)]
        offered = {} if own.fwhm is None else {"fwhm": own.fwhm}
        for part in np.split(volume, np.flatnonzero(np.diff(given) > 1) + 1):
            part[:] = own.code.checked(own.code(part.copy(), **offered), part.shape)
        read = np.array(self.volume.kept_slices(0))
        store.save(self.name, {"slices": read, "images": volume[given.searchsorted(read)]})
