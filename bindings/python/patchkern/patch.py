"""The geometry of a sliding window: its taps, its zones and the scanners that walk them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self, TypeAlias, overload

from . import _core
from ._arguments import Padding, PerAxis
from ._immutable import Immutable

Ints: TypeAlias = tuple[int, ...]
Box: TypeAlias = tuple[tuple[int, int], ...]
"""A half-open (begin, end) pair for each axis."""

_PADDING_NAMES = ("explicit", "valid", "same_upper", "same_lower", "pool_floor", "pool_ceil")


def _as_tuple(values: PerAxis) -> Ints:
    return tuple(values) if isinstance(values, Iterable) else (values,)


def _begins_and_ends(box: Iterable[tuple[int, int]]) -> tuple[Ints, Ints]:
    pairs = list(box)
    return tuple(begin for begin, _ in pairs), tuple(end for _, end in pairs)


class PatchSpec(NamedTuple):
    """What a patch was made from, with the defaults filled in."""

    input_shape: Ints
    input_inner_stride: int
    output_inner_stride: int
    kernel_shape: Ints
    strides: Ints
    dilations: Ints
    padding: str


class ZoneScanner(NamedTuple):
    """One output of a zone, and the line that it lies on."""

    output_coords: Ints
    output_offset: int
    input_center_offset: int
    inner_loop_axis: int
    inner_loop_output_range: tuple[int, int]
    inner_loop_len: int
    inner_loop_output_stride: int
    inner_loop_input_full_stride: int


@dataclass(frozen=True)
class Zone:
    """A box of outputs that all have the same live taps: the box `tap_ranges` of the kernel."""

    _handle: _core.Patch = field(repr=False, compare=False)
    id: int
    coords: Ints
    valid: bool
    input_zone_offset: int
    output_zone_offset: int
    output_ranges: Box
    output_shape: Ints
    tap_ranges: Box
    tap_count: int

    @cached_property
    def values_offsets(self) -> list[tuple[int, int]]:
        """Each live tap's number, and its offset from the center."""
        return list(zip(*self._handle.zone_taps(self.id), strict=True))

    def visit_output(self, visit: Callable[[ZoneScanner], object], by_line: bool = False) -> None:
        """Calls `visit` for each output of the zone, or only for the first of each line."""
        box = _begins_and_ends(self.output_ranges)
        self._handle.scan_zone(*box, lambda *fields: visit(ZoneScanner(*fields)), by_line)


class Scanner(NamedTuple):
    """One output of a patch. `input_coords` are those of its center."""

    zone: Zone
    output_coords: Ints
    output_offset: int
    input_coords: Ints
    input_center_offset: int

    @property
    def zone_id(self) -> int:
        return self.zone.id

    @property
    def zone_coords(self) -> Ints:
        return self.zone.coords

    def valid_count(self) -> int:
        """The number of live taps."""
        return self.zone.tap_count

    def valid_offsets(self) -> list[int]:
        """The input offsets that the live taps read."""
        return [offset for _, offset in self.valid_offsets_with_indexes()]

    def valid_offsets_with_indexes(self) -> list[tuple[int, int]]:
        """Each live tap's number, and the input offset that it reads."""
        return [(tap, self.input_center_offset + at) for tap, at in self.zone.values_offsets]


class Zones(Sequence[Zone]):
    """A patch's zones in row-major order, each made when it is asked for."""

    def __init__(self, handle: _core.Patch, count: int) -> None:
        self._handle = handle
        self._ids = range(count)

    def __len__(self) -> int:
        return len(self._ids)

    @overload
    def __getitem__(self, index: int) -> Zone: ...
    @overload
    def __getitem__(self, index: slice) -> list[Zone]: ...
    def __getitem__(self, index: int | slice) -> Zone | list[Zone]:
        if isinstance(index, slice):
            return [self[i] for i in self._ids[index]]
        return Zone(self._handle, *self._handle.zone(self._ids[index]))

    def __repr__(self) -> str:
        return f"<{len(self)} zones>"


