"""The design of a study: which cases exist, and which volumes each strategy makes of them."""

import math
from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

import recon
from recon import phantoms
from sweep.stages.cases import CaseSet, Ensemble, Pair
from sweep.stages.model import CountWeighted, Maps, SystemModel
from sweep.stages.randomness import seed_at, stream_at
from sweep.stages.reconstruct import Algorithm, Regions, Volume
from sweep.stages.simulate import Background, Scan
from sweep.study.grid import Strategy
from sweep.study.plugins import Plugin
from sweep.study.reconstruction import Reconstruction
from sweep.study.study import Study

from .camera import default_grid
from .experiment import Experiment
from .groundwork import Groundwork


class Patient(NamedTuple):
    """The cases of one volume. They share an anatomy, a biodistribution and a count level.

    ``address`` is the case set, the anatomy and a number; it names the random streams.
    """

    address: tuple[str, int, int]
    background: Background
    level: float
    sites: tuple[int, ...]


class Design:
    """The cases of a study, at one combination of the settings that are axes."""

    def __init__(self, study: Study, groundwork: Groundwork) -> None:
        self.study = study
        if study.lesions.locations < 2 * len(study.phantom):
            raise ValueError("lesions.locations must be at least twice the number of phantoms.")
        self.experiments = [
            Experiment(study, index, groundwork) for index in range(len(study.phantom))
        ]
        cameras = (experiment.imaging for experiment in self.experiments)
        kinds = {(c.scene.grid.shape[1:], c.scene.grid.voxel_mm, bool(c.flanks)) for c in cameras}
        if len(kinds) > 1:
            raise ValueError("phantom.projections must agree in pixels and in kinds of window.")
        self.patients = list(self._patients())

    def covariance_patients(self, experiment: Experiment) -> list[Patient]:
        return self._covariance_patients[experiment.anatomy]

    def case_number(self, anatomy: int, site: Any) -> Any:
        """Number the sites of all anatomies in turn, so that any leading part is a fair sample."""
        return site * len(self.experiments) + anatomy

    @cached_property
    def _levels(self) -> list[float]:
        acquisition = self.study.acquisition
        if acquisition.count_levels == 1:
            return [1.0]
        stream = stream_at(self.study.seed, "count-levels")
        return stream.uniform(*acquisition.count_range, acquisition.count_levels).tolist()

    @cached_property
    def _covariance_patients(self) -> list[list[Patient]]:
        numbers = range(self.study.reading.covariance_cases)
        return [[self._patient("covariance", e, n, ()) for n in numbers] for e in self.experiments]

    def _patients(self) -> Iterator[Patient]:
        lesions = self.study.lesions
        for experiment in self.experiments:
            slices = experiment.placement.sites["z"]
            sites = np.arange(len(slices))
            trains = self.case_number(experiment.anatomy, sites) < lesions.training_count
            for role, chosen in (("training", sites[trains]), ("test", sites[~trains])):
                volumes = np.arange(len(chosen))
                if lesions.per_volume > 1:
                    volumes = phantoms.pack_sites(
                        slices[chosen],
                        per_volume=lesions.per_volume,
                        min_gap_slices=lesions.min_gap_slices,
                    )
                for number in np.unique(volumes).tolist():
                    own = tuple(chosen[volumes == number].tolist())
                    yield self._patient(role, experiment, number, own)

    def _patient(
        self, role: str, experiment: Experiment, number: int, sites: tuple[int, ...]
    ) -> Patient:
        address, backgrounds = (role, experiment.anatomy, number), experiment.backgrounds
        level = self._levels[seed_at(self.study.seed, "count-level", *address) % len(self._levels)]
        return Patient(address, backgrounds[number % len(backgrounds)], level, sites)


