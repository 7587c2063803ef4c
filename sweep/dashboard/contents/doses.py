"""A variable against the dose, and the dose that one series saves against another."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.dashboard import offers
from sweep.dashboard.cells import Cells, Labels, records
from sweep.results.doses import dose_of, dose_saving
from sweep.results.labels import describe

from .content import positions
from .curves import Curves
from .parts import Axis

DOSE = "dose"
_MOST_SAVINGS = 6


class DoseCurves(Curves):
    """The variable against the dose, on a logarithmic axis, with a line for each of ``by``.

    If the lines are the reconstructions, and ``labels`` choose none of their settings, each has
    the settings that do best at the highest dose.
    """

    def __init__(self, cells: Cells, by: str | None, labels: Labels) -> None:
        if not (along := offers.dose_axes(cells)):
            raise ValueError(
                "these results have one dose; sweep acquisition.activity_mbq, time_per_view_s or "
                "counts, and leave that axis unselected."
            )
        if by in along:
            raise ValueError(f"{by} sets the dose; choose another axis for the lines.")
        super().__init__(cells, DOSE, by, labels, along)
        self._at_best = by == "reconstruction" and labels.keys().isdisjoint(cells.strategy)
        if self._at_best:
            self._rows = cells.pick([*along, *cells.naming, "observer"], labels)
        doses = [dose_of(cells.manifest, row) for row in records(self._rows)]
        if len(units := {dose.unit for dose in doses}) > 1:
            raise ValueError(f"the doses are in {' and '.join(sorted(units))}; choose one kind.")
        self._unit = units.pop()
        rows = self._rows.assign(**{DOSE: [float(f"{dose.amount:.9g}") for dose in doses]})
        self._at_best &= bool(offers.swept(cells, rows))
        rows = _each_at_its_best(cells, rows) if self._at_best else rows
        # Twice the activity for half the time is the same dose.
        self._rows = rows.drop_duplicates(
            [DOSE, *(dim for dim in cells.labels if dim not in along)]
        )
        self._savings: dict[Any, str] = {}

    def _place(
        self, scores: pd.DataFrame, found: pd.DataFrame, series: NDArray[np.intp]
    ) -> tuple[Axis, NDArray[np.float64], bool]:
        doses = np.unique(scores[DOSE])
        shares, count = doses / doses[-1], len(self._by_labels)
        span = max(-np.log(shares[0]), 0.1)
        ticks = {float(share): f"{100 * share:.3g}%" for share in shares}
        limits = shares[0] * np.exp(-0.1 * span), np.exp(0.1 * span)
        title = f"Dose, as a share of {doses[-1]:,.12g} {self._unit}"
        shift = np.exp((series - (count - 1) / 2) * span * min(0.014, 0.1 / count))
        places = shares[positions(doses.tolist(), found[DOSE])] * shift
        return Axis("x", title, limits, ticks, log=True), places, True

    def _findings(self, scores: pd.DataFrame) -> list[str]:
        chosen = "Each line has the settings that did best at the highest dose."
        return [chosen * self._at_best, *self._all_savings(scores)]

    def _all_savings(self, scores: pd.DataFrame) -> list[str]:
        """Hold each series against the one that does worst at its highest dose."""
        by, panels = self._by, self._by_observer(scores)
        count = len(panels) * (len(self._by_labels) - 1)
        if not by or not 0 < count <= _MOST_SAVINGS or (scores.status != "done").any():
            return []
        if by not in self._cells.naming and not by.startswith("acquisition"):
            return []
        said = []
        for title, own in panels.items():
            lines = [line for _, line in own.sort_values(DOSE).groupby(by, sort=False)]
            merit = self._cells.scale().merit
            worst = min(lines, key=lambda line: merit(line[self._metric].iloc[-1]))
            found = [self._saving(line, worst, by) for line in lines if line is not worst]
            said += [f"{title}:"] * (len(panels) > 1 and any(found)) + found
        return [*said, "Savings are at these settings, with 95% intervals."] * any(said)

    def _saving(self, first: pd.DataFrame, second: pd.DataFrame, by: str) -> str:
        if (key := (*first.files.sum(), *second.files.sum())) not in self._savings:
            pair = {"first": first, "second": second}
            names = {which: describe(records(own)[0], [by]) for which, own in pair.items()}
            try:
                said = str(
                    dose_saving(*map(self._cells.results, pair.values()), metric=self._metric)
                )
            except ValueError:  # a single dose, or other patients
                said = ""
            self._savings[key] = re.sub("[Tt]he (first|second)", lambda m: names[m[1]], said)
        return self._savings[key]


def _each_at_its_best(cells: Cells, rows: pd.DataFrame) -> pd.DataFrame:
    highest = rows[rows[DOSE] == rows[DOSE].max()]
    order = [*cells.best_first(cells.ranking(highest)), *records(highest[cells.naming])]
    best = {own["reconstruction"]: own for own in reversed(order)}
    return rows[[own == best.get(own["reconstruction"]) for own in records(rows[cells.naming])]]
