"""Opens the pickles that earlier releases wrote: see released/write_pickles.py."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

import patchkern as pk

CASES = {
    f"{path.stem}: {name}": case
    for path in sorted(Path(__file__).with_name("released").glob("*.pickle"))
    for name, case in pickle.loads(path.read_bytes()).items()
}


def assert_same(got, want, exact):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    error = np.linalg.norm(got.astype(float) - want)
    assert error <= (0 if exact else 1e-5 * np.linalg.norm(want))


def test_both_classes_are_covered():
    assert {type(pickle.loads(case["pickle"])) for case in CASES.values()} == {
        pk.Conv,
        pk.QuantizedConv,
    }


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_gives_the_released_result(name):
    case = CASES[name]
    conv = pickle.loads(case["pickle"])
    for same in conv, pickle.loads(pickle.dumps(conv)):
        assert_same(same(**case["operands"]), case["result"], isinstance(conv, pk.QuantizedConv))


@pytest.mark.parametrize("name", CASES)
def test_a_pickle_plans_as_a_new_conv_does(name):
    case = CASES[name]
    weight, bias, options = case["arguments"]
    old = pickle.loads(case["pickle"])
    new = type(old)(weight, bias, **options)
    plans = [conv.plan(**case["operands"]) for conv in (old, new)]
    assert plans[0].isa == plans[1].isa
    if not options.get("measure"):
        assert plans[0].explanation == plans[1].explanation


@pytest.mark.parametrize("name", ["defaults", "1-D, dilated", "3-D, grouped"])
def test_a_pickle_in_a_graph_agrees_with_pytorch(name):
    case = CASES[f"0.1.0: Conv, {name}"]
    (weight, bias, options), x = case["arguments"], case["operands"]["x"]
    tensors = [None if each is None else torch.from_numpy(each) for each in (x, weight, bias)]
    want = getattr(torch, f"conv{x.ndim - 2}d")(*tensors, **options).numpy()
    graph = pk.Graph()
    program = graph.compile(graph.conv(graph.input(x.shape), pickle.loads(case["pickle"])))
    assert_same(program(x), want, exact=False)
