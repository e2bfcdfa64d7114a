"""The README's Python examples, and the model that the first one opens."""

import re
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper


def example(word):
    page = (Path(__file__).parents[2] / "README.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    return next(block for block in blocks if word in block)


def write_model(folder):
    draw = np.random.default_rng(0).standard_normal
    shapes = {"first": (32, 3, 3, 3), "second": (64, 32, 3, 3)}
    weights = [numpy_helper.from_array(draw(dims, "f"), name) for name, dims in shapes.items()]
    nodes = [
        helper.make_node("Conv", ["x", "first"], ["a"], strides=[2, 2]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "second"], ["y"]),
    ]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    graph = helper.make_graph(nodes, "net", [x], [y], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, Path(folder, "model.onnx"))
