"""The report: one HTML file that needs no server and no network."""

import base64
import io
import os
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
from bokeh.document import Document
from bokeh.embed import file_html
from bokeh.resources import Resources

from sweep.results.dataset import Source
from sweep.results.labels import describe, errors_text
from sweep.results.spreadsheets import write_csv
from sweep.results.variables import Variable
from sweep.store.files import replacing
from sweep.store.progress import Progress

from . import offers, summaries, wording
from .cells import Cells, Labels
from .charts import Chart, SliceChart, side_by_side
from .contents import Content, Curves, DoseCurves, HeatMap, RocCurves, TradeOff
from .contents.case import ReadCases
from .fragments import TEMPLATES, block, render
from .outputs import checked_name

_MOST_CONDITIONS, _MOST_TRADE_OFFS = 4, 3


def report(
    source: Source,
    file: str | os.PathLike[str] | None = None,
    *,
    metric: str | None = None,
    csv: str | os.PathLike[str] | None = None,
) -> Path:
    """Write a sweep's best strategies, figures, table and settings as one HTML file.

    Parameters
    ----------
    source : Dataset or path
        Results, any ``.sel`` of them, or their folder; finished or not.
    file : path, optional
        By default report.html in the sweep's folder.
    metric : str, optional
        The variable to rank by and to draw, as for :func:`sweep.best`.
    csv : path, optional
        Where to write the table as well: a row for each cell, with realizations pooled.

    Returns
    -------
    Path
        The HTML file.

    Examples
    --------
    >>> import sweep
    >>> sweep.report("runs/quick").name
    'report.html'
    """
    live = Cells(source, metric)
    file = checked_name("file", file or live.store.folder / "report.html", (".html", ".htm"))
    csv = csv and checked_name("csv", csv, (".csv",))
    for path, text in zip((file, csv), page_and_table(live), strict=True):
        if path:
            with replacing(Path(path)) as scratch:
                scratch.write_text(text, encoding="utf-8", newline="")
    return file


def page_and_table(live: Cells, command: str = "") -> tuple[str, str]:
    """Give the HTML and the CSV. A report that succeeds a dashboard names its ``command``."""
    cells = Cells(live.results(live.rows), live.variable.name)  # a run may be adding to it
    ranking = cells.ranking(cells.rows)
    table = cells.table(ranking)
    write_csv(cells.for_csv(table), csv := io.StringIO())

    each = product(*(cells.labels[dim] for dim in cells.conditions))
    conditions = [dict(zip(cells.conditions, labels, strict=True)) for labels in each]
    sections = {
        describe(condition, cells.conditions): _figures(cells, condition, ranking)
        for condition in conditions[:_MOST_CONDITIONS]
    }
    models = [
        f for figures in sections.values() for f in figures.values() if not isinstance(f, str)
    ]
    document = Document()
    with document.models.freeze():  # or each root would walk all those before it
        for number, model in enumerate(models or [block()]):
            model.name = f"figure-{number}"
            document.add_root(model)
    progress = Progress.read(cells.store)
    parts = {
        "status": summaries.status(cells, progress, cells.tally(progress)),
        "command": command,
        "csv": base64.b64encode(csv.getvalue().encode()).decode(),
        "pooled": len(cells.realizations) > 1,
        "answers": summaries.answers(cells, ranking, most=8),
        "among_cameras": offers.has_cameras(cells)
        and summaries.answers(cells, cells.ranking(cells.rows, "acquisition"), most=8),
        "variable": cells.variable,
        "errors": errors_text(cells.manifest.resolved),
        "sections": sections,
        "left_out": len(conditions) - len(sections),
        "cells": len(table),
        "areas": summaries.areas(cells, table),
        "settings": summaries.settings(cells),
    }
    page = file_html(
        document,
        Resources(mode="inline", log_level="warn"),
        title=f"{cells.store.folder.name} · spect-sweep report",
        template=TEMPLATES.get_template("report.html"),
        template_variables=parts,
        suppress_callback_warning=True,  # there are none, and looking for them takes time
    )
    return page, csv.getvalue()


def _figures(cells: Cells, condition: Labels, ranking: pd.DataFrame) -> dict[str, Any]:
    """Draw one condition, through the strategy that does best over all observers."""
    for dim, label in condition.items():
        ranking = ranking[ranking[dim] == label]
    labels = {**condition, **cells.best_labels(ranking)}
    x, y = offers.axes(cells)[:2]
    compared = "reconstruction" if len(cells.labels["reconstruction"]) > 1 else x
    series = next(iter(offers.strategy_axes(cells)), None)
    makers = {
        "Curves": _chart(Curves, cells, x, y, labels),
        "Heat map": _chart(HeatMap, cells, x, y, labels),
    }
    if cells.reader.has_observers:
        makers[f"{cells.curve_name} curves"] = _chart(RocCurves, cells.read(), compared, labels)
    if len(ranking):
        # It spans the doses, so it stands once.
        doses = offers.dose_axes(cells)
        if doses and all(condition[dim] == cells.labels[dim][0] for dim in doses):
            held = condition if series == "reconstruction" else labels
            makers["Against the dose"] = _chart(DoseCurves, cells, series, held)
        for dim in offers.groupings(cells):
            heading = f"By {_in_a_sentence(wording.dim_title(cells, dim)).removesuffix(' (mm)')}"
            makers[heading] = _chart(Curves, cells, dim, series, labels)
        metric = cells.variable.name
        if "recovery" in cells.variables.keys() - {metric} and cells.manifest.diameters_mm:
            recovery = cells.of("recovery")
            makers["Recovery against size"] = _chart(Curves, recovery, "diameter", series, labels)
        for other in _traded(cells):
            heading = f"{cells.variable.title} against {_in_a_sentence(other.title)}"
            makers[heading] = _chart(TradeOff, cells, other.name, metric, series, condition)
        if cells.reader.has_observers:
            pair = [{**condition, **cells.best_first(ranking)[at]} for at in (0, -1)]
            heading = "One case, under the best and the worst strategy"
            makers[heading] = lambda: _case(cells.read(), pair)
        makers["Ranking"] = lambda: summaries.ranks(cells, ranking)
    figures = {}
    for heading, make in makers.items():
        try:
            figures[heading] = make()
        except (ValueError, OSError) as error:
            figures[heading] = render("notice", text=str(error))
    return figures


def _chart(content: Callable[..., Content], *arguments: Any) -> Callable[[], Any]:
    return lambda: Chart(content(*arguments)).layout


def _in_a_sentence(title: str) -> str:
    return title if title[1:2].isupper() else title[0].lower() + title[1:]


def _traded(cells: Cells) -> list[Variable]:
    """Choose the variables to plot the report's own against: one of each other evaluation."""
    firsts: dict[str, Variable] = {}
    for other in map(cells.variables.__getitem__, offers.traded(cells)):
        if other.is_main and other.evaluation is not cells.variable.evaluation:
            firsts.setdefault(other.family, other)
    firsts.pop(cells.variable.family, None)
    return list(firsts.values())[:_MOST_TRADE_OFFS]


def _case(cells: Cells, strategies: list[dict[str, Any]]) -> Any:
    """Show the first test case: one chosen for its difference would flatter the better side."""
    left = SliceChart()
    charts = left, SliceChart(beside=left)
    for chart, labels in zip(charts, strategies, strict=True):
        cases = ReadCases(cells, labels)
        chart.show(cases.picture(cases.numbers[0], "present"))
    return side_by_side(*charts)
