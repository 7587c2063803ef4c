"""Time whole sweeps and commands as users call them: python -m benchmarks.service [--full]."""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.timing import command
from sweep.store.files import Store
from sweep.store.progress import Progress

SCALED = ["axes.observer=[cnpw,vs]"]
DRAWN = ["population.vary=[uptake,body]", "acquisition.radius_mm=290"]


def run(study, folder, *overrides, workers=2, **options):
    settings = (word for override in overrides for word in ("--set", override))
    return command("run", study, "--out", folder, "--workers", workers, *settings, **options)


def commands(scratch):
    cache = {"NUMBA_CACHE_DIR": str(scratch / "kernels")}
    print(f"quick, from cold: {run('quick', scratch / 'cold', environment=cache)[0]:.1f} s")
    print(f"quick, compiled: {run('quick', scratch / 'warm', environment=cache)[0]:.1f} s")
    for label, arguments in {
        "--help": ["--help"],
        "status": ["status", scratch / "warm"],
        "rerun of quick": ["run", "quick", "--out", scratch / "warm"],
        "plan in111-pelvis": ["plan", "in111-pelvis", "--out", scratch / "none"],
    }.items():
        print(f"{label}: {min(command(*arguments)[0] for _ in range(3)):.2f} s")


def growth(scratch):
    run("quick", scratch / "compile", *SCALED, "lesions.locations=30", "lesions.training=10")
    small = run("quick", scratch / "small", *SCALED)
    cases = run(
        "quick", scratch / "cases", *SCALED, "lesions.locations=750", "lesions.training=250"
    )
    cells = run("quick", scratch / "cells", *SCALED, f"axes.realization={[*range(10)]}")
    print_growth("cases", small, cases)
    print_growth("cells", small, cells)
    alone = run("quick", scratch / "alone", *SCALED, f"axes.realization={[*range(10)]}", workers=1)
    print(f"Two workers: {alone[0] / cells[0]:.2f} times as fast as one")


def growth_in_bodies(scratch):
    def bodies(count):
        sizes = f"lesions.locations={count}", f"lesions.training={count // 3}"
        return run("quick", scratch / f"bodies-{count}", *SCALED, *DRAWN, *sizes)

    print_growth("drawn bodies", bodies(36), bodies(360))


def print_growth(label, small, large):
    print(
        f"Ten times the {label}: {large[0] / small[0]:.1f} times {small[0]:.1f} s; "
        f"{large[1]:.2f} GB a worker against {small[1]:.2f}",
        flush=True,
    )


def whole_study(preset, scratch, beside):
    folder = scratch / preset
    seconds, memory_gb = run(preset, folder)
    spent = Counter(Progress.read(Store(folder)).core_seconds)
    print(
        f"{preset}: {seconds:.0f} s, {disk_gb(folder):.2f} GB of disk, {memory_gb:.2f} GB a "
        f"worker; the workers are busy for {spent.total() / 2 / seconds:.0%} of the time"
    )
    print("  core seconds:", ", ".join(f"{kind} {s:.0f}" for kind, s in spent.most_common()))
    print(f"  rerun: {run(preset, folder)[0]:.1f} s", flush=True)
    if beside:
        theirs = scratch / f"{preset}-beside"
        other_s, _ = run(preset, theirs, python=beside)
        print(
            f"  the other release: {other_s:.0f} s, {other_s / seconds:.2f} times as long, and "
            f"{disk_gb(theirs) / disk_gb(folder):.2f} times the disk",
            flush=True,
        )


def disk_gb(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="also in111-pelvis and ga67-priors")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the sweeps")
    parser.add_argument("--beside", metavar="PYTHON", help="of another release, to time beside us")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = options.out or Path(folder, "runs")
        scratch.mkdir(parents=True)  # finished work would pass for speed
        commands(scratch)
        growth(scratch)
        growth_in_bodies(scratch)
        for preset in ("in111-pelvis", "ga67-priors") if options.full else ():
            whole_study(preset, scratch, options.beside)


if __name__ == "__main__":
    main()
