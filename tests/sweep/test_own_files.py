"""Studies on the user's phantoms and projections."""

import re
import shutil

import numpy as np
import pytest

import observers
import recon
import sweep
from recon import io
from recon.io import EnergyWindow, Projections
from recon.materials import mass_attenuation_cm2_per_g
from sweep.stages.projection_noise import noise_between_bins, noise_between_views
from tests.example_files import write_dicom_series
from tests.sweep.support import added_share, cases_of

VOXEL_MM, SHAPE = 10.0, (16, 32, 32)
CENTRES = [(5 + n % 6, 12 + n % 4, 16 + n % 5) for n in range(10)]
STUDY = """
[phantom]
labels = { path = "labels.npy", voxel_mm = 10 }
tissues = "tissues.csv"

[acquisition]
isotope = "Tc-99m"
counts = 3e5
oversampling = 1

[lesions]
locations = 10
training = 4
sites = "organ"
diameter_mm = 20

[reading]
radius_px = 2

[[reconstruction]]
name = "OSEM"
subsets = 4

[axes]
iteration = 3
contrast = 3
observer = "cnpw"
"""
GRID = {"acquisition.matrix": 32, "acquisition.voxel_mm": 10, "acquisition.views": 24}
OWN = {"phantom.projections": "background.hs", "acquisition.simulator": "analytic"}
GEOMETRY = recon.Geometry(SHAPE, VOXEL_MM, 30 - 15.0 * np.arange(24), 200.0)


def labels(shift=0):
    """A body that lies off the middle of its grid, with an organ off the middle of the body."""
    z, y, x = np.indices(SHAPE)
    body = np.hypot((y - 14) / 8, (x - 17) / 11) < 1
    organ = (np.hypot(y - 13 - shift, x - 19) < 4.5) & (z > 3) & (z < 14)
    return (body * 1 + organ).astype(np.uint8)


def write_views(path, activity, scale=7.0):
    mu = (labels() > 0) * mass_attenuation_cm2_per_g("soft", 140.5)
    views = recon.project(GEOMETRY, activity, mu, recon.Collimator(3.7, 0.0597, 4.1)) * scale
    window = EnergyWindow(((126.0, 154.0),))
    io.write_projections(path, Projections.from_geometry(views, GEOMETRY, (window,)))
    return views


@pytest.fixture
def project(tmp_path):
    np.save(tmp_path / "labels.npy", labels())
    (tmp_path / "tissues.csv").write_text(
        "label,name,uptake,material\n1,soft,1,\n2,organ,4.5,soft\n"
    )
    (tmp_path / "study.toml").write_text(STUDY)
    rows = [",".join(map(str, centre)) for centre in CENTRES]
    (tmp_path / "centres.csv").write_text("\n".join(["i,j,k", *rows]))
    write_views(tmp_path / "background.hs", np.array([0, 1, 4.5])[labels()])
    return tmp_path


def load(project, overrides):
    return sweep.Study.load(project / "study.toml", overrides)


def names(project, overrides=GRID):
    return [
        r.name
        for r in sweep.plan(load(project, overrides), project / "out").graph.readings.values()
    ]


def added(job):
    """Give the counts that the first lesion adds, as a share of the background's."""
    return added_share(cases_of(job.plan).training.present.series.volumes[0].scan, job.plan.store)


def test_files_count_by_their_contents_not_their_place(project, tmp_path_factory):
    before = names(project)
    moved = shutil.copytree(project, tmp_path_factory.mktemp("moved") / "project")
    assert names(moved) == before
    (moved / "tissues.csv").write_bytes(
        b"\xef\xbb\xbfMy tissues\r\n\r\nName;LABEL;Uptake\r\norgan;2;4,5\r\n;;\r\nsoft;1;1\r\n"
    )
    assert names(moved) == before
    np.save(moved / "labels.npy", labels(shift=1))
    assert names(moved) != before


