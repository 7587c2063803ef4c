"""Colours, markers and the fitting of texts, which screen and paper share."""

import math
import re
import textwrap
from collections.abc import Sequence
from itertools import compress, cycle, islice

import numpy as np

from sweep.results.labels import NOT_APPLICABLE

from .contents.parts import Axis, Line, Panel

CEILING, GUIDE, GRID = "#dfe5ea", "#9aa6b2", "#eef1f4"
DASHES = ("solid", "dashed", "dotdash")  # for series without markers
REGION, TRUTH = "#2ec9a0", "#F0E442"
# Okabe and Ito's colours, which people with any common colour deficiency can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle", "hex", "star")
# Their lighter colours, as marks lie on a dark image; and a glyph for the key of each.
MARKS = (
    ("#56B4E9", "square", "□"),
    ("#E69F00", "triangle", "△"),
    ("#CC79A7", "diamond", "◇"),
    ("#D55E00", "inverted_triangle", "▽"),
    ("#0072B2", "star", "☆"),
)
SIDE_TICK_LETTERS, _SLANTED_TICK_LETTERS, _LINE_LETTERS = 16, 20, 2.2


def series_looks(count: int, ramp: Sequence[str]) -> list[tuple[str, str]]:
    """Give a colour and a marker for each series. Many take their colours from a ``ramp``."""
    colours: Sequence[str] = _COLOURS
    if count > len(colours):
        colours = [ramp[round(at)] for at in np.linspace(0, 0.9 * len(ramp), count)]
    return list(islice(zip(colours, cycle(_MARKERS)), count))


def line_colour(line: Line, colours: Sequence[str]) -> str:
    return GUIDE if line.series is None else colours[line.series]


def line_dash(line: Line, panel: Panel) -> str:
    if line.series is None or panel.points is not None:
        return "dotted" if line.dotted else "solid"
    return DASHES[line.series % len(DASHES)]


def wrapped(text: str, letters: float) -> str:
    return "\n".join(textwrap.fill(line, max(int(letters), 1)) for line in text.split("\n"))


def ticks_across(axis: Axis, letters: float) -> tuple[dict[float, str], bool]:
    """Fit ticks under a frame that is so many letters wide, and say whether they must slant."""
    ticks = axis.ticks or {}
    scaled = np.log if axis.log else np.asarray
    places = (letters * scaled(list(ticks)) / np.ptp(scaled(axis.limits))).tolist()
    room = min(np.diff(places), default=letters)
    words = [word for text in ticks.values() for word in text.split()]
    needed = max(map(len, words), default=0) + 1
    if needed <= room:
        return _thinned(ticks, 1, room - 1), False
    if all(re.fullmatch(rf"[-\d.%]+|n[=≤]\d+|{NOT_APPLICABLE}", word) for word in words):
        kept = compress(ticks, _apart(places, needed))
        return {at: wrapped(ticks[at], needed) for at in kept}, False
    return _thinned(
        ticks, _every(ticks, _SLANTED_TICK_LETTERS, room / 1.4), _SLANTED_TICK_LETTERS
    ), True


def ticks_down(axis: Axis, letters: float) -> dict[float, str]:
    """Fit ticks beside a frame that is as high as so many letters are wide."""
    ticks = axis.ticks or {}
    every = _every(ticks, SIDE_TICK_LETTERS, letters / max(len(ticks), 1))
    return _thinned(ticks, every, SIDE_TICK_LETTERS)


def legend_columns(labels: Sequence[str], letters: float) -> int:
    """Count the columns of entries, each with its glyph, that fit into so many letters."""
    return int(np.clip(letters // (max(map(len, labels)) + 5), 1, len(labels)))


def _every(ticks: dict[float, str], letters: float, room: float) -> int:
    """Give the step between ticks at which their texts, one above another, stay apart."""
    lines = max((wrapped(text, letters).count("\n") + 1 for text in ticks.values()), default=1)
    return math.ceil(lines * _LINE_LETTERS / room)


def _apart(places: Sequence[float], gap: float) -> list[bool]:
    """Mark places that are a gap apart. The last is among them, as it may be NOT_APPLICABLE."""
    kept, previous = [], -math.inf
    for place in places[:-1]:
        kept.append(previous + gap <= place <= places[-1] - gap)
        previous = place if kept[-1] else previous
    return [*kept, True]


def _thinned(ticks: dict[float, str], every: int, letters: float) -> dict[float, str]:
    """Keep one tick in so many, counting from the last."""
    return {at: wrapped(ticks[at], letters) for at in list(ticks)[::-every][::-1]}
