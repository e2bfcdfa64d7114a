"""Checks that no folder of the library includes a header, or calls a function, of a later one.

Any folder may use the public headers' types. A public function belongs to the folder that defines
it. Run this from the root of the checkout.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = [
    "include",
    "common",
    "kernels/vec",
    "kernels",
    "dispatch",
    "src/base",
    "src/system",
    "src/shape",
    "src/geometry",
    "src/machine",
    "src/threads",
    "src/staging",
    "src/tensor",
    "src/plan",
    "src/passes",
    "src/fft",
    "src/fir",
    "src/resample",
    "src/conv",
    "src/pool",
    "src/unfold",
    "src/elementwise",
    "src/resize",
    "src/normalize",
    "src/convolve",
    "src/graph",
    "src/stream",
]
INCLUDE = re.compile(r'^#\s*include "([^"]+)"', re.MULTILINE)
DEFINITION = re.compile(r"^(?!static|typedef)\w[\w *]*\b(pk_\w+)\([^;{]*\{", re.MULTILINE)
COMMENT_OR_STRING = re.compile(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', re.DOTALL)


def layer_of(path: str) -> int | None:
    return next((i for i, folder in enumerate(LAYERS) if path.startswith(folder + "/")), None)


def faults(sources: dict[str, str]) -> Iterator[str]:
    code = {path: COMMENT_OR_STRING.sub(" ", text) for path, text in sources.items()}
    homes = {name: path for path in code for name in DEFINITION.findall(code[path])}
    for path, text in sources.items():
        own = layer_of(path)
        if own is None:
            yield f"{path}: its folder is not in the list in scripts/layers.py"
            continue
        uses = {header: header for header in INCLUDE.findall(text)}
        if LAYERS[own] != "include":  # which declares the functions of every layer
            names = re.findall(r"\b(pk_\w+)\(", code[path])
            uses |= {name: homes[name] for name in names if name in homes}
        for name, home in uses.items():
            other = layer_of(home)
            if other is not None and other > own:
                yield f"{path}: uses {name}, but {LAYERS[other]} lies above {LAYERS[own]}"


def main() -> None:
    roots = sorted({folder.split("/")[0] for folder in LAYERS})
    paths = [path for root in roots for path in sorted(Path(root).rglob("*.[ch]"))]
    sys.exit("\n".join(faults({str(path): path.read_text() for path in paths})) or None)


if __name__ == "__main__":
    main()
