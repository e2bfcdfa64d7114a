"""The command's HTML report. Nothing here depends on how long anything takes."""

import csv
import io
import itertools
import json
import re
import xml.etree.ElementTree as ET

import pytest
from command_support import QUICK, SMALL, Page, needs_command, output, table_file

pytestmark = needs_command

UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}
TIME = r"([\d.]+) (ns|us|ms|s)\b"
DIGIT_WIDTH, DIGIT_HEIGHT = 6.2, 8  # of Arial at 11 pixels


def similar_layers(folder, names, network=""):
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["name", "network", "count", "input", "in_channels", "out_channels", "kernel"])
    table.writerows([name, network, 1 + i % 3, "9x9", 4 + i, 8, 3] for i, name in enumerate(names))
    return table_file(folder, text.getvalue())


def report(folder, words, *more):
    """The page, and the figures of the same run."""
    path = folder / "report.html"
    figures = json.loads(output(f"bench {QUICK} --format json --report {path} {words}", *more))
    return path.read_text(), figures


def chart(page, title):
    """Parsed as XML, which is stricter than a browser."""
    charts = map(ET.fromstring, re.findall(r"<svg.*?</svg>", page, re.DOTALL))
    return next(one for one in charts if one.get("aria-label") == title)


def labels(page):
    return [one for one in chart(page, "Roofline") if one.get("class") == "label"]


def tables(page):
    """Each table's rows of cells, by its caption."""
    found = re.findall(r"<caption>(.*?)</caption>(.*?)</table>", page, re.DOTALL)
    return {
        caption: [re.findall(r"<t[hd][^>]*>(.*?)</t", row) for row in body.split("<tr")[1:]]
        for caption, body in found
    }


def times(text):
    return [float(number) * UNITS[unit] for number, unit in re.findall(TIME, text)]


@pytest.mark.parametrize("network", ["net", ""])
def test_a_network_has_one_total_which_its_bars_add_up_to(network, tmp_path):
    page, figures = report(tmp_path, "--peer direct", similar_layers(tmp_path, "abcd", network))
    (totals,) = [rows for caption, rows in tables(page).items() if caption.startswith("Totals")]
    words = [one.text for one in chart(page, "Time by layer") if " against " in (one.text or "")]
    for v, row in enumerate(totals[1:]):
        own = figures["results"][v::2]
        want = [sum(r["count"] * r[key] for r in own) for key in ("run_best", "peer_run_best")]
        assert row[2:4] == ["4", "7"]
        assert times(" ".join(row)) == pytest.approx(want, rel=0.01)
        bars = zip(*map(times, words[v::2]), strict=True)
        assert list(map(sum, bars)) == pytest.approx(want, rel=0.01)
    assert len(totals) == 3
    (advice,) = [rows for caption, rows in tables(page).items() if caption.startswith("Recomm")]
    assert not times(advice[-1][1])


def test_several_networks_are_charted_by_network(tmp_path):
    text = "network,input,in_channels,out_channels,kernel\n" + 5 * "one,9,4,4,3\ntwo,9,4,8,3\n"
    page, _ = report(tmp_path, "--peer none", table_file(tmp_path, text))
    assert {"one", "two"} <= set(chart(page, "Time by network").itertext())


@pytest.mark.parametrize("flags", ["--peer none", "--peer direct --type uint8"])
def test_no_column_is_empty(flags, tmp_path):
    page, _ = report(tmp_path, flags, similar_layers(tmp_path, ["", ""]))
    for rows in tables(page).values():
        for title, *cells in zip(*rows, strict=True):
            assert set(cells) - {"", "-"}, title
    assert (">ratio<" in page) != ("none" in flags)


def test_a_lone_layer_has_a_label_for_each_variant(tmp_path):
    page, _ = report(tmp_path, f"{SMALL} --peer none")
    assert [one.text[:4] for one in labels(page)] == ["nchw", "nhwc"]


def test_crowded_labels_do_not_overlap_and_the_missing_are_counted(tmp_path):
    page, _ = report(tmp_path, "--peer none --layout nhwc", similar_layers(tmp_path, [""] * 70))
    boxes = []
    for one in labels(page):
        width = DIGIT_WIDTH * len(one.text)
        shift = {"start": 0, "middle": 0.5, "end": 1}[one.get("text-anchor")]
        left = float(one.get("x")) - shift * width
        boxes.append((left, left + width, float(one.get("y"))))
    for (left, right, y), (other_left, other_right, other_y) in itertools.combinations(boxes, 2):
        assert right < other_left or other_right < left or abs(y - other_y) > DIGIT_HEIGHT
    missing = re.search(r"(\d+) of 70 labels have no room", page)
    assert len(boxes) == 70 - (int(missing[1]) if missing else 0) > 8
    assert "the 60 of 70 that take the longest" in page


def test_names_stay_text_and_leave_the_geometry_in_view(tmp_path):
    names = [
        "</text></svg><img src=x>",
        "W" * 300,
        "卷积" * 99,
        "a\u202eb\uffff\x85\x1b[2J",
        "]]>&",
    ]
    path = similar_layers(tmp_path, names, "</title><script>")
    page, _ = report(tmp_path, "--peer none", path)
    assert not {"script", "img"} & set(Page(page).tags)
    drawn = chart(page, "Time by layer")
    assert float(drawn.get("width")) <= 1200 - 64
    shown = output(f"bench {QUICK} --peer none", path)
    for i in range(len(names)):
        (label,) = [one for one in drawn if f": {4 + i}>8 9x9 k3" in (one.text or "")]
        assert 12 * len(re.findall("[W卷积]", label.text)) < float(label.get("x")) < 560
    assert len({line.index(" nchw ") for line in shown.splitlines() if "9x9 k3" in line}) == 1
    assert not set("\u202e\uffff\x85\x1b") & set(page + shown)
