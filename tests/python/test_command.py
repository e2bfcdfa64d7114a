"""The patchkern command, from the outside. Nothing here depends on how long anything takes."""

import csv
import io
import json
import os
import shlex
import subprocess
import xml.etree.ElementTree as ET
from html.parser import HTMLParser
from pathlib import Path

import pytest

import patchkern

BUILT = Path(patchkern.__file__).parents[2] / "bench" / "patchkern"
COMMAND = Path(os.environ.get("PATCHKERN_COMMAND", BUILT))
TABLE = Path(__file__).parents[2] / "bench" / "layers" / "layers.tsv"
SMALL = "--input 2x6x9x11 --out-channels 10 --kernel 3 --pad 1"
QUICK = "--time 1 --cycles"
NAME = '=1+2 <script>alert("é")</script> & \\ ,;\''

pytestmark = pytest.mark.skipif(not COMMAND.exists(), reason="the command is not built")


def run(words, *more, **environment):
    command = [COMMAND, *shlex.split(words), *more]
    env = os.environ | {"OMP_WAIT_POLICY": "passive"} | environment
    return subprocess.run(command, capture_output=True, text=True, timeout=120, env=env)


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


def test_the_first_example_of_the_help_compares_both_layouts():
    example = next(line for line in output("--help").splitlines() if "--input 1x" in line)
    text = output(example.strip().removeprefix("patchkern") + " --time 5")
    for expected in "nchw", "nhwc", "cold", "packing", "valid zone", "Recommendation":
        assert expected in text
    assert max(map(len, text.splitlines())) <= 100


def test_one_layer_has_every_phase():
    report = json.loads(output(f"bench {SMALL} --time 2 --format json"))
    first, last = report["results"]
    assert (first["layout"], last["layout"]) == ("nchw", "nhwc")
    for phase in "run", "cold", "pack", "first_plan", "plan", "valid_zone", "borders", "to_nchw":
        assert last[f"{phase}_median"] > 0
        assert last[f"{phase}_spread"] >= 0
    assert first["from_nchw_median"] is None
    assert last["weight_bytes"] >= 6 * 10 * 9 * 4
    assert last["gflops"] == pytest.approx(2 * 2 * 99 * 540 / last["run_best"] / 1e9, rel=1e-4)
    advice = {entry["tensors"]: entry for entry in report["recommendations"]}
    converted = last["run_median"] + last["from_nchw_median"] + last["to_nchw_median"]
    assert advice["nchw"]["best_seconds"] == pytest.approx(
        min(first["run_median"], converted), rel=1e-4
    )


@pytest.mark.parametrize(
    "layer",
    [
        SMALL,
        "--input 1x20x13x7 --out-channels 20 --groups 20 --kernel 5x3 --stride 2x1 --pad same",
        "--input 2x6x40 --out-channels 9 --groups 3 --kernel 4 --dilation 3 --pad-before 14",
        "--input 1x3x4x5x6 --out-channels 70 --kernel 2x3x1 --pad-after 1x0x2",
        "--input 1x2x3x4x3x4 --out-channels 3 --kernel 2 --pad 1",
    ],
)
def test_the_baselines_are_right(layer):
    found = results(f"{layer} --peer none --algorithm checked,padded,im2col --layout nchw,nhwc")
    found += results(f"{layer} --peer none --algorithm checked --isa all --layout nchw:nhwc")
    found += results(f"{layer} --peer none --algorithm checked --threads 3 --layout nhwc:nchw")
    assert {row["chosen"] for row in found} == {"checked", "padded", "im2col"}
    assert {row["status"] for row in found} == {"verified"}


@pytest.mark.parametrize(
    "layer",
    [
        f"{SMALL} --layout all",
        f"{SMALL} --type uint8,int8 --zero-point 9",
        f"{SMALL} --type int8 --groups 2",
        f"{SMALL} --groups 2 --stride 2x3 --transposed --output-padding 1x0",
        "--op maxpool --input 1x20x9x9 --kernel 3 --stride 2 --pad 1 --type float32,uint8",
        "--op avgpool --input 1x20x9x9 --kernel 3 --pad 1 --layout all",
        "--op fir --input 1x3x999 --kernel 200 --algorithm all",
        "--op fir --input 1x3x1000 --kernel 31 --stride 3",
    ],
)
def test_every_operator_is_verified_and_so_is_the_peer(layer):
    done = run(f"bench {QUICK} --format json {layer}")
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    for row in report["results"]:
        assert row["status"] == "verified"
        if report["peer"] and row["op"] != "fir":
            assert row["ratio"] == pytest.approx(row["peer_run_best"] / row["run_best"], rel=1e-4)


