"""Scanning observers: score every pixel of the region with a channelised template."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .background import BackgroundStatistics, checked_region
from .channels import DOG, Channels
from .outputs import channel_outputs
from .protocol import NO_CANDIDATE, Background, Reading, Training
from .signal import SIGNAL_RADIUS_PX, mean_signal

_SLICES_REMEMBERED = 256

# (image, region, rng) -> the flat indices of the pixels to score, in ascending order
Search = Callable[[NDArray, NDArray, np.random.Generator | None], NDArray]


def standard_normal(rng: np.random.Generator | None, shape: int | tuple[int, ...]) -> NDArray:
    """Draw internal noise."""
    if rng is None:
        raise ValueError("rng is None, but this observer has internal noise; pass a Generator.")
    return rng.standard_normal(shape)


def _whole_region(image: NDArray, region: NDArray, rng: np.random.Generator | None) -> NDArray:
    return np.flatnonzero(region)


@dataclass(frozen=True, kw_only=True)
class ChannelObserver:
    """The settings that all our observers share; `model_observer` describes them."""

    channels: Channels = DOG
    rating_noise: float = 0.0
    channel_noise: float = 0.0
    signal_radius_px: int = SIGNAL_RADIUS_PX
    prewhitens: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if not isinstance(self.channels, Channels):
            raise ValueError(f"channels must come from channel_set(), got {self.channels!r}.")
        for name in (field.name for field in fields(self) if field.name.endswith("_noise")):
            if not 0 <= getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be finite and >= 0, got {getattr(self, name)}.")

    @property
    def subtracts_mean(self) -> bool:
        """Whether the mean lesion-absent image stands in for the exact background."""
        return self.prewhitens

    @property
    def needs_covariance(self) -> bool:
        """Whether ``Background.statistics`` must have been made with this observer's channels."""
        return self.prewhitens or self.rating_noise > 0 or self.channel_noise > 0

    @property
    def needs_statistics(self) -> bool:
        """Whether reading needs ``Background.statistics``."""
        return self.subtracts_mean or self.needs_covariance

    def fit(self, training: Training) -> "ChannelReader":
        """Learn the mean lesion."""
        return ChannelReader(self, mean_signal(training, self.signal_radius_px), _whole_region)


@dataclass(frozen=True, kw_only=True)
class CH(ChannelObserver):
    """Scanning channelised Hotelling observer: ``v' K_j^-1 (U_j' (f - b_mean) - v / 2)``."""

    prewhitens: ClassVar[bool] = True


@dataclass(frozen=True, kw_only=True)
class CNPW(ChannelObserver):
    """Scanning channelised non-prewhitening observer: ``v' U_j' (f - b)``.

    `b` is the exact background or, with ``mean_background=True``, the slice's mean.
    """

    mean_background: bool = False

    @property
    def subtracts_mean(self) -> bool:
        return self.mean_background


class _LocalTemplates(NamedTuple):
    """One row for each pixel of a slice's region."""

    statistics: BackgroundStatistics  # held so that its id stays its own
    pixels: NDArray
    weights: NDArray
    offset: NDArray
    noise_sd: NDArray


