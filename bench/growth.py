"""Shows how time and memory grow: each operator, and a graph, at a usual size and at ten times it.

The operators run channels-last on one thread, through `patchkern bench`, which verifies them.
"""

import argparse
import json
import math
import subprocess
from pathlib import Path

CONV = "--out-channels 64 --kernel 3 --pad 1 --algorithm"
# The flags, the channels, and the two spatial sizes. Each gives one output for each input.
CASES = {
    "direct conv": (f"{CONV} direct", 64, "56x56", "177x177"),
    "Winograd conv": (f"{CONV} winograd", 64, "56x56", "177x177"),
    "depthwise conv": (f"{CONV} auto --groups 64", 64, "56x56", "177x177"),
    "max pool": ("--op maxpool --kernel 3 --stride 1 --pad 1", 64, "56x56", "177x177"),
    "FIR filter": ("--op fir --kernel 128", 1, "65536", "655360"),
}


def run(program: Path, words: str) -> str:
    return subprocess.check_output([program, *words.split()], text=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("build/bench/bench"))
    folder = parser.parse_args().folder.absolute()
    if not (folder / "patchkern").is_file():
        parser.error(f"{folder} does not hold the patchkern command; scripts/demo builds it")

    print(f"{'':15}{'input':>13}  {'algorithm':14}ns an output  scratch, KiB  weights, KiB")
    for name, (flags, channels, *sizes) in CASES.items():
        for size in sizes:
            # --cycles leaves out the phases, which a lone layer would have timed too.
            words = f"bench --input 1x{channels}x{size} {flags} --layout nhwc --peer none --cycles"
            (row,) = json.loads(run(folder / "patchkern", f"{words} --format json"))["results"]
            outputs = channels * math.prod(map(int, size.split("x")))
            print(
                f"{name:15}{f'{channels}x{size}':>13}  {row['chosen']:14}"
                f"{row['run_best'] * 1e9 / outputs:12.3f}"
                f"{row['scratch_bytes'] / 1024:14.1f}{row['weight_bytes'] / 1024:14.1f}"
            )
    print("\n" + run(folder / "graph" / "patchkern_graph_bench", "growth"), end="")


if __name__ == "__main__":
    main()
