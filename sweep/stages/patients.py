"""Patients: each is drawn from the seed, a role and a number, and from nothing else."""

from functools import cached_property
from typing import Literal, NamedTuple

from recon import phantoms
from sweep.store.keys import Recipe
from sweep.store.randomness import seed_at, stream_at

from .lesions import LesionModel, LesionProjections
from .sites import PatientSites, SiteMap
from .tissues import Emission

Role = Literal["training", "test", "covariance"]


class UptakeLaw(Recipe):
    """The mean and the SD of each tissue's uptake."""

    sources = ("recon/phantoms/uptake.py", "sweep/store/randomness.py")

    tissues: dict[str, tuple[float, float]]

    def draw(self, seed: int) -> dict[str, float]:
        return phantoms.draw_uptake(self.tissues, lambda tissue: stream_at(seed, "uptake", tissue))


class Patient(NamedTuple):
    """One person. It holds seeds and not voxels: a worker draws the uptakes and the sites.

    Attributes
    ----------
    seed : int
        Of the noise of this patient's scans.
    level : float
        The patient's counts over the study's.
    lesions : LesionProjections or None
        None for a covariance patient.
    cases : range
        The numbers of the patient's cases within the cohort.
    """

    population: "Population"
    seed: int
    uptake_seed: int
    level: float
    lesions: LesionProjections | None
    cases: range


class Population(Recipe):
    """The patients who share one phantom.

    Attributes
    ----------
    anatomy : int
        The phantom's place among the study's.
    biodistributions : int or None
        How many sets of uptakes the patients take in turn. With None, each has their own.
    levels : tuple of float
        The count levels, of which each patient draws one.
    """

    seed: int
    anatomy: int
    emission: Emission
    uptake: UptakeLaw
    biodistributions: int | None
    counts: float
    levels: tuple[float, ...]
    site_map: SiteMap
    lesion_model: LesionModel
    lesions_per_patient: int

    @property
    def shares_uptakes(self) -> bool:
        """Whether many patients have the same uptakes, and so the same noise-free images."""
        return bool(self.biodistributions) or not self.emission.varying

    def patient(self, role: Role, number: int, first_case: int) -> Patient:
        seed = uptake_seed = seed_at(self.seed, "patient", self.anatomy, role, number)
        if not self.emission.varying:
            uptake_seed = 0
        elif self.biodistributions:
            turn = number % self.biodistributions
            uptake_seed = seed_at(self.seed, "biodistribution", self.anatomy, turn)
        level = self.levels[seed_at(seed, "count-level") % len(self.levels)]
        lesions = None
        if role != "covariance":
            sites = self._sites(role, number, seed)
            lesions = LesionProjections(self.lesion_model, sites, (role, number))
        cases = range(first_case, first_case + (lesions.sites.count if lesions else 1))
        return Patient(self, seed, uptake_seed, level, lesions, cases)

    def _sites(self, role: Role, number: int, seed: int) -> PatientSites:
        if self.site_map.centres is None or self.lesions_per_patient > 1:
            return PatientSites(
                self.site_map, self.lesions_per_patient, seed_at(seed, "sites"), None
            )
        # From opposite ends of the shuffle, so that either role can grow without the other.
        turn = number if role == "test" else -1 - number
        return PatientSites(self.site_map, 1, seed_at(self.seed, "centres", self.anatomy), turn)


class Cohort(Recipe):
    """The first patients of a role, from each phantom in turn, who have so many ``cases``.

    A case is a lesion site or, for the covariance, a patient. The last patient has all their
    lesions even if only some are read, so that one more case changes no image.
    """

    populations: tuple[Population, ...]
    role: Role
    cases: int

    @cached_property
    def patients(self) -> list[Patient]:
        patients: list[Patient] = []
        while (first_case := patients[-1].cases.stop if patients else 0) < self.cases:
            number, turn = divmod(len(patients), len(self.populations))
            patients.append(self.populations[turn].patient(self.role, number, first_case))
        return patients
