"""Does [until] keep its promise on real sweeps? python -m benchmarks.decisions

Each seed of a small study names a strategy. It is a miss if that lacks more than the margin of the
best in one run with very many pairs. That run has another seed, so the seeds' observers were also
trained on other patients, which the promise does not cover: the check errs on the strict side.
"""

import argparse
import tempfile
import threading
import time
from pathlib import Path

import sweep
from sweep import clusters

MARGIN, TRAINING = 0.02, 64
STUDY = {
    "phantom.slices": [6, 18],
    "acquisition.counts": 1e6,
    "acquisition.matrix": 40,
    "acquisition.voxel_mm": None,
    "acquisition.oversampling": 1,
    "acquisition.views": 16,
    "lesions.diameter_mm": 24,
    "lesions.sites": ["prostate"],
    "lesions.training": TRAINING,
    "reading.radius_px": 2,
    "reading.margin_px": 3,
    "reconstruction.subsets": 4,
    "axes.iteration": [2],
    "axes.fwhm": [0, 1.5, 3, 4],
    "axes.contrast": [0.8],
    "axes.observer": ["cnpw"],
}


def ranked(client, folder: Path, seed: int, pairs: int, **more):
    study = sweep.Study.load(
        "quick", STUDY | {"seed": seed, "lesions.locations": TRAINING + pairs, **more}
    )
    return sweep.best(sweep.submit(study, folder, client=client).result())


def main(seeds: int, pairs: int, scratch: Path) -> None:
    started, misses = time.perf_counter(), 0
    target, until = clusters.Target(), {"margin": MARGIN, "max_locations": 10_000}
    with clusters.connect(target, scratch, worker_gb=0.5, stop=threading.Event()) as pool:
        truth = ranked(pool.client, scratch / "truth", 0, pairs).set_index("strategy")
        print(f"With {pairs:,} test pairs:\n{truth[['a_l', 'a_l_se']].round(4)}\n", flush=True)
        for seed in range(1, seeds + 1):
            top = ranked(pool.client, scratch / str(seed), seed, 64, until=until).iloc[0]
            lacks = truth.a_l.max() - truth.a_l[top.strategy]
            fault = "undecided" if not top.decided else "MISS" * bool(lacks > MARGIN)
            misses += bool(fault)
            print(
                f"seed {seed:2}: {top.strategy} on {top.n_pairs:4} pairs lacks {lacks:.4f} {fault}",
                flush=True,
            )
    seconds = time.perf_counter() - started
    print(f"\n{misses} misses in {seeds} seeds, at a margin of {MARGIN} ({seconds:.0f} s)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--pairs", type=int, default=20_000, help="of the large run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(options.seeds, options.pairs, Path(folder))
