"""The section ``[measure]``: metrics of the images, beside the observers' readings."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from sweep.methods import registry

from .values import Count, Section, listed, registered


class Measure(Section):
    """Which metrics, for which organs too, and on how many cases those of whole volumes."""

    metrics: Annotated[
        tuple[Annotated[str, registered("metric")], ...], BeforeValidator(listed)
    ] = ()
    organs: Annotated[
        tuple[Annotated[str, Field(min_length=1)], ...],
        BeforeValidator(listed),
        Field(max_length=50),
    ] = ()
    whole_cases: Annotated[Count, Field(ge=2)] | None = None

    @property
    def measured(self) -> list[str]:
        """Name what has files of its own: each metric, and each as ``"metric/organ"``."""
        names = []
        for metric in self.metrics:
            names += [metric, *(f"{metric}/{organ}" for organ in self.organs if _of_organs(metric))]
        return list(dict.fromkeys(names))

    @model_validator(mode="after")
    def _organs_are_measured(self) -> Self:
        if self.organs and not any(map(_of_organs, self.metrics)):
            choices = ", ".join(filter(_of_organs, registry.names("metric")))
            raise ValueError(f"organs has no effect unless metrics has one of {choices}")
        return self


def metric_and_organ(measured: str) -> tuple[str, str | None]:
    """Split one of `Measure.measured`."""
    metric, _, organ = measured.partition("/")
    return metric, organ or None


def _of_organs(metric: str) -> bool:
    return "organ" in registry.field_names(registry.load("metric", metric))
