"""The patchkern command, from the outside. Nothing here depends on how long anything takes."""

import csv
import io
import json
import re
import shlex
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest
from command_support import (
    QUICK,
    SMALL,
    Page,
    error,
    listed,
    needs_command,
    output,
    results,
    rows,
    run,
    table_file,
)

TABLE = Path(__file__).parents[2] / "bench" / "layers" / "layers.tsv"
BRIEFLY = "--benchmark_min_time=0.001"
NAME = '=1+2 <script>alert("é")</script> & \\ ,;\''

pytestmark = needs_command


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


@pytest.mark.parametrize("flags", ["", "--type uint8 --zero-point 9", "--cold"])
def test_inputs_with_zeros_are_verified_and_replayed(flags):
    for row in results(f"--input 1x64x9x9 --out-channels 64 --kernel 1 --zeros 0.8 {flags}"):
        assert (row["status"], row["zeros"]) == ("verified", 0.8)
        assert "--zeros 0.8" in row["replay"]


def test_a_simulation_of_many_cores_is_labelled_as_one():
    assert "a simulation of 5 cores" in output(f"bench {SMALL} {QUICK} --shares 5")
    for row in results(f"{SMALL} --shares 5"):
        assert row["simulated_shares"] == 5
        assert row["simulated_efficiency"] > 0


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
        saved().replace(b",0,1,", b",0.0,1.0,"),
        saved(quoting=csv.QUOTE_ALL),
        saved(above=[["g2 results"], ["--- layers ---"]]),
        saved(above=[["--- layers ---"]]),
        saved(";", above=[["Layers, input, and so on"], []]),
        saved(change=lambda cells: cells[::-1]),
        saved(change=lambda cells: [f" {cell}\N{NO-BREAK SPACE}" for cell in cells] + [""]),
        saved().replace(b"in_channels", b"In Channels").replace(b"stride", b"STRIDES"),
    ],
)
def test_tables_as_spreadsheets_save_them(content, tmp_path):
    path = tmp_path / "layers.csv"
    path.write_bytes(content)
    assert listed("--table", path) == listed("", path) == listed("--row 1-4")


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
        (saved().replace(b"7x7", b"(7, 7)"), "line 2, column 10 (kernel): '(7' has no closing"),
        (saved().replace(b"7x7", b'"7,7"'), "'7,7' is not a whole number"),
        (saved(";").replace(b"7x7", b"(7,,7)"), "sizes in brackets"),
        (saved(";").replace(b"7x7", b"(7, 7]"), "sizes in brackets"),
        (saved(";").replace(b"7x7", b"()"), "sizes in brackets"),
        (saved(";").replace(b"7x7", b"(1, 1, 1, 1, 1)"), "sizes in brackets"),
        (saved(";").replace(b";64;", b";(64, 64);"), "is not 1 number"),
        (saved().replace(b"stem", b"st\xe9m"), "line 2 is not UTF-8"),
        (saved(";").replace(b";64;", b";1.000;"), "may mark thousands"),
        (b"input,kernel\n", "no layers"),
        (b"", "it is empty"),
        (b"Some notes\n", "no row is a header"),
        (
            b"name,input,kernel,in_channels,out_channels\na,9,3,4,4\nTotal,9,3,4,4",
            "line 3, a row of totals",
        ),
    ],
)
def test_a_bad_table_says_where(content, message, tmp_path):
    path = tmp_path / "layers.csv"
    path.write_bytes(content)
    assert message in error("bench --table", path) == error("bench", path)


def named_rows(names, column, delimiter, ending):
    """A table with these texts, as they are, in a column of names at that place."""
    table = [["input", "in_channels", "out_channels", "kernel"]]
    table += [["9x9", "4", str(1 + i), "3"] for i in range(len(names))]
    for cells, name in zip(table, ["name", *names], strict=True):
        cells.insert(column, name)
    return ending.join(map(delimiter.join, table)) + ending


SHEETS = [(0, ",", "\n"), (2, "\t", "\r\n"), (4, ";", "\r"), (4, ",", "\r\n")]


