"""Run a command as a user would, and measure it."""

import os
import subprocess
import sys
import time

import psutil


def command(*arguments, environment=None, python=sys.executable):
    """Give the wall time of a command, and the peak memory of its largest worker in GB."""
    started, peak = time.perf_counter(), 0
    line = [python, "-P", "-m", "sweep", *map(str, arguments)]  # -P: its own sweep, not this one
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = psutil.Popen(line, env=os.environ | (environment or {}), **quiet)
    while True:
        try:
            process.wait(0.5)
            break
        except psutil.TimeoutExpired:
            peak = max([peak, *map(peak_memory, process.children(recursive=True))])
    if process.returncode:
        sys.exit(f"{' '.join(line)} failed")
    return time.perf_counter() - started, peak / 1e9


def peak_memory(process):
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