def test_a_plan_says_what_reading_the_files_assumed(project):
    notes = sweep.plan(load(project, GRID)).resolved["phantom.notes"]
    assert notes.startswith("labels.npy: orientation LPS (assumed)")


@pytest.mark.slow
def test_a_run_says_what_reading_the_files_assumed(project, cli):
    grid = (f"--set={name}={value}" for name, value in GRID.items())
    done = cli("run", "study.toml", "--no-dashboard", "--workers=1", *grid, cwd=project)
    assert "note: labels.npy: orientation LPS (assumed)" in done.stdout


def test_a_ct_series_counts_by_each_of_its_slices(project):
    hu, with_ct = np.where(labels() > 0, 0, -1000), GRID | {"phantom.ct": "ct"}
    last = max(write_dicom_series(project / "ct", hu, [VOXEL_MM] * 3, [0, 0, 0]).iterdir())
    before = names(project, with_ct)
    assert names(project, with_ct) == before
    last.write_bytes(last.read_bytes()[:-1] + b"\1")
    assert names(project, with_ct) != before


def test_projections_that_were_moved_are_read_from_their_new_place(project):
    before = names(project, OWN)
    moved = project.rename(project.with_name(f"{project.name}-moved"))
    plan = sweep.plan(load(moved, OWN), moved / "out")
    plan.store.create()
    assert not next(task for task in plan.tasks if task.kind == "tissues").work(plan.store)
    assert [readings.name for readings in plan.graph.readings.values()] == before


def test_a_study_that_has_begun_is_planned_again_without_reading_its_volumes(project, monkeypatch):
    plan = sweep.plan(load(project, GRID), project / "out")
    plan.store.create()
    plan.graph.surveys.save()
    monkeypatch.delattr("sweep.stages.bodies.anatomy_of")
    assert names(project) == [readings.name for readings in plan.graph.readings.values()]


def test_several_anatomies_share_the_cases(project, client):
    np.save(project / "other.npy", labels(shift=2))
    phantoms = [
        {"labels": {"path": name, "voxel_mm": 10}, "tissues": "tissues.csv"}
        for name in ("labels.npy", "other.npy")
    ]
    more = {"phantom": phantoms, "axes.observer": ["cnpw", "ch"], "reading.covariance_cases": 10}
    results = sweep.submit(load(project, GRID | more), project / "out", client=client).result()
    assert (results.a_l > 0.7).all()
    shown = sweep.images(results)
    assert shown.cases["anatomy"].tolist() == [0, 1] * 5
    rows = [np.nonzero(shown.region(case))[0].mean() for case in (0, 1)]
    assert rows[1] - rows[0] == pytest.approx(2, abs=0.01)


def test_a_background_from_elsewhere_gives_our_lesions_their_contrast(project, client):
    listed = {"phantom.centres": "centres.csv"}
    ours = GRID | {"acquisition.radius_mm": 200, "acquisition.start_deg": 30}
    jobs = []
    for overrides in (ours, OWN):
        jobs.append(sweep.submit(load(project, listed | overrides), project / "out", client=client))
        assert jobs[-1].result().a_l.item() > 0.7
    assert added(jobs[1]) == pytest.approx(added(jobs[0]), rel=0.02)
    assert sorted(sweep.images(project / "out").cases[["z", "y", "x"]].tolist()) == sorted(CENTRES)


def test_a_limit_beyond_the_listed_centres_is_refused(project):
    study = load(project, OWN | {"phantom.centres": "centres.csv", "until.max_locations": 100})
    with pytest.raises(ValueError, match=r"until\.max_locations needs \d+ sites, but"):
        sweep.plan(study, project / "out")


