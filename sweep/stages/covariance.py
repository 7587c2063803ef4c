"""The mean image and channel covariances of lesion-absent patients, slice by slice."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

import observers
from sweep.store.files import Store

from .cases import CaseSet, Filtering, file_names
from .images import CaseImages, SlabFilter, search_regions
from .series import Series
from .stage import Arrays, Cost, Stage

IMAGES_AT_ONCE_BYTES = 400_000_000
_S_PER_IMAGE = 2.3e-4


class Covariance(Stage):
    """The background statistics of one phantom.

    Attributes
    ----------
    displayed : tuple of CaseSet and Series, or None
        If the images are read as they are displayed: the cases whose display applies, and the
        noise-free counterparts of the ``samples``.
    """

    kind = task = "covariance"
    sources = tuple(f"observers/models/{name}.py" for name in ("background", "outputs"))

    samples: Series
    filtering: Filtering
    channels: observers.Channels
    displayed: tuple[CaseSet, Series] | None

    def inputs(self) -> Iterator[Stage]:
        yield self.samples.reconstructors[0].model.maps
        yield self.samples.cohort.populations[0].site_map
        yield self.filtering.files(self.samples)
        if self.displayed:
            cases, backgrounds = self.displayed
            yield from cases.inputs(["present"])
            if cases.display.scale == "volume":
                yield self.filtering.files(backgrounds, whole=True)

    def cost(self) -> Cost:
        cohort, slices = self.samples.cohort, len(self.samples.searched[0].indices)
        setup = cohort.populations[0].emission.setup
        pixels = math.prod(setup.body.grid.shape[1:])
        return Cost(
            cohort.cases * slices * _S_PER_IMAGE,
            slices * (5 * pixels + pixels // 4 * self.channels.count**2),
            setup.resident_bytes + min(IMAGES_AT_ONCE_BYTES, 4 * cohort.cases * slices * pixels),
        )

    def compute(self, store: Store) -> Arrays:
        filtering, (population,) = self.filtering, self.samples.cohort.populations
        maps = self.samples.reconstructors[0].model.maps.name
        samples = file_names(filtering.files(self.samples)).astype(str).tolist()
        slices, shown, wholes = list(self.samples.searched[0].indices), None, []
        if self.displayed:
            cases, backgrounds = self.displayed
            shown = CaseImages(store, cases.source(store))
            wholes = file_names(filtering.files(backgrounds, whole=True)).astype(str).tolist()
        slabs = SlabFilter(store, maps, filtering.left_to_apply, filtering.margin_px)
        regions = search_regions(store, population.site_map.name, filtering.margin_px)
        regions = regions[:, slabs.box[0], slabs.box[1]]
        at_once = max(1, IMAGES_AT_ONCE_BYTES // (4 * len(samples) * regions[0].size))
        found = []
        for start in range(0, len(slices), at_once):
            part = slices[start : start + at_once]
            images = np.empty((len(part), len(samples), *regions.shape[1:]), np.float32)
            for index, name in enumerate(samples):
                images[:, index] = slabs.boxed(store.load(name), part)
                if shown:
                    white = shown.white_level_of(population.anatomy, wholes[index])
                    for image in images[:, index]:
                        whole = slabs.unboxed(image)
                        zoom = shown.source.display.zoom
                        image[:] = observers.as_displayed(whole, white, zoom)[slabs.box]
            found += [
                observers.background_statistics(stack, regions[z], self.channels)
                for z, stack in zip(part, images, strict=True)
            ]
        return {
            "slices": np.array(slices),
            "mean": slabs.unboxed(np.stack([each.mean for each in found])),
            "region": slabs.unboxed(np.stack([each.region for each in found])),
            "covariance": np.concatenate([each.covariance for each in found]),
            "channels": found[0].channels,
        }


@lru_cache(maxsize=4)
def statistics_by_slice(store: Store, name: str) -> dict[int, observers.BackgroundStatistics]:
    """Load what :class:`Covariance` stored. It is read-only, as many tasks share it."""
    arrays = store.load(name)
    for array in arrays.values():
        array.flags.writeable = False
    ends = np.cumsum(arrays["region"].sum(axis=(1, 2)))
    parts = zip(
        arrays["mean"], arrays["region"], np.split(arrays["covariance"], ends), strict=False
    )
    return {
        z: observers.BackgroundStatistics(*part, arrays["channels"])
        for z, part in zip(arrays["slices"].tolist(), parts, strict=True)
    }
