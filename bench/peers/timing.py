"""Interleaved timing, for the comparisons from Python."""

import math
import time
from collections.abc import Callable, Sequence


def best_seconds(calls: Sequence[Callable[[], object]], budget: float) -> list[float]:
    """Each call's fastest run, in three turns of two runs or more: about `budget` seconds each."""
    best = [math.inf] * len(calls)
    for turn in range(3 * len(calls)):
        index = turn % len(calls)
        deadline, runs = time.perf_counter() + budget / 3, 0
        while (start := time.perf_counter()) < deadline or runs < 2:
            calls[index]()
            best[index] = min(best[index], time.perf_counter() - start)
            runs += 1
    return best
