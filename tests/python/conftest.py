"""Skips the tests of ONNX Runtime's plugin where it was not built."""

import pytest


def pytest_runtest_setup(item):
    if item.get_closest_marker("plugin"):
        import patchkern.onnxruntime

        try:
            patchkern.onnxruntime.register()
        except ImportError as error:
            pytest.skip(str(error))
