"""The commands that prepare, run and follow a study."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import sweep
from sweep.study.presets import PRESETS

from .shared import copy_preset, parse_override, print_secret

if TYPE_CHECKING:
    from sweep.graph.plan import Plan

StudyName = Annotated[
    str, typer.Argument(metavar="STUDY", help=f"A study file, or a preset: {', '.join(PRESETS)}.")
]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The store's folder.  [default: runs/STUDY]")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: --set axes.fwhm=[0,2]."),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Local workers.  [default: one a core]")]
Cluster = Annotated[Path | None, typer.Option(metavar="PROFILE", help="Run on a batch queue.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on an existing Dask cluster.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a sweep.")]


def run(
    study: StudyName,
    out: Out = None,
    overrides: Overrides = None,
    workers: Workers = None,
    cluster: Cluster = None,
    scheduler: Scheduler = None,
    dashboard: Annotated[bool, typer.Option(help="Serve the dashboard while it runs.")] = True,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The variable to print.  [default: the area, image metrics]"
        ),
    ] = None,
) -> None:
    """Run a study, or resume it, and print the areas and the best settings."""
    from sweep.results.labels import resolved_text
    from sweep.results.variables import variable_named, variables_of
    from sweep.running.progress_bar import follow

    loaded = load_study(study, overrides)
    task, sizes = loaded.reading.task if loaded.axes.observer else None, loaded.mixed_diameters_mm
    variable_named(metric, variables_of(loaded.measure.measured, task, diameters_mm=sizes))
    where: dict[str, Any] = {"workers": workers, "cluster": cluster, "scheduler": scheduler}
    job = sweep.submit(loaded, _folder(study, out), **where)
    try:
        planned = job.plan
        print(
            f"{planned.cells:,} cells, {planned.reconstructions:,} reconstructions to do"
            f"{' in the first round' * bool(planned.schedule)}.",
            f"lesions.reference: {resolved_text(planned.resolved['lesions.reference'])}",
            sep="\n",
            flush=True,
        )
        if notes := planned.resolved.get("phantom.notes"):
            print(f"note: {resolved_text(notes)}", flush=True)
        with ExitStack() as serving:
            served = None
            if dashboard and planned.has_work:
                served = serving.enter_context(job.dashboard())
                print_secret(f"Dashboard: {served.url}")
            follow(job)
            if served:
                served.close(leave_report=True)
    except KeyboardInterrupt:
        job.cancel()
        typer.echo("Stopped. Finished work is kept: the same command resumes.", err=True)
        raise typer.Exit(130) from None
    if job.progress.error:
        typer.echo(f"error: {job.progress.error}", err=True)
        raise typer.Exit(1)

    from sweep.dashboard.access import dashboard_command

    from .tables import print_results

    results = job.partial()
    print_results(results, metric)
    print(f"Results: {results.encoding['source']}")
    print(f"To look at them: {dashboard_command(job.folder)}")
    if failures := job.progress.failures:
        for cause in dict.fromkeys(failures.values()):
            typer.echo(f"error: {cause}", err=True)
        failed = int((results.status == "failed").sum())
        typer.echo(f"{failed} cells failed. Running again retries them.", err=True)
        raise typer.Exit(1)


def plan(
    study: StudyName, out: Out = None, overrides: Overrides = None, workers: Workers = None
) -> None:
    """Check a study and say what running it would take. Writes nothing."""
    from sweep.clusters import local_worker_count

    planned = sweep.plan(load_study(study, overrides), _folder(study, out))
    _print_plan(planned)
    planned.check_disk()
    if planned.has_work:
        from sweep.store.progress import duration

        count = local_worker_count(None, planned.worker_gb) if workers is None else workers
        time = duration(planned.core_seconds / count)
        print(f"time             about {time} with {count} worker{'s' * (count > 1)}")
        if schedule := planned.schedule:
            pairs, seconds, disk_gb = schedule.limit_cost
            print(
                f"until            all that is for the first round, of {schedule.sizes[0]:,} test "
                f"pairs\nat the limit     {len(schedule.sizes)} rounds, to {pairs:,} test pairs: "
                f"about {duration(seconds / count)} and {disk_gb:.2f} GB more, if none is dropped"
            )


def preview(
    study: StudyName,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="[default: STUDY-preview.html]")
    ] = None,
    overrides: Overrides = None,
    workers: Workers = None,
) -> None:
    """Show a study's patients, images and numbers on one page, with a small pilot."""
    file = out or Path(f"{Path(study).stem}-preview.html")
    found = sweep.preview(load_study(study, overrides), file, workers=workers)
    print(found.verdict, f"Preview: {found.file}", sep="\n")


def init(
    preset: Annotated[str, typer.Argument(help=f"One of {', '.join(PRESETS)}.")] = "quick",
    file: Annotated[Path | None, typer.Argument(help="[default: PRESET.toml]")] = None,
) -> None:
    """Write a preset to a new file, to edit."""
    if preset not in PRESETS:
        raise ValueError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}.")
    copy_preset(PRESETS[preset], file or Path(f"{preset}.toml"), "run")


def status(folder: Folder) -> None:
    """Say how far the study in a folder is."""
    from sweep.results.narrowing import narrowing
    from sweep.store.axes import without_copies
    from sweep.store.files import Store
    from sweep.store.manifest import Manifest, revisions
    from sweep.store.progress import Progress, Tally
    from sweep.store.rounds import after_rounds, read_rounds

    store = Store.existing(folder)
    manifest, progress = without_copies(Manifest.read(store)), Progress.read(store)
    rounds = read_rounds(store, revisions(store)[-1])
    done, total, causes = Tally.of(store, after_rounds(manifest, rounds), progress)
    failed = sum(causes.values())
    pending = total - done - failed
    print(f"run    {progress.summary()}")
    if len(progress.overdue) > 1:  # the summary names only the first
        for task in progress.overdue:
            print(f"       overdue: {task}")
    print(f"cells  {done:,} of {total:,} done, {pending:,} pending, {failed:,} failed")
    for line in narrowing(rounds):
        print(f"until  {line}")
    for cause, count in causes.items():
        print(f"{count:,} cells: {cause}")
    if progress.error:
        print(f"error  {progress.error}")


def _print_plan(planned: "Plan") -> None:
    from sweep.results.labels import resolved_text

    print(f"cells            {planned.cells:,}, of which {planned.cells_done:,} are done")
    # Not "so many of all": a volume that the store does not keep may be made more than once.
    print(f"reconstructions  {planned.reconstructions:,} to do")
    for name, share in planned.shares().items():
        shared = f", of which {share.shared:,} are shared with those above" * bool(share.shared)
        print(f"  {name:<14} {share.volumes:,} different volumes{shared}")
    print(f"memory           about {planned.worker_gb:.1f} GB a worker")
    print(f"disk             about {planned.disk_gb:.2f} GB more")
    print()
    resolved = planned.graph.resolved
    for setting, value in resolved.items():
        print(f"{setting:<{max(map(len, resolved))}}  {resolved_text(value)}")
    print()


def load_study(study: str, overrides: list[str] | None) -> "sweep.Study":
    return sweep.Study.load(study, dict(map(parse_override, overrides or [])))


def _folder(study: str, out: Path | None) -> Path:
    return out or Path("runs", Path(study).stem)
