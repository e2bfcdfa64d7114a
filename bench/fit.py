"""Fits the machine model's prices to runs of the benchmark. docs/machine.md gives the steps."""

import argparse
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

MACHINE = Path(__file__).resolve().parents[1] / "src" / "machine"
PRICE = re.compile(r"PK_PRICE\((\w+), (\w+), ([\d.e+-]+), ([\d.e+-]+), ([\d.e+-]+)\)")

# A choice depends only on how a layer's plans compare, so the error that they share weighs less.
SHARED_WEIGHT = 0.4
# A plan that is this many times slower than the layer's best weighs half as much.
FAR_BEHIND = 2.0
# How strongly a price keeps its old value: doubling it weighs like one plan that is 20% off.
INERTIA = 0.26
# Errors past this share, such as those of a disturbed timing, pull less than their square.
USUAL_ERROR = 0.1

Floats = NDArray[np.float64]


@dataclass
class Item:
    name: str
    kind: str
    price: float
    table: Path


@dataclass
class Timings:
    """A row for each plan that was timed. The plans of a layer have the same index in `layers`."""

    counts: Floats
    cycles: Floats
    layers: NDArray[np.int64]


def column_of(isa: str) -> int:
    return 2 if isa.startswith("avx512") else 1 if isa.startswith("avx") else 0


def read_items(column: int) -> list[Item]:
    return [
        Item(name, kind, float(prices[column]), table)
        for table in sorted((MACHINE / "prices").glob("*.def"))
        for name, kind, *prices in PRICE.findall(table.read_text())
    ]


def read_runs(paths: list[Path]) -> tuple[int, list[Item], Timings]:
    results = [result for path in paths for result in json.loads(path.read_text())["results"]]
    results = [result for result in results if result.get("ways") and result["threads"] == 1]
    columns = {column_of(result["isa"]) for result in results}
    if len(columns) != 1:
        raise SystemExit("the runs must have --cycles, one thread, and one width of vector")
    column = columns.pop()
    items = read_items(column)
    ways = [(layer, way) for layer, result in enumerate(results) for way in result["ways"]]
    unknown = {name for _, way in ways for name in way["counts"]} - {item.name for item in items}
    if unknown:
        raise SystemExit(f"the runs are of another version, which counts {min(unknown)}")
    timings = Timings(
        np.array([[way["counts"].get(item.name, 0) for item in items] for _, way in ways]),
        np.array([way["measured_cycles"] for _, way in ways], dtype=np.float64),
        np.array([layer for layer, _ in ways]),
    )
    return column, items, timings


class Model:
    """pk_cycles for every plan at once. Hedges are left out, since no timing shows them."""

    def __init__(self, items: list[Item], timings: Timings) -> None:
        source = (MACHINE / "machine.c").read_text()
        self.exposed = float(re.findall(r"EXPOSED_SHARE = ([\d.]+)", source)[0])
        self.counts = timings.counts * [not item.name.startswith("HEDGE_") for item in items]
        kinds = np.array([item.kind for item in items])
        self.kinds = np.stack([kinds == kind for kind in ("CORE", "FETCH", "WAIT")], axis=1)

    def cycles(self, prices: Floats) -> Floats:
        core, fetch, wait = (self.counts @ (prices[:, None] * self.kinds)).T
        total: Floats = np.maximum(core, fetch) + self.exposed * np.minimum(core, fetch) + wait
        return total


def best_cycles(timings: Timings) -> Floats:
    best = np.full(timings.layers.max() + 1, np.inf)
    np.minimum.at(best, timings.layers, timings.cycles)
    return best


def fit(model: Model, timings: Timings, old: Floats, free: NDArray[np.bool_]) -> Floats:
    """Least squares on the logarithms of the times and of the prices, which so stay positive."""
    layers = timings.layers
    weights = 1 / (1 + (timings.cycles / best_cycles(timings)[layers] - 1) / (FAR_BEHIND - 1))

    def prices(changes: Floats) -> Floats:
        result = old.copy()
        result[free] *= np.exp(changes)
        return result

    def errors(changes: Floats) -> Floats:
        error = np.log(model.cycles(prices(changes)) / timings.cycles)
        shared = np.bincount(layers, weights * error) / np.bincount(layers, weights)
        own = weights * (error - shared[layers])
        return np.concatenate([own, SHARED_WEIGHT * shared, INERTIA * changes])

    return prices(
        least_squares(errors, np.zeros(free.sum()), loss="soft_l1", f_scale=USUAL_ERROR).x
    )


def describe(estimates: Floats, timings: Timings) -> str:
    best = best_cycles(timings)
    order = np.lexsort((estimates, timings.layers))
    chosen = order[np.unique(timings.layers[order], return_index=True)[1]]
    good = np.sum(timings.cycles[chosen] <= 1.1 * best)
    error = np.median(np.abs(estimates / timings.cycles - 1))
    return f"median error {error:.1%}; within 10% of the best plan on {good} of {len(best)} layers"


def write_prices(items: list[Item], prices: Floats, column: int) -> None:
    new = {item.name: f"{price:.4g}" for item, price in zip(items, prices, strict=True)}

    def rewrite(match: re.Match[str]) -> str:
        fields = list(match.groups())
        fields[2 + column] = new.get(fields[0], fields[2 + column])
        return f"PK_PRICE({', '.join(fields)})"

    for table in {item.table for item in items}:
        table.write_text(PRICE.sub(rewrite, table.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "runs", nargs="+", type=Path, help="from patchkern bench --cycles --format json"
    )
    parser.add_argument("--table", action="append", help="the prices to fit; the default is conv")
    parser.add_argument("--write", action="store_true", help="rewrite the tables")
    options = parser.parse_args()
    column, items, timings = read_runs(options.runs)
    model = Model(items, timings)
    old = np.array([item.price for item in items])
    tables = options.table or ["conv"]
    free = np.array([item.table.stem in tables for item in items]) & model.counts.any(axis=0)
    if not free.any():
        raise SystemExit(f"the runs count no item of {' or '.join(tables)}")
    new = fit(model, timings, old, free)
    for index in np.flatnonzero(free):
        print(f"{items[index].name:28} {old[index]:9.4g} {new[index]:9.4g}")
    print("before:", describe(model.cycles(old), timings))
    print("after: ", describe(model.cycles(new), timings))
    if options.write:
        write_prices([items[index] for index in np.flatnonzero(free)], new[free], column)


if __name__ == "__main__":
    main()
