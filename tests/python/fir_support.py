"""What the tests of Fir share."""

import numpy as np
import pytest
from support import ISAS

ALGORITHMS = ["direct", "fft", "partitioned"]
each_isa = pytest.mark.parametrize("isa", ISAS)


def noise(rng, shape, is_complex=False):
    real = rng.standard_normal(shape, np.float32)
    return real + 1j * rng.standard_normal(shape, np.float32) if is_complex else real


def wide(x):
    return x.astype(np.promote_types(x.dtype, np.float64))


def error(got, want):
    assert got.shape == want.shape
    return np.linalg.norm(got - want) / np.linalg.norm(want)


def in_chunks(fir, x, rng, longest):
    pieces, at = [], 0
    while at < x.shape[-1]:
        chunk = x[..., at : at + rng.choice([0, 1, rng.integers(longest), longest])]
        expected = fir.output_length(chunk.shape[-1])
        pieces.append(fir(chunk))
        assert pieces[-1].shape[-1] == expected
        at += chunk.shape[-1]
    return np.concatenate([*pieces, fir.flush()], axis=-1)
