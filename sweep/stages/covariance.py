"""The mean image and channel covariances of lesion-absent cases, slice by slice."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

import observers
from sweep.store.files import Store
from sweep.store.keys import Recipe

from .cases import Ensemble, View
from .images import CaseImages, ImageSource, Postfilter, SlabFilter, search_regions
from .own_filter import OwnFilter, left_to_apply

IMAGES_AT_ONCE_BYTES = 400_000_000


class Covariance(Recipe):
    """Background statistics. ``displayed`` is the view whose display applies, if any does."""

    kind = "covariance"
    sources = (*View.sources, "observers/models", "sweep/stages/covariance.py")

    ensemble: Ensemble
    iteration: int
    postfilter: Postfilter | OwnFilter
    margin_px: float
    channels: observers.Channels
    displayed: View | None

    def run(
        self,
        samples: Sequence[str],
        backgrounds: Sequence[str],
        displayed: ImageSource | None,
        store: Store,
    ) -> None:
        """Compute them from the named slabs of the ensemble."""
        ensemble, first = self.ensemble, self.ensemble.samples[0]
        slabs = SlabFilter(
            store, first.model.maps.name, left_to_apply(self.postfilter), self.margin_px
        )
        regions = search_regions(store, ensemble.layout.name, self.margin_px)
        regions = regions[:, slabs.box[0], slabs.box[1]]
        shown = displayed and CaseImages(store, displayed)
        slices = list(first.slices or ())
        at_once = max(1, IMAGES_AT_ONCE_BYTES // (4 * len(samples) * regions[0].size))
        found = []
        for start in range(0, len(slices), at_once):
            part = slices[start : start + at_once]
            images = np.empty((len(part), len(samples), *regions.shape[1:]), np.float32)
            for index, name in enumerate(samples):
                images[:, index] = slabs.boxed(store.load(name), part)
                if shown:
                    white = shown.white_level_of(ensemble.anatomy, backgrounds[index])
                    for image in images[:, index]:
                        whole = slabs.unboxed(image)
                        zoom = shown.source.display.zoom
                        image[:] = observers.as_displayed(whole, white, zoom)[slabs.box]
            found += [
                observers.background_statistics(stack, regions[z], self.channels)
                for z, stack in zip(part, images, strict=True)
            ]
        arrays = {
            "slices": np.array(slices),
            "mean": slabs.unboxed(np.stack([each.mean for each in found])),
            "region": slabs.unboxed(np.stack([each.region for each in found])),
            "covariance": np.concatenate([each.covariance for each in found]),
            "channels": found[0].channels,
        }
        store.save(self.name, arrays)


@lru_cache(maxsize=4)
def statistics_by_slice(store: Store, name: str) -> dict[int, observers.BackgroundStatistics]:
    """Load what :class:`Covariance` stored."""
    arrays = store.load(name)
    ends = np.cumsum(arrays["region"].sum(axis=(1, 2)))
    parts = zip(
        arrays["mean"], arrays["region"], np.split(arrays["covariance"], ends), strict=False
    )
    return {
        z: observers.BackgroundStatistics(*part, arrays["channels"])
        for z, part in zip(arrays["slices"].tolist(), parts, strict=True)
    }
