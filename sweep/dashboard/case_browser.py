"""The dashboard's tab of cases: two strategies side by side, and a list of their misses."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bokeh.models import Column
from bokeh.models.widgets.buttons import Button
from bokeh.models.widgets.inputs import Checkbox, MultiSelect

from . import wording
from .cells import Cells, Labels
from .charts import SliceChart, side_by_side
from .contents.case import IMAGES, ReadCases
from .controls import WIDGET_CSS, Choice, Controls, control_row

_LISTS: dict[str, Callable[[bool, bool], bool]] = {
    "All cases": lambda left, right: True,
    "Missed on the left": lambda left, right: left,
    "Missed on the right": lambda left, right: right,
    "Missed on one side only": lambda left, right: left != right,
    "Missed on both sides": lambda left, right: left and right,
}


class CaseBrowser:
    def __init__(self, cells: Cells, controls: Controls) -> None:
        self._cells, self._changed = cells.read(), controls.changed
        self._sides = [controls.choice(f"Strategy on the {side}") for side in ("left", "right")]
        self.suggest(cells.best_first(None))
        self._image, self._list = controls.choice("Image"), controls.choice("List")
        self._judge, self._realization = map(controls.choice, ("Missed by", "Realization"))
        self._image.offer(IMAGES, IMAGES.__getitem__)
        self._list.offer(_LISTS)
        self._judge.offer([None, *self._cells.observers], lambda who: who or "Any observer")
        self._realization.offer(cells.realizations)
        self._realization.widget.visible = len(cells.realizations) > 1
        self._offset = controls.choice("Slice")
        self._offset.value = 0
        left = SliceChart()
        self._charts = [left, SliceChart(beside=left)]
        overlays = Checkbox(label="Overlays", active=True, stylesheets=[WIDGET_CSS], margin=(12, 5))
        overlays.on_change("active", self._toggle_overlays)
        choices = (
            *self._sides,
            self._image,
            self._offset,
            self._realization,
            self._list,
            self._judge,
        )
        self.controls = [*(choice.widget for choice in choices), overlays]

        self._cases = MultiSelect(name="cases", size=16, width=180, stylesheets=[WIDGET_CSS])
        self._cases.on_change("value", self._picked)
        buttons = [
            Button(label=text, width=85, stylesheets=[WIDGET_CSS]) for text in ("Previous", "Next")
        ]
        for button, step in zip(buttons, (-1, 1), strict=True):
            button.on_click(partial(self._step, step))
        picker = Column(children=[self._cases, control_row(*buttons)], width=190)
        slices = side_by_side(*self._charts)
        slices.styles["flex"] = "1 1 690px"
        self.layout = control_row(picker, slices)
        self.layout.styles = {"flex-wrap": "wrap"}
        self._listed: list[int] = []
        opening = controls.opening.get("Case", "")
        self.number = int(opening) if opening.isdecimal() else None
        self._sets: dict[Any, ReadCases] = {}
        self._drawn: list[Any] = [None, None]

    def show(self, condition: Labels, metric: str | None = None) -> None:
        """Show the observers' readings, whatever the variable."""
        sets = [self._case_set(side, condition) for side in self._sides]
        self._sets = {key: own for key, own in self._sets.items() if own in sets}
        found = [own if isinstance(own, ReadCases) else None for own in sets]
        self._list_cases(found)
        offsets = next((own.offsets for own in found if own), [0])
        self._offset.offer(offsets, lambda offset: f"{offset:+}" if offset else "Central")
        self._offset.widget.visible = len(offsets) > 1
        shown = self._image.value, self._offset.value
        for side, (chart, own) in enumerate(zip(self._charts, sets, strict=True)):
            if self._drawn[side] == (wanted := (own, self.number, *shown)):
                continue
            self._drawn[side] = wanted
            if isinstance(own, str) or self.number is None:
                chart.say(own if isinstance(own, str) else "No case is in this list.")
                continue
            try:
                chart.show(own.picture(self.number, *shown))
            except (ValueError, OSError) as error:
                chart.say(str(error))

    def suggest(self, order: list[dict[str, Any]]) -> None:
        """Show the first and the last of some strategies."""
        for side, strategy in zip(self._sides, (order[0], order[-1]), strict=True):
            side.suggest(strategy)
            side.offer(self._cells.best_first(None), partial(wording.strategy_name, self._cells))

    def _case_set(self, side: Choice, condition: Labels) -> ReadCases | str:
        """Give a side's cases, or the reason why there are none."""
        labels = {**condition, **side.value, "realization": self._realization.value}
        key = *labels.items(), len(self._cells.reader.rounds())
        known = self._sets.get(key)
        if known is None or len(known.files) < len(known.observers):
            try:
                known = self._sets[key] = ReadCases(self._cells, labels)
            except (ValueError, OSError) as error:
                return str(error)
        return known

    def _list_cases(self, sets: list[ReadCases | None]) -> None:
        judge, texts = self._judge.value, {}
        first = min(filter(None, sets), key=lambda own: len(own.numbers), default=None)
        for number, site in zip(first.numbers, first.first.sites, strict=True) if first else ():
            misses = [own.missed_by(number) if own else [] for own in sets]
            missed = [judge in own if judge else bool(own) for own in misses]
            if _LISTS[self._list.value](*missed):
                signs = [
                    "✗" if miss else "✓" if own else "·"
                    for miss, own in zip(missed, sets, strict=True)
                ]
                texts[number] = f"{' '.join(signs)}\u2002{number}\u2002{site}"
        self._listed = list(texts)
        if self.number not in texts:
            self.number = next(iter(texts), None)
        self._cases.update(
            title=f"{len(texts)} of {len(first.numbers) if first else 0} cases (✗ missed)",
            options=[(str(number), text) for number, text in texts.items()],
            value=[] if self.number is None else [str(self.number)],
        )

    def _picked(self, attr: str, old: list[str], new: list[str]) -> None:
        if new and new != [str(self.number)]:
            self.number = int(new[-1])
            self._changed()

    def _step(self, step: int, *_: Any) -> None:
        if self.number is not None:
            self.number = self._listed[(self._listed.index(self.number) + step) % len(self._listed)]
            self._changed()

    def _toggle_overlays(self, attr: str, old: bool, new: bool) -> None:
        for chart in self._charts:
            for overlay in chart.overlays:
                overlay.visible = new
