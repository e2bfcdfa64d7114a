"""Patch through Python: the worked example, and random geometries against NumPy's windows."""

import copy
import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import patchkern as pk


def example():
    return pk.Patch(
        [5, 4], 3, stride=2, padding="same", input_inner_stride=3, output_inner_stride=8
    )


def test_every_field():
    patch = example()
    assert patch.spec == ((5, 4), 3, 8, (3, 3), (2, 2), (1, 1), "same_upper")
    assert (patch.rank, patch.pad_before, patch.pad_after) == (2, (1, 0), (1, 1))
    assert patch.padded
    assert patch.output_shape == (3, 2)
    assert patch.data_field == [(y, x) for y in (-1, 0, 1) for x in (0, 1, 2)]
    assert patch.data_field_min_max == ((-1, 1), (0, 2))
    assert patch.standard_layout_data_field == [-12, -9, -6, 0, 3, 6, 12, 15, 18]
    assert patch.op_strides_times_input_storage_strides == (24, 6)
    assert patch.valid_output_zone == ((1, 2), (0, 1))
    assert patch.invalid_output_zones == [((0, 1), (0, 2)), ((2, 3), (0, 2)), ((1, 2), (1, 2))]
    assert (patch.valid_zone_id, patch.zone_strides) == (2, (2, 1))
    assert (patch.input_storage_strides, patch.output_storage_strides) == ((12, 3), (16, 8))
    assert [zone.output_zone_offset for zone in patch.zones] == [0, 8, 16, 24, 32, 40]
    assert patch.zones[-1].values_offsets == [(0, -12), (1, -9), (3, 0), (4, 3)]
    assert patch.zones[2:3] == [patch.valid_zone()]
    assert patch.centers_offsets() == [0, 6, 24, 30, 48, 54]
    assert patch.at([0, 1]) == [None, None, None, 6, 9, None, 18, 21, None]
    assert patch.at_hint([0, 1], True) == [6 + at for at in patch.standard_layout_data_field]
    assert [patch.global_offset_for([0, 1], tap) for tap in (2, 3)] == [None, 6]


@pytest.mark.parametrize("seed", range(40))
def test_windows_match_numpy(seed):
    random = np.random.default_rng(seed)
    rank = random.integers(1, 4)
    kernel, stride, dilation = random.integers(1, 4, (3, rank))
    span = (kernel - 1) * dilation + 1
    pads = random.integers(0, 4, (rank, 2))
    shape = np.maximum(random.integers(1, 8, rank), span - pads.sum(axis=1))
    patch = pk.Patch(shape, kernel, stride=stride, dilation=dilation, padding=pads)

    cells = np.pad(np.arange(shape.prod()).reshape(shape), pads, constant_values=-1)
    steps = tuple(slice(None, None, step) for step in (*stride, *dilation))
    windows = sliding_window_view(cells, span)[steps]
    assert patch.output_shape == windows.shape[:rank]

    points = []
    patch.visit_output(points.append)
    assert [point.output_coords for point in points] == list(np.ndindex(patch.output_shape))
    for point in points:
        want = windows[point.output_coords].ravel().tolist()
        assert patch.at(point.output_coords) == [None if at < 0 else at for at in want]
        assert point.valid_offsets() == [at for at in want if at >= 0]

    for zone in patch.zones:
        inside, lines = [], []
        zone.visit_output(inside.append)
        zone.visit_output(lines.append, by_line=True)
        want = [point.output_offset for point in points if point.zone_id == zone.id]
        assert sorted(point.output_offset for point in inside) == want
        assert sum(line.inner_loop_len for line in lines) == len(want)


def test_ceil_mode_drops_a_window_that_starts_in_the_padding():
    assert pk.Patch([17], 2, stride=2, padding=1, ceil_mode=True).output_shape == (9,)
    assert pk.Patch([5], 2, stride=2, ceil_mode=True).at([2]) == [4, None]


def test_signed_strides():
    patch = pk.Patch([3, 3], 2, input_storage_strides=[-10, 0])
    assert patch.at([1, 1]) == [-10, -10, -20, -20]


def test_a_window_that_does_not_fit_has_no_zones():
    patch = pk.Patch([2], 3)
    assert (patch.output_shape, list(patch.zones), patch.valid_zone()) == ((0,), [], None)