def test_lesions_from_elsewhere_are_added_at_the_contrast(project, client):
    totals, rows = {}, ["file,i,j,k"]
    for number, centre in enumerate(CENTRES):
        lesion = np.zeros(SHAPE)
        lesion[centre] = 20
        totals[centre] = write_views(project / f"lesion{number}.hs", lesion).sum()
        rows.append(",".join(map(str, (f"lesion{number}.hs", *centre))))
    (project / "centres.csv").write_text("\n".join(rows))
    study = load(project, OWN | {"phantom.centres": "centres.csv"})
    job = sweep.submit(study, project / "out", client=client)
    assert job.result().a_l.item() > 0.7
    centre = sweep.images(project / "out").cases[["z", "y", "x"]][0].item()
    background = io.read_projections(project / "background.hs").counts.sum()
    assert added(job) == pytest.approx(3 * totals[centre] / background, rel=1e-3)

    (project / "centres.csv").write_text("\n".join(rows).replace(",5,12,16", ",9,15,21"))
    with pytest.warns(UserWarning, match="pixels from its stated centre"):
        sweep.submit(study, project / "out", client=client).result()


def test_a_background_that_lies_otherwise_than_the_phantom_is_refused(project, client):
    flipped = OWN | {"phantom.projections": {"path": "background.hs", "mirror_bins": True}}
    with pytest.warns(UserWarning, match="does not show the study's phantom.*mirror_bins"):
        results = sweep.submit(load(project, flipped), project / "out", client=client).result()
    assert (results.status == "failed").all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (GRID | {"phantom.labels": "nowhere.npy"}, "phantom.labels.path: there is no file"),
        (GRID | {"phantom.labels": "labels.npy"}, "does not state its voxel size"),
        (GRID | {"phantom.name": "pelvis"}, "or else give files"),
        (GRID | {"lesions.sites": None}, "lesions.sites is missing"),
        (GRID | {"acquisition.matrix": 16}, "use more or larger voxels"),
        (GRID | {"phantom.centres": "centres.csv", "lesions.locations": 11}, "lists 10"),
        (GRID | OWN, "acquisition.matrix comes from phantom.projections"),
        ({"phantom.projections": "background.hs"}, "set acquisition.simulator"),
        (OWN | {"acquisition.isotope": "In-111"}, "has no window at"),
    ],
)
def test_files_that_do_not_fit_are_refused_by_name(project, overrides, message):
    with pytest.raises(ValueError, match=message):
        names(project, overrides)


def test_a_centre_outside_the_search_region_is_refused(project):
    (project / "centres.csv").write_text("i,j,k\n" + "8,14,8\n" * 10)
    with pytest.raises(ValueError, match=r"lies outside lesions\.sites"):
        names(project, GRID | {"phantom.centres": "centres.csv"})


