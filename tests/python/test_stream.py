"""Streams against PyTorch's convolution of the whole signal."""

import random

import numpy as np
import pytest
from support import ISAS

import patchkern as pk


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def in_chunks(stream, x, draw):
    cuts = sorted(draw.randint(0, x.shape[-1]) for _ in range(draw.randint(0, 40)))
    parts = [stream(chunk) for chunk in np.split(x, cuts, axis=-1)]
    return np.concatenate([*parts, stream.flush()], axis=-1)


@pytest.mark.parametrize("seed", range(80))
def test_random_chunkings_agree_with_pytorch(seed):
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    draw = random.Random(seed)
    rank, groups = draw.choice([1, 1, 2]), draw.choice([1, 1, 2, 12])
    transposed = draw.random() < 0.4
    kernel = [draw.randint(1, 5) for _ in range(rank)]
    options = {
        "stride": draw.choice([1, 1, 2, 3, 7]),
        "dilation": draw.choice([1, 1, 2, 4]),
        "padding": draw.randint(0, 6),
        "groups": groups,
    }
    if transposed:
        options["output_padding"] = draw.randrange(options["stride"])
    weight = normal(12, 12 // groups, *kernel)
    x = normal(2, 12, *[18] * (rank - 1), draw.randint(20, 300))
    if seed % 2:
        x = np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)
    theirs = getattr(torch.nn.functional, f"conv{'_transpose' * transposed}{rank}d")
    tensors = (torch.from_numpy(a).double() for a in (x, weight, normal(12)))
    want = theirs(*tensors, **options).tanh().numpy()
    for isa in ISAS:
        conv = pk.Conv(
            weight, normal(12), transposed=transposed, activation="tanh", isa=isa, **options
        )
        got = in_chunks(conv.stream(), x, draw)
        assert got.shape == want.shape
        assert np.linalg.norm(got - want) <= 1e-5 * np.linalg.norm(want)


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
@pytest.mark.parametrize("length", [1, 2, 5, 200])
def test_borders_match_numpy_padding(mode, length):
    weight, x = normal(3, 2, 4), normal(1, 2, length)
    padded = np.pad(x, [(0, 0), (0, 0), (6, 4)], "edge" if mode == "replicate" else mode)
    stream = pk.Conv(weight, padding=[(6, 4)], padding_mode=mode).stream()
    np.testing.assert_allclose(
        in_chunks(stream, x, random.Random(0)), pk.Conv(weight)(padded), atol=1e-5
    )


@pytest.mark.parametrize("algorithm", ["direct", "winograd"])
def test_nan_spoils_only_its_windows_and_the_stream_recovers(algorithm):
    x = normal(1, 64, 400)
    x[0, 3, 100] = np.nan
    conv = pk.Conv(normal(64, 64, 3), dilation=5, padding=[(10, 0)])
    y = in_chunks(conv.stream(algorithm=algorithm, block=128), x, random.Random(1))
    assert np.flatnonzero(np.isnan(y).any(axis=(0, 1))).tolist() == [100, 105, 110]


def test_delay_out_and_reset():
    weight, x = normal(4, 4, 3), normal(1, 4, 20)
    assert pk.Conv(weight, dilation=2, padding=[(4, 0)]).stream().delay == 0
    conv = pk.Conv(weight, dilation=2, padding="same", algorithm="direct")
    stream = conv.stream()
    assert stream.delay == 2
    assert stream.flush().size == 0
    out = np.zeros((1, 4, 20), np.float32)
    y = stream(x, out=out)
    assert y.shape == (1, 4, 18)
    assert np.shares_memory(y, out)
    stream.flush(out=out[..., 18:])
    np.testing.assert_allclose(out, conv(x), atol=1e-5)
    stream(x)
    stream.reset()
    assert stream(normal(3, 4, 9)).shape == (3, 4, 7)
    assert stream(normal(3, 9, 4).swapaxes(1, 2)).strides[1] == 4


def test_bad_chunks_leave_the_stream_as_it_was():
    stream = pk.Conv([[[1, 10]]], padding=[(1, 0)]).stream()
    x = np.array([[[1, 2]]], np.float32)
    assert stream(x).tolist() == [[[10, 21]]]
    with pytest.raises(ValueError, match=r"must be \(1, 1\) and then time"):
        stream(np.zeros((2, 1, 2), np.float32))
    with pytest.raises(ValueError, match="room for 1 frames"):
        stream(x, out=np.zeros((1, 1, 1), np.float32))
    with pytest.raises(TypeError, match="float32"):
        stream(x.astype(np.float64))
    assert stream(x).tolist() == [[[12, 21]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"padding": 1, "padding_mode": "circular"}, "circular"),
        ({"padding": "same", "stride": 2}, "same"),
    ],
)
def test_padding_that_needs_the_length_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        pk.Conv(normal(1, 1, 3), **options).stream()
