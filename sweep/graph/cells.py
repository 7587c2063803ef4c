"""The recipe of every cell of a study."""

from collections.abc import Iterator
from itertools import product
from typing import Any, TypeVar

import numpy as np

import observers
from sweep.methods import registry
from sweep.plugins.code import PluginCode
from sweep.stages.cases import CaseSet, Ensemble, View
from sweep.stages.covariance import Covariance
from sweep.stages.images import Display, Postfilter
from sweep.stages.own_filter import OwnFilter
from sweep.stages.randomness import seed_at
from sweep.stages.read import Protocol, Readings
from sweep.store.files import Store
from sweep.store.keys import Recipe, versions
from sweep.store.manifest import Manifest
from sweep.study import grid, settings
from sweep.study.plugins import Plugin
from sweep.study.reconstruction import Reconstruction
from sweep.study.study import Study

from .design import Design, StrategyVolumes
from .groundwork import Groundwork

MAX_CASES = 5_000_000
R = TypeVar("R", bound=Recipe)


class Cells:
    """A study's cells, in the order in which they should finish. Building this writes nothing.

    Attributes
    ----------
    readings : dict
        Each cell's recipe, by its position in the flattened grid.
    groundwork : Groundwork
    blocks : dict
        The case sets and ensembles of each reconstruction, by its name.
    """

    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.groundwork = study, Groundwork(store)
        self.coords = grid.coordinates(study)
        self.readings: dict[int, Readings] = {}
        self.blocks: dict[str, list[CaseSet | Ensemble]] = {}
        self._own_code: dict[int, PluginCode] = {}
        self._observers: dict[int, dict[str, tuple[Any, bool]]] = {}
        self._known: dict[Recipe, Any] = {}
        strategies = list(grid.strategies(study))
        contrasts = study.axes.contrast or (None,)
        cases = len(contrasts) * sum(strategy.study.lesions.locations for strategy in strategies)
        if cases > MAX_CASES:
            raise ValueError(
                f"axes: {cases:,} cases in all, over the limit of {MAX_CASES:,}; split the study."
            )
        index = {dim: {v: i for i, v in enumerate(labels)} for dim, labels in self.coords.items()}
        shape = [len(labels) for labels in self.coords.values()]
        designs: dict[int, Design] = {}
        for strategy in strategies:
            if id(strategy.study) not in designs:
                designs[id(strategy.study)] = Design(strategy.study, self.groundwork)
            algorithm = self._algorithm(strategy.block, strategy.beta)
            volumes = StrategyVolumes(designs[id(strategy.study)], strategy, algorithm)
            for contrast in contrasts:
                for labels, readings in self._of_case_set(strategy, volumes, contrast):
                    at = [index[dim][labels[dim]] for dim in index]
                    self.readings[int(np.ravel_multi_index(at, shape))] = readings
        self._check_axes_matter(shape)

    def _check_axes_matter(self, shape: list[int]) -> None:
        """Refuse a setting that changes nothing: its equal areas would pass for a finding."""
        keys = np.zeros(shape, np.int64)
        keys.flat[list(self.readings)] = [hash(readings) for readings in self.readings.values()]
        displayed = any(readings.protocol.displayed for readings in self.readings.values())
        for axis, name in enumerate(self.coords):
            varied = name in self.study.axes.settings and shape[axis] > 1
            unseen = name.startswith("reading.display_") and not displayed
            if varied and (unseen or (keys == keys.take([0], axis)).all()):
                raise ValueError(
                    f"axes.{name} changes no cell, as nothing in this study uses that setting; "
                    "remove it, or set the simulator, observer or option that does."
                )

    def manifest(self) -> Manifest:
        return Manifest(
            study=self.study.model_dump(mode="json", exclude_none=True),
            versions=versions("numpy", "scipy", "numba", "xraylib"),
            coords=self.coords,
            positions=list(self.readings),
            readings=[readings.name for readings in self.readings.values()],
        )

    def _shared(self, recipe: R) -> R:
        """Keep one copy of equal recipes."""
        return self._known.setdefault(recipe, recipe)

    def _of_case_set(
        self, strategy: grid.Strategy, volumes: StrategyVolumes, contrast: float | None
    ) -> Iterator[tuple[dict[str, Any], Readings]]:
        study, block, reading = strategy.study, strategy.block, strategy.study.reading
        channels = _channels(reading)
        if (models := self._observers.get(id(study))) is None:
            models = {name: self._observer(name, study, channels) for name in study.axes.observer}
            self._observers[id(study)] = models
        cases, ensembles = self._shared(volumes.case_set(contrast)), []
        if any(needs_statistics for _, needs_statistics in models.values()):
            _check_samples(reading, channels)
            ensembles = [self._shared(ensemble) for ensemble in volumes.ensembles]
        self.blocks.setdefault(block.name, []).extend([cases, *ensembles])
        protocol = Protocol(
            reading.radius_in_pixels(cases.layouts[0].scene.grid.voxel_mm),
            reading.displayed,
            seed_at(study.seed, "reading", strategy.realization),
        )
        display, margin_px = Display(reading.display_scale, reading.display_zoom), reading.margin_px
        for iteration, fwhm in product(*(study.values(block, a) for a in ("iteration", "fwhm"))):
            setting = (int(iteration), self._postfilter(block, fwhm, cases), margin_px)
            view = View(cases, *setting, display)
            shown = view if reading.displayed else None
            covariances = tuple(Covariance(e, *setting, channels, shown) for e in ensembles)
            for name, (model, needs_statistics) in models.items():
                needed = covariances if needs_statistics else ()
                labels = {
                    "iteration": iteration,
                    "fwhm": fwhm,
                    "contrast": contrast,
                    "observer": name,
                }
                yield strategy.labels | labels, Readings(view, protocol, model, needed)

    def _frozen(self, plugin: Plugin) -> PluginCode:
        if id(plugin) not in self._own_code:
            self._own_code[id(plugin)] = PluginCode.of(plugin)
        return self._own_code[id(plugin)]

    def _algorithm(self, block: Reconstruction, beta: float) -> Any:
        own = block.algorithm_at(beta)
        return self._frozen(own) if isinstance(own, Plugin) else own

    def _postfilter(
        self, block: Reconstruction, fwhm: float, cases: CaseSet
    ) -> Postfilter | OwnFilter:
        own = block.postfilter_at(fwhm, cases.layouts[0].scene.grid.voxel_mm)
        if isinstance(own, Plugin):
            whole = max(layout.scene.grid.shape[0] for layout in cases.layouts)
            return OwnFilter(
                self._frozen(own),
                fwhm if block.takes("fwhm") else None,
                whole if own.reach_slices is None else own.reach_slices,
            )
        return own

    def _observer(self, name: str, study: Study, channels: observers.Channels) -> tuple[Any, bool]:
        """Give an observer as its recipe holds it, and whether it needs background statistics."""
        if own := study.observers.get(name):
            code = self._frozen(own)
            return code, getattr(code.observer(), "needs_statistics", False)
        noise = study.reading.model_dump(include={"rating_noise", "channel_noise", "search_noise"})
        model = registry.build("observer", name, channels=channels, **noise)
        return model, model.needs_statistics


def _channels(reading: settings.Reading) -> observers.Channels:
    try:
        return observers.channel_set(reading.channels, **reading.channel_constants)
    except ValueError as error:
        raise ValueError(f"reading.channel_constants: {error}") from None


def _check_samples(reading: settings.Reading, channels: observers.Channels) -> None:
    if reading.covariance_cases < (needed := observers.min_covariance_samples(channels)):
        raise ValueError(
            f"reading.covariance_cases is {reading.covariance_cases}, but the covariance of "
            f"{channels.count} channels needs at least {needed}; raise it."
        )
