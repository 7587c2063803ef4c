"""The user's algorithm, called so that it yields iterates as ours do."""

import inspect
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import recon
from sweep.plugins.code import PluginCode


class _Iterate(NamedTuple):
    columns: NDArray[np.float32]

    def slices(self, indices: NDArray[np.intp]) -> NDArray[np.float32]:
        return self.columns[indices]


def own_iterates(
    code: PluginCode,
    system: "recon.Projector",
    counts: NDArray[np.float32],
    options: dict[str, Any],
    wanted: list[int],
) -> Iterator[tuple[int, _Iterate]]:
    """Yield the wanted iterations, passing the function only those options that it names."""
    target, keywords = code.kept()
    named = inspect.signature(target).parameters.keys() - keywords.keys()

    def call(iterations: int) -> Any:
        offered = {"scatter": None} | options | {"iterations": iterations}
        if isinstance(subsets := offered["subsets"], tuple) and len(subsets) == 1:
            offered["subsets"] = subsets[0]
        # Copies, as the function may be called again and may write over its arguments.
        given = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in offered.items()}
        return code(system, counts.copy(), **{k: v for k, v in given.items() if k in named})

    def kept(result: Any) -> _Iterate:
        return _Iterate(code.checked(result, system.geometry.shape)[:, system.support])

    last = call(wanted[-1])
    if not isinstance(last, Iterator):
        yield wanted[-1], kept(last)
        yield from ((iteration, kept(call(iteration))) for iteration in wanted[:-1])
        return
    for iteration, result in zip(count(1), last):
        if iteration in wanted:
            yield iteration, kept(result)
        if iteration == wanted[-1]:
            return
    raise ValueError(f"{code.text} stopped before iteration {wanted[-1]}.")
