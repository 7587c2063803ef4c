"""An evaluation at work on a strategy: it trains, measures blocks of pairs, and sums them up."""

import copy
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import lru_cache
from itertools import groupby
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from sweep.evaluations.evaluation import Evaluation, Measures, Pairs, Which
from sweep.evaluations.summary import summary
from sweep.store.files import Store
from sweep.store.keys import derived

from .cases import CaseSet, PairSlices, PeakLevel
from .covariance import Covariance
from .images import as_displayed
from .kinds import lesion_kinds
from .patients import Block
from .series import Series
from .slab_filter import Loaded
from .slices import BlockSlices, load_all, stack_of
from .stage import Arrays, Cost, Group, Stage, in_batches

_S_PER_PAIR = 6e-4
_S_PER_FILE = 2e-4


class Measurement(Stage):
    """What one evaluation made of a case set.

    Attributes
    ----------
    displayed : bool
        Whether it gets the images as people are shown them.
    peak : PeakLevel or None
        Their white level, if that follows the lesions' peaks.
    covariances : tuple of Covariance
        One for each phantom, if the evaluation needs them.
    label : str
        What messages call it.
    """

    kind, task = "readings", "score"
    sources: ClassVar[tuple[str, ...]] = ("sweep/evaluations/summary.py", "sweep/stages/kinds.py")

    cases: CaseSet
    displayed: bool
    peak: PeakLevel | None
    evaluation: Evaluation
    covariances: tuple[Covariance, ...]
    label: str = field(compare=False)

    @property
    def batch(self) -> Hashable:
        return self.key if self.evaluation.runs_plugin else self.cases.test.present.series.key

    @derived
    def key(self) -> str:
        pairs = self.cases.test.cohort.cases
        return f"{self.without_pairs.key}-{pairs}" if pairs else super().key

    @derived
    def without_pairs(self) -> "Measurement":
        """What is the same for any number of test pairs."""
        return replace(self, cases=self.cases.without_pairs)

    @derived
    def kinds(self) -> list[Which]:
        """The kinds of image that it loads."""
        kinds = set(self.evaluation.images)
        if self.displayed and not (self.peak or self.cases.plane.scales):
            kinds.add("background")  # for the white level
        if self.covariances and self.cases.test.cohort.varies_anatomy:
            kinds.add("expected")
        return sorted(kinds)

    @derived
    def test_slices(self) -> list[dict[Block, BlockSlices]]:
        return [getattr(self.cases.test, which).blocks for which in self.kinds]

    @property
    def series(self) -> Series:
        """The images by which its blocks are sorted into tasks."""
        return self.cases.test.present.series

    @derived
    def preparations(self) -> Stage:
        return _Preparations(self)

    def with_pairs(self, pairs: int) -> Self:
        """Give the same measurement of so many test pairs."""
        return replace(self, cases=self.cases.with_pairs(pairs))

    def training_slices(self) -> list[BlockSlices]:
        series = (getattr(self.cases.training, k) for k in self.kinds if k != "expected")
        return [slices for each in series for slices in each.blocks.values()]

    def inputs(self) -> list["BlockMeasures"]:
        blocks = self.cases.test.cohort.blocks
        # A plug-in is trained once, as it may not learn the same again.
        parts = [blocks] if self.evaluation.runs_plugin else [[block] for block in blocks]
        return [BlockMeasures(self, tuple(part)) for part in parts]

    def cost(self) -> Cost:
        training, test = self.cases.cohorts
        return Cost(
            (10 + len(test.blocks)) * _S_PER_FILE, 5000 + 270 * (training.cases + test.cases)
        )

    def compute(self, store: Store) -> Arrays:
        measures = _joined([store.load(part.name) for part in self.inputs()])
        patients, source = _source(self.cases, store)
        one_realization = {name: array[None] for name, array in measures.items()}
        row = summary(self.evaluation.reduce(one_realization, patients), len(patients))
        return {"summary": row, **measures, **self.evaluation.constants(), **source}

    def pairs(
        self, role: PairSlices, blocks: Sequence[Block], loaded: Mapping[str, Loaded], store: Store
    ) -> Pairs:
        """Put some blocks' slices and truth together, as the evaluation gets them."""
        held = [k for k in self.kinds if k != "expected" or role is self.cases.test]
        parts = {
            which: [loaded[getattr(role, which).blocks[block].name] for block in blocks]
            for which in held
        }
        given = (*self.evaluation.images, "expected")
        images = {which: stack_of(parts[which]) for which in held if which in given}
        truth = np.concatenate([role.truth(block, store) for block in blocks])
        if self.displayed:
            if self.peak:
                whites = np.full(len(truth), store.load(self.peak.name)["level"])
            elif self.cases.plane.scales:
                whites = np.ones(len(truth))
            else:
                whites = np.concatenate([part["maxima"] for part in parts["background"]])
            for stack in images.values():
                for image, white in zip(stack, whites.tolist(), strict=True):
                    image[:] = as_displayed(image, white, self.cases.display.zoom)
        frames = [frame for block in blocks for frame in role.frames(block, store)]
        regions = [
            frame.region(z, self.cases.filtering.margin_px)
            for frame, z in zip(frames, truth["z"].tolist(), strict=True)
        ]
        sites = np.stack([truth["y"], truth["x"]], axis=-1)
        for array in (*images.values(), sites):
            array.flags.writeable = False
        first = 0 if role is self.cases.training else self.cases.training.cohort.cases
        numbers = [first + case for block in blocks for case in block.cases]
        kinds = lesion_kinds(
            truth, [population.site_map.zones for population in role.cohort.populations]
        )
        return Pairs(images, regions, sites, numbers, truth["cluster"], kinds, truth["diameter_mm"])

    def measure(
        self, trained: Any, pairs: Pairs, block: Block, loaded: Mapping[str, Loaded], store: Store
    ) -> Measures:
        """Measure one block of test pairs."""
        if covariances := self.covariances:
            test = self.cases.test
            places = test.truth(block, store)[["anatomy", "z"]].tolist()
            expected = pairs.images.get("expected", [None] * len(places))
            statistics = [
                covariances[anatomy].statistics(store, frame, z, image)
                for (anatomy, z), frame, image in zip(
                    places, test.frames(block, store), expected, strict=True
                )
            ]
            pairs = pairs._replace(statistics=statistics)
        return self.evaluation.measure(trained, pairs)


