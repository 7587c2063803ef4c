"""Results as text for a terminal."""

from typing import Any

import xarray as xr

from sweep.results.dataset import select
from sweep.results.labels import (
    NOT_APPLICABLE,
    cell_text,
    dim_name,
    errors_text,
    footnotes,
    label_text,
    verdicts,
)
from sweep.results.narrowing import narrowing
from sweep.results.pooling import pool
from sweep.results.ranking import best
from sweep.results.reader import StoreReader
from sweep.results.variables import A_L, Variable

_MOST_ROWS = 200


def print_results(results: xr.Dataset, metric: str | None = None) -> None:
    """Print a variable and the best settings by it; by default A_L, then each image metric."""
    reader = select(results).reader
    if lines := narrowing(reader.rounds()):
        print("\nContenders, round by round\n", *lines, sep="\n")
    for variable in [reader.variable(metric)] if metric else [A_L, *reader.image_metrics()]:
        _print_variable(results, reader, variable)


def _print_variable(results: xr.Dataset, reader: StoreReader, variable: Variable) -> None:
    """Print a column for each observer, or one in all for an image metric."""
    metric, across = variable.name, [] if variable.image_metric else ["observer"]
    pooled = pool(results, metric=metric, reader=reader)
    dims = [str(dim) for dim in pooled.status.dims if dim != "observer"]
    shown = [dim for dim in dims if dim == "reconstruction" or pooled.sizes[dim] > 1]
    table = pooled.to_dataframe(dim_order=dims + across).reset_index()
    strategies = reader.strategies()
    table = strategies.blanked(table[table.status != "not requested"], NOT_APPLICABLE)
    cells = [strategies.shown(cell) for cell in table.to_dict("records")]
    columns = pooled.observer.values.tolist() if across else [metric]
    rows = [
        [label_text(cells[first][dim]) for dim in shown]
        + [_entry(cell, metric) for cell in cells[first : first + len(columns)]]
        for first in range(0, len(cells), len(columns))
    ]
    count = results.sizes["realization"]
    print(f"\n{variable.symbol} ± SE{f', pooled over {count} realizations' * (count > 1)}\n")
    print(aligned([[*map(dim_name, shown), *columns], *rows[:_MOST_ROWS]]))
    if len(rows) > _MOST_ROWS:
        print(f"... and {len(rows) - _MOST_ROWS:,} more rows; `spect-sweep report` has them all.")
    print(*footnotes(cells, metric), errors_text(reader.manifest()[1].resolved), "", sep="\n")
    for verdict in verdicts(best(results, metric=metric, reader=reader), metric):
        print(f"{verdict.condition or metric}: {verdict.sentence()}")


def aligned(rows: list[list[str]]) -> str:
    """Lay rows out in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _entry(cell: dict[str, Any], metric: str) -> str:
    return cell_text(cell, metric) if cell["status"] == "done" else cell["status"]
