"""Copy all that a reading study needs out of a sweep, so that nothing can change it later."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import observers
from sweep.results.cell import same_cases
from sweep.results.dataset import select
from sweep.results.images import images_of
from sweep.results.reader import StoreReader
from sweep.results.readings import readings_of
from sweep.stages.images import CaseImages
from sweep.store.files import MARKER

from . import strategies
from .protocol import ReadingProtocol
from .records import ReadingStudy, packed

MAX_IMAGES = 200_000


def freeze(protocol: ReadingProtocol, folder: Path) -> None:
    """Make a reading study: the grey levels, the truth, and what model observers made of them."""
    if (folder / MARKER).exists():
        raise ValueError(f"{folder} holds a sweep; give the reading study a folder of its own.")
    reader, results, _ = select(protocol.sweep)
    if not reader.has_observers:
        raise ValueError(
            f"{protocol.sweep} has no observer, and so no slices to read; give it one."
        )
    study = json.loads(results.attrs["study"])
    cells = results[["status", "file"]].to_dataframe().reset_index()
    cells = strategies.chosen(cells, protocol.strategies)
    strategies.check_expected(study, cells, protocol.expects)
    dims = [str(dim) for dim in results.status.dims if dim != "observer"]
    rows = cells.drop_duplicates(dims)
    if len(rows) < 2 and "mixed" in protocol.blocks.mixing:
        raise ValueError("blocks.mixing: mixed blocks need 2 or more strategies, got 1.")
    # With [until], cells differ in how many of the same cases they have.
    fewest = min(cells.file, key=lambda file: len(reader.cell(file).cases))
    source, task = images_of(reader, fewest).source, reader.manifest()[1].task
    cases, slices = source.cases, source.plane.slices
    _check_suits(protocol, task, slices)
    pairs = _pairs(cases, protocol)
    if (count := 2 * len(pairs) * len(rows) * slices) > MAX_IMAGES:
        raise ValueError(
            f"{count:,} images, over the limit of {MAX_IMAGES:,}; narrow [strategies]."
        )
    models = cells.observer.unique().tolist()
    if not all(strategies.setting(study, cells, "reading.displayed")):
        models = []
    factors: list[Any] = reader.strategies().named(rows, dims).to_dict("records")
    for file, text in zip(rows.file, factors, strict=True):
        if not same_cases(images_of(reader, file).cases[: len(cases)], cases):
            raise ValueError(
                f"strategies: {factors[0]['strategy']} and {text['strategy']} have different "
                "cases, so their readings could not be paired; keep one of them."
            )
    description = {
        "protocol": protocol.frozen_settings(task),
        "task": task,
        "plane": source.plane.name,
        "slices": slices,
        "pixel_mm": source.voxel_mm,
        "sweep": os.path.relpath(reader.store.folder, folder.resolve()),
        "sweep_attrs": {name: results.attrs[name] for name in ("study", "versions", "revision")},
        "frozen_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "radius_px": reader.cell(rows.file.iloc[0]).radius_px,
        "strategies": factors,
        "models": models,
    }
    with ReadingStudy.creating(folder, description) as frozen:
        for alike in _by_reconstruction(reader, rows.file, pairs):
            # In step, so that what the store did not keep is reconstructed once for all of them.
            each = [_images(number, images_of(reader, file), pairs) for number, file in alike]
            frozen.insert("images", chain.from_iterable(zip(*each, strict=True)))
        # One for all, as a strategy's own map could give it away.
        first = images_of(reader, rows.file.iloc[0])
        frozen.insert("anatomy", _anatomy(first, pairs, protocol.anatomy_window_per_cm))
        if models:
            numbers = cells.groupby(dims, sort=False).ngroup()
            found = readings_of(reader, cells[["observer", "file"]].assign(strategy=numbers))
            columns = ["strategy", "case", "truth", "observer", "rating", "mark_x", "mark_y"]
            found = found[found.case.isin(pairs)].reindex(columns=columns)
            frozen.insert("model_readings", found.itertuples(index=False))


def _check_suits(protocol: ReadingProtocol, task: str, slices: int) -> None:
    if task != "search" and protocol.estimator == "swensson":
        raise ValueError("estimator: Swensson's fit needs marks, but the lesion's place is known.")
    if slices > 1 and "fused" in protocol.formats:
        raise ValueError(f'formats: "fused" shows one slice, but the sweep has {slices}; drop it.')


def _pairs(cases: NDArray[np.void], protocol: ReadingProtocol) -> list[int]:
    """Take the first pairs of each kind, a random sample, in the order of their volumes."""
    kept = {}
    for kind, wanted in protocol.pairs:
        available = np.flatnonzero(cases["training"] == (kind == "training")).tolist()
        if wanted is not None and wanted > len(available):
            raise ValueError(
                f"pairs.{kind} is {wanted}, but the sweep has {len(available)} {kind} pairs; "
                "lower it, or run the sweep with more lesions.locations and lesions.training."
            )
        kept[kind] = available[:wanted]
    for name in ("first_training_images", "training_images"):
        if (size := getattr(protocol.blocks, name) or 0) > 2 * len(kept["training"]):
            raise ValueError(
                f"blocks.{name} is {size}, but {len(kept['training'])} training pairs give only "
                f"{2 * len(kept['training'])} images; lower it."
            )
    return sorted(kept["training"] + kept["study"], key=lambda case: cases["patient"][case])


def _by_reconstruction(
    reader: StoreReader, files: Iterable[str], pairs: list[int]
) -> Iterable[list[tuple[int, str]]]:
    """Number the strategies' files, and group those that differ only after reconstruction."""
    groups = defaultdict(list)
    for number, file in enumerate(files):
        groups[images_of(reader, file).source.slabs[pairs[0]].tobytes()].append((number, file))
    return groups.values()


def _images(strategy: int, shown: CaseImages, pairs: list[int]) -> Iterator[tuple[Any, ...]]:
    zoom = shown.source.display.zoom
    for case in pairs:
        row = shown.cases[case]
        facts = row[["training", "cluster", "x", "y", "z", "contrast", "distance_mm"]].item()
        site = shown.source.zones[row["anatomy"]][row["zone"]]
        for truth in (0, 1):
            image = shown.image(case, "present" if truth else "absent")
            slices, white = image.reshape(-1, *image.shape[-2:]), shown.white_level(case)
            grey = np.vstack([observers.to_bytes(each, white, zoom) for each in slices])
            yield None, strategy, case, truth, *facts, site, zoom, len(grey), packed(grey)


def _anatomy(
    shown: CaseImages, pairs: list[int], window: tuple[float, float] | None
) -> Iterator[tuple[int, int, bytes]]:
    black, white = window or (0, max(float(shown.anatomy(case).max()) for case in pairs))
    for case in pairs:
        grey = observers.to_bytes(shown.anatomy(case) - black, white - black)
        yield case, len(grey), packed(grey)
