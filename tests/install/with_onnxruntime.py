"""Runs the README's ONNX example on an installed package, and watches its session."""

import re
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import onnxruntime
import readme

import patchkern.onnxruntime as plugin

readme.write_model(".")
make_session, made = plugin.session, []

with tempfile.NamedTemporaryFile() as profile:

    def watched_session(model, *arguments, **keywords):
        session = mock.Mock(wraps=make_session(model, *arguments, profile=profile.name, **keywords))
        made.append((model, session))
        return session

    with mock.patch.object(plugin, "session", watched_session):
        exec(readme.example("patchkern.onnxruntime"), {})
    assert profile.read(), "the plugin ran no step of the example"

    ((model, session),) = made
    plain = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names, feeds = session.run.call_args.args
    random = np.random.default_rng(0)
    noise = {name: random.standard_normal(x.shape, x.dtype) for name, x in feeds.items()}
    for inputs in feeds, noise:
        for got, want in zip(session.run(names, inputs), plain.run(names, inputs), strict=True):
            assert got.shape == want.shape
            assert np.linalg.norm(got - want) <= 1e-5 * np.linalg.norm(want)

assert not re.search(r"/lib[gi]?omp", Path("/proc/self/maps").read_text()), "OpenMP was loaded"
