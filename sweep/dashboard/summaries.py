"""The state of a run, its ranking and its settings, as HTML."""

import json
from typing import Any

import pandas as pd

from sweep.results.labels import error_bars, footnotes, resolved_text, verdicts
from sweep.results.narrowing import narrowing
from sweep.store.progress import Progress, Tally

from .cells import Cells, records
from .fragments import render
from .wording import dim_title

_MOST_RANKS, _MOST_NARROWING = 100, 12
_LEADING = {"Higher": "Highest", "Lower": "Lowest"}


def status(cells: Cells, progress: Progress, tally: Tally) -> str:
    """Give the heading: the state of the run, its speed, the time left and what failed."""
    heading = render(
        "status", name=cells.store.folder.name, revision=cells.revision, progress=progress,
        tally=tally, realizations=len(cells.realizations),
    )  # fmt: skip
    if not (lines := narrowing(cells.reader.rounds())):
        return heading
    lines.sort(key=lambda line: line.standing.over)
    margin, more = cells.manifest.study["until"]["margin"], len(lines[_MOST_NARROWING:])
    return heading + render("narrowing", lines=lines[:_MOST_NARROWING], margin=margin, more=more)


def answers(cells: Cells, ranking: pd.DataFrame, most: int = 2, cards: int | None = None) -> str:
    """Give a card with each observer's best strategy for each condition, naming ``most`` ties."""
    rivals = cells.rivals({}, ranking.attrs.get("among", "reconstruction"))
    rivals = cells.strategies.blanked_acquisitions(rivals).drop_duplicates()
    found = list(verdicts(ranking, cells.variable.name))
    return render(
        "answers",
        verdicts=found[:cards],
        more=len(found) - len(found[:cards]),
        variable=cells.variable,
        leading=_LEADING.get(cells.scale().better, "Nearest"),
        strategies=len(rivals) // len(cells.observers),
        most=most,
    )


def ranks(cells: Cells, ranking: pd.DataFrame) -> str:
    """List the strategies of one condition from best to worst, in a table for each observer."""
    metric = cells.variable.name
    low, high = error_bars(ranking, metric, cells.scale().bounds)
    rows, tables = records(ranking.assign(low=low, high=high)), dict[Any, list[Any]]()
    for row in rows:
        if len(listed := tables.setdefault(row.get("observer"), [])) < _MOST_RANKS:
            listed.append(row)
    margin = 0.03 * (high.max() - low.min()) or 1.0
    limits = low.min() - margin, high.max() + margin
    cut, notes = _MOST_RANKS * (sum(map(len, tables.values())) < len(rows)), footnotes(rows, metric)
    return render(
        "ranks", variable=cells.variable, tables=tables, limits=limits, cut=cut, notes=notes
    )


def areas(cells: Cells, scores: pd.DataFrame) -> str:
    """Tabulate scores with a column for each observer."""
    dims = cells.naming + cells.conditions
    lines: dict[tuple[Any, ...], dict[str, Any]] = {}
    for row in records(scores):
        lines.setdefault(tuple(row[dim] for dim in dims), {})[row.get("observer")] = row
    variable, notes = cells.variable, footnotes(records(scores), cells.variable.name)
    titles = [dim_title(cells, dim) for dim in dims]
    return render(
        "areas", variable=variable, titles=titles, observers=cells.observers, lines=lines,
        notes=notes,
    )  # fmt: skip


def settings(cells: Cells) -> str:
    """List every setting of the study, defaults included, and the versions that ran it."""
    sections: dict[str, list[tuple[str, str]]] = {}
    if resolved := cells.manifest.resolved:
        sections["resolved"] = [(name, resolved_text(value)) for name, value in resolved.items()]
    for key, value in (cells.manifest.study | {"versions": cells.manifest.versions}).items():
        if isinstance(value, dict):
            sections[key] = _entries(value)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for number, block in enumerate(value, 1):
                sections[f"{key} {number}" if len(value) > 1 else key] = _entries(block)
        else:
            sections.setdefault("study", []).extend(_entries({key: value}))
    return render("settings", sections=sections)


def _entries(table: dict[str, Any]) -> list[tuple[str, str]]:
    from sweep.study.documents import flattened  # brings pydantic, which no other view needs

    return [(key, json.dumps(value, ensure_ascii=False)) for key, value in flattened(table)]