class _Preparations(Group):
    """What every block of a measurement needs besides its own slices."""

    of: Measurement

    @derived
    def key(self) -> str:
        return self.of.key

    def inputs(self) -> Iterator[Stage]:
        training = self.of.cases.training.cohort
        patients = (each for block in training.blocks for each in training.patients_of(block))
        yield from (
            each.site_map for each in (patients if training.bodies else training.populations)
        )
        if self.of.evaluation.trains:
            yield from self.of.training_slices()
        yield from (part for covariance in self.of.covariances for part in covariance.parts)
        if self.of.peak:
            yield self.of.peak


class BlockMeasures(Stage):
    """The named arrays that an evaluation measures on some blocks of test pairs."""

    kind, task = "measures", "read"

    of: Measurement
    blocks: tuple[Block, ...]

    @derived
    def key(self) -> str:
        return (
            f"{self.of.without_pairs.key}-{self.blocks[0].cases.start}-{self.blocks[-1].cases.stop}"
        )

    @property
    def batch(self) -> Hashable:
        if self.of.evaluation.runs_plugin:
            return self.key
        (block,), series = self.blocks, self.of.series
        # Unless its images are stored, all that shares a volume must be read in one task.
        is_alone = block.kept and not series.cohort.bodies
        return series.key if is_alone else series.shares_volumes, block

    @property
    def title(self) -> str:
        return self.of.label

    def inputs(self) -> list[Stage]:
        return [self.of.preparations, *[each for s in self._slices() for each in s.as_inputs]]

    def intermediates(self) -> list[BlockSlices]:
        return [each for each in self._slices() if not each.is_stored]

    def _slices(self) -> list[BlockSlices]:
        return [series[block] for series in self.of.test_slices for block in self.blocks]

    @classmethod
    def batch_cost(cls, stages: Sequence[Self]) -> Cost:
        one_of_each = {tuple(map(id, s.of.test_slices)): s for s in stages}.values()
        batches = in_batches(each for stage in one_of_each for each in stage.intermediates())
        slices = Cost.total(map(BlockSlices.batch_cost, batches))
        training, pairs = (
            stages[0].of.cases.training.cohort,
            sum(len(b.cases) for b in stages[0].blocks),
        )
        setup = training.populations[0].emission.setup
        pixels = math.prod(setup.body.grid.shape[1:]) * stages[0].of.cases.plane.slices
        held_bytes = slices.disk_bytes + 20 * pixels * training.cases
        statistics = {each.key: each for stage in stages for each in stage.of.covariances}.values()
        held_bytes += sum(8 * pixels * len(each.samples.searched[0].indices) for each in statistics)
        return Cost(
            slices.seconds + len(stages) * (pairs * _S_PER_PAIR + _S_PER_FILE),
            len(stages) * (4096 + 40 * pairs),
            max(slices.memory_bytes, setup.resident_bytes) + held_bytes,
            slices.reconstructions,
        )

    @classmethod
    def compute_batch(
        cls, stages: Sequence[Self], store: Store
    ) -> Iterator[tuple[Self, Arrays | Exception]]:
        trained: dict[Self, Any] = {}
        measured: dict[Self, list[Measures]] = {stage: [] for stage in stages}
        for block in stages[0].blocks:
            wanted = (each[block] for s in measured for each in s.of.test_slices)
            loaded = load_all(wanted, store)
            for _, (*alike,) in groupby(list(measured), key=lambda stage: _images_key(stage.of)):
                first = alike[0].of
                pairs = first.pairs(first.cases.test, [block], loaded, store)
                for stage in alike:
                    try:
                        if stage not in trained:
                            trained[stage] = _trained(stage.of, store)
                        measured[stage].append(
                            stage.of.measure(trained[stage], pairs, block, loaded, store)
                        )
                    except Exception as error:
                        del measured[stage]
                        yield stage, error
        yield from ((stage, _joined(parts)) for stage, parts in measured.items())


@lru_cache(maxsize=2)
def _source(cases: CaseSet, store: Store) -> tuple[NDArray[np.integer], Arrays]:
    """Give whose each test pair is, and the arrays that all observers and metrics store alike."""
    source = cases.source(store)
    return source.cases["cluster"][~source.cases["training"]], source.arrays()


def _images_key(measurement: Measurement) -> Hashable:
    kinds = measurement.evaluation.images, "expected" in measurement.kinds
    return measurement.cases.key, measurement.displayed, kinds


def _trained(measurement: Measurement, store: Store) -> Any:
    if not measurement.evaluation.trains:
        return None
    if measurement.evaluation.runs_plugin:
        return _train(measurement, store)
    trained = _train_once(measurement.without_pairs, store)
    # A copy, so that the templates that it solves for each slice do not pile up over the blocks.
    return copy.deepcopy(trained) if measurement.covariances else trained


def _train(measurement: Measurement, store: Store) -> Any:
    training = measurement.cases.training
    loaded = load_all(measurement.training_slices(), store)
    pairs = measurement.pairs(training, training.cohort.blocks, loaded, store)
    return measurement.evaluation.train(pairs)


_train_once = lru_cache(maxsize=2048)(_train)


def _joined(parts: Sequence[Measures]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
