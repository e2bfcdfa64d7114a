"""Hunts for cliffs: pairs of similar cases whose time jumps by more than their work does.

A pair's jump is the slower case's time over the faster's, divided by the growth of its work if that
grows. Each case is checked first, the two take turns on one thread, and the best time counts.
"""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from random import Random

from cases import Case, draw_pair
from running import prepare

sys.path.append(str(Path(__file__).parents[1] / "peers"))
from timing import best_seconds

LISTED_JUMP = 1.4


def jump_of(pair: tuple[Case, Case], seconds: list[float]) -> float:
    slow = seconds.index(max(seconds))
    works = zip(pair[slow].work(), pair[1 - slow].work(), strict=True)
    return max(seconds) / min(seconds) / max(1, *(more / less for more, less in works))


def describe(case: Case, other: Case | None = None) -> str:
    """The fields that differ from the other case's, or else from their defaults."""
    return ", ".join(
        f"{field.name}={getattr(case, field.name)!r}"
        for field in fields(case)
        if getattr(case, field.name) != (getattr(other, field.name) if other else field.default)
    )


def measure(pair: tuple[Case, Case], isa: str | None) -> tuple[float, str]:
    runners = [prepare(case, isa) for case in pair]
    calls = [runner.call for runner in runners]
    seconds = best_seconds(calls, 0.003)
    if jump_of(pair, seconds) > LISTED_JUMP:  # it may be noise
        seconds = list(map(min, seconds, best_seconds(calls, 0.03)))
    first, second = (
        f"{time * 1e6:.1f} us {runner.algorithm}".rstrip()
        for time, runner in zip(seconds, runners, strict=True)
    )
    text = f"{describe(pair[0])}: {first}\n        {describe(pair[1], pair[0])}: {second}"
    return jump_of(pair, seconds), text


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/cliffs", description=__doc__)
    parser.add_argument("--pairs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--isa", help="the default is the fastest")
    parser.add_argument("--worst", type=int, default=20, help="the most pairs to list")
    options = parser.parse_args()
    if options.pairs < 1:
        parser.error("--pairs must be at least 1")
    dice = Random(options.seed)
    found = [measure(draw_pair(dice), options.isa) for _ in range(options.pairs)]
    found.sort(reverse=True)
    for jump, text in found[: options.worst]:
        if jump >= LISTED_JUMP:
            print(f"{jump:6.2f}x {text}")
    smooth = sum(jump < LISTED_JUMP for jump, _ in found) / len(found)
    print(
        f"{len(found)} pairs: {smooth:.1%} jump by less than {LISTED_JUMP}x, "
        f"{sum(jump > 2 for jump, _ in found)} by more than 2x, and the worst by {found[0][0]:.2f}x"
    )


if __name__ == "__main__":
    main()
