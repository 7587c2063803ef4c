"""The lines in which `reconstruct` says what it understood."""

import sys
from collections.abc import Iterable


def say(topic: str, *lines: str, notes: Iterable[str] = ()) -> None:
    for number, line in enumerate([*lines, *(f"note: {note}" for note in notes)]):
        print(f"{'' if number else topic:<13}{line}", flush=True)


def warn(text: str) -> None:
    print(f"Warning: {text}", file=sys.stderr)
