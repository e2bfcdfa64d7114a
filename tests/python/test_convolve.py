"""convolve and correlate against SciPy in float64."""

import numpy as np
import pytest
from scipy import ndimage, signal
from support import ISAS

import patchkern as pk

MODES = ["full", "same", "valid"]
SIZES = [
    ((1,), (1,)),
    ((9,), (4,)),
    ((4,), (9,)),
    ((5,), (12,)),
    ((700,), (700,)),
    ((9000,), (33,)),
    ((40,), (5001,)),
    ((1, 30), (1, 4)),
    ((30, 1), (4, 1)),
    ((20, 37), (3, 4)),
    ((3, 4), (20, 37)),
    ((5, 30), (12, 3)),
    ((60, 50), (31, 24)),
    ((1, 900), (6, 70)),
    ((90, 1), (1, 80)),
    ((9, 12, 20), (4, 5, 6)),
    ((3, 6, 7, 8), (2, 3, 9, 4)),
]


def noise(rng, shape, is_complex):
    real = rng.standard_normal(shape, np.float32)
    return real + 1j * rng.standard_normal(shape, np.float32) if is_complex else real


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("name", ["convolve", "correlate"])
@pytest.mark.parametrize(("size", "taps_size"), SIZES)
def test_every_mode_matches_scipy(isa, name, size, taps_size):
    rng = np.random.default_rng(0)
    for complex_x, complex_taps, mode in np.ndindex(2, 2, 3):
        x, taps = noise(rng, size, complex_x), noise(rng, taps_size, complex_taps)
        x = [x, x[::-1], np.asfortranarray(x)][rng.integers(3)]
        try:
            want = getattr(signal, name)(x.astype(complex), taps.astype(complex), MODES[mode])
        except ValueError:
            with pytest.raises(ValueError, match="valid mode"):
                getattr(pk, name)(x, taps, MODES[mode], isa=isa)
            continue
        for method in ["auto", "direct", "fft"]:
            got = getattr(pk, name)(x, taps, MODES[mode], method, isa=isa)
            assert (got.shape, got.dtype) == (want.shape, np.result_type(x, taps))
            assert np.linalg.norm(got - want) < 1e-5 * np.linalg.norm(want)


