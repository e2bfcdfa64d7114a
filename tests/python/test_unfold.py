"""Patch extraction and its adjoint against PyTorch and NumPy."""

import random

import numpy as np
import pytest
from support import ISAS

import patchkern as pk


def integers(*shape):
    return np.random.default_rng(0).integers(-99, 99, shape).astype(np.float32)


@pytest.mark.parametrize("seed", range(60))
def test_random_geometries_agree_with_pytorch(seed):
    torch = pytest.importorskip("torch")
    draw = random.Random(seed)
    kernel = [draw.randint(1, 4), draw.randint(1, 4)]
    window = {
        name: [draw.randint(least, least + 2) for _ in kernel]
        for name, least in [("stride", 1), ("dilation", 1), ("padding", 0)]
    }
    size = (draw.randint(10, 40), draw.randint(10, 40))
    channels = draw.choice([1, 3, 16, 21])
    x = (
        integers(2, *size, channels).transpose(0, 3, 1, 2)
        if seed % 2
        else integers(2, channels, *size)
    )
    patches = torch.nn.functional.unfold(torch.from_numpy(x), kernel, **window)
    image = torch.nn.functional.fold(patches, size, kernel, **window)
    for isa in ISAS:
        got = pk.unfold(x, kernel, isa=isa, **window)
        np.testing.assert_array_equal(got, patches.numpy(), strict=True)
        np.testing.assert_array_equal(pk.fold(got, size, kernel, isa=isa, **window), image)


def test_rows_are_slices_and_their_folds_add_up():
    x = integers(2, 5, 7, 4, 6)
    whole = pk.unfold(x, 3, padding=1)
    total = np.zeros_like(x)
    for rows in (0, 1), (1, 5), (5, 7):
        part = pk.unfold(x, 3, padding=1, rows=rows)
        np.testing.assert_array_equal(part, whole[..., 24 * rows[0] : 24 * rows[1]])
        pk.fold(part, x.shape[2:], 3, padding=1, rows=rows, out=total, accumulate=True)
    np.testing.assert_array_equal(total, pk.fold(whole, x.shape[2:], 3, padding=1))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float64])
def test_tap_major_patches_with_a_pad_value(dtype):
    x = abs(integers(1, 9, 4)).astype(dtype)
    padded = np.pad(x, [(0, 0), (2, 0), (0, 0)], constant_values=128)
    want = np.lib.stride_tricks.sliding_window_view(padded, (3, 4), (1, 2)).reshape(1, 9, 12)
    options = {"padding": [(2, 0)], "order": "tap_major", "pad_value": 128}
    got = pk.unfold(x.swapaxes(1, 2), 3, **options).swapaxes(1, 2)
    assert got.flags.c_contiguous
    np.testing.assert_array_equal(got, want, strict=True)
    out = np.empty((1, 12, 9), dtype)
    assert pk.unfold(x.swapaxes(1, 2), 3, out=out, **options) is out
    np.testing.assert_array_equal(out.swapaxes(1, 2), want)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: pk.unfold(x, 3, rows=(0, 0)), r"rows is \(0, 0\)"),
        (lambda x: pk.unfold(x, 3, rows=(0, 4)), "rows is 0..4"),
        (lambda x: pk.unfold(x, 3, order="c"), "order is 'c'"),
        (lambda x: pk.unfold(x, 3, pad_value="x"), "pad_value is 'x'"),
        (lambda x: pk.unfold(x, 3, out=x), r"must be \(1, 18, 9\)"),
        (lambda x: pk.fold(x[0], 5, 3), "output_size is 5"),
        (lambda x: pk.fold(x[0], (5,), 3), r"patches has shape \(2, 5, 5\)"),
        (lambda x: pk.fold(x[0], (9,), 5, accumulate=True), "out must be given"),
        (lambda x: pk.fold(x[0], (9,), 5, out=x), r"must be \(2, 1, 9\)"),
    ],
)
def test_bad_values_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(integers(1, 2, 5, 5))


def test_patches_hold_whole_channels():
    with pytest.raises(ValueError, match="no multiple of the kernel's taps"):
        pk.fold(np.ones((1, 2, 36), np.float32), (8, 8), 3)
