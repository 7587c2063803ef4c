"""A folder that is deleted and made anew, under readers that stay open."""

import shutil
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

import sweep


@pytest.fixture
def other_study(tiny):
    return tiny({"reconstruction": {"name": "Successor", "subsets": 4}, "axes.observer": ["cnpw"]})


def test_the_page_and_its_table_follow_the_folder(page, finished, other_study, client, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "sweep")
    with sweep.Dashboard(folder) as dashboard:
        page.goto(dashboard.url)
        table_url = urljoin(page.url, "results.csv")
        expect(page.get_by_text("12 of 12")).to_be_visible()
        assert "OSEM" in page.request.get(table_url).text()

        shutil.rmtree(folder)
        expect(page.get_by_text("has no study yet").first).to_be_visible()
        expect(page.get_by_text("12 of 12")).to_have_count(0)
        assert page.request.get(table_url).status == 409

        sweep.submit(other_study, folder, client=client).result()
        expect(page.get_by_text("4 of 4", exact=True)).to_be_visible()
        table = page.request.get(table_url).text()
        assert (table.count("Successor"), table.count("OSEM")) == (4, 0)


def test_an_old_job_does_not_show_the_new_study(tiny, finished, other_study, client, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "sweep")
    job = sweep.submit(tiny(), folder, client=client)
    job.result()
    shutil.rmtree(folder)
    sweep.submit(other_study, folder, client=client).result()
    with pytest.raises(ValueError, match="now holds another study"):
        job.partial()
