"""From the settings of a study to the recipes of one anatomy's sources."""

import math
from functools import cached_property

import numpy as np

from recon import phantoms
from recon.projection.orbit import check_inside_orbit
from sweep.methods import registry
from sweep.stages.layout import Layout, Placement
from sweep.stages.randomness import seed_at, stream_at
from sweep.stages.scene import Imaging, Uptakes
from sweep.stages.simulate import Background, Lesion, ScatterBatch
from sweep.stages.subjects import Procedural, Subject, anatomy_of
from sweep.study.documents import suggestion
from sweep.study.phantom import Phantom
from sweep.study.study import Study

from . import camera, inputs
from .groundwork import Groundwork

_PHOTONS_PER_TASK = 2_000_000


class Experiment:
    """One anatomy of a study, with its camera, biodistributions and lesions."""

    def __init__(self, study: Study, anatomy: int, groundwork: Groundwork) -> None:
        self.study, self.anatomy = study, anatomy
        self._phantom = phantom = study.phantom[anatomy]
        self._seed = seed_at(study.seed, "anatomy", anatomy)
        self._references: dict[Uptakes, float] = {}
        self._scatters = study.acquisition.simulator == "monte-carlo"
        self._built_in = registry.build("phantom", phantom.name) if phantom.name else None
        subject = Procedural(self._built_in) if self._built_in else inputs.measured(phantom)
        photopeaks_kev = camera.photopeaks_kev(study.acquisition)
        self._own = (
            inputs.acquired(phantom.projections, photopeaks_kev) if phantom.projections else None
        )
        self._centres = inputs.centres(phantom.centres, self._own) if phantom.centres else None
        self.imaging = camera.imaging(subject, phantom, study, self._own, groundwork)
        if self._own:
            inputs.check_noise(self._own, self._centres, study)
        self.uptake = _uptake(subject, phantom, groundwork)
        self.layout = self._layout()
        self.placement = groundwork.placement(self.layout)
        _check_fit(self.placement, self.imaging)
        if not self.reference_concentration(self.mean_uptakes) > 0:
            raise ValueError(
                f"lesions.reference: {self.layout.reference!r} has no uptake, so contrast would "
                "mean nothing; name another tissue."
            )

    @property
    def mean_uptakes(self) -> Uptakes:
        return tuple((name, mean) for name, (mean, _) in self.uptake.items())

    def reference_concentration(self, uptakes: Uptakes) -> float:
        """Give the concentration of a lesion of contrast 1. The user's lesions are at that."""
        if self._centres and self._centres.projections:
            return 1.0
        if uptakes not in self._references:
            uptake, shares = dict(uptakes), self.placement.reference.tolist()
            self._references[uptakes] = sum(uptake.get(name, 0.0) * part for name, part in shares)
        return self._references[uptakes]

    @cached_property
    def backgrounds(self) -> list[Background]:
        """One for each biodistribution."""
        return [self._background(index) for index in range(self._phantom.biodistributions)]

    @cached_property
    def lesions(self) -> list[Lesion]:
        """One for each site."""
        own = self._centres.projections if self._centres else ()
        photons = self.study.acquisition.lesion_photons if self._scatters and not own else 0
        centres = self.placement.sites[["z", "y", "x"]].tolist()
        return [
            Lesion(
                self.imaging,
                centre,
                self.study.lesions.diameter_mm,
                photons,
                seed_at(self._seed, "lesion-scatter", *centre) if photons else 0,
                own[row] if own else None,
            )
            for centre, row in zip(centres, self.placement.rows.tolist(), strict=True)
        ]

    def _layout(self) -> Layout:
        lesions, built_in = self.study.lesions, self._built_in
        zones = lesions.sites or (built_in.sites if built_in else tuple(self._phantom.zones))
        if not zones:
            raise ValueError(
                "lesions.sites is missing; name the tissues or zones that hold the lesions, "
                "which are also where observers search."
            )
        return Layout(
            self.imaging.scene,
            zones,
            lesions.reference or (built_in.reference if built_in else zones[0]),
            len(range(self.anatomy, lesions.locations, len(self.study.phantom))),
            self._centres.indices if self._centres else None,
            0.0 if self._centres else lesions.min_separation_px,
            self._seed,
        )

    def _background(self, index: int) -> Background:
        drawn = phantoms.draw_uptake(
            self.uptake, lambda tissue: stream_at(self._seed, "uptake", index, tissue)
        )
        uptakes = tuple((name, float(value)) for name, value in drawn.items())
        own = self._own.projections if self._own else None
        if own:
            uptakes = self.mean_uptakes
            if self._centres and self._centres.projections:
                return Background(self.imaging, None, (), own)
        photons = self.study.acquisition.photons if self._scatters else 0
        count = math.ceil(photons / _PHOTONS_PER_TASK)
        seeds = (seed_at(self._seed, "scatter", index, batch) for batch in range(count))
        batches = (ScatterBatch(self.imaging, uptakes, -(-photons // count), s) for s in seeds)
        return Background(self.imaging, uptakes, tuple(batches), own)


def _uptake(
    subject: Subject, phantom: Phantom, groundwork: Groundwork
) -> dict[str, tuple[float, float]]:
    if isinstance(subject, Procedural):
        anatomy = anatomy_of(subject)
        uptake = {tissue.name: (1.0, 0.0) for tissue in anatomy.tissues[1:]}
        uptake |= {name: (float(mean), float(sd)) for name, (mean, sd) in anatomy.uptake.items()}
    else:
        uptake = dict.fromkeys(groundwork.surveyed(subject).tissues.tolist(), (1.0, 0.0))
    uptake |= {name: (tissue.uptake, tissue.sd) for name, tissue in phantom.tissues.items()}
    for name, given in phantom.uptake.items():
        if name not in uptake:
            raise ValueError(f"phantom.uptake.{name} is no tissue; {suggestion(name, [*uptake])}")
        uptake[name] = (given.mean, given.sd)
    return dict(sorted(uptake.items()))


def _check_fit(placement: Placement, imaging: Imaging) -> None:
    outline, scene = placement.outline, imaging.scene
    if isinstance(scene.subject, Procedural) and (
        outline[[0, -1]].any() or outline[:, [0, -1]].any()
    ):
        raise ValueError(
            "acquisition.matrix: the body runs past the field of view; raise it or voxel_mm."
        )
    # A finer grid can find body in the voxels next to these.
    widened = np.lib.stride_tricks.sliding_window_view(np.pad(outline, 1), (3, 3)).any(axis=(2, 3))
    try:
        check_inside_orbit("body", imaging.orbit.geometry(scene.grid), np.flatnonzero(widened))
    except ValueError as error:
        raise ValueError(f"acquisition.radius_mm: the {error}") from None