class Patch(Immutable):
    """A window that slides over a plane whose spatial sizes are `input_shape`.

    Taps are numbered row-major over the kernel, and a tap is live when it reads inside the input.
    The center of output o is the input coordinate o * stride. Offsets count elements.

    Planes are dense, with neighbours on the last axis an inner stride apart (1, or the channel
    count when channels are last), unless storage strides give one signed stride per axis.
    """

    rank: int
    pad_before: Ints
    pad_after: Ints
    padded: bool
    """Whether some output has a dead tap."""
    output_shape: Ints
    data_field_min_max: tuple[tuple[int, int], ...]
    op_strides_times_input_storage_strides: Ints
    valid_output_zone: Box
    invalid_output_zones: list[Box]
    valid_zone_id: int | None
    zone_strides: Ints
    input_storage_strides: Ints
    output_storage_strides: Ints
    spec: PatchSpec
    zones: Zones
    _handle: _core.Patch
    _arguments: tuple[Any, ...] | None

    def __init__(
        self,
        input_shape: PerAxis,
        kernel: PerAxis,
        *,
        stride: PerAxis = 1,
        dilation: PerAxis = 1,
        padding: Padding = 0,
        ceil_mode: bool = False,
        input_inner_stride: int | None = None,
        output_inner_stride: int | None = None,
        input_storage_strides: Sequence[int] | None = None,
        output_storage_strides: Sequence[int] | None = None,
    ) -> None:
        window = (_as_tuple(input_shape), kernel, stride, dilation, padding, ceil_mode)
        inner = (input_inner_stride, output_inner_stride)
        self.__setstate__((*window, *inner, input_storage_strides, output_storage_strides))

    def __getstate__(self) -> tuple[Any, ...]:
        if self._arguments is None:
            raise TypeError("a plan's Patch cannot be pickled; plan again to get it")
        return self._arguments

    def __setstate__(self, arguments: tuple[Any, ...]) -> None:
        self._wrap(_core.Patch(*arguments), arguments)

    def _wrap(self, handle: _core.Patch, arguments: tuple[Any, ...] | None = None) -> Self:
        fields = handle.fields()
        spec = handle.spec()
        fields["spec"] = PatchSpec._make((*spec[:-1], _PADDING_NAMES[spec[-1]]))
        fields["zones"] = Zones(handle, fields.pop("zone_count"))
        vars(self).update(fields, _handle=handle, _arguments=arguments)
        return self

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a Patch is read-only, so {name} cannot be set")

    def __repr__(self) -> str:
        return f"<Patch of {self.spec}, with output {self.output_shape} in {len(self.zones)} zones>"

    @cached_property
    def data_field(self) -> list[Ints]:
        """Each tap's coordinates from the center."""
        return self._handle.data_field()

    @cached_property
    def standard_layout_data_field(self) -> list[int]:
        """Each tap's offset from the center."""
        return self._handle.tap_offsets()

    def valid_zone(self) -> Zone | None:
        """The zone where every tap is live."""
        return None if self.valid_zone_id is None else self.zones[self.valid_zone_id]

    def zones_in(self, box: Iterable[tuple[int, int]]) -> list[Zone]:
        """The zones that meet a box of outputs, in the order of their ids, each clipped to the box.

        The box has a (begin, end) pair for each axis. Any part of it outside the output is ignored.
        """
        return [Zone(self._handle, *each) for each in self._handle.zones_in(*_begins_and_ends(box))]

    def centers_offsets(self) -> list[int]:
        """The offset of each output's center, in row-major order."""
        return self._handle.centers_offsets()

    def at(self, coords: PerAxis) -> list[int | None]:
        """The input offset that each tap of that output reads; None for a dead tap."""
        return self.at_hint(coords, None)

    def at_hint(self, coords: PerAxis, hint: bool | None) -> list[int | None]:
        """As `at`. A hint of True vouches that every tap is live, and False has each checked."""
        return self._handle.at(_as_tuple(coords), 0 if hint is None else 1 if hint else 2)

    def global_offset_for(self, coords: PerAxis, tap: int) -> int | None:
        """As `at`, for one tap."""
        return self._handle.offset_for(_as_tuple(coords), tap)

    def visit_output(self, visit: Callable[[Scanner], object]) -> None:
        """Calls `visit` for each output, in row-major order."""
        zone = lru_cache(maxsize=64)(self.zones.__getitem__)
        self._handle.scan(lambda zone_id, *fields: visit(Scanner(zone(zone_id), *fields)))