@pytest.mark.parametrize("sheet", SHEETS)
@pytest.mark.parametrize(
    "names",
    [
        ["a", '"stem" conv', "c", "d"],
        ["a", '"stem" conv', "c", '"d"', "e"],
        ["a", '"stem', "c", "d"],
        ["a", '"stem', '"c"', "d"],
        ["a", '"stem""', "c"],
        ["a", '"', '"', "d"],
    ],
)
def test_a_stray_quote_loses_no_row(names, sheet, tmp_path):
    path = table_file(tmp_path, named_rows(names, *sheet))
    assert "line 3, a quote opens a cell" in error("bench --list --table", path)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('input,in_channels,out_channels,kernel,name,stride\n9,4,4,3,"a" b,"2"\n', 2),
        ('input,in_channels,out_channels,kernel,name,stride\n\n9,4,4,3,"a" b,2', 3),
        ('input,in_channels,out_channels,kernel,"my" notes\n9,4,4,3,"a"\n9,4,4,3,b\n', 1),
        ('"Our" layers\ninput,in_channels,out_channels,kernel\n9,4,4,3\n', 1),
        ('name,input,in_channels,out_channels,kernel\n"a" b,9,4,4,3\n', 2),
    ],
)
def test_a_stray_quote_loses_no_cell_and_no_header(text, line, tmp_path):
    path = table_file(tmp_path, text)
    assert f"line {line}, a quote opens a cell" in error("bench --list --table", path)


@pytest.mark.parametrize("sheet", SHEETS)
def test_quotes_that_lose_nothing_are_read(sheet, tmp_path):
    names = {
        '3" disk': '3" disk',
        '"""stem"" conv"': '"stem" conv',
        '"one, two;\t""three"", four, five,\nsix"': 'one, two;\t"three", four, five,\nsix',
        '"a "b" on\ntwo lines"': 'a "b" on\ntwo lines',
        '"a "b" c"': 'a "b" c',
        '"the "big" one, really"': 'the "big" one, really',
    }
    path = table_file(tmp_path, named_rows(list(names), *sheet))
    assert [row["name"] for row in listed("--table", path)] == list(names.values())


@pytest.mark.parametrize(
    ("cell", "sizes"),
    [
        ("(3, 5)", "3x5"),
        ("[3,5,1]", "3x5x1"),
        ("( 3 , 5, )", "3x5"),
        ("(3,)", "3"),
        ("[3 5 1 2]", "3x5x1x2"),
        ("[3. 5.]", "3x5"),
    ],
)
def test_sizes_as_python_prints_them(cell, sizes, tmp_path):
    text = f'input,kernel,in_channels,out_channels,padding\n"{cell}","{cell}",[4],4,valid\n'
    expected = listed(f"--input 1x4x{sizes} --out-channels 4 --kernel {sizes}")
    assert listed("--table", table_file(tmp_path, text)) == expected
    assert listed(f"--input 1x4x{sizes} --out-channels 4 --kernel", cell) == expected


