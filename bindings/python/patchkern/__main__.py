"""Compares an ONNX model with the plugin and without: agreement, time, memory and each step."""

import argparse
import sys
from pathlib import Path


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=SIZE")
    return name, int(size)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m patchkern", description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument(
        "--layers",
        action="store_true",
        help="print its convolutions instead, as a table for `patchkern bench -`",
    )
    parser.add_argument("--inputs", type=Path, help="an .npz file of inputs; by default, random")
    parser.add_argument(
        "--dim", type=_dim, action="append", default=[], metavar="NAME=SIZE", help="an open dim"
    )
    parser.add_argument("--threads", type=int, default=1, help="default: 1; 0 is every core")
    parser.add_argument("--seconds", type=float, default=2, help="to time for; default: 2")
    parser.add_argument("--steps", type=int, default=15, help="to list; default: the slowest 15")
    arguments = parser.parse_args()
    try:
        from . import _model_report as report
    except ImportError as error:
        sys.exit(f"patchkern: {error}; install patchkern[onnxruntime]")
    try:
        job = report.load(arguments.model, arguments.inputs, dict(arguments.dim), arguments.threads)
        if arguments.layers:
            table, notes = report.layer_table(job)
            print(table)
            for note in notes:
                print(f"patchkern: {note}", file=sys.stderr)
        else:
            print(report.comparison(job, arguments.seconds, arguments.steps))
    except Exception as error:  # the runtime's errors have no common base
        sys.exit(f"patchkern: {error}")


if __name__ == "__main__":
    main()