class ChannelReader:
    """A trained `ChannelObserver`.

    Attributes
    ----------
    signal : ndarray
        The mean lesion, s, out to the observer's ``signal_radius_px``.
    channel_signal : ndarray of shape (n_channels,)
        Its channel outputs, v.
    """

    def __init__(self, observer: ChannelObserver, signal: NDArray, search: Search) -> None:
        self.observer = observer
        self.signal = signal
        responses = observer.channels.responses(observer.signal_radius_px)
        self.channel_signal = (responses * signal).sum(axis=(1, 2))
        self._search = search
        self._templates: dict[int, _LocalTemplates] = {}

    def read(
        self,
        image: NDArray,
        region: NDArray,
        background: Background,
        rng: np.random.Generator | None = None,
    ) -> Reading:
        """Return the highest score among the candidates, and its pixel."""
        image = np.asarray(image)
        region = checked_region(region, image.shape)
        expected = self._expected_image(background, image.shape)
        if not (np.isfinite(image).all() and np.isfinite(expected).all()):
            raise ValueError("image and background must be finite, got NaN or infinity.")
        local = None
        if self.observer.needs_covariance:
            local = self._local_templates(_statistics(background), region)
        pixels = self._search(image, region, rng)
        if not len(pixels):
            return NO_CANDIDATE
        outputs = channel_outputs(self.observer.channels, image[None], expected, pixels)[:, :, 0]
        if local is None:
            scores = np.einsum("pc,c->p", outputs, self.channel_signal)
        else:
            rows = (
                slice(None)
                if len(pixels) == len(local.pixels)
                else local.pixels.searchsorted(pixels)
            )
            scores = np.einsum("pc,pc->p", local.weights[rows], outputs) - local.offset[rows]
            if self.observer.rating_noise or self.observer.channel_noise:
                scores += (local.noise_sd * standard_normal(rng, len(local.pixels)))[rows]
        best = scores.argmax()
        return Reading(float(scores[best]), *divmod(int(pixels[best]), image.shape[1]))

    def _expected_image(self, background: Background, shape: tuple[int, ...]) -> NDArray:
        expected = (
            _statistics(background).mean if self.observer.subtracts_mean else background.exact
        )
        if expected is None:
            raise ValueError(
                "background.exact is None, but this observer subtracts the noise-free background; "
                "give it, or use ch or cnpw-bks, which need only lesion-absent samples."
            )
        if np.shape(expected) != shape:
            raise ValueError(f"background must have shape {shape}, got {np.shape(expected)}.")
        return np.asarray(expected)

    def _local_templates(
        self, statistics: BackgroundStatistics, region: NDArray
    ) -> _LocalTemplates:
        if not np.array_equal(region, statistics.region):
            raise ValueError("background.statistics are for another region; compute them for this.")
        known = self._templates.get(id(statistics))
        if known is None or known.statistics is not statistics:
            if len(self._templates) >= _SLICES_REMEMBERED:
                self._templates.clear()
            known = self._templates[id(statistics)] = self._solve_templates(statistics)
        return known

    def _solve_templates(self, statistics: BackgroundStatistics) -> _LocalTemplates:
        observer, signal, covariance = self.observer, self.channel_signal, statistics.covariance
        if str(statistics.channels) != str(observer.channels):
            raise ValueError(
                f"background.statistics are for channels {statistics.channels}; "
                f"compute them with this observer's, {observer.channels}."
            )
        internal = observer.channel_noise * np.einsum("pcc->pc", covariance)
        weights, offset = np.broadcast_to(signal, internal.shape), np.zeros(len(covariance))
        if observer.prewhitens:
            total = covariance + internal[:, :, None] * np.eye(len(signal))
            try:
                weights = np.linalg.solve(total, signal)
            except np.linalg.LinAlgError:
                raise ValueError(
                    "background.statistics have a singular covariance; compute them from noisy, "
                    "independent images, with channels that differ."
                ) from None
            offset = np.einsum("pc,c->p", weights, signal) / 2
        # Both kinds of noise reach the score as independent normal terms, so one draw serves.
        variance = np.einsum("pc,pc->p", weights**2, internal)
        if observer.rating_noise:
            external = np.einsum("pc,pcd,pd->p", weights, covariance, weights)
            variance += observer.rating_noise**2 * np.maximum(external, 0)
        pixels = np.flatnonzero(statistics.region)
        return _LocalTemplates(statistics, pixels, weights, offset, np.sqrt(variance))


def _statistics(background: Background) -> BackgroundStatistics:
    if background.statistics is None:
        raise ValueError(
            "background.statistics is None, but this observer needs them; "
            "compute them with background_statistics()."
        )
    return background.statistics
