"""Whatever a plug-in reads, a change is computed anew or refused by name."""

import importlib
import sys
import textwrap
import threading

import numpy as np
import pytest

import sweep
from sweep.plugins.code import PluginCode
from sweep.study.plugin_errors import PluginError
from sweep.study.plugins import Plugin

HEAD = """
import functools, importlib, os, runpy, sqlite3, subprocess, sys, tempfile
from pathlib import Path
import numpy as np
HERE = Path(__file__).parent
"""
UNGUESSABLE = "HERE / 'txt.w'[::-1]"
FORMS = {
    "folder without __init__": "from lib.gain import GAIN\ndef run(x): return x * GAIN",
    "module of such a folder": "import lib.gain\ndef run(x): return x * lib.gain.GAIN",
    "sibling folder": """
        sys.path.append(str(HERE.parent / "common"))
        import far
        def run(x): return x * far.GAIN""",
    "importlib": """
        helper = importlib.import_module("lib.gain")
        def run(x): return x * helper.GAIN""",
    "namesake of a package": """
        sys.path.insert(0, str(HERE.parent / "common"))
        import mypy_extensions
        def run(x): return mypy_extensions.scale(x)""",
    "script run late": "def run(x): return x * runpy.run_path(HERE / 'lib/gain.py')['GAIN']",
    "read at import": "GAIN = np.load(HERE / 'w.npy')\ndef run(x): return x * GAIN",
    "joined in the function": "def run(x): return x * np.load(HERE / 'w.npy')",
    "string global": "W = str(HERE / 'w.npy')\ndef run(x): return x * np.load(W)",
    "f-string": "def run(x, n='w'): return x * np.load(f'{HERE}/{n}.npy')",
    "os.path": """
        def run(x):
            here = os.path.dirname(__file__)
            return x * np.load(os.path.join(here, "..", "common", "far.npy"))""",
    "folder of files": "def run(x): return x * sum(map(np.load, (HERE / 'models').iterdir()))",
    "cached": """
        load = functools.cache(lambda: np.load(HERE / "w.npy"))
        def run(x): return x * load()""",
    "unseen by the hook": """
        def run(x):
            program = "import sys; print(open(sys.argv[1]).read())"
            command = [sys.executable, "-c", program, HERE / "w.txt"]
            return x * float(subprocess.check_output(command))""",
    "environment": "def run(x): return x * float(os.environ['PLUGIN_GAIN'])",
}


@pytest.fixture
def project(tmp_path):
    for folder in ("project/lib", "project/models", "common"):
        (tmp_path / folder).mkdir(parents=True)
    set_gain(tmp_path / "project", 2.0)
    return tmp_path / "project"


def set_gain(project, gain):
    for helper in ("lib/gain.py", "../common/far.py", "../common/mypy_extensions.py"):
        (project / helper).write_text(f"GAIN = {gain}\ndef scale(x): return x * {gain}\n")
    for array in ("w.npy", "models/first.npy", "../common/far.npy"):
        np.save(project / array, gain)
    (project / "w.txt").write_text(str(gain))


def write(project, source):
    (project / "plug.py").write_text(HEAD + textwrap.dedent(source))


def frozen(project, source, **more):
    write(project, source)
    given = {"use": "plug.py:run", **more}
    return PluginCode.of(Plugin.model_validate(given, context={"folder": project}))


def filtered(tiny, project, **more):
    postfilter = {"use": f"{project}/plug.py:run", **more}
    small = {"axes.fwhm": None, "axes.iteration": 1, "axes.observer": "cnpw"}
    return tiny(small | {"reconstruction.postfilter": postfilter})


def ratings(study, project, client):
    results = sweep.submit(study, project / "out", client=client).result()
    return sweep.readings(results).rating.to_numpy()


@pytest.mark.parametrize("form", FORMS)
def test_a_changed_input_changes_the_key_and_the_result(project, form, monkeypatch):
    monkeypatch.delitem(sys.modules, "mypy_extensions", raising=False)
    keys = []
    for gain in (2.0, 3.0, 2.0):
        set_gain(project, gain)
        monkeypatch.setenv("PLUGIN_GAIN", str(gain))
        code = frozen(project, FORMS[form])
        assert code(1) == gain
        keys.append(code.key)
    assert keys[0] == keys[2] != keys[1]


