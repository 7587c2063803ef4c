"""The variables of a study: the observers' figures of merit, and the image metrics."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sweep.evaluations.evaluation import Evaluation
from sweep.evaluations.lroc import Lroc
from sweep.methods import registry
from sweep.store.manifest import Manifest

_SYMBOLS = {"a_l": "A_L", "auc": "AUC"}
_TITLES = {"a_l": "Area under the LROC curve", "auc": "Area under the ROC curve"}


class Variable(NamedTuple):
    """One of the variables that an evaluation gives.

    Attributes
    ----------
    image_metric : str or None
        The evaluation's name in ``measure.metrics``; None for the observers' search.
    """

    name: str
    evaluation: type[Evaluation]
    image_metric: str | None = None

    @property
    def is_main(self) -> bool:
        """Whether it comes first in its evaluation, so that the stored flags are about it."""
        return self.name == next(iter(self.evaluation.variables))

    @property
    def symbol(self) -> str:
        return _SYMBOLS.get(self.name, self.name)

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, self.name.replace("_", " ").capitalize())

    @property
    def meaning(self) -> str:
        return self.evaluation.variables[self.name]

    @property
    def columns(self) -> list[str]:
        """Name each variable of its evaluation, and each one's error."""
        return [name + end for name in self.evaluation.variables for end in ("", "_se")]

    def files(self, manifest: Manifest) -> list[str]:
        """Name the file that holds it, for each requested cell."""
        return manifest.metrics[self.image_metric] if self.image_metric else manifest.readings


class Scale(NamedTuple):
    """How to read a variable's values, as its ``observers.Statistic`` states."""

    bounds: tuple[float, float] = (0.0, 1.0)
    higher_is_better: bool = True
    ceiling: float = np.inf


A_L = Variable("a_l", Lroc)


def variables_of(image_metrics: Iterable[str]) -> dict[str, Variable]:
    """Give a study's variables by name. A metric that this release lacks is left out."""
    found = {name: Variable(name, Lroc) for name in Lroc.variables}
    for metric in dict.fromkeys(image_metrics):
        if metric in registry.names("metric"):
            evaluation = registry.load("metric", metric)
            if taken := found.keys() & evaluation.variables:
                raise ValueError(f"the metric {metric} gives {min(taken)}, as another does.")
            found |= {name: Variable(name, evaluation, metric) for name in evaluation.variables}
    return found


def variable_named(metric: str, variables: dict[str, Variable]) -> Variable:
    """Find the variable that a ``metric`` argument names."""
    if metric not in variables:
        raise ValueError(
            f"metric must be one of {', '.join(variables)}, got {metric!r}; an image metric must "
            "be in the study's measure.metrics."
        )
    return variables[metric]
