"""What the dimensions mean, and the words for cells and rankings that all views share."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from observers.statistics.limits import AT_CEILING, AT_FLOOR, NO_SPREAD, TOO_FEW
from sweep.store.axes import split_dims

if TYPE_CHECKING:
    import pandas as pd

NOT_APPLICABLE = "n/a"  # shown for a setting that a strategy does not use
DROPPED_SIGN = "(n=…)"
DROPPED = "dropped early, so on fewer test pairs than the contenders and not comparable by value"
_FORMAT_1_ERRORS = "over lesion sites and noise, conditional on the biodistributions"
_LIMITS = {AT_CEILING: "at_ceiling", AT_FLOOR: "at_floor"}
_NAMES = {"fwhm": "FWHM", "beta": "β"}
_UNITS = {"fwhm": "voxels", "beta": "1 / (counts per view per voxel)", "contrast": "1"}
_UNIT_SUFFIXES = {"mm": "mm", "px": "pixels", "kev": "keV", "deg": "degrees", "percent": "%"}
_UNIT_SUFFIXES |= {"mbq": "MBq", "s": "s"}
_NAMED_BY_LABEL = ("acquisition", "reconstruction", "observer")


def unit_of(dim: str) -> str | None:
    """Give a dimension's unit, which the name of a setting carries."""
    if dim.endswith("cycles_per_px"):
        return "cycles per pixel"
    if dim.endswith("cycles_per_mm"):
        return "cycles per mm"
    return _UNITS.get(dim) or _UNIT_SUFFIXES.get(dim.rpartition("_")[2])


def dim_name(dim: str) -> str:
    return _NAMES.get(dim, dim)


def label_text(label: Any) -> str:
    """Write a label as a study file would."""
    if isinstance(label, bool):
        return str(label).lower()
    return f"{label:.10g}" if isinstance(label, float) else str(label)


def resolved_text(value: Any) -> str:
    """Write a value of ``Plan.resolved``, which is a list if it changes along an axis."""
    values = value if isinstance(value, list) else [value]
    return "; ".join("unknown" if each is None else label_text(each) for each in values)


def errors_text(resolved: Mapping[str, Any]) -> str:
    """Say what a study's errors cover, from its manifest's ``resolved``."""
    covered = resolved_text(resolved.get("errors", _FORMAT_1_ERRORS))
    is_trained = resolved.get("lesions.training") != 0
    if is_trained and resolved.get("reading.task") == "known-location":
        return f"Standard errors are {covered}. They cover the observer's training too."
    fixed = ["the anatomy"] * ("bodies" not in covered and "phantoms" not in covered)
    fixed += ["the trained observer"] * is_trained
    held = f" They hold {' and '.join(fixed)} fixed." * bool(fixed)
    return f"Standard errors are {covered}.{held}"


def as_typed(column: "pd.Series") -> "pd.Series":
    """Write each label of a column that way."""
    return column.map({value: label_text(value) for value in column.unique().tolist()})


def describe(labels: Mapping[str, Any], dims: Sequence[str]) -> str:
    """Name a cell by some of its labels, such as "OSEM, iteration 6, FWHM 2"."""
    return ", ".join(
        label_text(labels[dim])
        if dim in _NAMED_BY_LABEL
        else f"{dim_name(dim)} {label_text(labels[dim])}"
        for dim in dims
        if labels[dim] != NOT_APPLICABLE or dim in _NAMED_BY_LABEL
    )


def area_text(area: float, se: float) -> str:
    """Write a value with its error, if it has one, in enough digits that the error is not 0."""
    if not se > 0:
        return f"{area:.2g}" if 0 < abs(area) < 0.01 else f"{area:.3f}"
    digits = max(3, -math.floor(math.log10(2 * se)))
    return f"{area:.{digits}f} ± {se * (1 + 1e-9):.{digits}f}"


def error_bars(
    cells: "pd.DataFrame", metric: str, bounds: tuple[float, float]
) -> tuple["pd.Series", "pd.Series"]:
    """Give the ends of bars of one standard error, within the possible range."""
    values, error = cells[metric], cells[f"{metric}_se"].fillna(0)
    return (values - error).clip(*bounds), (values + error).clip(*bounds)


