"""A child forked while another thread is in the library can use the same objects."""

import itertools
import os
import signal
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

import patchkern as pk

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded")

FORKS = 10


def passes_in_child(check):
    child = os.fork()
    if child == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(not check())
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def repeating(action):
    """Another thread has done the action once, and does it again and again."""
    begun, stop = threading.Event(), threading.Event()

    def repeat():
        while not stop.is_set():
            try:
                action()
            finally:
                begun.set()

    thread = threading.Thread(target=repeat)
    thread.start()
    begun.wait()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_while_another_thread_plans():
    conv = pk.Conv(np.ones((32, 32, 3, 3)), threads=2, algorithm="winograd")
    sizes = itertools.cycle(range(8, 80))
    x = np.ones((1, 32, 90, 7), np.float32)
    with repeating(lambda: conv.plan(np.empty((1, 32, 20, next(sizes)), np.float32))):
        for _ in range(FORKS):
            assert passes_in_child(lambda: np.allclose(conv(x), 288, rtol=1e-4))


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: pk.Fir(np.ones(9), algorithm="direct"), (-1,)),
        (lambda: pk.Conv(np.ones((1, 1, 9))).stream(block=256, algorithm="direct"), (1, 1, -1)),
    ],
    ids=["fir", "stream"],
)
def test_while_another_thread_filters(make, shape):
    """The child finds the history of a whole number of chunks."""
    moving_sum = make()
    chunk = np.arange(1 << 19, dtype=np.float32).reshape(shape)
    silence = np.zeros(1, np.float32).reshape(shape)
    with repeating(lambda: moving_sum(chunk)):
        for _ in range(FORKS):
            assert passes_in_child(lambda: moving_sum(silence).item() == chunk[..., -8:].sum())


@pytest.mark.plugin
def test_while_another_thread_registers_the_plugin(monkeypatch):
    import patchkern.onnxruntime as plugin

    inside = threading.Event()
    devices = plugin.ort.get_ep_devices()

    def slow_devices():
        inside.set()
        time.sleep(0.1)
        return devices

    monkeypatch.setattr(plugin.ort, "get_ep_devices", slow_devices)
    thread = threading.Thread(target=plugin.register)
    thread.start()
    inside.wait()
    assert passes_in_child(lambda: plugin.register() is None)
    thread.join()
