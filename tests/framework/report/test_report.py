import csv
import json
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from fewvox.core.errors import InputError
from fewvox.experiments.comparisons import Comparison
from fewvox.report import save_figures, save_report, save_scores
from made_up_results import AWKWARD_NAMES, made_up_result, result_from


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.add(data)


@pytest.fixture(scope="module")
def awkward():
    return Comparison(
        [
            made_up_result(name, 1 + n, AWKWARD_NAMES, provenance={"recipe": "<script>"})
            for n, name in enumerate(["<b>", "=1+1"])
        ]
    )


def test_the_page_stands_alone_and_names_stay_text(awkward, tmp_path):
    save_report(awkward, tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    shown = {*AWKWARD_NAMES[:-1], r"\x1b[2Jx"}
    assert not page.tags & {"b", "script", "link"}
    assert shown <= page.texts
    assert len(page.links) == 8
    images = [b64decode(link.removeprefix("data:image/svg+xml;base64,")) for link in page.links]
    assert shown <= set(ElementTree.fromstring(images[-1]).itertext())


def test_markdown_renders_names_as_text(tmp_path):
    names = ["<b>", "*a*|b", "[x](y)", "&amp;"]
    save_report(Comparison([made_up_result(name) for name in names]), tmp_path / "table.md")
    markdown = (tmp_path / "table.md").read_text(encoding="utf-8")
    assert set(names) <= Page(MarkdownIt().enable("table").render(markdown)).texts


def test_csv_and_json_agree_and_hold_no_formula(awkward, tmp_path):
    save_report(awkward, tmp_path / "table.csv")
    save_report(awkward, tmp_path / "table.json")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    results = json.loads((tmp_path / "table.json").read_text())["results"]
    assert [row["recipe"] for row in rows] == ["<b>", "'=1+1"]
    assert [result["recipe"] for result in results] == ["<b>", "=1+1"]
    assert float(rows[0]["error_rate_high"]) == results[0]["error_rate_interval"][1]


def test_an_unknown_format_is_refused(awkward, tmp_path):
    with pytest.raises(InputError, match=r"must end in one of \.html"):
        save_report(awkward, tmp_path / "table.pdf")


def test_a_sweep_over_a_trial_list_saves_its_figures(tmp_path):
    grid = [{"model.states": n, "$kind": kind} for n in (3, 5) for kind in ("$x$", True)]
    sweep = Comparison([replace(made_up_result(settings=each), rankings=None) for each in grid])
    paths = save_figures(sweep, tmp_path / "figures")
    assert {path.stem for path in paths} == {
        "sweep-1",
        "sweep-2",
        "det",
        "time",
        "size",
        "scores-1",
    }
    assert (tmp_path / "figures/det.png").read_bytes().startswith(b"\x89PNG")
    pdf = (tmp_path / "figures/det.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf


@pytest.mark.parametrize("scores", [[[1.0]], [[-np.inf]], [[1e9, 1e9]]])
def test_degenerate_results_still_get_a_page(scores, tmp_path):
    result = result_from(scores, [0], ["a", "b"][: len(scores[0])], unscored=["a.wav: no speech"])
    save_report(result, tmp_path / "report.html")
    assert "a.wav: no speech" in Page((tmp_path / "report.html").read_text(encoding="utf-8")).texts


def test_kaldi_scores_have_three_fields_and_lose_no_precision(tmp_path):
    result = made_up_result(speakers=AWKWARD_NAMES)
    save_scores(result, tmp_path / "scores")
    lines = (tmp_path / "scores").read_text(encoding="utf-8").splitlines()
    enrolled, _, scores = zip(*map(str.split, lines), strict=True)
    assert np.array_equal(np.array(scores, dtype=np.float32), result.rankings.scores.ravel())
    assert {"=1+1", "_José%20Ñ"} <= set(enrolled)


def test_csv_scores_are_finite_and_hold_no_formula(tmp_path):
    result = result_from([[-np.inf, -np.inf], [-2, 1]], [0, 1], ["=1+1", "b"], "a/b")
    (path,) = save_scores(Comparison([result]), tmp_path / "scores.csv")
    assert path == tmp_path / "scores-1-a_b.csv"
    _, unscored, *rest = csv.reader(path.read_text().splitlines())
    assert unscored[:2] == ["'=1+1", "'=1+1/0.wav"]
    assert float(unscored[2]) == pytest.approx(-1e30)
    assert [row[2:] for row in rest] == [["-2", "nontarget"], ["1", "target"]]
