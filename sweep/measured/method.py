"""The algorithm and the postfilter that the options of `reconstruct` choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from recon.algorithms.subsets import checked_schedule
from recon.io import Orbit
from sweep.methods import registry
from sweep.study.documents import suggestion, validated
from sweep.study.reconstruction import Reconstruction

from .account import say

_ITERATIONS, _VIEWS_PER_SUBSET = 8, 8


def block_of(
    algorithm: str,
    potential: str,
    postfilter: str | None,
    butterworth: Sequence[float] | None,
    fwhm_mm: float | None,
    settings: Mapping[str, Any],
) -> Reconstruction:
    """Give the methods and their settings as the [[reconstruction]] block of a study."""
    given, known = dict(settings), list(Reconstruction.settings_of_methods())
    if unknown := [name for name in given if name not in known]:
        raise ValueError(
            f"--set {unknown[0]} is no method's setting; {suggestion(unknown[0], known)}"
        )
    if butterworth:
        if fwhm_mm is not None or postfilter:
            other = "--postfilter" if postfilter else "--fwhm-mm"
            raise ValueError(f"{other} and --butterworth are both postfilters; give one.")
        postfilter, (cycles_per_cm, order) = "butterworth", butterworth
        given |= {"cutoff_cycles_per_mm": cycles_per_cm / 10, "order": order}
    chosen = {"algorithm": algorithm.lower(), "postfilter": (postfilter or "gaussian").lower()}
    for kind, name in chosen.items():
        if name not in registry.names(kind):
            choices = ", ".join(registry.names(kind))
            raise ValueError(f"--{kind} must be one of {choices}; got {name!r}.")
    return validated(Reconstruction, given | chosen | {"name": "image", "potential": potential})


@dataclass(frozen=True)
class MethodOptions:
    """A block, and one value for each of its axes. Options that it would ignore are refused."""

    block: Any
    iterations: int | None
    subsets: Sequence[int] | None
    beta: float | None
    fwhm_mm: float | None

    def __post_init__(self) -> None:
        block = self.block
        if self.iterations is not None and self.iterations < 1:
            raise ValueError(f"--iterations must be at least 1, got {self.iterations}.")
        if block.takes("beta") and self.beta is None:
            raise ValueError(f"--algorithm {block.algorithm} needs --beta, such as 0.04.")
        if self.beta is not None and not block.takes("beta"):
            raise self._no_prior()
        if self.iterations and not block.takes("iteration"):
            raise ValueError(f"{block.algorithm} does not iterate; remove --iterations.")
        if self.subsets and "subsets" not in registry.field_names(self._algorithm()):
            raise ValueError(f"{block.algorithm} takes no subsets; remove --subsets.")
        if self.fwhm_mm is not None and not block.takes("fwhm"):
            raise ValueError(f"{block.postfilter} takes no FWHM; remove --fwhm-mm.")

    @property
    def last_iteration(self) -> int:
        return self.iterations or (_ITERATIONS if self.block.takes("iteration") else 1)

    def check_model(self, *, blur: bool, mu: bool, regions: bool, anatomy: bool) -> None:
        """Refuse those of the inputs that the algorithm cannot use, and ask for what it lacks."""
        algorithm = self._algorithm()
        if regions and not algorithm.takes_regions:
            raise self._no_prior()
        if blur and algorithm.is_analytic:
            raise ValueError(f"{self.block.algorithm} cannot model the blur; remove --collimator.")
        if anatomy and not algorithm.uses_anatomy:
            raise ValueError("--anatomy needs --weights bowsher.")
        if algorithm.uses_anatomy and not (anatomy or mu):
            raise ValueError("--weights bowsher needs an image; give --mu or --anatomy.")

    def algorithm_for(self, orbit: Orbit) -> Any:
        n_views = orbit.shape[0]
        schedule = tuple(self.subsets or [max(1, n_views // _VIEWS_PER_SUBSET)])
        checked_schedule(schedule, n_views)
        return self._algorithm(subsets=schedule)

    def postfilter_for(self, orbit: Orbit) -> Any:
        return self.block.postfilter_at((self.fwhm_mm or 0) / orbit.bin_mm, orbit.bin_mm)

    def say_algorithm(self, algorithm: Any, notes: Sequence[str]) -> None:
        parts = [self.block.algorithm]
        if self.block.takes("iteration"):
            subsets = ", ".join(map(str, algorithm.subsets))
            parts.append(f"{self.last_iteration} iterations of {subsets} subsets")
        if self.beta is not None:
            parts += [f"beta {self.beta:g}", self.block.potential]
        say("Algorithm", ", ".join(parts), notes=notes)

    def say_postfilter_and_settings(self) -> None:
        block = self.block
        if self.fwhm_mm:
            say("Postfilter", f"{block.postfilter}, FWHM {self.fwhm_mm:g} mm")
        else:
            say("Postfilter", "none" if block.takes("fwhm") else block.postfilter)
        say("Settings", *(f"{name} = {value}" for name, value in block.model_extra.items()))

    def _algorithm(self, **changes: Any) -> Any:
        return self.block.model_copy(update=changes).algorithm_at(self.beta or 0)

    def _no_prior(self) -> ValueError:
        return ValueError(
            f"{self.block.algorithm} has no prior; --beta and --regions need --algorithm bsrem."
        )
