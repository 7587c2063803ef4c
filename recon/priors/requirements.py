"""What the algorithms require of a prior. Studies check this when they load, without numba."""

_LARGEST_BETA = 1e6


def check_beta(beta: float) -> None:
    if not 0 <= beta <= _LARGEST_BETA:
        raise ValueError(f"beta must be from 0 to 1e6, got {beta:g}. Useful values are below 1.")


def check_has_curvature(potential: object) -> None:
    if not hasattr(potential, "curvature"):
        raise ValueError(
            f"depierro cannot take the potential {type(potential).__name__}, which has no method "
            "curvature(difference); use a potential of the difference alone, such as quadratic."
        )
