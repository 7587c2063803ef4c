"""The finished rounds of a study with ``[until]``. Its manifest names the first round's files."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .files import Store, read_bytes, write_json
from .manifest import RESULTS, Manifest


class Standing(NamedTuple):
    """The strategies under one observer and condition, as a round left them.

    Attributes
    ----------
    condition : str
        Its name, for messages.
    cells : list of int
        Each strategy's position in the flattened grid, at the first realization.
    pairs : int
        How many test pairs the contenders have read.
    pairs_needed : int or None
        About how many a decision will take.

    The others are those of ``observers.Contest``.
    """

    condition: str
    cells: list[int]
    pairs: int
    pairs_needed: int | None
    contenders: list[int]
    shortfall: list[float]
    leader: int | None
    caveat: str
    decided: bool
    over: bool


class Round(NamedTuple):
    """The cells that were brought to so many test ``pairs``, and what followed from that.

    Attributes
    ----------
    positions, readings : list
        As in the manifest.
    metrics : dict
        The file of each of their image metrics, by its file in the first round.
    is_last : bool
        Whether the next round would pass ``max_locations``.
    """

    pairs: int
    positions: list[int]
    readings: list[str]
    metrics: dict[str, str]
    standings: list[Standing]
    is_last: bool


def read_rounds(store: Store, revision: int) -> list[Round]:
    """Give the finished rounds. If their file is damaged, running the study again remakes it."""
    try:
        rounds = [Round(**each) for each in json.loads(read_bytes(_path(store, revision)))]
    except (FileNotFoundError, ValueError):
        return []
    return [each._replace(standings=[Standing(*s) for s in each.standings]) for each in rounds]


def publish_rounds(store: Store, revision: int, rounds: Sequence[Round]) -> None:
    """Show these rounds, unless a run that is being resumed had already got further."""
    if read_rounds(store, revision)[: len(rounds)] != list(rounds):
        (store.folder / RESULTS).unlink(missing_ok=True)
        write_json(_path(store, revision), [each._asdict() for each in rounds])


def rounds_stamp(store: Store, revision: int) -> tuple[int, ...]:
    """Give something that changes whenever the rounds do."""
    try:
        status = _path(store, revision).stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_mtime_ns, status.st_size


def after_rounds(manifest: Manifest, rounds: Sequence[Round]) -> Manifest:
    """Give each cell the files of the last of these rounds that it took part in."""
    if not rounds:
        return manifest
    readings = dict(zip(manifest.positions, manifest.readings, strict=True))
    later: dict[str, str] = {}
    for each in rounds:
        readings.update(zip(each.positions, each.readings, strict=True))
        later |= each.metrics
    metrics = {name: [later.get(f, f) for f in files] for name, files in manifest.metrics.items()}
    return replace(manifest, readings=[readings[at] for at in manifest.positions], metrics=metrics)


def standings_after(rounds: Sequence[Round]) -> list[Standing]:
    """Give the latest standing under each observer and condition."""
    return list({each.cells[0]: each for round_ in rounds for each in round_.standings}.values())


def _path(store: Store, revision: int) -> Path:
    return store.folder / "manifests" / f"{revision}.rounds.json"
