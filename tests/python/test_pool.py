"""Pooling against PyTorch and ONNX's test data."""

import random
from pathlib import Path

import numpy as np
import pytest
from support import ISAS

import patchkern as pk

ONNX_DATA = Path("/usr/share/libonnx-testdata/data")
ONNX_CASES = sorted(
    folder
    for folder in ONNX_DATA.glob("*/test_*[Pp]ool*")
    if "unpool" not in folder.name and "AvgPool1d" not in folder.name  # those have other nodes
)


def channels_last(x):
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def run_onnx_node(op, attributes, x, with_indices, isa):
    rank = x.ndim - 2
    pads = attributes.get("pads", [0] * 2 * rank)
    auto_pad = attributes.get("auto_pad", b"NOTSET").decode().lower()
    options = {
        "stride": attributes.get("strides", 1),
        "dilation": attributes.get("dilations", 1),
        "padding": [*zip(pads[:rank], pads[rank:], strict=True)]
        if auto_pad == "notset"
        else auto_pad,
        "ceil_mode": attributes.get("ceil_mode", 0),
        "isa": isa,
    }
    kernel = attributes.get("kernel_shape")
    if "Average" in op:
        counted = attributes.get("count_include_pad", 0)
        return [pk.avg_pool(x, kernel, count_include_pad=counted, **options)]
    if "Lp" in op:
        return [pk.lp_pool(x, kernel, p=attributes.get("p", 2), **options)]
    order = "column_major" if attributes.get("storage_order") else "tensor"
    y = pk.max_pool(x, kernel, return_indices=with_indices, index_order=order, **options)
    return y if with_indices else [y]


@pytest.mark.parametrize("folder", ONNX_CASES, ids=lambda folder: folder.name)
def test_onnx_data(folder):
    onnx = pytest.importorskip("onnx")
    (node,) = onnx.load(folder / "model.onnx").graph.node
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    x, *wanted = (
        onnx.numpy_helper.to_array(onnx.load_tensor(path))
        for path in sorted(folder.glob("test_data_set_0/*.pb"))
    )
    for isa in ISAS:
        for laid in x, channels_last(x):
            results = run_onnx_node(node.op_type, attributes, laid, len(wanted) == 2, isa)
            for got, want in zip(results, wanted, strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, strict=True)