class StrategyVolumes:
    """The volumes that a strategy needs, at any contrast. Equal recipes are made once."""

    def __init__(self, design: Design, strategy: Strategy, algorithm: Any) -> None:
        self._design, self._strategy, self._study = design, strategy, design.study
        block = strategy.block
        corrects = block.scatter_correction and bool(design.experiments[0].imaging.flanks)
        own = block.algorithm
        subsets = (1,) if isinstance(own, Plugin) and not own.accepts("subsets") else block.subsets
        subsets = getattr(algorithm, "subsets", subsets)
        voxel_mm = design.experiments[0].imaging.scene.grid.voxel_mm
        fwhm_px = block.scatter_fwhm_in_px(voxel_mm, default_grid(design.study).voxel_mm)
        self._algorithm = Algorithm(
            algorithm, subsets, strategy.beta, fwhm_px if corrects else None
        )
        _check(block, design, self._algorithm)
        self._models = [_model(experiment, block) for experiment in design.experiments]
        guided = strategy.beta or not block.takes("beta")
        self._prior = block.prior if guided and block.prior != "Q" else None
        self._organs = Regions((), 0.0) if self._prior else None
        self._noise_free = cache(self._noise_free_volume)
        self._absent: dict[tuple[str, int, int], Volume] = {}

    def case_set(self, contrast: float | None) -> CaseSet:
        """Give the pairs at one contrast or, for None, at the study's mixed ones."""
        design = self._design
        pairs = {
            design.case_number(patient.address[1], site): pair
            for cluster, patient in enumerate(design.patients)
            for site, pair in self._pairs(cluster, patient, contrast)
        }
        layouts = tuple(experiment.layout for experiment in design.experiments)
        return CaseSet(
            layouts,
            tuple(model.maps for model in self._models),
            tuple(pairs[case] for case in sorted(pairs)),
        )

    @cached_property
    def ensembles(self) -> list[Ensemble]:
        """One for each anatomy."""
        return [self._ensemble(experiment) for experiment in self._design.experiments]

    def _ensemble(self, experiment: Experiment) -> Ensemble:
        slices = tuple(sorted(set(experiment.placement.sites["z"].tolist())))
        patients = self._design.covariance_patients(experiment)
        return Ensemble(
            experiment.anatomy,
            experiment.layout,
            tuple(self._volume(p, "absent", (), self._organs, slices) for p in patients),
            tuple(self._background(patient) for patient in patients),
        )

    def _pairs(
        self, cluster: int, patient: Patient, contrast: float | None
    ) -> Iterator[tuple[int, Pair]]:
        role, anatomy, _ = patient.address
        experiment = self._design.experiments[anatomy]
        lesions = [experiment.lesions[site] for site in patient.sites]
        contrasts = [self._contrast(role, anatomy, site, contrast) for site in patient.sites]
        reference = experiment.reference_concentration(patient.background.uptakes or ())
        added = tuple((s, c * reference) for s, c in zip(lesions, contrasts, strict=True))
        slices = tuple(sorted({lesion.centre[0] for lesion in lesions}))
        outlined = Regions(tuple(s.centre for s in lesions), self._study.lesions.diameter_mm)
        absent_regions = outlined if self._prior == "O+P" else self._organs
        present_regions = outlined if self._prior in ("O+L", "O+P") else self._organs
        if (absent := self._absent.get(patient.address)) is None:
            absent = self._volume(patient, "absent", (), absent_regions, slices)
            self._absent[patient.address] = absent
        present = self._volume(patient, "present", added, present_regions, slices)
        for site, own in zip(patient.sites, contrasts, strict=True):
            place = experiment.placement.sites[site].item()
            row = (anatomy, *place, own, cluster, role == "training")
            yield site, Pair(row, absent, present, self._background(patient))

    def _contrast(self, role: str, anatomy: int, site: int, given: float | None) -> float:
        lesions = self._study.lesions
        if role == "training" and lesions.training_contrast:
            return lesions.training_contrast
        if given is not None:
            return given
        mixed = lesions.contrasts or ()
        # Contrasts and biodistributions both come in turn, and must not stay in step.
        cycles = len(mixed), self._study.phantom[anatomy].biodistributions
        slip = site // math.lcm(*cycles) if math.gcd(*cycles) > 1 else 0
        return mixed[(site + anatomy + slip) % len(mixed)] * lesions.contrast_scale

    def _volume(
        self,
        patient: Patient,
        side: str,
        added: tuple,
        regions: Regions | None,
        slices: tuple[int, ...],
    ) -> Volume:
        study = self._study
        noise = seed_at(study.seed, "noise", *patient.address, side, self._strategy.realization)
        scan = Scan(patient.background, added, study.acquisition.counts * patient.level, noise)
        model = self._models[patient.address[1]]
        return Volume(scan, model, self._algorithm, regions, patient.level, slices)

    def _background(self, patient: Patient) -> Volume:
        level = 1.0 if self._algorithm.follows_scale else patient.level
        return self._noise_free(patient.address[1], patient.background, level)

    def _noise_free_volume(self, anatomy: int, background: Background, level: float) -> Volume:
        # Organ boundaries alone: a lesion's would tell the observer where to look.
        scan = Scan(background, (), self._study.acquisition.counts * level, None)
        return Volume(scan, self._models[anatomy], self._algorithm, self._organs, level, None)


def _check(block: Reconstruction, design: Design, algorithm: Algorithm) -> None:
    views = min(len(experiment.imaging.orbit.angles_deg) for experiment in design.experiments)
    if max(algorithm.subsets) > views:
        raise ValueError(
            f"reconstruction.subsets of {block.name!r} is {max(block.subsets)}, more than the "
            f"{views} views; lower it."
        )
    own, corrects_scatter = block.algorithm, algorithm.scatter_fwhm_px is not None
    if corrects_scatter and isinstance(own, Plugin) and not own.accepts("scatter"):
        raise ValueError(
            f"{own} takes no scatter, but {block.name!r} corrects for it; add the argument, or "
            "set scatter_correction = false."
        )


def _model(experiment: Experiment, block: Reconstruction) -> SystemModel:
    imaging = experiment.imaging
    energy = block.attenuation_kev or CountWeighted(imaging, experiment.mean_uptakes)
    widths = (value * block.resolution_scale for value in vars(imaging.collimator).values())
    return SystemModel(
        Maps(imaging.scene, imaging.oversampling, energy),
        imaging.orbit,
        block.attenuation_scale if block.attenuation_correction else 0.0,
        recon.Collimator(*widths) if block.resolution_modelling else None,
    )
