"""What goes into a paper: LaTeX tables, and figures that survive printing."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from fewvox.experiments.comparisons import Comparison
from fewvox.report import save_report
from fewvox.report.figures import plots
from fewvox.report.images import render
from fewvox.report.latex import latex_text
from fewvox.report.wording import setting_title
from made_up_results import made_up_result

NAMES = [r"\input{x}", "[1cm]a&b", "*50%#1", "$x$", "a--b<|>", "}{"]


def grid(key, values, recipes="abc", **fields):
    return Comparison(
        [
            made_up_result(recipe, 1 + n, 5, settings={key: value}, has_rivals=True, **fields)
            for n, recipe in enumerate(recipes)
            for value in values
        ]
    )


def svg_of(comparison, name):
    return render(next(plot for plot in plots(comparison) if plot.name == name), "svg").decode()


def texts_of(svg):
    return {text.strip() for text in ElementTree.fromstring(svg).itertext()}


def test_latex_has_a_cell_for_each_column_and_no_command_of_the_user_s(tmp_path):
    save_report(grid("test.seconds", [1, 2], NAMES, target_prior=0.05), tmp_path / "table.tex")
    latex = (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert latex.isascii()
    assert r"\input" not in latex
    columns, body = re.search(r"{tabular}{(\w+)}(.*?)\\bottomrule", latex, re.DOTALL).groups()
    headings, *rows = (re.split(r"(?<!\\)&", row) for row in body.split("\\\\\n")[:-1])
    assert [len(row) for row in rows] == [len(columns)] * 2 * len(NAMES)
    assert {"Test speech (s)", "minDCF(0.05)", "Cllr"} <= {cell.strip() for cell in headings}
    assert latex_text("a_b^~") == r"a\_b\textasciicircum{}\textasciitilde{}"


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler"
)
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_latex_prints_names_as_they_are(packages, tmp_path):
    save_report(grid("test.seconds", [1, 2, 3], NAMES), tmp_path / "table.tex")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}"
        r"\begin{document}\input{table}\end{document}"
    )
    for command in ["pdflatex", "-halt-on-error", "paper"], ["pdftotext", "-layout", "paper.pdf"]:
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    words = (tmp_path / "paper.txt").read_text(encoding="utf-8").split()
    assert {*NAMES, "Continued."} <= set(words)


def test_one_figure_has_every_recipe_in_words_and_they_differ_without_colour():
    comparison = grid("enrol.seconds", [1, 3, 10, 30])
    svg = svg_of(comparison, "sweep-1")
    assert {"a", "b", "c", "Enrolment speech (s)", "1", "3", "10", "30"} <= texts_of(svg)
    for figure in svg, svg_of(comparison, "det"):
        assert len(set(re.findall(r"stroke-dasharray: [^;]+", figure))) == 2  # The first is solid.
        legend = figure.partition('id="legend_1"')[2]
        assert len(set(re.findall(r'<use xlink:href="(#\w+)"', legend))) == 3


def test_the_figure_of_size_counts_what_is_shared():
    results = [made_up_result("small"), made_up_result("network", shared_parameters=7_000_000)]
    assert {"1k", "1M"} <= texts_of(svg_of(Comparison(results), "size"))


@pytest.mark.parametrize(
    ("key", "title"),
    [
        ("model.codewords", "Codewords"),
        ("feature.hop_seconds", "Hop (s)"),
        ("model.rule.name", "Rule"),
        ("model", "Model"),
        ("test.condition", "Test condition"),
    ],
)
def test_a_setting_gets_a_title_with_its_unit(key, title):
    assert setting_title(key) == title