@pytest.mark.parametrize("length", [128, 401, 5000])
def test_long_names_are_kept_whole(length, tmp_path):
    name = "é" * (length // 2) + "x" * (length % 2)
    header = "name,network,class,input,in_channels,out_channels,kernel\n"
    text = header + "".join(f"{name},{name}{i},{name},9x9,4,4,3\n" for i in range(2))
    path, page, chart = table_file(tmp_path, text), tmp_path / "a.html", tmp_path / "a.svg"
    for found in listed("--table", path), results("--layout nhwc --table", path):
        assert [(row["name"], row["network"], row["class"]) for row in found] == [
            (name, f"{name}{i}", name) for i in range(2)
        ]
    assert len(listed(f"--network {name}1 --table", path)) == 1
    (row,) = listed("", f'ic4ih9oc4kh3n"{name}*3"')
    assert (row["name"], row["count"]) == (name, "3")
    shown = output(f"bench {QUICK} --report {page} --chart {chart} --table", path)
    assert shown.count("4>4 9x9 k3") == 2
    assert "4>4 9x9 k3" in "".join(Page(page.read_text()).words)
    ET.parse(chart)
    report = json.loads(output(f"bench {BRIEFLY} --benchmark_format=json --table", path))
    names = [run["name"] for run in report["benchmarks"]]
    assert len(set(names)) == len(names) >= 4


def test_a_column_that_is_not_used_is_named(tmp_path):
    path = tmp_path / "layers.csv"
    path.write_bytes(saved().replace(b"stride", b"step"))
    assert "not used: step" in run("bench --list --table", path).stderr


@pytest.mark.parametrize(
    ("descriptor", "flags"),
    [
        ("ic16ih7oc16oh7kh5ph2", "--input 2x16x7x7 --out-channels 16 --kernel 5 --pad 2"),
        ("mb1ic3iw9oc4kw3dw1", "--input 1x3x9 --out-channels 4 --kernel 3 --dilation 2"),
        ("ic2ih9oc2oh5kh3phdh1", "--input 2x2x9x9 --out-channels 2 --kernel 3 --dilation 2"),
        ("ic2iw9oc2kw3sh1ph0dh0", "--input 2x2x9 --out-channels 2 --kernel 3"),
        ("ic2iw4oc2ow9kw3pw2", "--input 2x2x4 --out-channels 2 --kernel 3 --pad 2 --pad-after 5"),
        ("ic1iw5000000000oc1kw3", "--input 2x1x5000000000 --out-channels 1 --kernel 3"),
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


ONE, TWO = "mb3ic4ih9oc5kh3", 'g2ic6iw20oc8kw5n"b c"'


def batch_file(folder, text, name="batch"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.mark.parametrize(
    "text",
    [
        f"--attr-post-ops=, \\\n    sum:0.5,\\\n    relu\n{ONE}\n{TWO}\n",
        f"--dt=f32, \\\r\n# why\r\n\r\n  bf16 {ONE} # one\r\n{TWO}",
        f"--dir=FWD_I \\\n {ONE} \\\n {TWO} \\\n --reset \\",
        f"--dir=FWD_I\\\n {ONE}\\\n {TWO}",
        f"mb3_\\\n  ic4ih9_ \\\n  oc5kh3\n{TWO}",
        f'-v2 --skip-impl="ref, gemm" --mb=7 --mb= {ONE} --mb=8,9 --reset {TWO}',
        f'{ONE}n" {TWO}',
    ],
)
def test_batch_files_as_benchdnn_takes_them(text, tmp_path):
    path = batch_file(tmp_path, text)
    assert listed("--benchdnn", path) == listed("", path) == listed("", ONE, TWO)


def test_each_batch_size_gives_a_layer(tmp_path):
    path = batch_file(tmp_path, f"--mb=1,4 {ONE} {TWO}\n--mb=0, \\\n 5 {ONE}")
    found = [(row["in_channels"], row["batch"]) for row in listed("--benchdnn", path)]
    assert found == [("4", "1"), ("4", "4"), ("6", "1"), ("6", "4"), ("4", "3"), ("4", "5")]


def test_batch_files_include_others(tmp_path):
    shapes = batch_file(tmp_path, f"{ONE}\n", "inner/shapes")
    batch_file(tmp_path, "--batch=shapes --mb=6", "inner/set")
    path = batch_file(tmp_path, f'--mb=5 --batch=inner/set\n--batch="{shapes}"')
    assert [row["batch"] for row in listed("--benchdnn", path)] == ["5", "6"]
    assert listed("", path) == listed("--benchdnn", path)
    for text, message in [
        (f"{ONE}\n\nic4\n", f"patchkern: {shapes}: line 3, descriptor 'ic4'"),
        ("\n--batch=gone\n", "line 2, option '--batch=gone': there is no such file"),
        ("--batch=set", "does one include itself?"),
    ]:
        shapes.write_text(text)
        assert message in error("bench --list --benchdnn", path)


def test_files_and_descriptors_mix_as_arguments(tmp_path):
    text = output("bench --list", TWO)
    table = batch_file(tmp_path, text, "mb1ic4.txt")
    batch = batch_file(tmp_path, f"# batch, input, kernel\n{ONE}\n", "shapes.csv")
    assert listed("", batch, table, ONE) == listed("", ONE, TWO, ONE)
    for piped in text, TWO:
        assert run("bench --list -", piped=piped).stdout == text
    assert output("explain --row 2", batch, table) == output("explain", TWO)
    assert "a table takes no --transposed" in error("bench --transposed", table)


@pytest.mark.parametrize("words", ["bench", "explain", "bench --table", "bench --benchdnn"])
def test_a_model_gets_the_line_that_lists_its_layers(words, tmp_path):
    for name in "net.onnx", "Bob's net.ONNX":
        path = batch_file(tmp_path, "\b\0", name)
        line = shlex.split(error(words, path).split("run: ")[1])
        assert line[:5] == ["python", "-m", "patchkern", str(path), "--layers"]
    assert "export it to ONNX" in error(words, batch_file(tmp_path, "PK\0", "net.pt"))


def test_an_option_that_is_not_used_is_named(tmp_path):
    path = batch_file(tmp_path, f"--dir=BWD_D --mb=1 --dt=u8 {ONE} --reset --dir=FWD_I {TWO}")
    assert run("bench --list --benchdnn", path).stderr.endswith("not used: --dir, --dt\n")


@pytest.mark.parametrize(
    ("descriptor", "flags"),
    [
        ("ic6ih20oc3oh85kh9sh4ph0", "--input 2x6x20x20 --kernel 9 --stride 4"),
        ("ic6ih20oc3oh85kh9sh4", "--input 2x6x20x20 --kernel 9 --stride 4"),
        ("ic6iw9oc3ow18kw3sw2pw1", "--input 2x6x9 --kernel 3 --stride 2 --pad 1 --pad-after 0"),
        ("ic6iw9oc3ow18kw1sw2pw0", "--input 2x6x9 --kernel 1 --stride 2 --output-padding 1"),
        ("ic6id4oc3od8kd2sd2pd0", "--input 2x6x4x4x4 --kernel 2 --stride 2"),
        ("ic6ih9oc3oh11kh3ph1dh1", "--input 2x6x9x9 --kernel 3 --dilation 2 --pad 1"),
        ("ic6iw9oc3ow5kw3pw3", "--input 2x6x9 --kernel 3 --pad 3"),
    ],
)
def test_a_transposed_descriptor_is_never_taken_for_a_forward_one(descriptor, flags, tmp_path):
    expected = listed(f"{flags} --out-channels 3 --transposed")
    path = batch_file(tmp_path, f"# shapes\n{descriptor}\n")
    assert "add --transposed" in error("bench --list --benchdnn", path)
    assert listed("--transposed --benchdnn", path) == listed("--transposed", descriptor) == expected
    assert listed("--benchdnn", batch_file(tmp_path, f"--deconv --reset {descriptor}")) == expected
    assert {row["status"] for row in results("--transposed", descriptor)} == {"verified"}


def test_a_forward_descriptor_may_have_any_padding_when_it_says_so(tmp_path):
    descriptor = "ic6iw9oc3ow18kw1sw2pw0"
    expected = listed("--input 2x6x9 --out-channels 3 --kernel 1 --stride 2 --pad-after 26")
    assert listed("--no-transposed", descriptor) == expected
    assert listed("--benchdnn", batch_file(tmp_path, f"--conv {descriptor}")) == expected


PAST_LIMITS = """network,op,batch,in_channels,out_channels,input,kernel,pad
net,conv,64,4096,8,99999x99999,3,0
net,conv,1,4,4,9x9,3,1
net,maxpool,1,1,1,4,1e9,1e9
net,conv,1,4,8,9x9,3,1
net,conv,1,1,1,2000x2000,1001,0
"""


@pytest.mark.parametrize("flags", ["--cycles", "--cold", "--detail", "--peer forced"])
def test_a_row_past_a_limit_stops_no_other(flags, tmp_path):
    path = table_file(tmp_path, PAST_LIMITS)
    done = run(f"bench --time 1 --format json {flags} --table", path)
    report = json.loads(done.stdout)
    assert done.returncode == 1
    assert [row["status"] for row in report["results"][::2]] == [
        "verified" if row % 2 else "declined" for row in range(5)
    ]
    lines = done.stderr.splitlines()
    for line, row, reason in zip(lines, [1, 3, 5], ["GiB", "terms", "operations"], strict=False):
        assert f"row {row} " in line
        assert reason in line
    assert lines[3:] == ["patchkern: 3 of 5 layers did not run"]
    assert {(total["layers"], total["left_out"]) for total in report["networks"]} == {(2, 3)}
    assert {entry["best"] for entry in report["recommendations"]} == {None}


def test_every_report_shows_the_rows_that_did_not_run(tmp_path):
    path, page = table_file(tmp_path, PAST_LIMITS), tmp_path / "a.html"
    done = run(f"bench {QUICK} --report {page} --table", path)
    assert done.returncode == 1
    for text in done.stdout, page.read_text():
        assert text.count("declined: it ") == 6
        assert "2 of 5" in text
        assert not re.search(r"\b(nan|inf)\b", text)
    done = run(f"bench {BRIEFLY} --benchmark_format=csv --peer direct --layout nhwc --table", path)
    assert done.returncode == 1
    assert [bool(row["FLOP/s"]) for row in rows(done.stdout)] == [i % 4 > 1 for i in range(10)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"bench {SMALL} --stride 0", "--stride: it is 0"),
        (f"bench {SMALL} --kernel 3x3x3", "kernel has 3 sizes"),
        (f"bench {SMALL} --kernel 30", "spans 30"),
        (f"bench {SMALL} --groups 4", "4 groups do not divide"),
        (f"bench {SMALL} --layout nchw:hwc", "not one of nchw, nhwc"),
        (f"bench {SMALL} --zeros 55", "not a fraction"),
        (f"bench {SMALL} --shares 999", "at most 256"),
        (f"bench {SMALL} --isa mmx", "portable"),
        (f"bench {SMALL} --random 3", "only one of"),
        (f"bench {SMALL} --report layers.csv", "does not end in .html"),
        (f"bench {SMALL} --report /nowhere/a.html", "No such file"),
        (f"bench {SMALL} --transposed --algorithm im2col --time 1", "did not run"),
        ("bench --input 1x64x56x56 --kernel 3", "--out-channels is missing"),
        ("bench --input 64x4096x99999x99999 --out-channels 8 --kernel 3", "GiB"),
        ("bench --op maxpool --input 1x1x4 --kernel 1e9 --pad 1e9", "terms for an output"),
        (f"bench {SMALL} --kernel 1 --algorithm winograd {BRIEFLY}", "did not run"),
        (f"bench {SMALL} --benchmark_format=xml", "has a bad value"),
        ("bench --transposed --random 3", "only one of"),
        ("bench --network resnet51", "not one of resnet50"),
        ("bench --row 150", "only 149 rows"),
        ("bench --table /nowhere.csv", "No such file"),
        ("bench --bogus", "'--bogus' is not an option"),
        ("bench --input", "needs a value"),
        ("bench resnet50", "needs --network"),
        ("bench ic4ih9oc4kx3", "does not start with a key"),
        ("bench ic4ih9nconv1/3x3.a", "descriptor 'ic4ih9nconv1/3x3.a'"),
        ("bench gone.csv", "gone.csv: No such file"),
        ("bench gone.onnx", "gone.onnx: No such file"),
        ("bench mb1_resnet.csv", "mb1_resnet.csv: No such file"),
        ("bench ic16.txt", "ic16.txt: No such file"),
        ("explain inputs/shapes_gone", "shapes_gone: No such file"),
        ("bench /", "Is a directory"),
        ("bench -", "the standard input: it is empty"),
        ("explain", "one layer"),
        ("tune", "not one of bench"),
    ],
)
def test_errors_name_the_cause_and_exit_non_zero(words, message):
    assert message in error(words)


def test_a_name_stays_text(tmp_path):
    page, chart = tmp_path / "a.html", tmp_path / "a.svg"
    (row, _) = results(f"{SMALL} --report {page} --chart {chart} --name", NAME)
    assert row["name"] == NAME
    parsed = Page(page.read_text())
    assert parsed.tags.count("svg") >= 2
    assert not {"script", "link", "img"} & set(parsed.tags)
    assert not {"src", "href"} & parsed.attributes
    assert any(NAME in words for words in parsed.words)
    drawn = "".join(ET.parse(chart).getroot().itertext())
    assert NAME[:12] in drawn  # a chart leaves out the middle of a long name
    assert NAME[-12:] in drawn
    (row, _) = rows(output(f"bench {SMALL} {QUICK} --format csv --name", NAME))
    assert row["name"] == "'" + NAME


def test_google_benchmarks_flags_and_json():
    flags = "--benchmark_format=json --benchmark_min_time=0.001 --benchmark_repetitions=2"
    report = json.loads(output(f"bench {SMALL} {flags} --benchmark_filter=nhwc --peer direct"))
    runs = [run for run in report["benchmarks"] if run["run_type"] == "iteration"]
    assert [run["name"].split("/")[5] for run in runs] == ["patchkern"] * 2 + ["direct"] * 2
    assert all("/nhwc/" in run["name"] and run["FLOP/s"] > 0 for run in runs)


@pytest.mark.parametrize(
    "variables",
    [
        {"BENCHMARK_REPETITIONS": "3"},
        {"BENCHMARK_REPETITIONS": "0"},
        {"BENCHMARK_REPETITIONS": "2", "BENCHMARK_REPORT_AGGREGATES_ONLY": "true"},
        {"BENCHMARK_LIST_TESTS": "true"},
        {"BENCHMARK_MIN_WARMUP_TIME": "1000", "BENCHMARK_MIN_TIME": "1000"},
        {"BENCHMARK_FILTER": "nothing", "BENCHMARK_DRY_RUN": "true", "V": "3"},
        {"BENCHMARK_FORMAT": "xml", "BENCHMARK_TIME_UNIT": "h", "BENCHMARK_COLOR": ""},
        {"BENCHMARK_PERF_COUNTERS": "CYCLES", "BENCHMARK_OUT_FORMAT": "xml"},
    ],
)
def test_google_benchmarks_variables_do_not_reach_our_timing(variables, tmp_path):
    kept = tmp_path / "kept.json"
    kept.write_text("earlier results")
    done = run(f"bench {SMALL} {QUICK} --format json", BENCHMARK_OUT=str(kept), **variables)
    assert (done.returncode, done.stderr) == (0, "")
    for row in json.loads(done.stdout)["results"]:
        assert 0 < row["gflops"] < 2000  # No core comes near this.
    assert kept.read_text() == "earlier results"


@pytest.mark.parametrize("algorithms", ["winograd,direct", "direct,winograd"])
@pytest.mark.parametrize("more", ["", "--benchmark_repetitions=2"])
def test_google_benchmarks_csv_has_room_for_a_declined_run(algorithms, more, tmp_path):
    path = tmp_path / "out.csv"
    words = f"bench {SMALL} --kernel 1 --algorithm {algorithms} --peer none {BRIEFLY} {more}"
    shown = output(f"{words} --benchmark_format=csv")
    output(f"{words} --benchmark_out={path} --benchmark_out_format=csv")
    saved_text = path.read_text()
    by_variable = run(words, BENCHMARK_FORMAT="csv").stdout
    for text in shown, saved_text[saved_text.index("name,") :], by_variable:
        found = rows(text)
        assert {"winograd" in row["name"] for row in found} == {False, True}
        for row in found:
            if "winograd" in row["name"]:
                assert "one tap" in row["error_message"]
            else:
                assert float(row["FLOP/s"]) >= 0


def test_explain_shows_the_patch_and_the_plan():
    layer = "explain --input 1x4x4x5 --out-channels 4 --kernel 3 --pad 1 --layout nhwc"
    staged = output(f"{layer} --algorithm planar")
    assert "input strides   5, 1" in staged  # of the staged block, not of the caller's input
    text = output(f"{layer} --algorithm broadcast")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    for expected in "zone strides 3, 1", "0 -1, -1 -24", "4 valid . 1..3 x 1..4 0..3 x 0..3 9 6":
        assert expected in lines
    start = lines.index("0 a b b b c")
    assert lines[start + 1 : start + 4] == ["1 d . . . f", "d . . . f", "3 g h h h i"]
    assert "winograd" in text
    assert "Patch 4 of 4" in output(f"explain {SMALL} --transposed --kernel 3 --stride 2")


def test_info_names_the_algorithms_and_follows_the_environment():
    assert "conv: auto direct " in output("info")
    assert "portable, from PATCHKERN_ISA" in run("info", PATCHKERN_ISA="portable").stdout
    assert "portable" in error("info", PATCHKERN_ISA="mmx")


def test_binding_openmp_threads_hides_no_core():
    cores = re.search(r", \d+ core", output("info"))[0]
    assert cores in run("info", OMP_PROC_BIND="true").stdout
