"""A convolution or a graph, on a signal that comes in chunks."""

from . import _core


class Stream(_core.Stream):
    """What Conv.stream() and Program.stream() return. One thread at a time may use it.

    Time is the last axis. ``stream(chunk, out=None)`` takes any number of frames, and returns the
    outputs that they complete. ``stream.flush(out=None)`` ends the signal, returns the rest, and
    resets. Joined, the results are those for the whole signal. A signal's first chunk fixes its
    other dims. ``out`` may have more frames than are needed; the result is then a view of its first
    ones. A graph takes a chunk for each input, and gives a tuple where its Program does.
    """

    __slots__ = ()
