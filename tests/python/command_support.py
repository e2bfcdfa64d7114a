"""Runs the patchkern command, and reads what it writes."""

import csv
import io
import json
import os
import shlex
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

import patchkern

BUILT = Path(patchkern.__file__).parents[2] / "bench" / "patchkern"
COMMAND = Path(os.environ.get("PATCHKERN_COMMAND", BUILT))
SMALL = "--input 2x6x9x11 --out-channels 10 --kernel 3 --pad 1"
QUICK = "--time 1 --cycles"

needs_command = pytest.mark.skipif(not COMMAND.exists(), reason="the command is not built")


def run(words, *more, piped="", **environment):
    command = [COMMAND, *shlex.split(words), *more]
    env = os.environ | {"OMP_WAIT_POLICY": "passive"} | environment
    return subprocess.run(
        command, input=piped, capture_output=True, text=True, timeout=120, env=env
    )


def output(words, *more):
    done = run(words, *more)
    assert done.returncode == 0, done.stderr
    return done.stdout


def error(words, *more, **environment):
    done = run(words, *more, **environment)
    assert done.returncode == 1
    return done.stderr


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def listed(words, *more):
    return rows(output(f"bench --list {words}", *more))


def results(words, *more):
    return json.loads(output(f"bench {QUICK} --format json {words}", *more))["results"]


def table_file(folder, text):
    path = folder / "layers.csv"
    path.write_bytes(text.encode())
    return path


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.words = [], set(), []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.words.append(data)
