"""The commands that score images made elsewhere, and that export a sweep's images."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .shared import key_and_value

if TYPE_CHECKING:
    import xarray as xr


def observe(
    images: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]IMAGES...", help=".npy, NIfTI, TIFF, MetaImage or NRRD."),
    ],
    truth: Annotated[
        Path, typer.Option(metavar="CSV", help="Columns image, truth, site_x and site_y.")
    ],
    task: Annotated[
        str, typer.Option(metavar="search|known-location", help="What the observers are asked.")
    ] = "search",
    observer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Built in, module:object or file.py:object; repeatable."),
    ] = None,
    backgrounds: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]FILE", help="Without lesions or noise; one for each stack."),
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Search masks: one, or one for each image.")
    ] = None,
    radius_px: Annotated[
        float | None, typer.Option(help="Of a correct mark.  [default: the CSV's, or 5]")
    ] = None,
    first_pixel: Annotated[
        int | None, typer.Option(metavar="0|1", help="The number of the first row and column.")
    ] = None,
    seed: Annotated[int, typer.Option(help="For the choice of training images.")] = 1,
    check: Annotated[
        bool, typer.Option(help="Refuse sites and backgrounds that do not fit the images.")
    ] = True,
    out: Annotated[Path | None, typer.Option(metavar="FILE.nc", help="Save the results.")] = None,
    readings: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Save every rating and mark.")
    ] = None,
) -> None:
    """Score your own images with model observers, and print the areas and the best stacks."""
    import sweep
    from sweep.exchange.observe import check_new_file
    from sweep.store.netcdf import netcdf_bytes

    if out is not None:
        check_new_file(out, "--out")
    if out and readings and out.resolve() == readings.resolve():
        raise ValueError(f"--out and --readings are both {out}; name two files.")
    results = sweep.observe(
        _stacks("IMAGES", images),
        truth,
        task=task,
        observer=observer or None,
        backgrounds=_stacks("--backgrounds", backgrounds) if backgrounds else None,
        regions=regions,
        radius_px=radius_px,
        first_pixel=first_pixel,
        seed=seed,
        check=check,
        readings=readings,
    )
    _print_scores(results)
    if out is not None:
        encoded = netcdf_bytes(results)
        with out.open("xb") as file:
            file.write(encoded)
        print(f"Results: {out}")


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a sweep.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="A new or empty folder.")],
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Choose the cell: --select fwhm=2; repeatable."),
    ] = None,
    projections: Annotated[
        bool, typer.Option("--projections", help="Also write the noisy projections (Interfile).")
    ] = False,
) -> None:
    """Write a cell's slices, and perhaps its projections, with their truth."""
    import sweep

    results = sweep.open(folder)
    labels = dict(_label(text, results) for text in select or [])
    if len(labels) < len(select or []):
        raise ValueError("--select names one dimension twice; export one cell at a time.")
    written = sweep.export(results, out, labels, projections=projections)
    command = ["spect-sweep", "observe", f"{written}/images.npy", "--truth", f"{written}/truth.csv"]
    if "a_l" in results:
        for name in ("backgrounds", "regions"):
            command += [f"--{name}", f"{written}/{name}.npy"]
    else:
        command += ["--task", "known-location"]
    print(f"Wrote {written}. To score its images:\n{shlex.join(command)}")


def _stacks(argument: str, texts: list[str]) -> list[str] | dict[str, str]:
    """Read FILE or NAME=FILE. A path may itself hold an equals sign, as in fwhm=2/images.npy."""
    named = [text.split("=", 1) for text in texts if "=" in text and not Path(text).exists()]
    if named and len(dict(named)) < len(texts):
        raise ValueError(f"{argument} must all be files, or all be NAME=FILE with different names.")
    return {name: str(Path(path).expanduser()) for name, path in named} or texts


def _label(text: str, results: "xr.Dataset") -> tuple[str, Any]:
    """Find the label that KEY=VALUE spells."""
    from sweep.results.labels import label_text

    dim, value = key_and_value(text, "--select", "fwhm=2")
    if dim not in results.coords:
        return dim, value  # export lists the dimensions
    known = {label_text(label): label for label in results[dim].values.tolist()}
    if value not in known:
        with suppress(ValueError):
            value = label_text(float(value))
    if value not in known:
        raise ValueError(f"--select {text}: {dim} must be one of {', '.join(known)}.")
    return dim, known[value]


def _print_scores(results: "xr.Dataset") -> None:
    from sweep.results.labels import cell_text, footnotes, verdicts
    from sweep.results.variables import variable_named, variables_of

    from .tables import aligned

    main = variable_named(None, variables_of((), results.attrs["task"]))
    cells = results.to_dataframe().reset_index()[["observer", "reconstruction", *results]]
    cells["strategy"] = cells.reconstruction
    rows = [["reconstruction", *results.observer.values.tolist()]]
    for name, stack in cells.groupby("reconstruction", sort=False):
        rows.append([str(name), *(cell_text(c, main.name) for c in stack.to_dict("records"))])
    print(f"{results.attrs['notes']}\n\n{main.symbol} ± SE\n\n{aligned(rows)}")
    for note in footnotes(cells.to_dict("records"), main.name):
        print(note)
    if results.sizes["reconstruction"] > 1:
        print()
        for name in rows[0][1:]:
            ranking = cells[cells.observer == name].sort_values(
                main.name, ascending=False, kind="stable"
            )
            for verdict in verdicts(ranking, main.name):
                print(f"{verdict.condition}: {verdict.sentence()}")
