"""Results as text for a terminal."""

from typing import Any

import xarray as xr

from sweep.results.dataset import select
from sweep.results.labels import (
    NOT_APPLICABLE,
    cell_text,
    dim_name,
    footnotes,
    label_text,
    verdicts,
)
from sweep.results.pooling import pool
from sweep.results.ranking import best

_MOST_ROWS = 200


def print_results(results: xr.Dataset) -> None:
    """Print A_L ± SE with a column for each observer, and then each observer's best settings."""
    reader = select(results).reader
    pooled = pool(results, reader=reader).transpose(..., "observer")
    dims = [str(dim) for dim in pooled.status.dims[:-1]]
    shown = [dim for dim in dims if dim == "reconstruction" or pooled.sizes[dim] > 1]
    table = pooled.to_dataframe(dim_order=[*dims, "observer"]).reset_index()
    strategies = reader.strategies()
    table = strategies.blanked(table[table.status != "not requested"], NOT_APPLICABLE)
    cells = [strategies.shown(cell) for cell in table.to_dict("records")]
    observers = pooled.observer.values.tolist()
    rows = [
        [label_text(cells[first][dim]) for dim in shown]
        + [_entry(cell) for cell in cells[first : first + len(observers)]]
        for first in range(0, len(cells), len(observers))
    ]
    count = results.sizes["realization"]
    print(f"\nA_L ± SE{f', pooled over {count} realizations' * (count > 1)}\n")
    print(aligned([[*map(dim_name, shown), *observers], *rows[:_MOST_ROWS]]))
    if len(rows) > _MOST_ROWS:
        print(f"... and {len(rows) - _MOST_ROWS:,} more rows; `spect-sweep report` has them all.")
    print(*footnotes(cells), "", sep="\n")
    for verdict in verdicts(best(results, reader=reader)):
        print(f"{verdict.condition}: {verdict.sentence()}")


def aligned(rows: list[list[str]]) -> str:
    """Lay rows out in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _entry(cell: dict[str, Any]) -> str:
    return cell_text(cell) if cell["status"] == "done" else cell["status"]
