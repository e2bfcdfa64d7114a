"""Times pk.Conv beside ncnn, ONNX Runtime or OpenCV, from Python. Results are verified first.

ncnn         the 3x3 class of the table, in ncnn's packed layout, against our channels-last
onnxruntime  the whole table: channels-first on both sides, and then its convolution alone in its
             blocked layout against our channels-last
opencv       filter2D on one channel of 1080x1920, with kernels from 3x3 to 15x15
"""

import argparse
import csv
import math
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from timing import best_seconds

import patchkern as pk

Array = NDArray[np.float32]
TABLE = Path(__file__).parents[1] / "layers" / "layers.tsv"


@dataclass(frozen=True)
class Layer:
    row: int
    kind: str
    transposed: bool
    input: tuple[int, ...]
    weight: tuple[int, ...]
    groups: int
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    pad_before: tuple[int, ...]
    pad_after: tuple[int, ...]

    @property
    def out_channels(self) -> int:
        return self.weight[1] * self.groups if self.transposed else self.weight[0]

    def __str__(self) -> str:
        size, kernel = ("x".join(map(str, dims[2:])) for dims in (self.input, self.weight))
        return f"{self.row:3} {self.kind:10} {self.input[1]}>{self.out_channels} {size} k{kernel}"


@dataclass(frozen=True)
class Problem:
    layer: Layer
    x: Array
    weight: Array
    bias: Array
    threads: int


@dataclass(frozen=True)
class Runner:
    run: Callable[[], object]
    output: Callable[[], Array]  # of the latest run, in the logical order


# For each of our layouts, the peer's ways to do the same. The fastest counts.
Rivals = dict[str, list[Runner]]


