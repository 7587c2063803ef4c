import json
import shutil

from sweep.store.files import Store
from sweep.store.progress import Progress


def test_overdue_tasks_are_named_in_place_of_the_time_left(cli, finished, tmp_path):
    store = Store(shutil.copytree(finished, tmp_path / "copy"))
    running = {"state": "running", "seconds_left": 6.0, "workers": [{}], "updated": 1e12}
    assert Progress(**running).summary().endswith("about 6 s left")
    Progress(**running, overdue=["read [hang]", "reconstruct OSEM"]).write(store)
    assert Progress.read(store).summary().endswith("1 worker, overdue: read [hang] and 1 more")
    said = cli("status", store.folder).stdout
    assert "overdue: reconstruct OSEM" in said
    assert "left" not in said


def test_a_report_of_an_earlier_release_is_read(tmp_path):
    (tmp_path / "progress.json").write_text(json.dumps({"state": "finished", "tasks_done": 7}))
    progress = Progress.read(Store(tmp_path))
    assert (progress.state, progress.tasks_done, progress.overdue) == ("finished", 7, [])
