"""Time from a reader's Enter to the next image on the screen, in Chromium.

python -m benchmarks.reading_room SWEEP
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

IMAGES = 50
# The second frame begins once the first, which holds the new image, has been painted.
TIME_ONE = """async () => {
  const press = (key) => dispatchEvent(new KeyboardEvent("keydown", { key }));
  const frame = () => new Promise(requestAnimationFrame);
  const { dataset } = document.body;
  while (dataset.screen === "card") {
    press("Enter"); // which a new card ignores at first
    await frame();
  }
  press("ArrowUp");
  press("1");
  await frame();
  const [trial, start] = [dataset.trial, performance.now()];
  press("Enter");
  while (dataset.trial === trial) await frame();
  await frame();
  return performance.now() - start;
}"""


def milliseconds(page: Page, sweep: Path, form: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        protocol = Path(folder, "timing.toml")
        protocol.write_text(
            f"sweep = '{sweep}'\nreaders = 1\nscale = 4\nformats = '{form}'\n"
            "pairs = { training = 0 }\nmonitor = { black_cd_m2 = 0.5, white_cd_m2 = 250 }"
        )
        command = [sys.executable, "-m", "sweep", "read", str(protocol), "--port", "0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                lines = (line for line in server.stdout or () if line.startswith("reader"))
                page.goto(next(lines).split()[1])
                page.wait_for_selector("#start")
                return [page.evaluate(TIME_ONE) for _ in range(IMAGES)]
            finally:
                server.kill()


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for form in ("alone", "beside", "fused"):
            times = milliseconds(browser.new_page(), Path(sys.argv[1]).resolve(), form)
            median, most = np.median(times), max(times)
            print(f"{form:<7} median {median:.0f} ms, slowest {most:.0f} ms of {IMAGES}")
