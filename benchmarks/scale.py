"""Simulate a large cluster on one machine: python -m benchmarks.scale [--workers 200].

The study, its task graph, the driver, the scheduler and the workers are real, and talk over TLS.
Each task is sent in full, but waits for its estimated time instead of computing. To fit in one
machine, a few processes hold all the workers. So this measures scheduling, and says nothing of a
file system or a network.
"""

import argparse
import asyncio
import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

PRESET = "in111-pelvis"
WORKERS_PER_PROCESS = 50
WARM_UP_S = 20


def wait_instead(seconds, work, store):
    began = time.time()
    time.sleep(seconds)
    with (store.folder / f"waits-{os.getpid()}.txt").open("a") as log:
        log.write(f"{began} {time.time()}\n")


async def host_workers(count, scratch, access):
    import dask
    from distributed import Worker

    from sweep.clusters.security import ClusterSecurity
    from sweep.clusters.settings import DASK_CONFIG, server_options

    dask.config.set(DASK_CONFIG)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    options = server_options("127.0.0.1", scratch)
    options["security"] = ClusterSecurity.of(access)
    for _ in range(count):
        worker = await Worker(access["address"], nthreads=1, memory_limit=0, **options)
        worker.http_server.stop()
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


def start_cluster(stack, workers, folder):
    from sweep.clusters.launch import launched_cluster

    client, access = stack.enter_context(launched_cluster("127.0.0.1", folder, threading.Event()))
    for first in range(0, workers, WORKERS_PER_PROCESS):
        count = min(WORKERS_PER_PROCESS, workers - first)
        command = [sys.executable, "-m", "benchmarks.scale", "--host-workers"]
        host = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, text=True))
        print(json.dumps([count, str(folder), access]), file=host.stdin, flush=True)
    client.wait_for_workers(workers)
    return client


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def measure(client, folder, options):
    import numpy as np

    import sweep
    from sweep.clusters import Target

    driver, scheduler = psutil.Process(), psutil.Process(client.run_on_scheduler(os.getpid))
    began, cpu_began = time.time(), time.process_time()
    study = sweep.Study.load(PRESET, {"axes.realization": list(range(options.realizations))})
    plan = sweep.plan(study, folder)
    planning_s = time.process_time() - cpu_began
    plan.check_disk = lambda: None  # nothing is stored
    tasks = [task for task in plan.tasks if task.work]
    for task in tasks:
        task.work = partial(wait_instead, task.cost.seconds * options.stretch, task.work)
    job = sweep.Job(plan, Target(client=client))
    peak_bytes, marks = 0, []
    for seconds in (WARM_UP_S, options.seconds):
        for _ in range(seconds):
            if job.wait(1):
                raise SystemExit(f"The study ended too soon to measure: {job}")
            peak_bytes = max(peak_bytes, driver.memory_info().rss)
        marks.append([time.time(), cpu_seconds(driver), cpu_seconds(scheduler)])
    time.sleep(max(task.cost.seconds for task in tasks[-100:]) * options.stretch + 1)
    job.cancel()

    waits = np.concatenate([np.loadtxt(path, ndmin=2) for path in folder.glob("waits-*.txt")])
    (start, *_), (end, *_) = marks
    busy = np.diff(waits.clip(start, end)).sum() / (end - start) / options.workers
    done = ((start < waits[:, 1]) & (waits[:, 1] <= end)).sum()
    _, driver_ms, scheduler_ms = 1000 * np.diff(marks, axis=0)[0] / done
    mean_s = plan.core_seconds * options.stretch / len(tasks)
    print(f"study           {len(tasks):,} tasks of {mean_s:.2f} s on average")
    print(f"first task      after {waits.min() - began:.1f} s (CPU to plan: {planning_s:.1f} s)")
    print(f"driver memory   {peak_bytes / 1e9:.2f} GB")
    print(f"busy            {busy:.1%} of {options.workers} workers")
    print(f"throughput      {done / (end - start):.0f} tasks a second")
    print(f"CPU for a task  driver {driver_ms:.2f} ms, scheduler {scheduler_ms:.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=200)
    parser.add_argument("--realizations", type=int, default=70, help=f"of {PRESET}")
    parser.add_argument("--seconds", type=int, default=30, help="to measure for")
    parser.add_argument("--stretch", type=float, default=1.0, help="multiplies each wait")
    parser.add_argument("--host-workers", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.host_workers:
        asyncio.run(host_workers(*json.loads(input())))
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        measure(start_cluster(stack, options.workers, folder), folder / "store", options)


if __name__ == "__main__":
    from benchmarks import scale  # so that the waits are pickled by name, as real tasks are

    scale.main()
