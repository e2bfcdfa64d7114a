"""PyTorch tensors that are more than their memory: lazy, traced, or with no memory at all."""

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit._trace import trace

import patchkern as pk

pytestmark = pytest.mark.filterwarnings("ignore:.*(trace|FakeTensor)")

SHAPE = (1, 2, 6)
WEIGHT = np.arange(12).reshape(2, 2, 3)
ONES = np.ones(SHAPE, np.float32)


def run_program(x):
    graph = pk.Graph()
    node = graph.input(SHAPE)
    return graph.compile(graph.add(node, node))(x)


def copied(x):
    result = np.empty(SHAPE, np.float32)
    pk.copyto(result, x)
    return result


# Each passes a tensor of SHAPE to one operand.
USES = {
    "conv": lambda x: pk.Conv(WEIGHT)(x),
    "residual": lambda x: pk.Conv(WEIGHT, padding=1)(ONES, residual=x),
    "weight": lambda x: pk.Conv(x)(ONES),
    "bias": lambda x: pk.Conv(WEIGHT, x[0, :, 0])(ONES),
    "stream": lambda x: pk.Conv(WEIGHT).stream()(x),
    "pool": lambda x: pk.max_pool(x, 2),
    "unfold": lambda x: pk.unfold(x, 2),
    "convolve": lambda x: pk.convolve(x[0], [[1, 2]]),
    "taps": lambda x: pk.convolve(ONES[0], x[0]),
    "fir": lambda x: pk.Fir([1, 2], channels=2)(x[0]),
    "program": run_program,
    "copyto": copied,
}
each_use = pytest.mark.parametrize("use", USES.values(), ids=USES)


def complex_tensor():
    values = torch.arange(1.0, 13.0).reshape(SHAPE)
    return torch.complex(values + 20, values)


@each_use
def test_a_lazy_negation_is_applied(use):
    z = complex_tensor()
    assert z.conj().imag.is_neg()
    np.testing.assert_array_equal(use(z.conj().imag), use(-z.imag.numpy()))


def test_a_lazy_conjugation_is_applied():
    z = complex_tensor()[0, 0]
    want = z.numpy().conj()
    np.testing.assert_array_equal(pk.convolve(z.conj(), [1]), want)
    np.testing.assert_array_equal(pk.convolve(np.float32([1]), z.conj()), want)
    np.testing.assert_array_equal(pk.Fir([1], dtype="complex64")(z.conj()), want)


def test_a_lazy_view_is_not_written_or_shared():
    z = complex_tensor()
    with pytest.raises(ValueError, match="out is a negated"):
        pk.Conv(WEIGHT, padding=1)(ONES, out=z.conj().imag)
    with pytest.raises(ValueError, match="out is a negated or conjugated"):
        pk.Fir([1j])(ONES[0, 0], out=z.conj()[0, 0])
    with pytest.raises(ValueError, match="data is a negated"):
        pk.Tensor(z.conj().imag)
    assert torch.equal(z, complex_tensor())


TRACERS = {
    "jit": trace,
    "make_fx": lambda function, x: make_fx(function)(x),
    "pre_dispatch": lambda function, x: make_fx(function, pre_dispatch=True)(x),
    "symbolic": lambda function, x: torch.fx.symbolic_trace(function),
}


@each_use
@pytest.mark.parametrize("tracer", TRACERS.values(), ids=TRACERS)
def test_tracing_is_refused(tracer, use):
    with pytest.raises(ValueError, match="being traced by PyTorch"):
        tracer(lambda x: torch.from_numpy(use(x)), torch.ones(SHAPE))


@pytest.mark.parametrize("tracer", ["jit", "make_fx"])
def test_a_custom_op_can_be_traced(tracer):
    conv = pk.Conv(WEIGHT)

    @torch.library.custom_op(f"patchkern_test::conv_{tracer}", mutates_args=())
    def op(x: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(conv(x))

    traced = TRACERS[tracer](lambda x: op(x), torch.zeros(SHAPE))
    np.testing.assert_array_equal(traced(torch.ones(SHAPE)), conv(ONES))


def test_a_compiled_function_follows_its_input():
    conv = pk.Conv(WEIGHT)
    compiled = torch.compile(lambda x: torch.from_numpy(conv(x + 1)), backend="eager")
    for value in (1, 2):
        result = compiled(torch.full(SHAPE, float(value)))
        np.testing.assert_array_equal(result, conv(ONES + value))


@each_use
def test_a_tensor_with_no_memory_is_refused(use):
    with FakeTensorMode():
        fake = torch.ones(2, *SHAPE)[1]
    for attempt in (
        lambda: use(fake),
        lambda: use(torch._efficientzerotensor(SHAPE)),
        lambda: torch.func.functionalize(use)(torch.ones(SHAPE)),
        lambda: torch.vmap(use)(torch.ones(2, *SHAPE)),
    ):
        with pytest.raises(ValueError, match="no strided memory"):
            attempt()


def test_an_empty_tensor_needs_no_memory():
    assert pk.Conv(WEIGHT)(torch.ones(0, 2, 6)).shape == (0, 2, 4)


@each_use
def test_one_element_can_be_expanded(use):
    for repeated in (torch.tensor(3.0).expand(SHAPE), np.broadcast_to(np.float32(3), SHAPE)):
        np.testing.assert_array_equal(use(repeated), use(3 * ONES))