def test_an_editable_install_is_read_anew_although_it_was_imported(project, monkeypatch):
    monkeypatch.syspath_prepend(project.parent / "common")
    monkeypatch.setitem(sys.modules, "far", importlib.import_module("far"))
    try:
        set_gain(project, 3.0)
        assert frozen(project, "from far import scale as run")(1) == 3
        assert sys.modules["far"].GAIN == 2
    finally:
        monkeypatch.undo()
        del sys.modules["far"]


@pytest.mark.parametrize("changed", ["helper", "weights"])
def test_a_study_that_is_run_again_follows_its_files(tiny, project, client, changed):
    if changed == "helper":
        write(project, FORMS["folder without __init__"])
        study = filtered(tiny, project)
    else:
        write(project, "def run(x, weights): return x * np.load(weights)")
        study = filtered(tiny, project, parameters={"weights": str(project / "w.npy")})
    before = ratings(study, project, client)
    assert sweep.plan(study, project / "out").tasks == []
    set_gain(project, 4.0)
    # This observer's template and image both double.
    np.testing.assert_allclose(ratings(study, project, client), 4 * before, rtol=1e-3)


def test_a_file_that_cannot_be_foreseen_fails_the_cell_by_name(tiny, project, client):
    write(project, f"def run(x): return x * float(({UNGUESSABLE}).read_text())")
    with pytest.warns(UserWarning, match=r"read \S*w\.txt.*declare it under files"):
        sweep.submit(filtered(tiny, project), project / "out", client=client).result()


def test_declaring_a_file_or_its_folder_allows_the_read(project):
    source = f"def run(x, data): return x * float(({UNGUESSABLE}).read_text())"
    for declared in ("w.txt", "."):
        assert frozen(project, source, files={"data": declared})(1) == 2


def test_catching_the_refusal_does_not_hide_it(project):
    source = f"""
        def run(x):
            try:
                return float(({UNGUESSABLE}).read_text())
            except Exception:
                return x"""
    with pytest.raises(PluginError, match=r"w\.txt"):
        frozen(project, source)(1)


def test_importing_a_helper_by_name_in_the_function_is_refused(project, monkeypatch):
    monkeypatch.syspath_prepend(project.parent / "common")
    with pytest.raises(PluginError, match="imports far while it runs"):
        frozen(project, "def run(x): return importlib.import_module('far').scale(x)")
    with pytest.raises(PluginError, match=r"far\.py"):
        frozen(project, "def run(x): return importlib.import_module('raf'[::-1]).scale(x)")(1)


@pytest.mark.parametrize("form", ["joined in the function", "unseen by the hook", "environment"])
def test_a_change_during_the_run_is_refused(project, form, monkeypatch):
    monkeypatch.setenv("PLUGIN_GAIN", "2")
    code = frozen(project, FORMS[form])
    assert code(1) == 2
    set_gain(project, 30.0)
    monkeypatch.setenv("PLUGIN_GAIN", "30")
    with pytest.raises(PluginError, match=r"w\.npy|w\.txt|PLUGIN_GAIN"):
        code(1)


def test_packages_system_files_scratch_and_logs_are_no_inputs(project):
    source = """
        import inspect, mimetypes, traceback
        def run(x):
            import wave, scipy.stats
            scipy.stats.qmc.Sobol(2)
            mimetypes.init()
            traceback.format_stack()
            with tempfile.TemporaryDirectory() as folder:
                np.save(f"{folder}/in", x)
                copy = "import shutil, sys; shutil.copy(*sys.argv[1:])"
                subprocess.run([sys.executable, "-c", copy, f"{folder}/in.npy", f"{folder}/out"])
                x = np.load(f"{folder}/out")
            with open(HERE / "calls.log", "a") as log:
                log.write("called")
            return x"""
    code = frozen(project, source)
    assert code(5) == code(5) == 5
    assert frozen(project, source).key == code.key


def test_results_beside_the_plug_in_change_no_key(project):
    before = frozen(project, FORMS["joined in the function"]).key
    (project / "notes.txt").write_text("more")
    np.save(project / "areas.npy", 1)
    assert frozen(project, "# remark\n" + FORMS["joined in the function"]).key == before


def test_only_the_plug_ins_thread_is_watched_and_only_while_it_runs(project):
    code, found = frozen(project, "def run(x): return x"), []
    with code.running():
        other = threading.Thread(target=lambda: found.append((project / "w.txt").read_text()))
        other.start()
        other.join()
    assert found == [(project / "w.txt").read_text()]