def limit_mark(cell: Mapping[str, Any]) -> str:
    """Give the sign that `footnotes` explains, for a cell at ceiling or at floor."""
    return "*" if cell["at_ceiling"] else "†" if cell["at_floor"] else ""


def cell_text(cell: Mapping[str, Any], metric: str = "a_l") -> str:
    """Write a cell's value with its error and its sign, and its pairs if it was dropped."""
    text = area_text(cell[metric], cell[f"{metric}_se"]) + limit_mark(cell)
    return text + f" (n={cell['n_pairs']})" if cell.get("dropped") else text


def why_no_error(cell: Mapping[str, Any], metric: str = "a_l") -> str:
    """Say why a cell has a value but no error; else give ""."""
    if math.isnan(cell[metric]) or cell[f"{metric}_se"] > 0:
        return ""
    return TOO_FEW if cell["too_few"] else NO_SPREAD


def footnotes(cells: Iterable[Mapping[str, Any]], metric: str = "a_l") -> list[str]:
    """Explain the signs and the missing errors among some cells."""
    limits = {"*": AT_CEILING, "†": AT_FLOOR}
    notes = set()
    for cell in cells:
        if mark := limit_mark(cell):
            notes.add(f"{mark} {limits[mark]}")
        if cell.get("dropped"):
            notes.add(f"{DROPPED_SIGN} {DROPPED}")
        if reason := why_no_error(cell, metric):
            notes.add(f"Without an error: {reason}")
    return sorted(notes, key=lambda note: (note[0] not in limits, note))


class Verdict(NamedTuple):
    """One observer's answer under one condition. ``best`` is None if there is a ``caveat``."""

    condition: str
    best: str | None
    area: str
    tied: list[str]
    strategies: int
    caveat: str
    decided: bool = False
    note: str = ""
    at_limit: int = 0

    def sentence(self, most: int = 4) -> str:
        """State the answer, naming at most ``most`` of the tied strategies."""
        return f"{self._answer(most)} {self.note}".rstrip()

    def _answer(self, most: int) -> str:
        more = f"; and {len(self.tied) - most} more" if len(self.tied) > most else ""
        tied = "; ".join(self.tied[:most]) + more
        if self.best is None:
            return no_best(self.caveat, tied)
        if self.strategies == 1:
            return f"{self.best} ({self.area}) is the only finished strategy."
        if self.decided and self.tied:
            return f"best is {self.best} ({self.area})."
        rest = f"Cannot be told from it: {tied}." if self.tied else "It beats every other."
        return f"best is {self.best} ({self.area}). {rest}"


def no_best(caveat: str, tied: str) -> str:
    """Say why no best is named."""
    return f"{caveat}, so no best is named." + f" Tied: {tied}." * (caveat != TOO_FEW)


def by_condition(table: "pd.DataFrame", conditions: list[str]) -> Iterator["pd.DataFrame"]:
    """Split rows into those that compete with one another."""
    return (rows for _, rows in table.groupby(conditions or (lambda row: 0), sort=False))


def verdicts(ranking: "pd.DataFrame", metric: str = "a_l") -> Iterator[Verdict]:
    """Put the table of :func:`sweep.best` into words."""
    dims = ranking.columns[: ranking.columns.get_loc(metric)]
    conditions, _ = split_dims(dims, ranking.attrs.get("among", "reconstruction"))
    conditions.sort(key=lambda dim: dim != "observer")
    for rivals in by_condition(ranking, conditions):
        rows: list[Any] = rivals.to_dict("records")
        top = rows[0]
        yield Verdict(
            describe(top, conditions),
            top["strategy"] if top["best"] else None,
            area_text(top[metric], top[f"{metric}_se"]),
            [row["strategy"] for row in rows if row["tied"] and not row["best"]],
            len(rows),
            top["caveat"],
            top.get("decided", False),
            top.get("note", ""),
            sum(row[limit] for row in rows) if (limit := _LIMITS.get(top["caveat"])) else 0,
        )
