"""Fir against SciPy in float64."""

import copy
import threading

import numpy as np
import pytest
from fir_support import ALGORITHMS, each_isa, error, in_chunks, noise, wide
from scipy import signal

import patchkern as pk


@each_isa
@pytest.mark.parametrize("count", [1, 2, 17, 33, 64, 65, 500, 4097, 30_000, 200_000])
def test_random_chunkings_at_any_length(isa, count):
    rng = np.random.default_rng(count)
    for block, sign in [(None, np.positive), (64, np.abs), (1000, np.positive)]:
        taps, x = sign(noise(rng, count)), sign(noise(rng, 20_000 + count // 4))
        got = in_chunks(pk.Fir(taps, block=block, isa=isa), x, rng, 9000)
        assert error(got, signal.fftconvolve(wide(x), wide(taps))) < 1e-5


def test_long_direct_sums_stay_accurate():
    taps, x = np.full(200_000, 0.1, np.float32), np.full(200_000, 0.7, np.float32)
    got = pk.convolve(np.resize(x, 200_300), taps, "valid", "direct")
    assert error(got, np.full(301, wide(x) @ wide(taps))) < 1e-5


@each_isa
@pytest.mark.parametrize("seed", range(30))
def test_random_resamplers_match_upfirdn(isa, seed):
    rng = np.random.default_rng(seed)
    up, down = [(1, 1), (1, 2), (1, 16), (3, 1), (2, 3), (6, 4), (160, 147), (147, 160)][seed % 8]
    channels, count = rng.integers(1, 5), rng.choice([3, 40, 321, 2000])
    complex_x, complex_taps, separate, interleaved = rng.random(4) < 0.5
    taps = noise(rng, (channels, count) if separate else count, complex_taps)
    x = np.asarray(noise(rng, (channels, 2500), complex_x), order="F" if interleaved else "C")
    rows = zip(np.broadcast_to(wide(taps), (channels, count)), wide(x), strict=True)
    want = np.array([signal.upfirdn(h, row, up, down) for h, row in rows])
    fir = pk.Fir(
        taps, up=up, down=down, channels=channels, dtype=x.dtype, interleaved=interleaved, isa=isa
    )
    got = in_chunks(fir, x, rng, 900)
    assert got.dtype == np.result_type(x, taps)
    # With fewer taps than phases, the last sample's outputs run past upfirdn's length.
    assert got.shape[-1] == max(want.shape[-1], -(-2500 * up // down))
    assert error(got[:, : want.shape[-1]], want) < 1e-5
    assert not got[:, want.shape[-1] :].any()


@each_isa
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_high_pass_on_a_large_offset(isa, algorithm):
    rng = np.random.default_rng(0)
    taps = signal.firwin(301, 0.2, pass_zero=False).astype(np.float32)
    x = 1e4 + noise(rng, 8000)
    got = in_chunks(pk.Fir(taps, algorithm=algorithm, block=64, isa=isa), x, rng, 700)
    scale = np.linalg.norm(np.convolve(np.abs(wide(x)), np.abs(wide(taps))))
    assert np.linalg.norm(got - np.convolve(wide(x), wide(taps))) < 1e-6 * scale


@each_isa
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("flaw", [np.nan, np.inf, -np.inf])
def test_a_flaw_spoils_only_its_window(isa, algorithm, flaw):
    rng = np.random.default_rng(0)
    taps, x = noise(rng, 200), noise(rng, (2, 30_000))
    want = signal.upfirdn(wide(taps), wide(x))
    x[0, [100, 20_000]] = flaw
    got = in_chunks(pk.Fir(taps, channels=2, algorithm=algorithm, isa=isa), x, rng, 25_000)
    spoiled = np.zeros(want.shape, bool)
    spoiled[0, 100:300] = spoiled[0, 20_000:20_200] = True
    np.testing.assert_array_equal(~np.isfinite(got), spoiled)
    assert error(got[~spoiled], want[~spoiled]) < 1e-5


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_new_taps_give_their_own_output_at_once(algorithm):
    rng = np.random.default_rng(0)
    old, new, x = noise(rng, 700), noise(rng, 3000), noise(rng, 9000)
    fir = pk.Fir(old, max_taps=3000, algorithm=algorithm, block=64)
    fir(x[:5001])
    faded = fir.copy()
    fir.set_taps(new)
    faded.set_taps(list(new), crossfade=99)
    before, after = (np.convolve(wide(x), h)[5001:9000] for h in (old, new))
    gain = np.minimum(np.arange(1, 4000) / 100, 1)
    assert error(fir(x[5001:]), after) < 1e-5
    assert error(faded(x[5001:]), gain * after + (1 - gain) * before) < 1e-5
    assert fir.flush_length() == 2999


def test_taps_may_be_set_from_another_thread():
    fir, done = pk.Fir([1.0], max_taps=2), threading.Event()

    def keep_setting():
        for gain in range(2, 300):
            fir.set_taps([gain, 0])
        done.set()

    thread = threading.Thread(target=keep_setting)
    thread.start()
    gains = [1]
    while not done.is_set():
        (gain,) = set(fir(np.ones(64, np.float32)))
        gains.append(gain)
    thread.join()
    assert gains == sorted(gains)
    assert fir(np.ones(1, np.float32)) == 299


def test_outputs_and_their_layout():
    x = np.arange(12, dtype=np.float32).reshape(6, 2)
    assert pk.Fir([1, 1], channels=2)(x.T).T.flags.c_contiguous
    assert pk.Fir([[1], [2]])(x.T.copy()).flags.c_contiguous
    room = np.full(5, -1, np.float32)
    got = pk.Fir([1, 1], down=2)(x[:, 0], out=room)
    assert got.base is room
    assert room.tolist() == [0, 6, 14, -1, -1]
    chunk = x.T
    assert pk.Fir([1, 1], channels=2)(chunk, chunk) is chunk
    assert x[:, 1].tolist() == [1, 4, 8, 12, 16, 20]


def test_copies_resets_and_flushes():
    fir = pk.Fir([1, 2, 3])
    assert fir.flush().shape == (0,)
    fir(np.ones(1, np.float32))
    twins = [copy.copy(fir), copy.deepcopy(fir)]
    fir.reset()
    assert fir.flush_length() == 0
    for twin in twins:
        assert twin.flush().tolist() == [2, 3]
        assert twin(np.ones(2, np.float32)).tolist() == [1, 3]


def test_the_planner_follows_the_taps_and_the_block():
    assert pk.Fir(np.ones(8)).info.algorithm == "direct"
    assert pk.Fir(np.ones(1000)).info.algorithm == "fft"
    assert pk.Fir(np.ones(100_000), block=64).info.algorithm == "partitioned"
    assert pk.Fir([1], isa="portable").info == pk.FirInfo("portable", "direct", 0)


@pytest.mark.parametrize(
    ("taps", "options", "message"),
    [
        ([], {}, "no taps"),
        (1.0, {}, "taps has shape"),
        ([1, np.nan], {}, "tap 1 is nan"),
        ([1], {"up": 0}, "up"),
        ([1], {"down": 0}, "down"),
        ([1], {"down": 2**40}, "down is 1099511627776; the limit"),
        ([1], {"channels": 0}, "channels"),
        ([1], {"block": -1}, "block"),
        ([[1], [2]], {"channels": 3}, r"must be \(3, count\)"),
        ([1, 2], {"max_taps": 1}, "max_taps is 1"),
        ([1], {"dtype": "float64"}, "float32 or complex64"),
        ([1], {"dtype": "ci32"}, "'ci16', 'ci8' or 'cu8'"),
        ([1], {"frequency": 0.1}, "needs complex samples"),
        ([1], {"dtype": "cu8", "frequency": 98.5e6}, "cycles per input sample"),
        ([1], {"dtype": "complex64", "frequency": np.nan}, "frequency is nan"),
        (np.ones((1, 1, 1, 1)), {}, r"\(outputs, inputs, count\)"),
        (np.ones((2, 3, 4)), {"channels": 2}, r"must be \(2, 2, count\)"),
        (np.ones((0, 3, 4)), {}, "outputs"),
        (np.ones((2, 3, 0)), {}, "no taps"),
        ([[[1], [2]], [[np.inf], [4]]], {}, "tap 0 from input 0 to output 1 is inf"),
        ([1], {"algorithm": "best"}, "partitioned"),
        ([1], {"isa": "mmx"}, "portable"),
    ],
)
def test_bad_filters_are_refused(taps, options, message):
    with pytest.raises(ValueError, match=message):
        pk.Fir(taps, **options)


def test_a_refused_call_changes_nothing():
    fir, x = pk.Fir([1, 2, 3], up=2), np.ones(8, np.float32)
    fir(x[:1])
    twin = fir.copy()
    for kind, message, call in [
        (TypeError, "cast it to float32", lambda: fir(np.ones(4))),
        (TypeError, "cast it to float32", lambda: fir(x, out=np.ones(16))),
        (ValueError, "chunk has shape", lambda: fir(x.reshape(2, 4))),
        (ValueError, "room for 3 frames", lambda: fir(x[:2], out=x[5:])),
        (ValueError, "room for 0 frames", lambda: fir.flush(x[:0])),
        (ValueError, "overlaps", lambda: fir(x[:4], out=x)),
        (ValueError, "max_taps", lambda: fir.set_taps([1, 2, 3, 4])),
        (ValueError, "crossfade", lambda: fir.set_taps([1], crossfade=-1)),
        (ValueError, "needs complex samples", lambda: fir.set_frequency(0.1)),
        (TypeError, "keyword", lambda: fir(x, output=x)),
        (TypeError, "real", lambda: fir.set_taps([1j])),
    ]:
        with pytest.raises(kind, match=message):
            call()
    np.testing.assert_array_equal(fir(x), twin(x))