def test_a_replay_line_gives_the_same_layer_and_variant():
    drawn = listed("--random 13 --seed 5")
    keys = [key for key in drawn[0] if key != "class"] + ["layout", "isa", "threads"]
    for row in results("--random 13 --seed 5 --layout nchw:nhwc --peer none --row 1,8-11"):
        (again,) = results(row["replay"].removeprefix("patchkern bench"))
        assert [again[key] for key in keys] == [row[key] for key in keys]


def test_a_trace_line_replays_its_plan():
    layer = "--input 1x32x20x20 --out-channels 32 --kernel 3 --pad-before 1x2 --layout nchw:nhwc"
    done = run(f"bench {QUICK} --peer none --format json {layer}", PATCHKERN_TRACE="1")
    (row,) = json.loads(done.stdout)["results"]
    (again,) = results(done.stderr.splitlines()[0].removeprefix("patchkern bench"))
    for key in "input", "kernel", "pad_before", "pad_after", "layout", "isa", "chosen":
        assert again[key] == row[key]


def test_random_layers_follow_the_seed_and_cover_the_classes():
    layers = listed("--random 300 --seed 7")
    assert layers[:40] == listed("--random 40 --seed 7") != listed("--random 40 --seed 8")
    assert {row["class"] for row in layers} >= {row["class"] for row in listed("")}
    assert any(int(row["in_channels"]) % 2 for row in layers if row["class"] == "3x3")


def test_the_planner_can_be_compared_with_forced_choices_and_with_cold_weights():
    (row,) = results(f"{SMALL} --kernel 1x3 --layout nhwc --peer forced")
    assert row["peer_chosen"].split()[0] in output("info")
    found = results("--network hifigan_v2 --row 131-134 --layout nhwc --cold --peer direct")
    assert [row["row"] for row in found] == [131, 132, 133, 134]
    assert all(row["ratio"] > 0 and "winograd" not in row["peer_chosen"] for row in found)


def test_the_built_in_table_is_the_file_and_a_list_reads_back(tmp_path):
    with TABLE.open() as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    assert [{key: row[key] for key in expected[0]} for row in listed("")] == expected
    path = tmp_path / "listed.csv"
    path.write_text(output("bench --list --random 26 --class transposed,maxpool,conv3d"))
    assert output("bench --list --table", path) == path.read_text()


def saved(delimiter=",", ending="\n", encoding="utf-8", above=(), change=list, **options):
    lines = TABLE.read_text().splitlines()[:5]
    table = [change(line.split("\t")) for line in lines]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, **options)
    writer.writerows([*above, *table[:3], [], [""] * 14, *table[3:]])
    return text.getvalue().encode(encoding)


@pytest.mark.parametrize(
    "content",
    [
        saved(),
        saved(";", "\r\n", "utf-8-sig"),
        saved("\t", "\r\n", "utf-16"),
        saved(ending="\r").rstrip(),
        saved().replace(b",64,", b",64.0,").replace(b",256,", b",2.56E+02,"),
        saved(quoting=csv.QUOTE_ALL),
        saved(";", above=[["Layers, input, and so on"], []]),
        saved(change=lambda cells: cells[::-1]),
        saved(change=lambda cells: [f" {cell}\N{NO-BREAK SPACE}" for cell in cells] + [""]),
        saved().replace(b"in_channels", b"In Channels").replace(b"stride", b"STRIDES"),
    ],
)
def test_tables_as_spreadsheets_save_them(content, tmp_path):
    path = tmp_path / "layers.csv"
    path.write_bytes(content)
    assert listed("--table", path) == listed("--row 1-4")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved().replace(b"7x7", b"7y7"), "line 2, column 10 (kernel): '7y7' is not"),
        (
            saved(";", "\r\n").replace(b";256;", b";-1;"),
            "line 7, column 7 (out_channels): it is -1",
        ),
        (saved().replace(b"224x224", b""), "line 2, input is missing"),
        (saved().replace(b"3x3\n", b"3x3,4\n"), "line 2, column 15: the header has only 14"),
        (saved().replace(b"stride", b"kernel"), "two columns are named kernel"),
        (saved().replace(b"stem", b"st\xe9m"), "line 2 is not UTF-8"),
        (saved(";").replace(b";64;", b";1.000;"), "may mark thousands"),
        (b"input,kernel\n", "no layers"),
        (b"", "no row is a header"),
    ],
)
def test_a_bad_table_says_where(content, message, tmp_path):
    path = tmp_path / "layers.csv"
    path.write_bytes(content)
    assert message in error("bench --table", path)


def test_a_column_that_is_not_used_is_named(tmp_path):
    path = tmp_path / "layers.csv"
    path.write_bytes(saved().replace(b"stride", b"step"))
    assert "not used: step" in run("bench --list --table", path).stderr


