"""Convolution of a signal that comes in chunks."""

from . import _core


class Stream(_core.Stream):
    """What Conv.stream() returns. Time is the last axis, and one thread at a time may use it.

    ``stream(chunk, out=None)`` takes any number of frames, and returns the outputs that they
    complete. ``stream.flush(out=None)`` ends the signal, returns the rest, and resets. Joined, the
    results are ``conv(whole signal)``. A signal's first chunk fixes its other dims. ``out`` may
    have more frames than are needed; the result is then a view of its first ones.
    """

    __slots__ = ()
