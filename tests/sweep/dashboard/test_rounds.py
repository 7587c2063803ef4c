import json
import shutil

import pandas as pd
import pytest

import sweep
from tests.sweep.dashboard.test_page import choose, open_tab, quiet_server, sees  # noqa: F401


@pytest.mark.slow
def test_the_page_follows_the_rounds_and_keeps_its_controls(page, decided, tmp_path):
    folder = shutil.copytree(decided, tmp_path / "sweep")
    path = folder / "manifests/1.rounds.json"
    whole = path.read_text()
    path.write_text(json.dumps(json.loads(whole)[:1]))
    with sweep.Dashboard(folder) as dashboard:
        page.goto(dashboard.url)
        sees(page, "Not decided yet, on 40 test pairs")
        choose(page, "A line for each", "None")
        path.write_text(whole)
        sees(page, f"Decided on {sweep.open(decided).n_pairs.max().item()} test pairs")
        assert page.get_by_label("A line for each").locator("option:checked").inner_text() == "None"
        open_tab(page, "Heat map")
        sees(page, "dropped early", ".caption")
        open_tab(page, "Ranking")
        sees(page, "(n=", ".ranks")
        open_tab(page, "Cases")
        sees(page, "search region")


def test_the_report_and_its_table_mark_what_was_dropped(decided, tmp_path):
    page = sweep.report(decided, tmp_path / "report.html", csv=tmp_path / "cells.csv").read_text()
    table, ranking = pd.read_csv(tmp_path / "cells.csv"), sweep.best(decided)
    both = table.merge(ranking, on=["iteration", "fwhm", "observer"])
    for column in ("n_pairs", "dropped", "decided", "best"):
        assert both[f"{column}_x"].tolist() == both[f"{column}_y"].tolist()
    assert f"(n={ranking[ranking.dropped].n_pairs.iloc[0]})" in page
    assert "Contenders, round by round" in page
