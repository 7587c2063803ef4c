"""Studies with [until], on real small sweeps."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import observers
import sweep
from sweep.graph import plan as planning
from sweep.results.advice import on_edges
from sweep.store.files import Store
from sweep.store.manifest import revisions
from sweep.store.rounds import read_rounds
from tests.sweep.clusters.support import on_slurm, slurm_jobs, until, write_profile

BROKEN_LATER = """
class Reader:
    def fit(self, training):
        self.seen = 0
        return self

    def read(self, image, region, background, rng):
        self.seen += 1
        if self.seen > 80:
            raise RuntimeError("tired")
        return rng.random(), 0, 0
"""


def rounds_of(folder):
    store = Store(folder)
    return read_rounds(store, revisions(store)[-1])


def options(overrides):
    return [part for key, to in overrides.items() for part in ("--set", f"{key}={json.dumps(to)}")]


def assert_same_decision(folder, decided):
    path, expected = ([r._replace(is_last=False) for r in rounds_of(f)] for f in (folder, decided))
    assert path == expected
    xr.testing.assert_equal(sweep.open(folder), sweep.open(decided))
    pd.testing.assert_frame_equal(sweep.best(folder), sweep.best(decided))


def cell_of(results, row):
    return results.sel(iteration=row.iteration, fwhm=row.fwhm, observer=row.observer)


@pytest.fixture(scope="module")
def leader_and_dropped(decided):
    """Two rows of the ranking of one observer."""
    ranking = sweep.best(decided)
    dropped = ranking[ranking.dropped].iloc[-1]
    return ranking[ranking.best & (ranking.observer == dropped.observer)].iloc[0], dropped


def test_each_observer_gets_a_decision_in_one_revision(decided):
    ranking, rounds = sweep.best(decided), rounds_of(decided)
    named = ranking[ranking.best]
    assert ranking.decided.all()
    assert named.observer.tolist() == ["cnpw", "vs"]
    assert (named.shortfall <= 0.05).all()
    assert named.note.str.contains("Decided on").all()
    assert (ranking.shortfall[~ranking.tied] > 0).all()
    assert revisions(Store(decided)) == [1]
    sizes = [each.pairs for each in rounds]
    assert sizes[0] == 40
    assert len(sizes) > 2
    assert not any(size % 16 for size in sizes[1:])
    with xr.open_dataset(decided / "results.nc") as written:
        np.testing.assert_array_equal(written.n_pairs, sweep.open(decided).n_pairs)


def test_a_cell_has_what_a_study_of_its_size_has(
    decided, leader_and_dropped, tiny, until_decided, client, tmp_path
):
    for row in leader_and_dropped:
        fixed = {key: to for key, to in until_decided.items() if not key.startswith("until")}
        fixed |= {"axes.iteration": row.iteration, "axes.fwhm": row.fwhm}
        study = tiny(fixed | {"lesions.locations": 10 + row.n_pairs})
        plain = sweep.submit(study, tmp_path, client=client).result()
        assert cell_of(plain, row).a_l.item() == cell_of(sweep.open(decided), row).a_l.item()


def test_strategies_that_are_out_read_no_more_and_metrics_follow(decided, leader_and_dropped):
    results, (leader, dropped) = sweep.open(decided), leader_and_dropped
    assert dropped.n_pairs < leader.n_pairs
    for source in (results, sweep.pool(results), sweep.pool(results, by="site")):
        assert cell_of(source, dropped).dropped.item()
        assert not cell_of(source, leader).dropped.item()
    np.testing.assert_array_equal(results.region_noise_n_pairs, results.n_pairs.max("observer"))
    counts = [len(each.readings) for each in rounds_of(decided)]
    assert counts == sorted(counts, reverse=True)
    assert counts[-1] < counts[0] / 2


def test_comparisons_use_the_pairs_that_both_have_read(decided, leader_and_dropped):
    results, (leader, dropped) = sweep.open(decided), leader_and_dropped
    table = sweep.readings(cell_of(results, leader))
    table = table[table.case < 10 + dropped.n_pairs]
    absent, present = (table[table.truth == side] for side in (0, 1))
    area, _ = observers.lroc_area(absent.rating, present.rating, present.correct)
    found = sweep.compare(cell_of(results, leader), cell_of(results, dropped), margin=0.01)
    assert found.difference == pytest.approx(area - dropped.a_l)
    assert found.verdict == "better"

    own = results.sel(observer=leader.observer)
    for ranking in (sweep.best(own, metric="auc"), sweep.best(own, level=0.9)):
        assert (ranking.n_pairs == own.n_pairs.min().item()).all()
    ratings = sweep.load_ratings(decided)
    assert ratings.table.groupby(["strategy", "reader"]).size().nunique() == 1
    assert "Only the pairs that all have read" in ratings.notes[0]


def test_late_images_are_made_again(decided, leader_and_dropped, tmp_path):
    leader = leader_and_dropped[0]
    folder = shutil.copytree(decided, tmp_path / "copy")
    shown = sweep.images(cell_of(sweep.open(folder), leader))
    last = 10 + leader.n_pairs - 1
    before = shown.image(last, "present")
    shutil.rmtree(folder / "data/slab")
    again = sweep.images(cell_of(sweep.open(folder), leader)).image(last, "present")
    np.testing.assert_array_equal(again, before)


def test_the_terminal_shows_the_narrowing_and_a_rerun_does_no_work(
    decided, tiny_file, until_decided, leader_and_dropped, cli, tmp_path
):
    folder = shutil.copytree(decided, tmp_path / "copy")
    shutil.rmtree(folder / "logs")
    files = [*folder.glob("data/*/*"), *folder.glob("manifests/*"), folder / "results.nc"]
    stamps = [path.stat().st_mtime_ns for path in files]
    run = cli("run", tiny_file, "--out", folder, *options(until_decided))
    assert run.returncode == 0, run.stderr
    assert [path.stat().st_mtime_ns for path in files] == stamps
    assert not (folder / "logs").exists()
    assert f"(n={leader_and_dropped[1].n_pairs})" in run.stdout
    assert "dropped early" in run.stdout
    for text in (run.stdout, cli("status", folder).stdout):
        assert re.search(r"vs: 6( > \d)+ on \d+ pairs, decided", text)


def test_the_limit_is_said_plainly_and_a_larger_one_takes_the_same_path(
    decided, tiny, until_decided, client, tmp_path
):
    early = sweep.submit(tiny(until_decided | {"until.max_locations": 65}), tmp_path, client=client)
    results = early.result()
    assert results.n_pairs.max() == 48
    ranking = sweep.best(results)
    note = ranking[~ranking.decided].note.iloc[0]
    assert note.startswith("Undecided at until.max_locations, on 48 test pairs")
    assert int(re.search(r"until.max_locations = (\d+)", note)[1]) > 65

    larger = tiny(until_decided | {"until.max_locations": 3000})
    sweep.submit(larger, tmp_path, client=client).result()
    assert_same_decision(tmp_path, decided)
    pd.testing.assert_frame_equal(sweep.best(results), ranking)


def test_results_of_an_earlier_round_stay_usable(decided, tmp_path):
    folder = shutil.copytree(decided, tmp_path / "copy")
    path = folder / "manifests/1.rounds.json"
    whole = path.read_text()
    path.write_text(json.dumps(json.loads(whole)[:1]))
    early = sweep.open(folder)
    path.write_text(whole)
    ranking = sweep.best(early)
    assert (ranking.n_pairs == 40).all()
    assert ranking[~ranking.decided].note.str.startswith("Not decided yet").all()
    assert not ranking.decided.all()


def test_damaged_rounds_and_readings_are_made_again(decided, tiny, until_decided, client, tmp_path):
    folder = shutil.copytree(decided, tmp_path / "copy")
    Store(folder).path(rounds_of(folder)[1].readings[0]).write_bytes(b"cut")
    (folder / "manifests/1.rounds.json").write_text("[{")
    sweep.submit(tiny(until_decided), folder, client=client).result()
    assert_same_decision(folder, decided)


def test_realizations_are_pooled_and_copies_count_once(tiny, until_decided, client, tmp_path):
    blocks = [{"name": "A", "subsets": 6}, {"name": "B", "subsets": 2}]
    axes = {"iteration": 2, "contrast": 1.5, "observer": "vs", "realization": [0, 1]}
    axes["reconstruction.A.subsets"] = [4, 6]
    plain = {key: to for key, to in until_decided.items() if not key.startswith("axes")}
    study = tiny(plain | {"reconstruction": blocks, "axes": axes, "until.max_locations": 60})
    results = sweep.submit(study, tmp_path, client=client).result()
    ranking = sweep.best(results)
    assert len(ranking) == len(rounds_of(tmp_path)[0].standings[0].cells) == 3
    pooled = sweep.pool(results).a_l.values
    assert sorted(ranking.a_l) == sorted(pooled[~np.isnan(pooled)])
    assert ranking.note.iloc[0].startswith(("Decided", "Undecided at"))


def test_a_failure_stops_only_its_own_contest(decided, tiny, until_decided, client, tmp_path):
    (tmp_path / "tired.py").write_text(BROKEN_LATER)
    folder = shutil.copytree(decided, tmp_path / "copy")
    study = tiny(until_decided | {"axes.observer": ["vs", f"{tmp_path}/tired.py:Reader"]})
    with pytest.warns(UserWarning, match="6 cells failed.*tired"):
        results = sweep.submit(study, folder, client=client).result()
    expected = sweep.best(sweep.open(decided).sel(observer="vs"))
    pd.testing.assert_frame_equal(sweep.best(results), expected)


@pytest.mark.slow
def test_one_worker_and_a_kill_take_the_same_path(decided, tiny_file, until_decided, tmp_path):
    arguments = ["run", tiny_file, "--out", tmp_path, "--workers", 1, *options(until_decided)]
    command = [sys.executable, "-m", "sweep", *map(str, arguments), "--no-dashboard"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
        until(lambda: run.poll() is not None or len(read_rounds(Store(tmp_path), 1)) > 1, 600)
        run.kill()
    assert (sweep.open(tmp_path).status == "done").all()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    assert_same_decision(tmp_path, decided)


@pytest.mark.slow
@on_slurm
def test_one_batch_job_serves_all_rounds_on_slurm(request, tmp_path):
    study = request.getfixturevalue("tiny")(request.getfixturevalue("until_decided"))
    profile = write_profile(tmp_path, cores=2, max_jobs=1)
    sweep.submit(study, tmp_path / "sweep", cluster=profile).result()
    assert len(list(tmp_path.rglob("job-?.log"))) == 1
    until(lambda: not slurm_jobs())
    assert_same_decision(tmp_path / "sweep", request.getfixturevalue("decided"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"until.margin": 2}, "until.margin"),
        ({"until.margin": 0}, "until.margin"),
        ({"until.max_locations": 49}, "below the 50 lesions.locations"),
        ({"until.max_locations": 10**6}, "until.max_locations"),
        ({"until.max_locations": 50_000, "axes.realization": range(200)}, "over the limit"),
        ({"axes.iteration": 1, "axes.fwhm": 0}, "but the study has 1"),
        ({"reading.displayed": True, "reading.display_scale": "lesion-peaks"}, "white level"),
        ({"until.margin": None, "axes.until.margin": [0.1, 0.2]}, "cannot be an axis"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    tiny, until_decided, overrides, message, tmp_path
):
    with pytest.raises(ValueError, match=message):
        sweep.submit(tiny(until_decided | overrides), tmp_path)
    assert not any(tmp_path.iterdir())


def test_the_disk_must_hold_the_limit(tiny, until_decided, monkeypatch, tmp_path):
    plan = sweep.plan(tiny(until_decided | {"until.max_locations": 20_000}), tmp_path)
    monkeypatch.setattr(planning, "free_bytes", lambda folder: 2e9 * plan.disk_gb)
    with pytest.raises(ValueError, match=r"lower until\.max_locations"):
        plan.check_disk()


def test_the_cost_of_the_limit_is_that_of_a_study_of_its_size(tiny, until_decided, tmp_path):
    plan = sweep.plan(tiny(until_decided), tmp_path)
    limit = plan.schedule.limit_cost
    fixed = {key: to for key, to in until_decided.items() if not key.startswith("until")}
    whole = sweep.plan(tiny(fixed | {"lesions.locations": 10 + limit.pairs}), tmp_path)
    assert plan.core_seconds + limit.core_seconds == pytest.approx(whole.core_seconds, rel=0.1)
    assert plan.disk_gb + limit.disk_gb > whole.disk_gb


def test_ties_without_until_name_a_setting_that_settles_them(tiny, until_decided, client, tmp_path):
    fixed = {key: to for key, to in until_decided.items() if not key.startswith("until")}
    fixed |= {"axes.observer": "cnpw", "axes.fwhm": [1, 2], "axes.iteration": 2}
    top = sweep.best(sweep.submit(tiny(fixed), tmp_path, client=client).result()).iloc[0]
    assert not top.decided
    assert top.shortfall > 0.02
    margin, limit = re.search(r"margin = (\S+) and max_locations = (\d+)", top.note).groups()
    study = tiny(fixed | {"until": {"margin": float(margin), "max_locations": int(limit)}})
    assert sweep.best(sweep.submit(study, tmp_path, client=client).result()).decided.all()


@pytest.mark.parametrize(
    ("best", "advice"),
    [
        ((1, 0.0), ""),
        ((2, 2.0), ""),
        ((4, 0.0), "iteration above 4."),
        ((4, 3.0), "iteration above 4 and FWHM above 3."),
    ],
)
def test_a_best_at_the_edge_says_which_way_to_go(best, advice):
    grid = [best, *((iteration, fwhm) for iteration in (1, 2, 4) for fwhm in (0.0, 2.0, 3.0))]
    ranked = pd.DataFrame(grid, columns=["iteration", "fwhm"]).assign(reconstruction="A", beta=0.0)
    assert on_edges(ranked).partition("try ")[2] == advice
    above = ranked.assign(iteration=ranked.iteration + 1)
    assert ("iteration below 2" in on_edges(above)) == (best[0] == 1)


def test_cases_needed_follows_the_paired_error(decided):
    results = sweep.open(decided).sel(observer="cnpw", iteration=1)
    first, second = results.sel(fwhm=0), results.sel(fwhm=2)
    pairs, se = min(first.n_pairs.item(), second.n_pairs.item()), sweep.compare(first, second).se
    expected = pairs * ((1.96 + 0.84) * se / 0.01) ** 2
    assert sweep.cases_needed(first, second, margin=0.01) == pytest.approx(expected, rel=0.03)
