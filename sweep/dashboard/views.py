"""The dashboard's tabs of charts: the controls that choose a chart, and the chart."""

from collections.abc import Callable
from typing import Any

from bokeh.models import Column

from . import offers, wording
from .cells import Cells, Labels
from .charts import Chart
from .contents import Content, Curves, DoseCurves, HeatMap, RocCurves, TradeOff
from .controls import Controls


class Selectors:
    """A list of labels for each axis of the strategies. All tabs share them."""

    def __init__(self, cells: Cells, controls: Controls) -> None:
        self._cells = cells
        self._choices = {
            dim: controls.choice(wording.dim_title(cells, dim)) for dim in cells.strategy
        }
        self.widgets = [choice.widget for choice in self._choices.values()]

    def suggest(self, strategy: Labels) -> None:
        for dim, choice in self._choices.items():
            choice.suggest(strategy[dim])

    def labels(self, free: list[Any]) -> dict[str, Any]:
        """Offer the labels that bear on a chart over the ``free`` axes, and give those chosen."""
        cells, rows, labels = self._cells, self._cells.rows, {}
        for dim, choice in self._choices.items():  # the reconstruction comes first
            fixed = dim not in free and (
                dim == "reconstruction" or dim in offers.swept(cells, rows)
            )
            choice.widget.visible = fixed
            if fixed:
                used = [label for label in cells.labels_in(rows, dim) if label in cells.labels[dim]]
                labels[dim] = choice.offer(used)
                rows = rows[rows[dim] == labels[dim]] if dim == "reconstruction" else rows
        return labels


class ChartView:
    """A tab that draws one kind of chart over the axes that the user chooses."""

    titles: tuple[str, ...]
    content: Callable[..., Content]

    def __init__(self, cells: Cells, selectors: Selectors, controls: Controls) -> None:
        self._cells, self._selectors = cells, selectors
        self._axes = [controls.choice(title) for title in self.titles]
        self.controls = [choice.widget for choice in self._axes] + selectors.widgets
        self.layout = Column(sizing_mode="stretch_width")
        self._shown: tuple[Any, Chart] | None = None

    def show(self, condition: Labels, metric: str | None = None) -> None:
        """Draw what the controls ask for. A chart that is on screen only takes new scores."""
        self._cells = self._cells.of(metric)
        free: list[Any] = []
        for choice in self._axes:
            options = [dim for dim in self._options(first=not free) if dim not in free]
            free.append(choice.offer(options, self._title))
        labels = {**condition, **self._selectors.labels(free)}
        if self._shown and self._shown[0] == (free, labels, metric):
            self._shown[1].update()
        else:
            chart = Chart(self.content(self._cells, *free, labels))
            self._shown, self.layout.children = ((free, labels, metric), chart), [chart.layout]

    def _options(self, first: bool) -> list[Any]:
        return offers.axes(self._cells)

    def _compared(self) -> list[Any]:
        """List the axes for a chart's series, those of the strategies first."""
        return list(dict.fromkeys([*offers.strategy_axes(self._cells), *offers.axes(self._cells)]))

    def _title(self, dim: str | None) -> str:
        return wording.dim_title(self._cells, dim) if dim else "None"


class CurvesView(ChartView):
    titles, content = ("Horizontal axis", "A line for each"), Curves

    def _options(self, first: bool) -> list[Any]:
        return [*offers.axes(self._cells), *([] if first else [None])]


class GroupsView(ChartView):
    titles, content = ("Group by", "A marker for each"), Curves

    def _options(self, first: bool) -> list[Any]:
        return offers.groupings(self._cells) if first else [*self._compared(), None]


class DoseView(ChartView):
    titles, content = ("A line for each",), DoseCurves

    def _options(self, first: bool) -> list[Any]:
        return [
            dim for dim in [*self._compared(), None] if dim not in offers.dose_axes(self._cells)
        ]


class HeatMapView(ChartView):
    titles, content = ("Columns", "Rows"), HeatMap


class RocView(ChartView):
    titles, content = ("A curve for each",), RocCurves

    def show(self, condition: Labels, metric: str | None = None) -> None:
        """Draw the observers' readings, whatever the variable."""
        super().show(condition)

    def _options(self, first: bool) -> list[Any]:
        return self._compared()


class TradeOffView(ChartView):
    """The page's variable against another. It shows every strategy, so it has no selectors."""

    titles = ("Against", "A colour for each")

    def __init__(self, cells: Cells, selectors: Selectors, controls: Controls) -> None:
        super().__init__(cells, selectors, controls)
        self.controls = [choice.widget for choice in self._axes]

    def content(self, cells: Cells, x: str, by: str | None, labels: Labels) -> Content:
        return TradeOff(cells, x, cells.variable.name, by, labels)

    def _options(self, first: bool) -> list[Any]:
        if first:
            return [
                name for name in offers.traded(self._cells) if name != self._cells.variable.name
            ]
        return [*offers.strategy_axes(self._cells), None]

    def _title(self, dim: str | None) -> str:
        variables = self._cells.variables
        return variables[dim].title if dim in variables else super()._title(dim)


def chart_views(cells: Cells) -> dict[str, type[ChartView]]:
    """Give the charts that a study has something for, by the names of their tabs."""
    views: dict[str, type[ChartView]] = {"Curves": CurvesView, "Heat map": HeatMapView}
    if cells.reader.has_observers:
        views[cells.curve_name] = RocView
    views["Groups"] = GroupsView
    if offers.dose_axes(cells):
        views["Dose"] = DoseView
    if len(cells.variables) > 1:
        views["Trade-off"] = TradeOffView
    return views
