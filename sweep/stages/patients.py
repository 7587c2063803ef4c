"""Patients: each is drawn from the seed, a role and a number, and from nothing else."""

from dataclasses import field
from typing import Literal, NamedTuple

from recon import phantoms
from sweep.store.keys import Recipe, derived
from sweep.store.randomness import seed_at, stream_at

from .lesions import LesionModel, LesionProjections
from .sites import PatientSites, SiteMap
from .tissues import Emission

Role = Literal["training", "test", "covariance"]

BLOCK_CASES = 16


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
    gap_slices: int

    @property
    def shares_uptakes(self) -> bool:
        """Whether many patients have the same uptakes, and so the same noise-free images."""
        return bool(self.biodistributions) or not self.emission.varying

    def cases_per_patient(self, role: Role) -> int:
        return 1 if role == "covariance" else self.lesions_per_patient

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
        cases = range(first_case, first_case + self.cases_per_patient(role))
        return Patient(self, seed, uptake_seed, level, lesions, cases)

    def _sites(self, role: Role, number: int, seed: int) -> PatientSites:
        if self.site_map.centres is None or self.lesions_per_patient > 1:
            count, gap = self.lesions_per_patient, self.gap_slices
            return PatientSites(self.site_map, count, gap, seed_at(seed, "sites"), None)
        # From opposite ends of the shuffle, so that either role can grow without the other.
        turn = number if role == "test" else -1 - number
        return PatientSites(self.site_map, 1, 0, seed_at(self.seed, "centres", self.anatomy), turn)


class Block(NamedTuple):
    """Some patients of a cohort who are imaged together. ``kept`` says if images are stored."""

    patients: range
    cases: range
    kept: bool

    def __str__(self) -> str:
        return f"{self.cases.start}-{self.cases.stop}"


class Cohort(Recipe):
    """The first patients of a role, from each phantom in turn, who have so many ``cases``.

    A case is a lesion site or, for the covariance, a patient. The last patient has all their
    lesions even if only some are read, so that one more case changes no image.

    Attributes
    ----------
    keep_images : int
        For so many cases the store keeps the reconstructions.
    keeps_slices : bool
        Whether it keeps the filtered slices of all.
    """

    populations: tuple[Population, ...]
    role: Role
    cases: int
    keep_images: int = field(compare=False)
    keeps_slices: bool = field(compare=False)

    @derived
    def blocks(self) -> list[Block]:
        """Its patients in blocks, of which a larger cohort has all but the last too."""
        sizes = [each.cases_per_patient(self.role) for each in self.populations]
        count, blocks, first = max(1, BLOCK_CASES // max(sizes)), list[Block](), 0
        while first < self.cases:
            start, stop, patients = len(blocks) * count, first, 0
            while patients < count and stop < self.cases:
                stop, patients = stop + sizes[(start + patients) % len(sizes)], patients + 1
            cases = range(first, min(stop, self.cases))
            blocks.append(Block(range(start, start + patients), cases, self._keeps(cases)))
            first = stop
        return blocks

    def patients_of(self, block: Block) -> list[Patient]:
        if block not in self._patients:
            patients: list[Patient] = []
            for place in block.patients:
                number, turn = divmod(place, len(self.populations))
                first_case = patients[-1].cases.stop if patients else block.cases.start
                patients.append(self.populations[turn].patient(self.role, number, first_case))
            self._patients[block] = patients
        return self._patients[block]

    @derived
    def _patients(self) -> dict[Block, list[Patient]]:
        return {}

    def _keeps(self, cases: range) -> bool:
        if self.role != "test":
            return self.cases <= self.keep_images
        # The last block too, so that one more case costs only its own reconstructions.
        return cases.start < self.keep_images or cases.stop == self.cases
