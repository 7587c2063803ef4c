"""The recipes of every cell of a study."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np

import observers
from sweep.evaluations.evaluation import Which
from sweep.evaluations.volumes import VolumeMetric
from sweep.methods import registry
from sweep.methods.postfilter import Postfilter
from sweep.plugins.code import PluginCode
from sweep.stages.cases import CaseSet, PairSlices, PeakLevel
from sweep.stages.covariance import Covariance, Shown
from sweep.stages.images import Display
from sweep.stages.measure import Measurement
from sweep.stages.plugin_filter import PluginFilter
from sweep.stages.pooled_covariance import PooledCovariance
from sweep.stages.series import WHOLE_REACH, Series
from sweep.stages.slices import Filtering, SeriesSlices
from sweep.stages.stage import Stage
from sweep.stages.volumes import VolumeMeasurement
from sweep.store.files import Store
from sweep.store.keys import Recipe, versions
from sweep.store.manifest import Manifest
from sweep.store.randomness import seed_at
from sweep.study import grid
from sweep.study.plugins import Plugin
from sweep.study.reconstruction import Reconstruction
from sweep.study.study import Study

from .metrics import Metrics, plan_metrics
from .population import PhantomPlan, plan_phantoms
from .reading_tasks import ReadingTask, reading_task
from .strategy import StrategySeries, algorithm_of
from .surveys import Surveys

MAX_CASES = 5_000_000
R = TypeVar("R", bound=Recipe)


class _Variant(NamedTuple):
    """What the strategies share at one combination of the settings that are axes."""

    phantoms: list[PhantomPlan]
    observers: dict[str, ReadingTask]
    metrics: Metrics


class CellRecipes:
    """A study's cells, in the order in which they should finish. Building this writes nothing.

    Attributes
    ----------
    readings : dict
        Each cell's observer at work, by the cell's position in the flattened grid. In a study
        without observers, the first metric takes their place.
    metrics : dict
        The same for each image metric, by its name. Observers share these.
    series : dict
        The images of each reconstruction block, by its name.
    resolved : dict
        The values, one or several, of each setting whose default depends on others.
    """

    def __init__(self, study: Study, store: Store) -> None:
        self.study, self.surveys = study, Surveys(store)
        self.coords = grid.coordinates(study)
        self.readings: dict[int, Measurement] = {}
        self.metrics: dict[str, dict[int, Measurement]] = {n: {} for n in study.measure.measured}
        self._diameters_mm: set[float] = set()
        self.series: dict[str, set[Series]] = defaultdict(set)
        self._resolved: dict[str, dict[Any, None]] = defaultdict(dict)
        self._plugin_images: dict[Stage, None] = {}
        self._code: dict[int, PluginCode] = {}
        self._known: dict[Recipe, Any] = {}
        self._index = {dim: {v: i for i, v in enumerate(own)} for dim, own in self.coords.items()}
        self._shape = [len(labels) for labels in self.coords.values()]
        strategies, variants, cases = list(grid.strategies(study)), dict[int, _Variant](), 0
        for strategy in strategies:
            if id(strategy.study) not in variants:
                variants[id(strategy.study)] = self._variant(strategy.study)
            cases += _count_cases(strategy.study, variants[id(strategy.study)])
        if cases > MAX_CASES:
            raise ValueError(
                f"axes: {cases:,} cases in all, with those for covariances, over the limit of "
                f"{MAX_CASES:,}; split the study."
            )
        for strategy in strategies:
            self._add_strategy(strategy, variants[id(strategy.study)])
        self._check_axes_matter()

    @property
    def resolved(self) -> dict[str, Any]:
        found = {name: list(values) for name, values in self._resolved.items()}
        return {name: values if len(values) > 1 else values[0] for name, values in found.items()}

    def wanted(self) -> Iterator[Stage]:
        """Yield what a finished store holds.

        That includes the images that plug-ins make. Others are remade when someone asks for them,
        but opening a store never runs the user's code.
        """
        for position, readings in self.readings.items():
            yield readings
            yield from (cells[position] for cells in self.metrics.values())
        yield from self._plugin_images

    def manifest(self) -> Manifest:
        return Manifest(
            study=self.study.model_dump(mode="json", exclude_none=True),
            versions=versions("numpy", "scipy", "numba", "xraylib"),
            coords=self.coords,
            positions=list(self.readings),
            readings=[stage.name for stage in self.readings.values()],
            metrics={n: [s.name for s in cells.values()] for n, cells in self.metrics.items()},
            resolved=self.resolved,
            as_given=self.study.model_dump(mode="json", exclude_unset=True),
            diameters_mm=sorted(self._diameters_mm),
        )

    def _variant(self, study: Study) -> _Variant:
        phantoms = plan_phantoms(study, self.surveys)
        _check_phantoms(study, phantoms)
        reading, lengths = study.reading, phantoms[0].lengths
        settings = lengths.observer_settings(reading)
        channels = settings["channels"]
        found = {}
        for name in study.axes.observer:
            if plugin := study.observers.get(name):
                recipe = self._frozen(plugin)
                observer = recipe.observer()
            else:
                recipe = observer = registry.build("observer", name, **settings)
            found[name] = reading_task(study, phantoms, observer, recipe)
        of_reading = {
            "lesions.training": study.lesions.training_count,
            "reading.task": reading.task,
            "reading.radius_mm": round(lengths.radius_px(reading) * lengths.voxel_mm, 9),
            "reading.margin_mm": round(lengths.margin_px(reading) * lengths.voxel_mm, 9),
            "reading.channels": str(channels),
            "reading.covariance_cases": study.covariance_cases,
        }
        block = f"acquisition.{study.acquisition.name}." if "acquisition" in self.coords else ""
        for each in phantoms:
            for setting, value in (
                study.acquisition.resolved() | each.resolved | of_reading
            ).items():
                if block and setting.startswith("acquisition."):
                    setting = block + setting.removeprefix("acquisition.")
                self._resolved[setting][value] = None
        self._diameters_mm.update(study.mixed_diameters_mm)
        return _Variant(phantoms, found, plan_metrics(study, phantoms, self.surveys))

    def _add_strategy(self, strategy: grid.Strategy, variant: _Variant) -> None:
        study, block, reading = strategy.study, strategy.block, strategy.study.reading
        algorithm = algorithm_of(block, strategy.beta, self._frozen)
        lengths = variant.phantoms[0].lengths
        series = StrategySeries(strategy, algorithm, variant.phantoms, self._shared)
        if (fwhm_px := series.scatter_fwhm_px) is not None:
            own = f"{block.name}." * (len(study.reconstruction) > 1)
            fwhm_mm = round(fwhm_px * lengths.voxel_mm, 9)
            self._resolved[f"reconstruction.{own}scatter_fwhm_mm"][fwhm_mm] = None
        display = Display(reading.display_scale, reading.display_zoom)
        with_maxima = reading.displayed and display.scale == "volume"
        with_maxima &= not variant.phantoms[0].plane.scales
        needs_background = reading.task == "search" or with_maxima or variant.metrics.depths
        unread = None if needs_background else "background"
        settings = list(product(study.values(block, "iteration"), study.values(block, "fwhm")))
        filterings = [
            Filtering(
                int(iteration),
                self._postfilter(block, fwhm, lengths.voxel_mm),
                lengths.margin_px(reading),
            )
            for iteration, fwhm in settings
        ]
        for contrast in study.axes.contrast or (None,):
            training, test = series.pairs("training", contrast), series.pairs("test", contrast)
            for (iteration, fwhm), filtering in zip(settings, filterings, strict=True):
                cases = CaseSet(
                    self._slices(training, filtering, with_maxima, {}),
                    self._slices(test, filtering, with_maxima, variant.metrics.depths),
                    display,
                )
                read = _slices_read(cases, variant)
                made = (slices.series for slices in read if slices.series.which != unread)
                self.series[block.name].update(made)
                labels = {"iteration": iteration, "fwhm": fwhm, "contrast": contrast}
                self._add_cells(strategy, variant, series, cases, strategy.labels | labels)
                if block.has_plugin:
                    self._want_images(read)

    def _slices(
        self, series: Iterable[Series], filtering: Filtering, maxima: bool, depths: dict[Which, int]
    ) -> PairSlices:
        slices = (SeriesSlices(s, filtering, maxima and s.which == "background") for s in series)
        deep = (each.deepened(depths.get(each.series.which, 0)) for each in slices)
        return PairSlices(*map(self._shared, deep))

    def _first_whole(self, cases: CaseSet, count: int) -> CaseSet:
        """Give the first test cases, with the whole of each volume."""
        whole = (each.deepened(WHOLE_REACH).with_cases(count) for each in cases.test)
        shared = (replace(each, series=self._shared(each.series)) for each in whole)
        return replace(cases, test=PairSlices(*map(self._shared, shared)))

    def _want_images(self, read: Iterable[SeriesSlices]) -> None:
        for slices in read:
            kept = (block for block in slices.blocks if block.kept)
            self._plugin_images |= dict.fromkeys(map(slices.files.inputs, kept))

    def _add_cells(
        self,
        strategy: grid.Strategy,
        variant: _Variant,
        series: StrategySeries,
        cases: CaseSet,
        labels: dict[str, Any],
    ) -> None:
        """Add the cells that read one case set: one for each observer."""
        study = strategy.study
        displayed = study.reading.displayed
        seed = seed_at(study.seed, "reading", strategy.realization)

        peak = PeakLevel(cases) if displayed and cases.display.scale == "lesion-peaks" else None

        def covariance(anatomy: int, channels: observers.Channels) -> Covariance:
            shown = None
            if displayed:
                shown = Shown(cases.display.zoom, peak, series.covariance(anatomy, "background"))
            samples = series.covariance(anatomy, "absent")
            found = Covariance(samples, cases.filtering, channels, shown)
            if samples.cohort.varies_anatomy:
                expected = series.covariance(anatomy, "expected")
                found = PooledCovariance(samples, cases.filtering, channels, shown, expected)
                self.series[strategy.block.name].add(cases.test.expected.series)
            found = self._shared(found)
            self.series[strategy.block.name].update(files.series for files in found.files)
            return found

        fewer = variant.metrics.fewer
        first = self._first_whole(cases, study.measure.whole_cases or 0) if fewer else cases

        def measurement(evaluation: Any, label: str, cases: CaseSet = cases) -> Measurement:
            if isinstance(evaluation, VolumeMetric):
                return VolumeMeasurement(cases, False, None, evaluation, (), label)
            channels = evaluation.covariance_channels
            phantoms = range(len(variant.phantoms) if channels else 0)
            covariances = tuple(covariance(anatomy, channels) for anatomy in phantoms)
            return Measurement(cases, displayed, peak, evaluation, covariances, label)

        metrics = {
            name: measurement(metric, f"the metric {name}", first if name in fewer else cases)
            for name, metric in variant.metrics.evaluations.items()
        }
        readings = {
            name: measurement(replace(task, seed=seed), f"the observer {name}")
            for name, task in variant.observers.items()
        }
        for name, reading in (readings or {"": next(iter(metrics.values()))}).items():
            at = [
                self._index[dim][name if dim == "observer" else labels[dim]] for dim in self._index
            ]
            position = int(np.ravel_multi_index(at, self._shape))
            self.readings[position] = reading
            for metric, stage in metrics.items():
                self.metrics[metric][position] = stage

    def _check_axes_matter(self) -> None:
        """Refuse a setting that changes nothing: its equal areas would pass for a finding."""
        keys = np.zeros(self._shape, np.int64)
        keys.flat[list(self.readings)] = [hash(readings) for readings in self.readings.values()]
        displayed = any(readings.displayed for readings in self.readings.values())
        reads_slices = any(s.evaluation.images for s in self.wanted() if isinstance(s, Measurement))
        for axis, name in enumerate(self.coords):
            varied = name in self.study.axes.settings and self._shape[axis] > 1
            unseen = name.startswith("reading.display_") and not displayed
            unseen |= name.startswith("reading.") and not reads_slices
            if varied and (unseen or (keys == keys.take([0], axis)).all()):
                raise ValueError(
                    f"axes.{name} changes no cell, as nothing in this study uses that setting; "
                    "remove it, or set the simulator, observer or option that does."
                )

    def _shared(self, recipe: R) -> R:
        """Keep one copy of equal recipes, and so of all that they derive."""
        return self._known.setdefault(recipe, recipe)

    def _frozen(self, plugin: Plugin) -> PluginCode:
        if id(plugin) not in self._code:
            self._code[id(plugin)] = PluginCode.of(plugin)
        return self._code[id(plugin)]

    def _postfilter(
        self, block: Reconstruction, fwhm: float, voxel_mm: float
    ) -> Postfilter | PluginFilter:
        if not isinstance(plugin := block.postfilter_at(fwhm, voxel_mm), Plugin):
            return plugin
        reach = WHOLE_REACH if plugin.reach_slices is None else plugin.reach_slices
        return PluginFilter(self._frozen(plugin), block.fwhm_in_px(fwhm, voxel_mm), reach)


def _slices_read(cases: CaseSet, variant: _Variant) -> list[SeriesSlices]:
    if variant.observers:
        return [*cases.training[:3], *cases.test[:3]]
    return [getattr(cases.test, which) for which in variant.metrics.depths]


def _count_cases(study: Study, variant: _Variant) -> int:
    locations = study.lesions.training_count + study.most_test_pairs
    cases = locations * len(study.axes.contrast or (None,))
    needs_statistics = any(task.covariance_channels for task in variant.observers.values())
    cohorts = 1 if study.samples_people else len(study.phantom)
    return cases + needs_statistics * study.covariance_cases * cohorts


def _check_phantoms(study: Study, phantoms: list[PhantomPlan]) -> None:
    if study.lesions.locations < 2 * len(phantoms):
        raise ValueError("lesions.locations must be at least twice the number of phantoms.")
    setups = (each.population.emission.setup for each in phantoms)
    if len({(s.body.grid.shape[1:], s.body.grid.voxel_mm, bool(s.flanks)) for s in setups}) > 1:
        raise ValueError("phantom.projections must agree in pixels and in kinds of window.")
