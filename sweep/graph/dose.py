"""From the activity or the counts that a study states to each population's Dose."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sweep.stages.camera import CameraSetup, Uptakes
from sweep.stages.dose import Calibration, CountSurvey, Dose
from sweep.stages.patients import Population
from sweep.stages.tissues import Emission
from sweep.study.acquisition import FEWEST_COUNTS, MOST_COUNTS, Acquisition
from sweep.study.documents import suggestion

from .surveys import Surveys


def plan_doses(
    acquisition: Acquisition, populations: Sequence[Population], surveys: Surveys
) -> list[Dose]:
    """Give every patient the same activity, whatever their phantom and their size."""
    if acquisition.counts is None:
        return [_of_activity(acquisition, populations, surveys)] * len(populations)
    # Projections whose lesions are the user's too come with no activity, so each stands alone.
    ours = [each for each in populations if each.emission.fixed.uptakes is not None]
    together = Dose(acquisition.counts, _calibration(ours), None)
    return [
        together
        if each.emission.fixed.uptakes
        else replace(together, exposure=_calibration([each]))
        for each in populations
    ]


def _of_activity(
    acquisition: Acquisition, populations: Sequence[Population], surveys: Surveys
) -> Dose:
    tissue, per_ml = acquisition.activity_in, populations[0].emission.setup.counts_per_mbq_s_per_ml
    for law in (each.uptake.tissues for each in populations if tissue):
        if tissue not in law:
            raise ValueError(
                f"acquisition.activity_in is no tissue; {suggestion(str(tissue), [*law])}"
            )
        if not law[tissue][0]:
            raise ValueError(f"acquisition.activity_in: {tissue!r} has no uptake; name another.")
    assert acquisition.activity_mbq and acquisition.time_per_view_s and per_ml
    voxel_ml = (populations[0].emission.setup.body.grid.voxel_mm / 10) ** 3
    exposure = acquisition.activity_mbq / voxel_ml * acquisition.time_per_view_s * per_ml
    yields = [
        surveys.result(CountSurvey(setup, _mean_uptakes(each), tissue))["yield"]
        for each in populations
        for setup in _average_setups(each)
    ]
    # Rounded, since it is rough, and other processors must arrive at the same keys.
    counts = float(f"{exposure * np.mean(yields):.3g}")
    if not FEWEST_COUNTS <= counts <= MOST_COUNTS:
        raise ValueError(
            f"acquisition.activity_mbq and time_per_view_s give about {counts:g} counts, but a "
            f"scan must have {FEWEST_COUNTS} to {MOST_COUNTS:g}; check that they are in MBq and s."
        )
    return Dose(counts, exposure, tissue)


def _calibration(populations: Sequence[Population]) -> Calibration:
    bodies: list[tuple[Emission, Uptakes]] = []
    for each in populations:
        shared, uptakes = each.emission, _mean_uptakes(each)
        drawn = (shared.of_one(setup, dict(uptakes), 0) for setup in _average_setups(each))
        bodies += [(emission, uptakes) for emission in (drawn if each.bodies else [shared])]
    return Calibration(tuple(bodies))


def _average_setups(population: Population) -> list[CameraSetup]:
    """Give the setup of the phantom or, where bodies are drawn, that of each sex's average."""
    setup, law = population.emission.setup, population.bodies
    phantoms = law.averages() if law else [setup.body.phantom]
    return [replace(setup, body=replace(setup.body, phantom=each)) for each in phantoms]


def _mean_uptakes(population: Population) -> Uptakes:
    return tuple(population.uptake.draw(None).items())
