"""Measures a small cost on a noisy machine.

A rate is taken for a moment with the change, and just before and after without it. Each such round
is off by several percent, so rounds go on until their average is known closely enough.
"""

import math
import statistics
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

MIN_ROUNDS = 20
TRIMMED = 0.2  # at each end: a round that another guest disturbed says nothing


@dataclass
class Estimate:
    lost: float  # a share of the rate
    margin: float  # either way, with 95% confidence
    rounds: int

    def __str__(self) -> str:
        return f"{self.lost:6.1%} ± {self.margin:4.1%}  ({self.rounds} rounds)"


def estimate(losses: list[float]) -> Estimate:
    """The trimmed mean, with Tukey and McLaughlin's standard error."""
    cut = int(TRIMMED * len(losses))
    kept = sorted(losses)[cut:len(losses) - cut]
    spread = statistics.stdev([kept[0]] * cut + kept + [kept[-1]] * cut)
    error = spread * math.sqrt(len(losses)) / len(kept)
    return Estimate(statistics.fmean(kept), 2 * error, len(losses))


def compare(rate: Callable[[], float], change: Callable[[], AbstractContextManager[object]],
            margin: float, seconds: float) -> Estimate:
    """What `change` takes from `rate`, to within `margin` unless the time runs out first."""
    deadline = time.monotonic() + seconds
    losses: list[float] = []
    while (len(losses) < MIN_ROUNDS
           or (estimate(losses).margin > margin and time.monotonic() < deadline)):
        before = rate()
        with change():
            changed = rate()
        # A difference of logarithms, as a mean of ratios is biased by the noise in them.
        losses.append(math.log(before * rate()) / 2 - math.log(changed))
    found = estimate(losses)
    return Estimate(1 - math.exp(-found.lost), found.margin * math.exp(-found.lost), found.rounds)
