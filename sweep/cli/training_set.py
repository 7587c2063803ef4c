"""The `dataset` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import sweep

from .shared import parse_override
from .studies import Cluster, Overrides, Scheduler, StudyName, Workers, load_study


def dataset(
    study: StudyName,
    patients: Annotated[int, typer.Option(metavar="N", help="How many the set should hold.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, or one to resume.")],
    doses: Annotated[
        str, typer.Option(metavar="SHARE,...", help="Of the study's counts, thinned from one draw.")
    ] = "1",
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Choose the reconstruction: --select iteration=4."),
    ] = None,
    overrides: Overrides = None,
    workers: Workers = None,
    cluster: Cluster = None,
    scheduler: Scheduler = None,
) -> None:
    """Write a 3D training set of patients whom no study tests, or resume or enlarge one."""
    try:
        shares = [float(part) for part in doses.split(",")]
    except ValueError:
        raise ValueError(f"--doses must be numbers, such as 1,0.25; got {doses!r}.") from None
    labels = dict(parse_override(text, "--select", "iteration=4") for text in select or [])
    if len(labels) < len(select or []):
        raise ValueError("--select names one dimension twice; a set has one reconstruction.")
    loaded = load_study(study, overrides)
    where: dict[str, Any] = {"workers": workers, "cluster": cluster, "scheduler": scheduler}
    try:
        found = sweep.dataset(loaded, out, patients=patients, doses=shares, select=labels, **where)
    except KeyboardInterrupt:
        typer.echo("Stopped. Finished patients are kept: the same command resumes.", err=True)
        raise typer.Exit(130) from None
    except RuntimeError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(1) from None
    grid = " x ".join(str(found.sizes[dim]) for dim in "zyx")
    print(f"{patients:,} patients of {grid} voxels, at doses {found.dose.values.tolist()}")
    print(", ".join(f"{dim} = {label}" for dim, label in found.attrs["selected"].items()))
    if found.attrs["bodies"] != "drawn":
        print("note: they have the study's own anatomy, as its test patients do.")
    print(f"Training set: {found.encoding['source']}")
