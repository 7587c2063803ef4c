"""Time the dashboard in Chromium on a store of 10,080 cells.

    python -m benchmarks.dashboard DIR [--report]

DIR is any finished sweep. Its readings files are copied round and round to fill a grid of 20
iterations, 12 filter widths, 7 contrasts, 2 realizations and 3 observers.
"""

import argparse
import math
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from sweep.store.files import Store
from sweep.store.manifest import Manifest

COORDS = {
    "reconstruction": ["OSEM"],
    "iteration": list(range(1, 21)),
    "fwhm": [width / 2 for width in range(12)],
    "beta": [0.0],
    "contrast": [float(contrast) for contrast in range(3, 10)],
    "realization": [0, 1],
    "observer": ["ch", "cnpw", "vs"],
}
DRAWN = "() => window.Bokeh?.documents[0]?.is_idle"
FINISHED_POINTS = """count => count == [...Bokeh.documents[0].all_models]
    .flatMap(model => model.data?.note ?? []).filter(note => !note.includes("pending")).length"""


def fill(source: Store, store: Store) -> list[str]:
    store.create()
    manifest = Manifest.read(source)
    cells = math.prod(map(len, COORDS.values()))
    names = [f"readings/{number}" for number in range(cells)]
    store.path(names[0]).parent.mkdir(parents=True)
    for name, original in zip(names, cycle(manifest.readings)):
        shutil.copy(source.path(original), store.path(name))
    axes = {dim: COORDS[dim] for dim in manifest.study["axes"]}
    large = replace(manifest, study=manifest.study | {"axes": axes}, coords=COORDS)
    replace(large, positions=list(range(cells)), readings=names).publish(store)
    return names


def clocks() -> np.ndarray:
    """Give the wall time, and the processor time of the server and the browser together."""
    processes = psutil.Process().children(recursive=True)
    return np.array([time.perf_counter(), sum(sum(own.cpu_times()[:4]) for own in processes)])


def seconds_to_open(page: Page, url: str) -> np.ndarray:
    start = clocks()
    page.goto(url)
    page.wait_for_function(DRAWN, polling=50)
    return clocks() - start


def seconds_to_appear(page: Page, waiting: Path, finished: Path, points: int) -> np.ndarray:
    time.sleep(3.1)  # out of step with the page's refresh
    start = clocks()
    waiting.rename(finished)
    page.wait_for_function(FINISHED_POINTS, arg=points, polling=50)
    return clocks() - start


def wait_until_idle(server: psutil.Process) -> None:
    while server.cpu_percent(interval=2) > 3:
        pass


def line(what: str, seconds: np.ndarray) -> None:
    print(f"{what:<32}{seconds[0]:6.2f} s, with {seconds[1]:.2f} s of processor time", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--report", action="store_true", help="time the report too")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        store = Store(Path(scratch, "large"))
        names = fill(Store.existing(options.folder), store)
        late = {Path(scratch, str(n)): store.path(name) for n, name in enumerate(names[:3])}
        for waiting, finished in late.items():
            finished.rename(waiting)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        command = [sys.executable, "-m", "sweep"]
        serve = [*command, "dashboard", str(store.folder)]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = next(iter(server.stdout or [])).split()[1]
                wait_until_idle(process := psutil.Process(server.pid))
                print(f"start-up: {sum(process.cpu_times()[:2]):.1f} s of processor time")
                opens, page = [], browser.new_page()
                for _ in range(3):
                    page.close()
                    page = browser.new_page()  # with an empty cache
                    page.set_default_timeout(120_000)
                    time.sleep(3)  # the browser is still busy opening its window
                    opens.append(seconds_to_open(page, url))
                line(f"first visit, {len(names):,} cells", opens[0])
                line("median of 3 visits", np.median(opens, axis=0))
                points = math.prod(len(COORDS[dim]) for dim in ("iteration", "fwhm", "observer"))
                paths = list(late.items())
                waits = [seconds_to_appear(page, *paths[n], points - 2 + n) for n in range(3)]
                line("a cell appears, slowest of 3", np.max(waits, axis=0))
            finally:
                server.terminate()
        if options.report:
            start = time.perf_counter()
            subprocess.run([*command, "report", store.folder], check=True, capture_output=True)
            size_mb = (store.folder / "report.html").stat().st_size / 1e6
            print(f"report          {time.perf_counter() - start:.0f} s, {size_mb:.1f} MB")


if __name__ == "__main__":
    main()
