"""Projections that were simulated elsewhere, as a background or as lesions."""

import math

import numpy as np
from numpy.typing import NDArray

import recon
from sweep.store.keys import Recipe

from .bodies import FileInput

# Two simulators of one phantom agree far better; a flipped or shifted body falls below.
_LEAST_CORRELATION = 0.95
_FARTHEST_PX = 2.0
_MOST_NOISE = 0.1  # of the variance that the study adds; the SD then grows by 5%


class UserProjections(Recipe):
    """Files of projections. ``order`` picks their windows: the photopeaks, then the flanks."""

    files: tuple[FileInput, ...]
    order: tuple[int, ...]
    peaks: int

    def windows(self, geometry: recon.Geometry) -> NDArray[np.float32]:
        """Give ``(window, view, z, u)`` with the photopeaks summed."""
        from recon.io import Projections, read_projections

        expected = Projections.from_geometry(np.zeros(geometry.projection_shape), geometry).orbit
        sets = [file.read(read_projections) for file in self.files]
        for projections in sets:
            if not projections.orbit.matches(expected):
                raise ValueError(
                    f"{projections.name} has another orbit or detector than the study."
                )
            if projections.counts.min() < 0:
                raise ValueError(f"{projections.name} holds negative counts.")
        counts = np.concatenate([projections.counts for projections in sets])
        if len(counts) <= max(self.order):
            raise ValueError(f"{self.files[0].path} needs the same windows as the background.")
        counts = counts[list(self.order)]
        return np.concatenate([counts[: self.peaks].sum(0, keepdims=True), counts[self.peaks :]])

    def check_noise(self, noise_per_count: float, scale: float) -> None:
        """Refuse files whose noise, once they are scaled, matters beside the Poisson noise."""
        if (share := noise_per_count * scale) > _MOST_NOISE:
            raise ValueError(
                f"{self.files[0].path} is noisy: its variance is {share:.0%} of the Poisson noise "
                f"that the study will add to it, and the limit is {_MOST_NOISE:.0%}. Give "
                f"noise-free projections, or simulate {math.ceil(share / _MOST_NOISE)} times as "
                "many photons."
            )

    def check_matches(self, theirs: NDArray[np.float32], ours: NDArray[np.float32]) -> None:
        """Refuse a background that is not of the study's phantom as it lies."""

        def agreement(views: NDArray[np.float32]) -> float:
            return float(np.corrcoef(views.ravel(), ours.ravel())[0, 1])

        found = agreement(theirs)
        turned = {"first_row": theirs[:, ::-1], "mirror_bins": theirs[..., ::-1]}
        turned["direction"] = np.roll(theirs[::-1], 1, axis=0)
        turned["start_deg"] = np.roll(theirs, len(theirs) // 2, axis=0)
        remedy, other = max(((k, agreement(v)) for k, v in turned.items()), key=lambda x: x[1])
        if not found >= _LEAST_CORRELATION or 1 - other < (1 - found) / 2:
            cause = f"try its {remedy}" if other > found else "check the phantom's uptakes"
            raise ValueError(
                f"{self.files[0].path} does not show the study's phantom (correlation "
                f"{found:.3f} with our projection of it); {cause}."
            )

    def check_centre(
        self, peak: NDArray[np.float32], geometry: recon.Geometry, centre: tuple[int, int, int]
    ) -> None:
        """Refuse a lesion that is not where its row of the table says."""
        _, n_y, n_x = geometry.shape
        z, y, x = centre[0], centre[1] - (n_y - 1) / 2, centre[2] - (n_x - 1) / 2
        angles = np.radians(geometry.angles_deg)
        expected_u = (n_x - 1) / 2 - x * np.cos(angles) + y * np.sin(angles)
        found_z, found_u = np.divmod(peak.reshape(len(angles), -1).argmax(axis=1), n_x)
        off_px = np.median(np.hypot(found_z - z, found_u - expected_u))
        if off_px > _FARTHEST_PX:
            raise ValueError(
                f"the lesion in {self.files[0].path} lies {off_px:.0f} pixels from its stated "
                "centre; check i, j and k, and the orientation of the files."
            )
