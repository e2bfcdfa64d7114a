"""`python -m patchkern model.onnx --layers`, as the command reads it."""

import copy
import subprocess
import sys

import numpy as np
import onnx
import pytest
from command_support import listed, needs_command, rows, run
from plugin_support import Builder

pytestmark = [needs_command, pytest.mark.plugin]


def layers(folder, model, *flags):
    path = folder / "my net.onnx"
    (folder / "weights").unlink(missing_ok=True)
    onnx.save(copy.deepcopy(model), path, save_as_external_data=True, location="weights")
    line = [sys.executable, "-m", "patchkern", path, "--layers", *flags]
    return subprocess.run(line, capture_output=True, text=True, check=False, timeout=120)


def model_of(net, output):
    return onnx.load_from_string(net.model(output))


def test_every_layer_reaches_the_command_with_its_name(tmp_path):
    net = Builder()
    first = net.conv(net.input(net.floats(2, 8, 12, 10)), 8, 8)
    second = net.conv(net.Cos(first), 8, 8)
    up = net.ConvTranspose(second, net.floats(8, 4, 3, 3), strides=[2, 2], output_padding=[1, 0])
    line = net.Conv(net.Reshape(up, [2, 4, -1]), net.floats(6, 2, 5), group=2, dilations=[3])
    product = net.MatMul(line, net.floats(26 * 21 - 12, 7))
    model = model_of(net, product)
    for axis, name in (2, "height"), (3, "width"):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    assert "--dim height=SIZE --dim width=SIZE" in layers(tmp_path, model).stderr
    done = layers(tmp_path, model, "--dim", "height=12", "--dim", "width=10")
    assert (done.returncode, done.stderr) == (0, "")
    found = rows(run("bench --list -", piped=done.stdout).stdout)
    expected = [
        f"--name {first} --input 2x8x12x10 --out-channels 8 --kernel 3 --pad 1",
        f"--name {up} --input 2x8x12x10 --out-channels 4 --kernel 3 --stride 2 --transposed "
        "--output-padding 1x0",
        f"--name {line} --input 2x4x546 --out-channels 6 --kernel 5 --groups 2 --dilation 3",
    ]
    for row, flags, count in zip(found[:-1], expected, "211", strict=True):
        assert row == listed(flags)[0] | {"network": "my net", "count": count}
    last = [found[-1][key] for key in ("name", "class", "in_channels", "out_channels")]
    assert last == [product, "linear", "534", "7"]


def test_what_the_table_cannot_hold_is_said(tmp_path):
    net = Builder()
    zero = np.uint8(0)
    x = net.QuantizeLinear(net.input(net.floats(1, 8, 9, 9)), 0.1, zero)
    y = net.QLinearConv(x, 0.1, zero, np.ones((4, 8, 3, 3), np.int8), 0.1, np.int8(0), 0.1, zero)
    left = net.Conv(net.DequantizeLinear(y, 0.1, zero), net.input(net.floats(3, 4, 3, 3)))
    done = layers(tmp_path, model_of(net, left))
    assert len(rows(run("bench --list -", piped=done.stdout).stdout)) == 1
    assert f"leaves out 1 of the model's convolutions, such as '{left}'" in done.stderr
    assert "--type uint8" in done.stderr


def test_a_model_with_no_convolution(tmp_path):
    net = Builder()
    done = layers(tmp_path, model_of(net, net.Relu(net.input(net.floats(4, 4)))))
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "patchkern: the model has no convolution\n"