def read_table() -> list[Layer]:
    layers = []
    with TABLE.open() as file:
        for row, cells in enumerate(csv.DictReader(file, delimiter="\t"), 1):
            kind, _ = cells.pop("class"), cells.pop("network")
            v = {key: tuple(map(int, cell.split("x"))) for key, cell in cells.items()}
            (transposed,), (groups,) = v["transposed"], v["groups"]
            (ins,), (outs,) = v["in_channels"], v["out_channels"]
            filters = (ins, outs // groups) if transposed else (outs, ins // groups)
            shapes = (*v["batch"], ins, *v["input"]), filters + v["kernel"]
            window = v["stride"], v["dilation"], v["pad_before"], v["pad_after"]
            layers.append(Layer(row, kind, bool(transposed), *shapes, groups, *window))
    return layers


def image_filters() -> list[Layer]:
    image, one = (1, 1, 1080, 1920), (1, 1)
    return [
        Layer(r, "filter", False, image, (1, 1, 2 * r + 1, 2 * r + 1), 1, one, one, (r, r), (r, r))
        for r in range(1, 8)
    ]


def aligned(array: Array) -> Array:
    """A dense copy that starts on a cache line, as a runtime's tensors do."""
    spare = np.empty(array.size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    copy = spare[start : start + array.size].reshape(array.shape)
    copy[...] = array
    return copy


def make_problem(layer: Layer, threads: int) -> Problem:
    draw = np.random.default_rng(layer.row)
    x, weight, bias = (
        draw.random(shape, np.float32) - np.float32(0.5)
        for shape in (layer.input, layer.weight, (layer.out_channels,))
    )
    return Problem(layer, aligned(x), weight, bias, threads)


def our_runner(problem: Problem, layout: str) -> Runner:
    layer, x = problem.layer, problem.x
    if layout == "nhwc":
        x = np.moveaxis(aligned(np.moveaxis(x, 1, -1)), -1, 1)
    conv = pk.Conv(
        problem.weight,
        problem.bias,
        stride=layer.stride,
        dilation=layer.dilation,
        padding=list(zip(layer.pad_before, layer.pad_after, strict=True)),
        groups=layer.groups,
        transposed=layer.transposed,
        threads=problem.threads,
    )
    y = conv(x)
    return Runner(lambda: conv(x, out=y), lambda: y)


def ncnn_runner(problem: Problem, hinted: bool) -> Runner:
    """An Extractor copies what it returns, so a timed run returns one pixel. With hints of the
    sizes, ncnn chooses its Winograd tile by them."""
    import ncnn

    layer = problem.layer
    _, ins, height, width = layer.input
    hints = [f"-23330=4,3,{width},{height},{c}" * hinted for c in (ins, layer.out_channels)]
    net = ncnn.Net()
    for name in dir(net.opt):
        if name.startswith(("use_fp16", "use_bf16", "use_vulkan")):
            setattr(net.opt, name, False)
    pools = ncnn.PoolAllocator(), ncnn.PoolAllocator()
    net.opt.blob_allocator, net.opt.workspace_allocator = pools
    net.opt.num_threads = problem.threads
    with tempfile.TemporaryDirectory() as folder:
        graph, weights = Path(folder, "conv.param"), Path(folder, "conv.bin")
        graph.write_text(
            f"7767517\n3 3\nInput x 0 1 x {hints[0]}\nConvolution y 1 1 x y {hints[1]} "
            f"0={layer.out_channels} 1=3 4=1 5=1 6={problem.weight.size}\n"
            f"Crop pixel 1 1 y pixel 3=1 4=1 5={layer.out_channels}\n"
        )
        weights.write_bytes(bytes(4) + problem.weight.tobytes() + problem.bias.tobytes())
        if net.load_param(str(graph)) or net.load_model(str(weights)):
            raise SystemExit(f"{layer}: ncnn refused it")

    def extract(x: Any, name: str, packed: bool, _keep_alive: object = pools) -> Any:
        with net.create_extractor() as extractor:
            extractor.input("x", x)
            return extractor.extract(name, int(packed))[1]

    plain = ncnn.Mat(problem.x[0]).clone()
    x = ncnn.convert_packing(plain, extract(plain, "y", True).elempack)
    return Runner(lambda: extract(x, "pixel", True), lambda: np.array(extract(x, "y", False))[None])


def ncnn_rivals(problem: Problem) -> Rivals:
    return {"nhwc": [ncnn_runner(problem, hinted) for hinted in (False, True)]}


def onnx_model(nodes: list[Any], constants: list[Any], source: str, result: str) -> bytes:
    from onnx import TensorProto, helper

    used = {name for node in nodes for name in node.input}
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in (source, result))
    graph = helper.make_graph(nodes, "layer", [x], [y], [c for c in constants if c.name in used])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft.nchwc", 1)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())


def onnx_runner(model: bytes, x: Array, threads: int, optimized: str = "") -> Runner:
    """Optimizes the model only if it is told where to save the result."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.optimized_model_filepath = optimized
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    source, result = session.get_inputs()[0].name, session.get_outputs()[0].name
    y = aligned(session.run(None, {source: x})[0])
    binding = session.io_binding()
    binding.bind_ortvalue_input(source, ort.OrtValue.ortvalue_from_numpy(x))
    binding.bind_ortvalue_output(result, ort.OrtValue.ortvalue_from_numpy(y))
    return Runner(lambda: (session.run_with_iobinding(binding), x), lambda: y)


def without_reorders(graph: Any, problem: Problem) -> Runner:
    """The convolution of an optimized graph alone. The reorders around it run untimed."""

    def part(nodes: list[Any], x: Array) -> Runner:
        model = onnx_model(nodes, list(graph.initializer), nodes[0].input[0], nodes[-1].output[0])
        return onnx_runner(model, x, problem.threads)

    def through(nodes: list[Any], x: Array) -> Array:
        return part(nodes, x).output() if nodes else x

    nodes = list(graph.node)
    at = next(i for i, node in enumerate(nodes) if node.op_type.startswith("Conv"))
    conv = part(nodes[at : at + 1], through(nodes[:at], problem.x))
    return Runner(conv.run, lambda: through(nodes[at + 1 :], conv.output()))


def onnxruntime_rivals(problem: Problem) -> Rivals:
    import onnx

    layer = problem.layer
    node = onnx.helper.make_node(
        "ConvTranspose" if layer.transposed else "Conv",
        ["x", "w", "b"],
        ["y"],
        group=layer.groups,
        strides=layer.stride,
        dilations=layer.dilation,
        pads=layer.pad_before + layer.pad_after,
    )
    constants = list(map(onnx.numpy_helper.from_array, (problem.weight, problem.bias), "wb"))
    with tempfile.NamedTemporaryFile(suffix=".onnx") as saved:
        model = onnx_model([node], constants, "x", "y")
        whole = onnx_runner(model, problem.x, problem.threads, saved.name)
        graph = onnx.load(saved.name).graph
    alone = without_reorders(graph, problem) if len(graph.node) > 1 else whole
    return {"nchw": [whole], "nhwc": [alone]}


def opencv_rivals(problem: Problem) -> Rivals:
    import cv2

    cv2.setNumThreads(problem.threads)
    image, kernel, bias = problem.x[0, 0], problem.weight[0, 0], float(problem.bias[0])
    y = aligned(image)

    def run() -> None:
        cv2.filter2D(image, -1, kernel, y, delta=bias, borderType=cv2.BORDER_CONSTANT)

    return {"nchw": [Runner(run, lambda: y[None, None])]}


def compare(problem: Problem, layout: str, ways: list[Runner], budget: float) -> list[float]:
    """Our time and the peer's."""
    ours = our_runner(problem, layout)
    for way in ways:
        way.run()
        error = np.square(way.output() - ours.output()).sum() / np.square(ours.output()).sum()
        if not math.sqrt(error) < 1e-4:
            raise SystemExit(f"{problem.layer}: the results differ, by {math.sqrt(error):.2g}")
    times = best_seconds([way.run for way in (ours, *ways)], budget)
    return [times[0], min(times[1:])]


def main() -> None:
    peers = {"ncnn": ncnn_rivals, "onnxruntime": onnxruntime_rivals, "opencv": opencv_rivals}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", choices=peers)
    parser.add_argument("--class", dest="kinds", metavar="LIST", help="only these classes")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--time", type=float, default=20, help="milliseconds for each runner")
    args = parser.parse_args()
    layers = [
        layer
        for layer in (image_filters() if args.peer == "opencv" else read_table())
        if (args.peer != "ncnn" or layer.kind == "3x3")
        and (not args.kinds or layer.kind in args.kinds.split(","))
    ]
    if not layers:
        parser.error(f"{args.peer} runs no layer of the class {args.kinds}")

    print(f"{'microseconds':48}{'patchkern':>10}{args.peer:>12}{'ratio':>7}")
    ratios: dict[str, list[float]] = defaultdict(list)
    for layer in layers:
        problem = make_problem(layer, args.threads)
        for layout, ways in peers[args.peer](problem).items():
            ours, theirs = compare(problem, layout, ways, args.time / 1e3)
            ratios[f"{layout} {layer.kind}"].append(theirs / ours)
            print(
                f"{layer!s:43} {layout}{ours * 1e6:10.1f}{theirs * 1e6:12.1f}{theirs / ours:7.2f}"
            )
    print(f"\n{'class':20}{'layers':>7}{'geometric mean':>16}{'worst':>7}")
    for name, values in sorted(ratios.items()):
        print(
            f"{name:20}{len(values):7}{statistics.geometric_mean(values):16.2f}{min(values):7.2f}"
        )


if __name__ == "__main__":
    main()