def random_case(seed):
    draw = random.Random(seed)
    rank = draw.randint(1, 3)
    kernel = [draw.choice([1, 2, 3, 3, 4, 5, 7]) for _ in range(rank)]
    dilation = [draw.choice([1, 1, 2]) for _ in range(rank)]
    size = [
        k * d + draw.randint(0, (200, 40, 8)[rank - 1])
        for k, d in zip(kernel, dilation, strict=True)
    ]
    shape = (draw.randint(1, 2), draw.choice([1, 3, 16, 21, 70]), *size)
    x = np.random.default_rng(seed).standard_normal(shape, np.float32)
    window = {
        "stride": [draw.choice([1, 2, 3, k]) for k in kernel],
        "padding": [draw.randint(0, k // 2) for k in kernel],
        "ceil_mode": draw.random() < 0.5,
    }
    return channels_last(x) if seed % 2 else x, kernel, dilation, window


@pytest.mark.parametrize("seed", range(100))
def test_random_geometries_agree_with_pytorch(seed):
    torch = pytest.importorskip("torch")
    x, kernel, dilation, window = random_case(seed)
    tensor = torch.from_numpy(x).double().contiguous()
    max_pool, avg_pool, lp_pool = (
        getattr(torch.nn.functional, f"{kind}_pool{x.ndim - 2}d") for kind in ("max", "avg", "lp")
    )
    values, indices = max_pool(tensor, kernel, dilation=dilation, return_indices=True, **window)
    means = [avg_pool(tensor, kernel, count_include_pad=c, **window) for c in (False, True)]
    norms = lp_pool(tensor.abs(), 2.5, kernel if x.ndim > 3 else kernel[0], window["stride"])
    for isa in ISAS:
        options = window | {"isa": isa}
        np.testing.assert_array_equal(pk.max_pool(x, kernel, dilation=dilation, **options), values)
        got = pk.max_pool(x, kernel, dilation=dilation, return_indices=True, **options)
        np.testing.assert_array_equal(got[0], values)
        np.testing.assert_array_equal(got[1], indices)
        for counted, want in enumerate(means):
            got = pk.avg_pool(x, kernel, count_include_pad=counted, **options)
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-6)
        got = pk.lp_pool(x, kernel, p=2.5, stride=window["stride"], isa=isa)
        np.testing.assert_allclose(got, norms, rtol=3e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("seed", range(20))
def test_bytes_pool_as_the_numbers_they_stand_for(seed, dtype):
    torch = pytest.importorskip("torch")
    x, kernel, _, window = random_case(seed)
    limits = np.iinfo(dtype)
    zero = limits.min + 100
    q = np.clip(x * 90 + zero, limits.min, limits.max).astype(dtype)
    real = torch.from_numpy((q.astype(np.float64) - zero) / 4).contiguous()
    scales = {
        "input_scale": 0.25,
        "input_zero_point": zero,
        "output_scale": 0.125,
        "output_zero_point": 7,
    }
    for ours, options in (pk.max_pool, {}), (pk.avg_pool, {"count_include_pad": True}):
        theirs = getattr(torch.nn.functional, f"{ours.__name__}{x.ndim - 2}d")
        want = np.rint(theirs(real, kernel, **window).numpy() * 8) + 7
        want = np.clip(want, limits.min, limits.max).astype(dtype)
        for isa in ISAS:
            got = ours(q, kernel, **window, **scales, **options, isa=isa)
            np.testing.assert_array_equal(got, want, strict=True)


def test_four_axes_and_global_pooling():
    x = np.random.default_rng(0).standard_normal((2, 3, 4, 6, 2, 8), np.float32)
    windows = x.reshape(2, 3, 2, 2, 3, 2, 1, 2, 4, 2)
    np.testing.assert_array_equal(pk.max_pool(x, 2), windows.max((3, 5, 7, 9)))
    np.testing.assert_allclose(pk.sum_pool(x, 2), windows.sum((3, 5, 7, 9)), atol=1e-5)
    mean = x.mean((2, 3, 4, 5), keepdims=True)
    np.testing.assert_allclose(pk.avg_pool(x, None), mean, atol=1e-6, strict=True)


def test_layout_is_kept_and_out_is_filled():
    x = channels_last(np.arange(96, dtype=np.float32).reshape(1, 6, 4, 4))
    y = pk.max_pool(x, 2)
    assert y.strides[1] == 4
    out = np.zeros((1, 6, 2, 4), np.float32)
    view = out[..., ::-2]
    assert pk.max_pool(x, 2, out=view) is view
    np.testing.assert_array_equal(view, y)
    assert not out[..., ::2].any()
    assert pk.avg_pool(x[:0], 2).shape == (0, 6, 2, 2)


@pytest.mark.parametrize(
    ("kernel", "options", "message"),
    [
        (0, {}, "kernel is 0"),
        (5, {}, "does not fit"),
        (2, {"stride": 0}, "stride is 0"),
        (2, {"padding": -1}, "padding is -1"),
        (None, {"padding": 1}, "global"),
        (2, {"output_scale": 0}, "output_scale is 0"),
        (2, {"input_zero_point": 2**32}, "input_zero_point is 4294967296"),
        (2, {"output_zero_point": 0}, "output_scale must be"),
        (2, {"return_indices": True, "index_order": "rows"}, "index_order is 'rows'"),
        (2, {"out": np.zeros((1, 1, 2, 3), np.uint8)}, r"must be \[1, 1, 2, 2\]"),
        (2, {"out": np.zeros((), np.uint8)}, "out has no axes"),
    ],
)
def test_bad_values_are_named(kernel, options, message):
    with pytest.raises(ValueError, match=message):
        pk.max_pool(np.zeros((1, 1, 4, 4), np.uint8), kernel, **options)


def test_wrong_dtypes_and_overlap_are_refused():
    x = np.zeros((1, 1, 4, 4), np.float32)
    with pytest.raises(TypeError, match="float32"):
        pk.avg_pool(x.astype(np.float64), 2)
    with pytest.raises(ValueError, match="shares elements"):
        pk.avg_pool(x, 1, out=x)
