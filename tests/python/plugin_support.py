"""Small ONNX models, and a run of one with the plugin that says where its nodes ran."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

import patchkern.onnxruntime as plugin

RELEASE = tuple(int(part) for part in ort.__version__.split(".")[:3])


def options(threads=1):
    made = ort.SessionOptions()
    made.intra_op_num_threads, made.log_severity_level = threads, 4
    return made


def unoptimized():
    made = options()
    made.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return made


def plain(model, settings=None):
    return ort.InferenceSession(model, settings or options(), providers=["CPUExecutionProvider"])


@dataclass
class Traced:
    outputs: list
    subgraphs: int  # that the plugin ran
    left: list  # the operators that the CPU provider ran, sorted


def traced(model, feeds, settings=None, **keywords):
    """The runtime's own profile tells which provider ran each node."""
    settings = settings or options()
    with tempfile.TemporaryDirectory() as folder:
        settings.enable_profiling, settings.profile_file_prefix = True, f"{folder}/profile"
        session = plugin.session(model, settings, **keywords)
        outputs = session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    left = sorted(node["op_name"] for node in nodes if node["provider"] != plugin.PROVIDER)
    return Traced(outputs, len(nodes) - len(left), left)


def assert_close(got, want, bound=1e-5):
    for ours, theirs in zip(got, want, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        theirs = theirs.astype(float)
        assert np.linalg.norm(ours - theirs) <= bound * np.linalg.norm(theirs)


class Builder:
    """`net.Relu(x)` adds a node and gives its result's name. Arrays become initializers."""

    def __init__(self, seed=0, opset=19):
        self.random, self.opset = np.random.default_rng(seed), opset
        self.nodes, self.inputs, self.constants, self.infos, self.feeds = [], [], [], [], {}

    def floats(self, *dims):
        return self.random.standard_normal(dims, np.float32)

    def input(self, data, declared="fixed"):
        """Its shape is declared as "fixed", as "open" dims, or with "no rank"."""
        name = f"x{len(self.inputs)}"
        shape = {"fixed": data.shape, "open": [None] * data.ndim, "no rank": None}[declared]
        kind = helper.np_dtype_to_tensor_dtype(data.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        self.feeds[name] = data
        return name

    def stale(self, data, dims):
        """An input that passes a Max, which the plugin leaves, and is declared with other dims."""
        name = self.Max(self.input(data, "no rank"))
        kind = helper.np_dtype_to_tensor_dtype(data.dtype)
        self.infos.append(helper.make_tensor_value_info(name, kind, [int(dim) for dim in dims]))
        return name

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        data = np.float32(operand) if isinstance(operand, float) else operand
        self.constants.append(numpy_helper.from_array(np.asarray(data), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*operands, results=None, **attributes):
            names = [f"{op}{len(self.nodes)}_{i}" for i in range(results or 1)]
            inputs = [self.name_of(operand) for operand in operands]
            self.nodes.append(helper.make_node(op, inputs, names, names[0], **attributes))
            return names if results else names[0]

        return add

    def conv(self, x, ins, outs, kernel=3, **attributes):
        weights = self.floats(outs, ins, kernel, kernel) / np.float32(kernel * ins**0.5)
        return self.Conv(x, weights, self.floats(outs), pads=[kernel // 2] * 4, **attributes)

    def graph(self, *outputs, kind=TensorProto.FLOAT):
        results = [helper.make_tensor_value_info(name, kind, None) for name in outputs]
        return helper.make_graph(
            self.nodes, "net", self.inputs, results, self.constants, value_info=self.infos
        )

    def model(self, *outputs, **keywords):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        graph = self.graph(*outputs, **keywords)
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def check(self, *outputs, settings=options, **keywords):
        """Runs with the plugin and without, and compares."""
        model = self.model(*outputs)
        result = traced(model, self.feeds, settings(), **keywords)
        assert_close(result.outputs, plain(model, settings()).run(None, self.feeds))
        return result

    def check_bits(self, *outputs, settings=unoptimized, **keywords):
        """The same, where the two must agree exactly, and the plugin must have run something."""
        model = self.model(*outputs)
        result = traced(model, self.feeds, settings(), **keywords)
        wanted = plain(model, settings()).run(None, self.feeds)
        for ours, theirs in zip(result.outputs, wanted, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
        assert result.subgraphs > 0
        return result
