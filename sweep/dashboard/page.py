"""One browser tab's dashboard: the heading, the answer, and the view that is chosen."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import pandas as pd
from bokeh.models import Column, Spacer
from bokeh.models.widgets.groups import RadioButtonGroup

from sweep.results.labels import errors_text
from sweep.store.progress import Progress

from . import offers, summaries, wording
from .case_browser import CaseBrowser
from .cells import Cells
from .controls import TABS_CSS, Controls, control_row
from .fragments import block, render
from .ranker import Ranker
from .views import Selectors, chart_views

_AMONG = {"reconstruction": "At this acquisition", "acquisition": "Among all acquisitions"}


class Page:
    """The dashboard of one revision."""

    def __init__(self, cells: Cells, ranker: Ranker, address: Mapping[str, str]) -> None:
        self.cells, self._ranker = cells, ranker
        self._status, self._answers, self._text = block(), block(), block()
        self._lists = lists = Controls(self._changed, address)
        self._conditions = {
            dim: lists.choice(wording.dim_title(cells, dim)) for dim in cells.conditions
        }
        for dim, choice in self._conditions.items():
            choice.offer(cells.labels[dim])
        self._metric = lists.choice("Variable")
        self._metric.offer(cells.variables, lambda name: cells.variables[name].title)
        self._among = lists.choice("Rank")
        self._among.suggest(cells.manifest.among)
        self._among.widget.visible = has_cameras = offers.has_cameras(cells)
        self._among.offer(_AMONG if has_cameras else [cells.manifest.among], _AMONG.__getitem__)
        self._charts = chart_views(cells)
        tabs = [
            *self._charts,
            *["Cases"] * cells.reader.has_observers,
            "Ranking",
            "Workers",
            "Settings",
        ]
        tab = tabs.index(address["tab"]) if address.get("tab") in tabs else 0
        self.tabs: Any = RadioButtonGroup(
            labels=tabs, active=tab, stylesheets=[TABS_CSS], sizing_mode="stretch_width"
        )
        self.tabs.on_change("active", lambda attr, old, new: self._changed())
        self._controls, self._body = control_row(), Column(sizing_mode="stretch_width")
        top = self._metric, *self._conditions.values(), self._among
        self._top = control_row(*(choice.widget for choice in top))
        errors = block(render("small_print", text=errors_text(cells.manifest.resolved)))
        parts: list[Any] = [
            self._status,
            self._top,
            self._answers,
            self.tabs,
            self._controls,
            self._body,
            errors,
        ]
        self.layout = Column(children=parts, sizing_mode="stretch_width", spacing=4)
        self._spacer = Spacer()  # Bokeh warns of an empty row
        self._views: dict[str, Any] = {}
        self._ranking: pd.DataFrame | str | None = None
        self._answers.text = render("notice", text="Ranking the strategies…")
        self._show_status()
        self._selectors, self._has_moved_to_best = Selectors(cells, lists), False
        self._take_ranking(wait_s=0.4)
        self._show_tab()
        lists.opening.clear()  # other tabs have lists of the same titles

    @property
    def _tab(self) -> str:
        return self.tabs.labels[self.tabs.active]

    def address(self) -> dict[str, str]:
        """Give the tab and the choices, with which another page opens on the same view."""
        tab = self._tab
        chosen = self._lists.chosen([*self._top.children, *self._controls.children])
        case = {"Case": str(self._views[tab].number)} if tab == "Cases" else {}
        return {"tab": tab, **chosen, **case}

    def table_link(self) -> str:
        return f"results.csv?{urlencode({'metric': self._metric.value})}"

    def refresh(self) -> None:
        """Catch up with the store."""
        before = self._state
        self._show_status()
        if self._state != before or self._tab == "Workers":
            self._show_tab()
        if self._take_ranking(wait_s=0.15):
            self._show_tab()

    def _show_status(self) -> None:
        self._progress = Progress.read(self.cells.store)
        tally = self.cells.tally(self._progress)
        self._status.text = summaries.status(self.cells, self._progress, tally)
        # The state of the run counts too: it may have remade a damaged file between two looks.
        self._state: Any = tally, self._progress.state, len(self.cells.reader.rounds())

    def _changed(self) -> None:
        self._take_ranking(wait_s=0.3)
        self._show_tab()

    def _scored(self) -> Cells:
        return self.cells.of(self._metric.value)

    def _condition(self) -> dict[str, Any]:
        return {dim: choice.value for dim, choice in self._conditions.items()}

    def _take_ranking(self, wait_s: float) -> bool:
        """Put the newest ranking on the cards, and say whether the tab must follow it."""
        wanted = self._metric.value, self._condition(), self._among.value
        if (ranking := self._ranker.latest(*wanted, self._state, wait_s)) is self._ranking:
            return False
        self._ranking = ranking
        if not isinstance(ranking, pd.DataFrame):
            self._answers.text = render("notice", text=ranking or "Ranking the strategies…")
            return self._tab == "Ranking"
        self._answers.text = summaries.answers(self._scored(), ranking)
        if self._has_moved_to_best or ranking.empty:
            return self._tab == "Ranking"
        # Only once, however late the first ranking comes: lists that kept moving would be no use.
        self._has_moved_to_best = True
        self._selectors.suggest(self._scored().best_labels(ranking))
        if "Cases" in self._views:
            self._views["Cases"].suggest(self._scored().best_first(ranking))
        return True

    def _show_tab(self) -> None:
        tab, controls, body = self._tab, [], self._text
        ranking = self._ranking if isinstance(self._ranking, pd.DataFrame) else None
        if tab == "Ranking":
            self._text.text = "" if ranking is None else summaries.ranks(self._scored(), ranking)
        elif tab == "Workers":
            self._text.text = render("workers", workers=self._progress.workers)
        elif tab == "Settings":
            self._text.text = summaries.settings(self.cells)
        else:
            view = self._views[tab] = self._views.get(tab) or self._new_view(tab, ranking)
            controls = view.controls
            try:
                view.show(self._condition(), self._metric.value)
                body = view.layout
            except (ValueError, OSError) as error:
                self._text.text = render("notice", text=str(error))
        self._controls.children, self._body.children = controls or [self._spacer], [body]

    def _new_view(self, tab: str, ranking: pd.DataFrame | None) -> Any:
        if tab == "Cases":
            browser = CaseBrowser(self.cells, self._lists)
            browser.suggest(self._scored().best_first(ranking))
            return browser
        return self._charts[tab](self.cells, self._selectors, self._lists)
