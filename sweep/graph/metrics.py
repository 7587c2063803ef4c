"""A study's image metrics: their checks, and how much of each volume they need."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sweep.evaluations.evaluation import Evaluation, Which
from sweep.evaluations.volumes import VolumeMetric
from sweep.methods import registry
from sweep.stages.series import WHOLE_REACH
from sweep.stages.truth import OrganSurvey
from sweep.study.measure import metric_and_organ
from sweep.study.study import Study

from .population import PhantomPlan
from .surveys import Surveys


class Metrics(NamedTuple):
    """The evaluations by their files' names, and each kind of image's `SeriesSlices.depth`.

    Those that are measured on ``fewer`` cases than the observers read add nothing to the depths.
    """

    evaluations: dict[str, Evaluation]
    depths: dict[Which, int]
    fewer: set[str]


def plan_metrics(study: Study, phantoms: Sequence[PhantomPlan], surveys: Surveys) -> Metrics:
    """Check that the metrics can be measured in these phantoms."""
    found, any_whole = Metrics({}, {}, set()), False
    for name in study.measure.measured:
        metric, organ = metric_and_organ(name)
        evaluation = found.evaluations[name] = registry.build("metric", metric, organ=organ)
        needs = dict.fromkeys(evaluation.images, 0)
        if isinstance(evaluation, VolumeMetric):
            _check_truth(study, metric, evaluation)
            depths = {"whole": WHOLE_REACH, "lesions": _lesion_depth(study, phantoms)}
            needs = {which: depths[extent] for which, extent in evaluation.needs.items()}
            if "whole" in evaluation.needs.values():
                any_whole = True
                if (study.measure.whole_cases or math.inf) < study.lesions.test_count:
                    found.fewer.add(name)
                    continue
        for which, depth in needs.items():
            found.depths[which] = max(depth, found.depths.get(which, 0))
    if study.measure.whole_cases and not any_whole:
        raise ValueError(
            "measure.whole_cases has no effect without organs, noise, nrmse or ssim; remove it."
        )
    for phantom in phantoms:
        for organ in study.measure.organs:
            _check_organ(organ, phantom, surveys)
    return found


def _lesion_depth(study: Study, phantoms: Sequence[PhantomPlan]) -> int:
    if study.lesions.shape != "sphere":
        return WHOLE_REACH
    # A sphere that is centred on a voxel has its first half voxel in that slice.
    radii_px = (
        shape.diameter_mm / 2 / each.lengths.voxel_mm
        - (not each.population.site_map.built_in_mm) / 2
        for each in phantoms
        for shape in each.population.shapes
    )
    return max(math.ceil(max(radii_px)), 0)


def _check_truth(study: Study, name: str, metric: VolumeMetric) -> None:
    if metric.needs_calibration and any(phantom.projections for phantom in study.phantom):
        raise ValueError(
            f"measure.metrics: {name} needs the camera's sensitivity, which phantom.projections "
            "do not state; remove it, or let the study simulate them."
        )
    if "lesions" in metric.needs.values() and min(study.contrasts) == -1:
        raise ValueError(
            f"measure.metrics: {name} is relative to a lesion's activity, but one of contrast -1 "
            "holds none; raise the contrast."
        )


def _check_organ(organ: str, phantom: PhantomPlan, surveys: Surveys) -> None:
    population = phantom.population
    try:
        held = surveys.result(OrganSurvey(population.site_map.body, organ))["tissues"].tolist()
    except ValueError as error:
        raise ValueError(f"measure.organs: {error}") from None
    if not any(any(population.uptake.tissues[tissue]) for tissue in held):
        raise ValueError(
            f"measure.organs: {organ!r} has no uptake, so a relative error would mean nothing; "
            "remove it."
        )