def test_zones_are_made_on_request():
    patch = pk.Patch([224] * 3, 31, padding="same")
    assert len(patch.zones) == 31**3
    assert patch.zones[0].tap_ranges == ((15, 31),) * 3


def test_a_patch_is_read_only_and_can_be_pickled():
    patch = example()
    with pytest.raises(AttributeError, match="read-only"):
        patch.padded = False
    assert list(pickle.loads(pickle.dumps(patch)).zones) == list(patch.zones)


def test_an_exception_stops_the_scan():
    with pytest.raises(ZeroDivisionError):
        example().visit_output(lambda point: 1 / point.output_offset)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda: pk.Patch([], 3), "0 spatial axes"),
        (lambda: pk.Patch([5], 0), "kernel is 0"),
        (lambda: pk.Patch([5], 3, stride=0), "stride is 0"),
        (lambda: pk.Patch([5, 5], [3]), "kernel"),
        (lambda: pk.Patch([-1], 3), "input_shape is -1"),
        (lambda: pk.Patch([5], 3, input_inner_stride=0), "input_inner_stride is 0"),
        (lambda: pk.Patch([2**40] * 2, 3), "limit"),
        (lambda: example().at([0]), "coords"),
        (lambda: example().at([3, 0]), r"coords\[0\] is 3"),
        (lambda: example().global_offset_for([0, 0], 9), "tap is 9"),
    ],
)
def test_bad_values_are_named(call, text):
    with pytest.raises(ValueError, match=text):
        call()


def outputs_of(zone):
    seen = []
    zone.visit_output(lambda at: seen.append((at.output_coords, at.output_offset)))
    return seen


@pytest.mark.parametrize("seed", range(20))
def test_zones_clip_to_a_box(seed):
    rng = np.random.default_rng(seed)
    rank = 1 + seed % 3
    patch = pk.Patch(rng.integers(5, 9, rank).tolist(), 4, stride=1 + seed % 2, padding=2)
    begins = rng.integers(-2, 3, rank).tolist()
    box = [(begin, max(begin, 0) + int(rng.integers(1, 9))) for begin in begins]
    want = {}
    for zone in patch.zones:
        for coords, offset in outputs_of(zone):
            if all(begin <= at < end for at, (begin, end) in zip(coords, box, strict=True)):
                want.setdefault(zone.id, []).append((coords, offset))
    clipped = patch.zones_in(box)
    assert [zone.id for zone in clipped] == list(want) != []
    for zone in clipped:
        assert sorted(outputs_of(zone)) == sorted(want[zone.id])
        assert zone.output_zone_offset == min(want[zone.id])[1]
        assert zone.values_offsets == patch.zones[zone.id].values_offsets


def test_a_box_may_be_empty_but_needs_every_axis():
    assert example().zones_in([(1, 1), (0, 2)]) == example().zones_in([(3, 9), (0, 2)]) == []
    with pytest.raises(ValueError, match="box"):
        example().zones_in([(0, 1)])


def test_a_plan_shows_the_patch_that_it_runs_on():
    conv = pk.Conv(np.ones((16, 16, 3, 3)), stride=2, padding=1, algorithm="broadcast")
    plan = conv.plan(np.empty((1, 9, 12, 16), np.float32).transpose(0, 3, 1, 2))
    del conv
    (patch,) = plan.patches
    want = pk.Patch([9, 12], 3, stride=2, padding=1)
    assert patch.output_shape == plan.output_shape[2:] == (5, 6)
    assert patch.data_field == want.data_field
    for got, zone in zip(patch.zones, want.zones, strict=True):
        assert (got.output_ranges, got.tap_ranges) == (zone.output_ranges, zone.tap_ranges)
    assert copy.deepcopy(plan).patches == plan.patches
    assert pickle.loads(pickle.dumps(plan)) == plan
    with pytest.raises(TypeError, match="plan again"):
        pickle.dumps(patch)


def test_a_transposed_plan_has_a_patch_for_each_phase():
    conv = pk.Conv(np.ones((16, 16, 3, 3)), stride=2, transposed=True, algorithm="broadcast")
    patches = conv.plan(np.empty((1, 5, 5, 16), np.float32).transpose(0, 3, 1, 2)).patches
    assert sorted(patch.spec.kernel_shape for patch in patches) == [(1, 1), (1, 2), (2, 1), (2, 2)]
    assert sum(np.prod(patch.output_shape) for patch in patches) == 11 * 11
