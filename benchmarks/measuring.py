"""What does [measure] add to a sweep? python -m benchmarks.measuring

Each study is planned and run in one process, without metrics and with them, and the processor
times are compared. That leaves out the start of a cluster, which would hide part of the cost. The
variants run at the same time, so that whatever else slows the machine slows them alike.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import sweep
from sweep.clusters.blas import with_one_blas_thread

# Each preset's organs, and the few locations, training cases and covariance cases that stand for
# its own, in about its proportions.
STUDIES = {
    "lu177-abdomen": (["liver", "kidneys", "spleen"], 10, 2, 3),
    "in111-pelvis": (["bladder"], 24, 8, 24),
}
WHOLE_CASES = 2
OF_LESIONS = ["recovery", "bias", "spread", "rmse"]
COARSE = {"acquisition.matrix": 48, "acquisition.voxel_mm": None, "acquisition.views": 30}


def seconds(preset: str, overrides: dict) -> float:
    started = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        plan = sweep.plan(sweep.Study.load(preset, overrides), folder)
        plan.store.create()
        plan.graph.surveys.save()
        for task in plan.tasks:
            if failures := task.work and with_one_blas_thread(task.work, plan.store):
                raise SystemExit(failures)
        return time.process_time() - started


def warm_seconds(preset: str, overrides: dict) -> float:
    seconds(preset, overrides | COARSE | {"lesions.locations": 4, "lesions.training": 2})
    return seconds(preset, overrides)


def main(preset: str) -> None:
    organs, locations, training, covariance = STUDIES[preset]
    size = {"lesions.locations": locations, "lesions.training": training}
    size["reading.covariance_cases"] = covariance
    everything = {"metrics": [*OF_LESIONS, "noise", "nrmse", "ssim"], "organs": organs}
    names = (block.name for block in sweep.Study.load(preset).reconstruction)
    whole = {f"reconstruction.{name}.whole_volume": True for name in names}
    variants = {
        "slabs, no metrics": {"measure": {}},
        "slabs, the lesions' metrics": {"measure": {"metrics": OF_LESIONS}},
        "slabs, all metrics": {"measure": everything},
        f"slabs, all metrics, {WHOLE_CASES} of {locations - training} cases whole": {
            "measure": everything | {"whole_cases": WHOLE_CASES}
        },
        "whole volumes, no metrics": whole | {"measure": {}},
        "whole volumes, all metrics": whole | {"measure": everything},
    }
    with ProcessPoolExecutor(len(variants)) as pool:
        studies = (size | overrides for overrides in variants.values())
        times = dict(zip(variants, pool.map(partial(warm_seconds, preset), studies), strict=True))
    for name, taken in times.items():
        added = taken / times[f"{name.partition(',')[0]}, no metrics"] - 1
        print(f"{preset}, {name}: {taken:.1f} s, {added:+.0%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=STUDIES, default=list(STUDIES))
    for each in parser.parse_args().presets:
        main(each)
