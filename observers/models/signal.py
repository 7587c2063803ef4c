"""The mean lesion that observers learn from their training cases."""

import numpy as np
from numpy.typing import NDArray

from .protocol import Training

SIGNAL_RADIUS_PX = 10


def window(image: NDArray, top: int, left: int, shape: tuple[int, int]) -> NDArray[np.float64]:
    """Copy a rectangle that overlaps the image, with zeros beyond the image's edges."""
    part = image[max(top, 0) : top + shape[0], max(left, 0) : left + shape[1]]
    padded = np.zeros(shape)
    padded[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
    return padded


def excess_at_sites(training: Training, kind: str, reach_px: int) -> NDArray[np.float64]:
    """Cut the "present" or "absent" images, less their backgrounds, around each site."""
    images, backgrounds = np.asarray(getattr(training, kind)), np.asarray(training.backgrounds)
    sites = np.asarray(training.sites)
    if images.ndim != 3 or not len(images) or images.shape != backgrounds.shape:
        raise ValueError(
            f"training.{kind} and training.backgrounds must have the same axes (n, y, x) with "
            f"n > 0, got shapes {images.shape} and {backgrounds.shape}."
        )
    if sites.shape != (len(images), 2) or sites.dtype.kind not in "iu":
        raise ValueError(
            f"training.sites must be integers of shape ({len(images)}, 2), "
            f"got {sites.dtype} of shape {sites.shape}."
        )
    if (outside := sites[((sites < 0) | (sites >= images.shape[1:])).any(axis=1)]).size:
        raise ValueError(
            f"training.sites must be (y, x) within {images.shape[1:]}, got {outside[0].tolist()}."
        )
    shape = (2 * reach_px + 1, 2 * reach_px + 1)
    corners = (sites.astype(int) - reach_px).tolist()
    excess = np.array(
        [
            window(image, top, left, shape) - window(background, top, left, shape)
            for image, background, (top, left) in zip(images, backgrounds, corners, strict=True)
        ]
    )
    if not np.isfinite(excess).all():
        raise ValueError(
            f"training.{kind} and its backgrounds must be finite, got NaN or infinity."
        )
    return excess


def mean_signal(training: Training, radius_px: int = SIGNAL_RADIUS_PX) -> NDArray[np.float64]:
    """Average the training lesions, each centred on its site; zero beyond the radius."""
    offsets = np.arange(-radius_px, radius_px + 1)
    disc = offsets[:, None] ** 2 + offsets**2 <= radius_px**2
    return excess_at_sites(training, "present", radius_px).mean(axis=0) * disc