@pytest.mark.parametrize(
    ("descriptor", "flags"),
    [
        ("ic16ih7oc16oh7kh5ph2", "--input 2x16x7x7 --out-channels 16 --kernel 5 --pad 2"),
        ("mb1ic3iw9oc4kw3dw1", "--input 1x3x9 --out-channels 4 --kernel 3 --dilation 2"),
        ("ic2id5oc2od5kd3", "--input 2x2x5x5x5 --out-channels 2 --kernel 3 --pad 1"),
        (
            'g2mb3_ic4oc6_ih8oh4kh3sh2dh0ph0_iw9ow9kw1sw1dw0pw0_n"a:b"',
            "--input 3x4x8x9 --out-channels 6 --groups 2 --kernel 3x1 --stride 2x1 "
            "--pad-after 1x0 --name a:b",
        ),
    ],
)
def test_benchdnn_descriptors(descriptor, flags, tmp_path):
    path = tmp_path / "batch"
    path.write_text(f"# A comment\n--dir=FWD_I {descriptor}\n")
    assert listed("", descriptor) == listed("--benchdnn", path) == listed(flags)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"bench {SMALL} --stride 0", "--stride: it is 0"),
        (f"bench {SMALL} --kernel 3x3x3", "kernel has 3 sizes"),
        (f"bench {SMALL} --kernel 30", "spans 30"),
        (f"bench {SMALL} --groups 4", "4 groups do not divide"),
        (f"bench {SMALL} --layout nchw:hwc", "not one of nchw, nhwc"),
        (f"bench {SMALL} --isa mmx", "portable"),
        (f"bench {SMALL} --random 3", "only one of"),
        (f"bench {SMALL} --report layers.csv", "does not end in .html"),
        (f"bench {SMALL} --report /nowhere/a.html", "No such file"),
        (f"bench {SMALL} --transposed --algorithm im2col --time 1", "did not run"),
        ("bench --input 1x64x56x56 --kernel 3", "--out-channels is missing"),
        ("bench --input 64x4096x99999x99999 --out-channels 8 --kernel 3", "GiB"),
        ("bench --op maxpool --input 1x1x4 --kernel 1e9 --pad 1e9", "terms for an output"),
        ("bench --network resnet51", "not one of resnet50"),
        ("bench --row 150", "only 149 rows"),
        ("bench --table /nowhere.csv", "No such file"),
        ("bench --bogus", "'--bogus' is not an option"),
        ("bench --input", "needs a value"),
        ("bench resnet50", "does not start with a key"),
        ("explain", "one layer"),
        ("tune", "not one of bench"),
    ],
)
def test_errors_name_the_cause_and_exit_non_zero(words, message):
    assert message in error(words)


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


def test_a_name_stays_text(tmp_path):
    page, chart = tmp_path / "a.html", tmp_path / "a.svg"
    (row, _) = results(f"{SMALL} --report {page} --chart {chart} --name", NAME)
    assert row["name"] == NAME
    parsed = Page(page.read_text())
    assert parsed.tags.count("svg") >= 2
    assert not {"script", "link", "img"} & set(parsed.tags)
    assert not {"src", "href"} & parsed.attributes
    assert any(NAME in words for words in parsed.words)
    assert NAME[:30] in "".join(ET.parse(chart).getroot().itertext())
    (row, _) = rows(output(f"bench {SMALL} {QUICK} --format csv --name", NAME))
    assert row["name"] == "'" + NAME


def test_google_benchmarks_flags_and_json():
    flags = "--benchmark_format=json --benchmark_min_time=0.001 --benchmark_repetitions=2"
    report = json.loads(output(f"bench {SMALL} {flags} --benchmark_filter=nhwc --peer direct"))
    runs = [run for run in report["benchmarks"] if run["run_type"] == "iteration"]
    assert [run["name"].split("/")[5] for run in runs] == ["patchkern"] * 2 + ["direct"] * 2
    assert all("/nhwc/" in run["name"] and run["FLOP/s"] > 0 for run in runs)


def test_explain_shows_the_patch_and_the_plan():
    text = output("explain --input 1x4x4x5 --out-channels 4 --kernel 3 --pad 1 --layout nhwc")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    for expected in "zone strides 3, 1", "0 -1, -1 -24", "4 valid . 1..3 x 1..4 0..3 x 0..3 9 6":
        assert expected in lines
    start = lines.index("0 a b b b c")
    assert lines[start + 1 : start + 4] == ["1 d . . . f", "d . . . f", "3 g h h h i"]
    assert "winograd" in text
    assert "k2" in output(f"explain {SMALL} --transposed --kernel 4 --stride 2")


def test_info_names_the_algorithms_and_follows_the_environment():
    assert "conv: auto direct " in output("info")
    assert "portable, from PATCHKERN_ISA" in run("info", PATCHKERN_ISA="portable").stdout
    assert "portable" in error("info", PATCHKERN_ISA="mmx")


def test_binding_openmp_threads_hides_no_core():
    cores = len(os.sched_getaffinity(0))
    assert f", {cores} core" in run("info", OMP_PROC_BIND="true").stdout
