"""The commands that run a reader study and analyse readings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweep.reading.presets import PROTOCOLS

from .shared import copy_preset, key_and_value, parse_override, print_secret

if TYPE_CHECKING:
    from sweep.reading.server import Links


def read(
    study: Annotated[
        str,
        typer.Argument(
            metavar="STUDY",
            help="A protocol file, the folder of a reading study, or a preset: "
            f"{', '.join(PROTOCOLS)}.",
        ),
    ],
    sweep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The sweep, in place of the protocol's.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The reading study's folder.  [default: STUDY-reading]"),
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: --set readers=2."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8790,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the preset to a file, to edit.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only write the answers so far as CSV.")
    ] = None,
) -> None:
    """Serve a reading study, with a private link for each reader."""
    from sweep.reading.prepare import default_folder, prepare_reading
    from sweep.reading.records import is_reading_study

    if write and (sweep or out or overrides or export):
        raise ValueError("--write takes no other option; edit the file that it writes.")
    if (sweep or overrides) and (export or is_reading_study(study)):
        raise ValueError("a frozen study takes no --sweep or --set; give them with its protocol.")
    if out and is_reading_study(study):
        raise ValueError(f"{study} is the folder of a reading study already; leave out --out.")
    folder = Path(study) if is_reading_study(study) else out or default_folder(study)
    if write:
        _write_preset(study, write)
    elif export:
        _export(folder, export)
    elif is_reading_study(study):
        _serve(folder, port)
    else:
        changes = dict(map(parse_override, overrides or [])) | (
            {"sweep": str(sweep)} if sweep else {}
        )
        if not is_reading_study(folder):
            print(f"Copying the images and their truth to {folder} ...", flush=True)
        _serve(prepare_reading(study, folder, changes), port)


def analyze(
    sources: Annotated[
        list[Path],
        typer.Argument(
            metavar="SOURCE...", help="A sweep's folder, a reading study, or CSV files of ratings."
        ),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print everything, at full precision.")
    ] = False,
    estimator: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="wilcoxon or swensson.  [default: the protocol's, or wilcoxon]"
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="READER", help="A reader to compare with the others, not to pool."),
    ] = None,
    radius_px: Annotated[
        float | None, typer.Option(help="Score marks within this distance as correct.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Keep some readings; repeat it for more values."),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN[=EDGES]", help="Analyse groups apart: format, or distance_mm=7.9,12.7."
        ),
    ] = None,
    detect: Annotated[
        float | None,
        typer.Option(metavar="DIFFERENCE", help="Size a study to detect this difference in area."),
    ] = None,
) -> None:
    """Print each area, the Obuchowski-Rockette test, ANOVA and Tukey's HSD."""
    import json

    from sweep.analysis import findings

    kept: dict[str, list[str]] = {}
    for text in where or []:
        column, value = key_and_value(text, "--where", "format=beside")
        kept.setdefault(column, []).append(value)
    found = findings.analyze(
        sources,
        estimator=estimator,
        model=model or (),
        radius_px=radius_px,
        where=kept,
        by=dict(map(_grouping, by or [])),
        detect=detect,
    )
    if as_json:
        print(json.dumps(found.to_dict(), indent=2, allow_nan=False))
    else:
        from .analysis_text import as_text

        print(as_text(found))


def _grouping(text: str) -> tuple[str, list[float]]:
    column, equals, edges = text.partition("=")
    try:
        return column, [float(edge) for edge in edges.split(",")] if equals else []
    except ValueError:
        raise ValueError(
            f"--by needs COLUMN, or numbers to split at, as in distance_mm=7.9,12.7; got {text!r}."
        ) from None


def _write_preset(name: str, file: Path) -> None:
    from sweep.reading.protocol import preset_path

    copy_preset(preset_path(name), file, "read")


def _export(folder: Path, file: Path) -> None:
    from sweep.reading.records import ReadingStudy
    from sweep.reading.tables import table
    from sweep.results.spreadsheets import write_csv

    if file.suffix.lower() != ".csv":  # above all, never the protocol or the database
        raise ValueError(f"--export needs a name that ends in .csv, got {file}.")
    with ReadingStudy.opened(folder) as study:
        answers = table(study)
    write_csv(answers, file)
    print(f"Wrote {len(answers):,} study answers to {file}.")


def _serve(folder: Path, port: int) -> None:
    import asyncio

    from sweep.reading.records import ReadingStudy
    from sweep.reading.server import serve

    with ReadingStudy.opened(folder) as study:
        facts, monitor = study.description, study.protocol["monitor"]
        progress = {row["reader"]: f"{row['done']} of {row['total']}" for row in study.progress()}
    display = "grey levels as they are"
    if monitor:
        display = "GSDF for {black_cd_m2:g} to {white_cd_m2:g} cd/m2, gamma {gamma:g}"
        display = display.format(**monitor)

    def announce(links: "Links") -> None:
        models = ", ".join(facts["models"]) or "none, as the sweep has reading.displayed = false"
        print(f"study      {folder}: {len(facts['strategies'])} strategies", end=", ")
        print(f"frozen {facts['frozen_at']}\ndisplay    {display}\nmodels     {models}")
        print_secret(f"organiser  {links.organiser}")
        for reader, link in links.readers.items():
            print_secret(f"reader     {link}  {reader}, {progress[reader]} images read")
        print("Give each reader only their own link. Ctrl-C stops; nothing is lost.", flush=True)

    try:
        asyncio.run(serve(folder, port, announce))
    except KeyboardInterrupt:
        print(f"Stopped. To go on: spect-sweep read {folder}")