@pytest.mark.parametrize("method", ["auto", "direct", "fft"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flawed", [[0], [1], [0, 1]])
@pytest.mark.parametrize("sizes", [((1000,), (200,)), ((90, 70), (21, 30))])
def test_a_flaw_in_either_operand_stays_in_its_window(method, mode, flawed, sizes):
    rng = np.random.default_rng(0)
    operands = [noise(rng, size, len(flawed) == 2) for size in sizes]
    want = signal.fftconvolve(*operands, mode)
    for side in flawed:
        operands[side].flat[[3, 100]] = np.inf, np.nan
    finite_terms = signal.fftconvolve(*(np.isfinite(x) * 1.0 for x in operands), mode)
    spoiled = signal.fftconvolve(*map(np.ones, sizes), mode) - finite_terms > 0.5
    got = pk.convolve(*operands, mode, method)
    np.testing.assert_array_equal(~np.isfinite(got), spoiled)
    np.testing.assert_allclose(got[~spoiled], want[~spoiled], atol=1e-3)


def test_an_infinite_tap_outside_the_signal_adds_nothing():
    assert pk.convolve(np.float32([1, 2, 3]), [np.inf, 1]).tolist() == [np.inf] * 3 + [3]


def test_taps_are_cast_and_small_integers_are_exact():
    assert pk.convolve(np.float32([1, 2, 3]), [1, 10]).tolist() == [1, 12, 23, 30]
    assert pk.correlate(np.float32([1, 2, 3]), [1j, 10], "valid").tolist() == [20 - 1j, 30 - 2j]


@pytest.mark.parametrize(
    ("size", "taps_size", "options", "message"),
    [
        ((4,), (0,), {}, "no samples in the taps"),
        ((0,), (4,), {}, "no samples in the input"),
        ((4, 4), (2,), {}, "rank 2, but the taps have rank 1"),
        ((2,) * 5, (2,) * 5, {}, "1 to 4"),
        ((4, 4), (2, 2), {"axes": 0}, "axis 1 is not convolved"),
        ((4, 4), (2, 1), {"axes": (0, -2)}, "twice"),
        ((4, 4), (2, 1), {"axes": 2}, "axes holds 2"),
        ((4, 4), (2, 1), {"axes": ()}, "empty"),
        ((4,), (2,), {"boundary": "reflect"}, "needs the mode same"),
        ((4,), (2,), {"mode": "same", "boundary": "mirror"}, "symmetric"),
        ((4,), (2,), {"out": np.empty(4, np.float32)}, r"shape \(5\)"),
        ((4,), (2,), {"mode": "wrap"}, "mode"),
        ((4,), (2,), {"method": "fast"}, "method"),
    ],
)
def test_bad_arguments_are_refused(size, taps_size, options, message):
    with pytest.raises(ValueError, match=message):
        pk.convolve(np.ones(size, np.float32), np.ones(taps_size), **options)


def test_float64_input_is_refused():
    with pytest.raises(TypeError, match="cast it to float32"):
        pk.convolve(np.ones(4), [1])


PAD_MODES = {
    "zeros": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
    "symmetric": "symmetric",
}
DTYPES = [np.float32, np.complex64, np.uint8, np.int8, np.uint16, np.int16]


def draw_operands(rng):
    """An input, taps and the axes to convolve, in sizes that reach every path."""
    rank = rng.integers(1, 5)
    longest = [9000, 150, 30, 12][rank - 1]
    size = [rng.choice([1, 3, *rng.integers(2, longest, 5)]) for _ in range(rank)]
    axes = [a for a in range(rank) if rng.random() < 0.7] or [rank - 1]
    widest = rng.choice([4, longest // 3 + 2])
    taps_size = [
        rng.integers(1, widest) if a in axes else rng.choice([1, 1, n]) for a, n in enumerate(size)
    ]
    dtype = DTYPES[rng.integers(len(DTYPES))]
    if np.issubdtype(dtype, np.integer):
        x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, size, dtype, endpoint=True)
    else:
        x = noise(rng, size, dtype == np.complex64)
    taps = noise(rng, taps_size, rng.random() < 0.2)
    if rng.random() < 0.4:  # separable, with some constant factors
        lines = [rng.random(n) + 0.1 if rng.random() < 0.6 else np.ones(n) for n in taps_size]
        taps = np.prod(np.meshgrid(*lines, indexing="ij"), axis=0).astype(np.float32)
    return [x, x[::-1], np.asfortranarray(x)][rng.integers(3)], taps, axes


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("seed", range(200))
def test_any_array_matches_scipy(seed, isa):
    rng = np.random.default_rng(seed)
    x, taps, axes = draw_operands(rng)
    mode, boundary = str(rng.choice(["full", "same", "same"])), "zeros"
    padded = x.astype(complex)
    if mode == "same":
        boundary = str(rng.choice(list(PAD_MODES)))
        pads = [(k // 2, (k - 1) // 2) if a in axes else (0, 0) for a, k in enumerate(taps.shape)]
        padded = np.pad(padded, pads, PAD_MODES[boundary])
    want = signal.fftconvolve(padded, taps.astype(complex), mode.replace("same", "valid"), axes)
    magnitude = signal.fftconvolve(abs(padded), abs(taps), mode.replace("same", "valid"), axes)
    bound = max(1e-5 * np.linalg.norm(want), 1e-6 * np.linalg.norm(magnitude))
    for method in ["auto", "direct", "fft"]:
        got = pk.convolve(x, taps, mode, method, axes=axes, boundary=boundary, isa=isa)
        assert got.shape == want.shape
        assert np.linalg.norm(got - want) <= bound, (x.shape, x.dtype, taps.shape, axes, method)


def test_the_symmetric_boundary_is_that_of_ndimage():
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (700, 333, 3), np.uint8)
    taps = np.outer([1, 4, 6, 4, 1], [1, 2, 3, 2, 0])[:, :, None]
    want = ndimage.correlate(image.astype(int), taps)
    for threads in 1, 2:
        got = pk.correlate(image, taps, "same", boundary="symmetric", threads=threads)
        np.testing.assert_array_equal(got, want)


def test_a_template_of_bytes_is_matched_exactly_through_an_fft():
    rng = np.random.default_rng(0)
    image, template = rng.integers(0, 256, (150, 170), np.uint8), rng.integers(0, 64, (31, 33))
    want = np.rint(signal.fftconvolve(image * 1.0, template[::-1, ::-1], "valid"))
    assert want.max() < 2**24
    np.testing.assert_array_equal(pk.correlate(image, template, "valid", "fft"), want)


def test_lists_and_outputs():
    out = np.zeros((3, 8), np.float32)
    for view in out[0, :4], out[1, ::2]:
        assert pk.convolve([1, 2, 3], [1, 10], out=view) is view
        assert view.tolist() == [1, 12, 23, 30]
    assert out.sum() == 2 * 66
    assert pk.convolve([[1j, 2]], [[2]]).tolist() == [[2j, 4]]
    with pytest.raises(ValueError, match="overlaps"):
        pk.convolve(out[2], [1, 1], "same", out=out[2])


@pytest.mark.parametrize("size", [3, 5, 31])
@pytest.mark.parametrize("channels", [1, 3])
def test_an_image_large_enough_to_be_prefetched(size, channels):
    image = np.random.default_rng(size).integers(-9, 10, (1501, 1503 // channels, channels))
    image = image.astype(np.float32)
    for line in np.ones(size), np.arange(size) % 3 + 1.0:
        want = ndimage.correlate1d(ndimage.correlate1d(image, line, 0), line, 1)
        taps = np.float32(np.outer(line, line))[..., None]
        got = pk.correlate(image, taps, "same", boundary="symmetric")
        assert np.abs(got - want).max() <= 1e-5 * np.abs(want).max()
    got = pk.max_pool(image.transpose(2, 0, 1)[None], size, stride=1, padding=size // 2)
    want = ndimage.maximum_filter(image, (size, size, 1))
    assert np.array_equal(got[0].transpose(1, 2, 0), want)
