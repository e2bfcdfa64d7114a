"""Wrote 0.1.0.pickle, with a build of commit feb3a29 on Python 3.11 and NumPy 2.4:

    git worktree add ../released feb3a29
    cmake -S ../released -B ../released/build -DPATCHKERN_PYTHON=ON
    cmake --build ../released/build
    PYTHONPATH=../released/build/python python tests/python/released/write_pickles.py

The file maps each case's name to the pickle of a conv, what it was made from, the operands of a
call, and that release's result. Never write it again: a later release adds a file of its own.
"""

import pickle
from pathlib import Path

import numpy as np

import patchkern as pk

random = np.random.default_rng(0)

# The shapes of the input and the weights, and the options.
PLANE = (1, 4, 6, 7), (4, 4, 3, 3)
DEPTHWISE = (1, 4, 6, 7), (4, 1, 3, 3)
FLOATS = {
    "defaults": (*PLANE, {}),
    "1-D, dilated": ((2, 3, 20), (2, 3, 4), {"dilation": 3, "padding": 2}),
    "3-D, grouped": ((1, 4, 4, 5, 5), (2, 2, 2, 3, 2), {"groups": 2, "stride": (1, 2, 1)}),
    "4-D": ((1, 1, 3, 3, 4, 4), (2, 1, 2, 2, 2, 2), {"padding": "valid"}),
    "uneven padding": (*PLANE, {"padding": [(0, 2), (1, 0)], "activation": "relu"}),
    "reflect": (*PLANE, {"padding": 1, "padding_mode": "reflect", "activation": "gelu"}),
    "replicate": (*PLANE, {"padding": "same", "padding_mode": "replicate", "activation": "silu"}),
    "circular": (*PLANE, {"padding": 2, "padding_mode": "circular", "stride": 2}),
    "same_lower": (*PLANE, {"padding": "same_lower", "stride": 2, "activation": ("clamp", -1, 2)}),
    "transposed": (*PLANE, {"transposed": True, "stride": 2, "padding": 1, "output_padding": 1}),
    "output_size": (*PLANE, {"transposed": True, "stride": 2, "output_size": (12, 14)}),
    "residual": (*PLANE, {"activation": ("leaky_relu", 0.2), "flush_denormals": True}),
    "tile": (*PLANE, {"tile": 2, "transform_limit": 1 << 20}),
    "measured": (*PLANE, {"measure": True, "cold_weights": True, "threads": 2}),
    "direct": (*PLANE, {"algorithm": "direct", "isa": "portable"}),
    **{name: (*PLANE, {"algorithm": name}) for name in ("broadcast", "row", "winograd")},
    **{
        name: (*DEPTHWISE, {"algorithm": name, "groups": 4, "padding": 1})
        for name in ("lanewise", "planar", "stencil")
    },
}

# The types of the input and the weights, their shapes, and the options.
SCALES = {"input_scale": 0.02, "weight_scale": 0.004, "input_zero_point": 3}
BYTES = SCALES | {"output_scale": 0.07, "output_zero_point": 100}
PER_CHANNEL = {"weight_scale": [0.001, 0.002, 0.003, 0.004], "weight_zero_point": [120, 128, 0, 9]}
QUANTIZED = {
    "uint8": ("Bb", *PLANE, BYTES),
    "int8": ("bb", *PLANE, BYTES | {"input_zero_point": -5, "output_zero_point": -9, "stride": 2}),
    "per channel": ("BB", *PLANE, BYTES | PER_CHANNEL | {"padding": 1, "activation": "relu6"}),
    "depthwise": ("Bb", *DEPTHWISE, BYTES | {"groups": 4, "padding": "same", "isa": "portable"}),
    "uint8 to int8": ("Bb", *PLANE, BYTES | {"output_dtype": "int8", "output_zero_point": 0}),
    "to int32": ("Bb", *PLANE, {"input_zero_point": 128, "output_dtype": np.int32, "dilation": 2}),
    "to float32": ("bb", *PLANE, SCALES | {"output_dtype": "float32", "activation": "relu"}),
    "1-D": ("Bb", (2, 3, 20), (2, 3, 4), BYTES | {"algorithm": "direct", "picklable": True}),
}


def floats(shape):
    return random.standard_normal(shape, np.float32)


def integers(shape, dtype):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def record(conv, weight, bias, options, protocol, **operands):
    return {
        "pickle": pickle.dumps(conv, protocol),
        "arguments": (weight, bias, options),
        "operands": operands,
        "result": np.array(conv(**operands)),
    }


def cases():
    for i, (name, (shape, weight_shape, options)) in enumerate(FLOATS.items()):
        weight, bias = floats(weight_shape), floats(weight_shape[0]) if i % 3 else None
        conv = pk.Conv(weight, bias, picklable=True, **options)
        operands = {"x": floats(shape)}
        if name == "residual":
            operands["residual"] = floats(conv(**operands).shape)
        yield f"Conv, {name}", record(conv, weight, bias, options, i % 6, **operands)
    for i, (name, (types, shape, weight_shape, options)) in enumerate(QUANTIZED.items()):
        weight = integers(weight_shape, types[1])
        bias = random.integers(-9999, 9999, weight_shape[0], np.int32) if i % 3 else None
        conv = pk.QuantizedConv(weight, bias, **options)
        x = integers(shape, types[0])
        yield f"QuantizedConv, {name}", record(conv, weight, bias, options, i % 6, x=x)


if __name__ == "__main__":
    with Path(__file__).with_name(f"{pk.__version__}.pickle").open("xb") as file:
        pickle.dump(dict(cases()), file)
