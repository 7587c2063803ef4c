"""The dashboard's widgets, which stand for Python values rather than for their text."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bokeh.models import Row
from bokeh.models.widgets.inputs import Select

from sweep.results.labels import label_text

from .charts.style import FONT, INK, MUTED

WIDGET_CSS = f"""
:host {{ font: 13px {FONT}; color: {INK}; }}
label {{ color: {MUTED}; font-size: 12px; margin-bottom: 2px; }}
.bk-input, .bk-btn {{ font: inherit; border-radius: 6px; }}
select.bk-input:not([multiple]) {{ min-width: 110px; max-width: 690px; padding-right: 28px; }}
"""
TABS_CSS = f"""
:host {{ border-bottom: 1px solid #e3e8ed; }}
.bk-btn-group {{ width: auto; flex-wrap: wrap; }}
.bk-btn-group > .bk-btn.bk-btn-default {{
  flex: none; font: 15px {FONT}; color: {MUTED}; background: none; box-shadow: none;
  border: 0; border-bottom: 3px solid transparent; border-radius: 0;
  padding: 8px clamp(8px, 1.1vw, 16px);
}}
.bk-btn-group > .bk-btn.bk-btn-default:not(:focus-visible) {{ outline: none; }}
.bk-btn-group > .bk-btn.bk-btn-default:hover {{ color: {INK}; }}
.bk-btn-group > .bk-btn.bk-btn-default.bk-active {{ color: {INK}; border-color: #0072b2; }}
"""


class Controls:
    """Makes a page's lists, and keeps their choices in its address.

    Attributes
    ----------
    changed : callable
        Only the user's own choices call it.
    opening : dict
        The text to choose first, by a list's title.
    """

    def __init__(self, changed: Callable[[], None], opening: Mapping[str, str]) -> None:
        self.changed, self.opening = changed, dict(opening)
        self._made: list[Choice] = []

    def choice(self, title: str) -> "Choice":
        self._made.append(choice := Choice(title, self.changed, self.opening.get(title)))
        return choice

    def chosen(self, widgets: Iterable[Any]) -> dict[str, str]:
        """Give the text that each of some lists shows, as for ``opening``."""
        shown = [widget for widget in widgets if widget.visible]
        lists = (choice.widget for choice in self._made if choice.widget in shown)
        return {own.title: dict(own.options)[own.value] for own in lists if own.options}


class Choice:
    """A drop-down list."""

    def __init__(self, title: str, changed: Callable[[], None], opening: str | None) -> None:
        self.widget: Any = Select(title=title, stylesheets=[WIDGET_CSS])
        self._values: dict[str, Any] = {}
        self._changed, self._opening = changed, opening
        self.value: Any = ...  # nothing yet; None is a value like any other
        self._is_chosen = opening is not None
        self.widget.on_change("value", self._picked)

    def suggest(self, value: Any) -> None:
        """Take a value at the next offer, unless the user or the address has chosen one."""
        if not self._is_chosen:
            self.value = value

    def offer(self, values: Iterable[Any], text: Callable[[Any], str] = label_text) -> Any:
        """List some values, keep the chosen one if it is among them, and give it."""
        # A key names its value, not its place: a choice may cross a new list on its way here.
        keyed = {repr(value): value for value in values}
        if list(keyed) != list(self._values):
            self._values = keyed
            self.widget.options = [(key, text(value)) for key, value in keyed.items()]
        if self._opening is not None:
            named = (value for value in keyed.values() if text(value) == self._opening)
            self.value, self._opening = next(named, self.value), None
        if repr(self.value) not in keyed:
            self.value = next(iter(keyed.values()))
        self.widget.value = repr(self.value)
        return self.value

    def _picked(self, attr: str, old: str, new: str) -> None:
        if new != repr(self.value):
            self.value, self._is_chosen = self._values.get(new, self.value), True
            self._changed()


def control_row(*widgets: Any) -> Row:
    styles: Any = {"flex-wrap": "wrap", "align-items": "end"}
    return Row(children=list(widgets), styles=styles, sizing_mode="stretch_width")