@pytest.mark.slow
def test_the_documented_study_runs_on_a_ct_with_labels(shared, client, tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/own-phantoms.md").read_text()
    text = page.split("```toml\n")[1].split("```")[0]
    assert len(text.splitlines()) < 25
    (tmp_path / "liver.toml").write_text(text)
    for name, source in (("ct", "example_ct_sm"), ("labels", "example_seg")):
        (tmp_path / f"{name}.nii.gz").symlink_to(
            shared / f"formats/totalsegmentator/{source}.nii.gz"
        )
    results = sweep.submit(tmp_path / "liver.toml", tmp_path / "out", client=client).result()
    assert (results.status == "done").all()
    shown = sweep.images(results, iteration=2, fwhm=2)
    assert shown.cases["x"].mean() < 58  # the liver is on the patient's right
    assert results.auc.sel(observer="cnpw").min() > 0.6


def rewrite(path, change):
    counts = change(io.read_projections(path).counts[0]).astype(np.float32)
    io.write_projections(path, Projections.from_geometry(counts, GEOMETRY))


def drawn(mean, counts):
    return np.random.default_rng(1).poisson(mean * (counts / mean.sum()))


@pytest.mark.parametrize("unit", [1, 1e-4, 1e3])
@pytest.mark.parametrize("counts", [3e4, 3e5, 1e6])
def test_a_noisy_background_is_refused_with_its_noise(project, counts, unit):
    rewrite(project / "background.hs", lambda mean: unit * drawn(mean, counts))
    with pytest.raises(ValueError, match=r"background\.hs is noisy") as caught:
        names(project, OWN)
    measured = float(re.search(r"variance is (\d+)%", str(caught.value))[1]) / 100
    assert measured == pytest.approx(3e5 / counts, rel=0.3)


@pytest.mark.parametrize(
    "change",
    [
        lambda mean: mean * 1e-6,
        lambda mean: np.round(mean * 100),
        lambda mean: drawn(mean, 1e8),
        lambda _: recon.project(GEOMETRY, labels() * np.random.default_rng(1).random(SHAPE)),
    ],
    ids=["small unit", "whole numbers", "many photons", "sharp and textured"],
)
def test_a_background_with_next_to_no_noise_is_accepted(project, change):
    rewrite(project / "background.hs", change)
    assert names(project, OWN | {"acquisition.counts": 3e6})


def test_a_noisy_lesion_is_refused_and_a_sharp_one_is_not(project):
    rows = ["file,i,j,k"]
    for number, (z, y, x) in enumerate(CENTRES):
        lesion = np.zeros(SHAPE)
        lesion[z - 1 : z + 2, y - 1 : y + 1, x - 1 : x + 1] = 20
        write_views(project / f"lesion{number}.hs", lesion)
        rewrite(project / f"lesion{number}.hs", lambda _, a=lesion: recon.project(GEOMETRY, a))
        rows.append(f"lesion{number}.hs,{z},{y},{x}")
    (project / "centres.csv").write_text("\n".join(rows))
    assert names(project, OWN | {"phantom.centres": "centres.csv"})
    rewrite(project / "lesion7.hs", lambda mean: drawn(mean, mean.sum()))
    with pytest.raises(ValueError, match=r"lesion7\.hs is noisy"):
        names(project, OWN | {"phantom.centres": "centres.csv"})


@pytest.mark.parametrize("measure", [noise_between_bins, noise_between_views])
def test_noise_is_measured_in_other_simulators_files(shared, measure):
    poisson, simind, analytic = (
        io.read_projections(shared / "formats" / name).counts[0]
        for name in (
            "stir/parallel/input.hs",
            "simind_v7/native.h00",
            "stir_oracle/ccw30_noncircular.hs",
        )
    )
    assert measure(poisson) == pytest.approx(1, rel=0.1)
    for counts in (simind, analytic):
        assert measure(counts) * 1e7 / counts.sum() < 0.1


def people(project, count):
    """Phantoms whose organs lie at other places, and end at other slices."""
    for n in range(count):
        person = labels(shift=n % 3)
        person[13 - n % 4 :] = person[0]
        np.save(project / f"{n}.npy", person)
    phantoms = [
        {"labels": {"path": f"{n}.npy", "voxel_mm": 10}, "tissues": "tissues.csv"}
        for n in range(count)
    ]
    more = {"phantom": phantoms, "population.vary": ["uptake", "body"], "lesions.locations": 36}
    return load(project, GRID | more | {"axes.observer": ["ch", "cnpw"], "axes.contrast": 0.4})


def test_a_list_of_phantoms_is_a_population_and_is_resampled_by_phantom(project, client):
    job = sweep.submit(people(project, 8), project / "out", client=client)
    results = job.result()
    assert "over 8 phantoms" in job.plan.resolved["errors"]
    for observer in ("ch", "cnpw"):
        own = results.sel(observer=observer)
        table = sweep.readings(own)
        absent, present = table[table.truth == 0], table[table.truth == 1]
        person = present.case.values % 8
        area, se = observers.lroc_area(
            absent.rating, present.rating, present.correct, clusters=person
        )
        assert (own.a_l.item(), own.a_l_se.item()) == pytest.approx((area, se))
        assert area > 0.5


def test_covariance_cases_do_not_grow_with_the_phantoms(project):
    plans = [sweep.plan(people(project, count), project / "out") for count in (8, 16)]
    few, many = (plan.shares()["OSEM"].volumes for plan in plans)
    assert many - few <= 2 * 8  # each phantom's noise-free images
    with pytest.raises(ValueError, match="at least 8"):
        people(project, 7)
