"""An evaluation at work on one strategy's slices: it trains, and then measures the test pairs."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sweep.evaluations.evaluation import Evaluation, Measures, Pairs, Which
from sweep.evaluations.summary import summary
from sweep.store.files import Store

from .cases import CaseSet
from .covariance import Covariance, statistics_by_slice
from .images import CaseImages
from .stage import Arrays, Cost, Stage

_PAIRS_AT_ONCE = 64
_S_PER_IMAGE = 7.0e-4


class Measurement(Stage):
    """What one evaluation made of a case set.

    Attributes
    ----------
    displayed : bool
        Whether it gets the images as people are shown them.
    covariances : tuple of Covariance
        One for each phantom, if the evaluation needs them.
    label : str
        What messages call it.
    """

    kind, task = "readings", "read"
    sources = ("sweep/evaluations/summary.py",)

    cases: CaseSet
    displayed: bool
    evaluation: Evaluation
    covariances: tuple[Covariance, ...]
    label: str = field(compare=False)

    @property
    def batch(self) -> Hashable:
        return self.key if self.evaluation.runs_plugin else (self.cases.key, self.displayed)

    @property
    def title(self) -> str:
        return self.label

    def inputs(self) -> Iterator[Stage]:
        yield from self.cases.inputs(self._files_needed())
        yield from self.covariances

    def with_pairs(self, pairs: int) -> Self:
        """Give the same measurement of so many test pairs."""
        return replace(self, cases=self.cases.with_pairs(pairs))

    def _files_needed(self) -> list[Which]:
        white: Which = "background" if self.cases.display.scale == "volume" else "present"
        return sorted({*self.evaluation.images, *[white] * self.displayed})

    @classmethod
    def batch_cost(cls, stages: Sequence[Self]) -> Cost:
        training, test = stages[0].cases.cohorts
        setup, pairs = test.populations[0].emission.setup, training.cases + test.cases
        held_bytes = 12 * max(training.cases, _PAIRS_AT_ONCE) * math.prod(setup.body.grid.shape[1:])
        return Cost(
            pairs * (3 + len(stages)) * _S_PER_IMAGE,
            len(stages) * (5000 + 270 * pairs),
            setup.resident_bytes + held_bytes,
        )

    @classmethod
    def compute_batch(cls, stages: Sequence[Self], store: Store) -> Iterator[tuple[Self, Arrays]]:
        source = stages[0].cases.source(store)
        images, cases = CaseImages(store, source), source.cases
        kinds = {which for stage in stages for which in stage.evaluation.images}

        def pairs_of(numbers: NDArray[np.intp]) -> Pairs:
            return _pairs(images, numbers.tolist(), sorted(kinds), stages[0].displayed)

        trained = [None] * len(stages)
        if any(stage.evaluation.trains for stage in stages):
            training = pairs_of(np.flatnonzero(cases["training"]))
            trained = [stage.evaluation.train(training) for stage in stages]
            del training

        tested = np.flatnonzero(~cases["training"])
        measured: list[list[Measures]] = [[] for _ in stages]
        for block in np.split(tested, range(_PAIRS_AT_ONCE, len(tested), _PAIRS_AT_ONCE)):
            pairs = pairs_of(block)
            for stage, learnt, parts in zip(stages, trained, measured, strict=True):
                known = [statistics_by_slice(store, each.name) for each in stage.covariances]
                places = cases[["anatomy", "z"]][block].tolist() if known else []
                statistics = [known[anatomy][z] for anatomy, z in places]
                parts.append(
                    stage.evaluation.measure(learnt, pairs._replace(statistics=statistics))
                )

        for stage, parts in zip(stages, measured, strict=True):
            measures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            yield stage, stage._results(measures, cases["cluster"][tested]) | source.arrays()

    def _results(self, measures: Measures, patients: NDArray[np.integer]) -> dict[str, NDArray]:
        one_realization = {name: array[None] for name, array in measures.items()}
        row = summary(self.evaluation.reduce(one_realization, patients), len(patients))
        return {"summary": row, **measures, **self.evaluation.constants()}


def _pairs(images: CaseImages, numbers: list[int], kinds: list[Which], displayed: bool) -> Pairs:
    seen = images.displayed if displayed else images.image
    stacks = np.empty((len(kinds), len(numbers), *images.region(numbers[0]).shape), np.float32)
    for at, number in enumerate(numbers):  # pair by pair, so that a patient's slabs are loaded once
        for stack, which in zip(stacks, kinds, strict=True):
            stack[at] = seen(number, which)
    sites = np.stack([images.cases[axis][numbers] for axis in "yx"], axis=-1)
    stacks.flags.writeable = sites.flags.writeable = False
    regions = [images.region(number) for number in numbers]
    return Pairs(dict(zip(kinds, stacks, strict=True)), regions, sites, numbers)
