"""The words for the rounds of a study with ``[until]``, which all views share."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from sweep.store.rounds import Round, Standing, standings_after

_MOST_NAMED = 4


class Narrowing(NamedTuple):
    """How one observer's contenders under one condition became fewer, and where they stand."""

    standing: Standing
    counts: list[int]
    is_at_limit: bool

    @property
    def state(self) -> str:
        standing = self.standing
        if standing.over:
            return "decided" if standing.decided else f"ended {standing.caveat}"
        state = "undecided at max_locations" if self.is_at_limit else "undecided"
        if standing.leader is None:
            return f"{state}, {standing.caveat}"
        return f"{state}; the leader may lack {at_most(standing.shortfall[standing.leader])}"

    def __str__(self) -> str:
        counts = " > ".join(map(str, self.counts))
        return f"{self.standing.condition}: {counts} on {self.standing.pairs:,} pairs, {self.state}"


def narrowing(rounds: Sequence[Round]) -> list[Narrowing]:
    """Follow each observer and condition through the finished rounds."""
    counts: dict[int, list[int]] = {}
    for each in (standing for round_ in rounds for standing in round_.standings):
        counts.setdefault(each.cells[0], [len(each.cells)]).append(len(each.contenders))
    limit = rounds[-1].pairs if rounds and rounds[-1].is_last else None
    return [Narrowing(s, counts[s.cells[0]], s.pairs == limit) for s in standings_after(rounds)]


def round_text(finished: Sequence[Round], pairs: int) -> str:
    """Describe the round that is running, such as "round 3, 240 pairs; contenders: ch 7, vs 2"."""
    text = f"round {len(finished) + 1}, {pairs:,} pairs"
    if not (going := [s for each in finished[-1:] for s in each.standings if not s.over]):
        return text
    if len(going) > _MOST_NAMED:
        count = sum(len(each.contenders) for each in going)
        return f"{text} ({count:,} contenders under {len(going):,} conditions)"
    named = "; ".join(f"{s.condition}: {len(s.contenders)} of {len(s.cells)} left" for s in going)
    return f"{text} ({named})"


def at_most(bound: float) -> str:
    """Write an upper bound in two digits, rounded up so that it still holds."""
    return f"{rounded_up(bound):.2g}" if bound < 100 else f"{bound:.0f}"


def rounded_up(value: float) -> float:
    """Round up to two digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1) if 0 < value < math.inf else 0
    return math.ceil(value / step - 1e-9) * step if step else value
