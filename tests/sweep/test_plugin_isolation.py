"""A plug-in's errors and state stay its own."""

import textwrap

import nbformat
import pytest
from distributed.protocol import pickle
from nbclient import NotebookClient
from tblib import pickling_support

import sweep
from sweep.plugins.code import PluginCode
from sweep.study.plugin_errors import PluginError
from sweep.study.plugins import Plugin


def frozen(folder, source, **more):
    (folder / "plug.py").write_text(textwrap.dedent(source))
    return PluginCode.of(Plugin.of({"use": f"{folder}/plug.py:run", **more}))


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("sys.exit('no GPU found')", "SystemExit: no GPU found"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("next(iter([]))", "StopIteration"),
        ("raise asyncio.CancelledError", "CancelledError"),
        ("raise OSError(28, 'No space left')", "No space left"),
        ("raise Odd(1, 2)", "Odd: 1 2"),
        ("json.loads('{')", "JSONDecodeError: Expecting"),
        ("raise ValueError('two\\nlines')", "two lines"),
    ],
)
def test_any_error_becomes_one_line_that_a_worker_can_send(tmp_path, statement, message):
    source = f"""\
        import asyncio, json, sys
        class Odd(Exception):
            def __init__(self, a, b): super().__init__(f"{{a}} {{b}}")
        def run(x):
            {statement}"""
    with pytest.raises(PluginError, match=rf"plug.py:run .*{message}.*plug.py, line 5") as caught:
        frozen(tmp_path, source)(1)
    pickling_support.install(caught.value)  # as a worker does, to send its causes too
    sent = pickle.loads(pickle.dumps(caught.value))
    assert (type(sent), str(sent), sent.__context__) == (PluginError, str(caught.value), None)


@pytest.mark.parametrize(
    "source", ["import sys\nsys.exit('no GPU')", "import sys\ndef run(): sys.exit('no GPU')"]
)
def test_an_exit_while_it_is_loaded_or_checked_is_an_error(tiny, tmp_path, source):
    (tmp_path / "plug.py").write_text(source)
    with pytest.raises(ValueError, match=r"SystemExit: no GPU \(.*plug.py, line 2"):
        sweep.plan(tiny({"axes.observer": f"{tmp_path}/plug.py:run"}), tmp_path / "out")


@pytest.mark.parametrize(
    "source",
    [
        "def run(seen):\n    seen.append(1)\n    return len(seen)",
        "N = 0\ndef run(seen):\n    global N\n    N += 1\n    return N",
        "def run(seen, mine=[]):\n    mine.append(1)\n    return len(mine)",
        "class K:\n    pass\ndef run(seen):\n    K.n = getattr(K, 'n', 0) + 1\n    return K.n",
        "import numpy\nRNG = numpy.random.default_rng(0)\ndef run(seen): return RNG.random()",
        "import threading\nL = None\ndef run(seen):\n    global L\n"
        "    was, L = L, threading.Lock()\n    return was is None",
    ],
)
def test_no_call_sees_what_an_earlier_one_changed(tmp_path, source):
    code = frozen(tmp_path, source, parameters={"seen": []})
    assert code() == code() == code()


def test_what_functools_caches_is_loaded_once(tmp_path):
    source = """
        import functools
        @functools.cache
        def model(): return object()
        class Net:
            def __call__(self): return model()
        run = Net()"""
    code = frozen(tmp_path, source)
    assert code() is code() is code()


def test_observers_share_no_class_attributes(tmp_path):
    source = """
        class run:
            templates = []
            def fit(self, training):
                self.templates.append(training)
                return self"""
    code = frozen(tmp_path, source)
    first, second = code.observer(), code.observer()
    assert (first.fit(1).templates, second.fit(2).templates) == ([1], [2])


def test_compiled_code_follows_a_global_that_it_froze():
    names = {"__name__": "__main__", "GAIN": 2}
    exec("import numba\nrun = numba.njit(lambda x: GAIN * x)", names)
    assert PluginCode.of(Plugin.of(names["run"]))(1) == 2
    names["GAIN"] = 3
    assert PluginCode.of(Plugin.of(names["run"]))(1) == 3


@pytest.mark.slow
def test_a_study_notices_a_definition_that_a_notebook_replaced(tiny_file, tmp_path):
    function = "def denoise(volume): return volume * %d"
    observer = "class Mine:\n    def fit(self, training): return %d"
    load = f"""study = sweep.Study.load({str(tiny_file)!r}, {{"axes.fwhm": None,
        "reconstruction.postfilter": denoise, "axes.observer": [Mine()]}})"""
    plan = "print(sweep.plan(study, 'out').cells)"
    loop = f"""studies = []
for gain in (1, 2):
    def denoise(volume, gain=gain): return volume * gain
    {load}
    studies.append(study)
study = studies[0]"""
    cells = ["import sweep", function % 1, observer % 1, load, plan]
    cells += [function % 1, plan, function % 2, plan, load, plan, observer % 2, plan, loop, plan]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, allow_errors=True).execute(cwd=tmp_path)
    outputs = [cell.outputs[-1] for cell in notebook.cells if cell.source == plan]
    first, unchanged, redefined, loaded, of_class, looped = (
        output.get("evalue") or output.text.strip() for output in outputs
    )
    assert first == unchanged == loaded == looped == "2"
    assert "older definition of denoise" in redefined
    assert "older definition of Mine" in of_class
