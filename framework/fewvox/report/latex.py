"""Tables as LaTeX, with booktabs' rules."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched, groupby
from operator import itemgetter

from fewvox.report.tables import Table

MOST_ROWS = 40
"""A float cannot break across pages, so a longer table continues in another."""

_PREAMBLE = (
    "% Needs \\usepackage{booktabs}. With \\usepackage{graphicx}, a wide table shrinks to fit.\n"
)
_SPELLINGS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # At the start of a row, these would be read as arguments of the line break before it.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "–": "--",
    "−": "$-$",
    "·": r"$\cdot$",
}
_SPECIAL = re.compile(rf"([-',])(?=\1)|[{re.escape(''.join(_SPELLINGS))}]")
"""Those characters, and the first of a pair that would become a dash or a quotation mark."""
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")


def to_latex(tables: Iterable[Table]) -> str:
    """A fragment for `\\input`, with a float for each table."""
    floats = (
        _float(table, rows, is_continued=number > 0)
        for table in tables
        for number, rows in enumerate(batched(table.rows, MOST_ROWS, strict=False))
    )
    return _PREAMBLE + "\n".join(floats)


def latex_text(text: str) -> str:
    """`text`, so that LaTeX prints it as it is."""
    return _SPECIAL.sub(lambda found: _SPELLINGS.get(found[0], found[0] + "{}"), text)


def _float(table: Table, rows: Sequence[Sequence[str]], is_continued: bool) -> str:
    names = table.name_columns

    def line(cells: Iterable[str]) -> str:
        return f"    {' & '.join(map(latex_text, cells))} \\\\"

    def signed(row: Sequence[str]) -> str:
        return line([*row[:names], *(_MINUS.sub("−", cell) for cell in row[names:])])

    notes = ["Continued."] if is_continued else [*table.note.splitlines(), *table.caveats]
    groups = ["\n".join(map(signed, group)) for _, group in groupby(rows, itemgetter(0))]
    between_groups = "\n    \\addlinespace\n" if len(groups) < len(rows) else "\n"
    return "\n".join(
        [
            r"\begin{table*}",
            r"  \centering\small\setlength{\tabcolsep}{4pt}\setlength{\belowcaptionskip}{6pt}",
            rf"  \caption{{{latex_text(' '.join([f'{table.title}.', *notes]))}}}",
            r"  \providecommand{\resizebox}[3]{#3}",
            r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"  \begin{{tabular}}{{{'l' * names}{'r' * (len(table.headings) - names)}}}",
            r"    \toprule",
            line(table.headings),
            r"    \midrule",
            between_groups.join(groups),
            r"    \bottomrule",
            r"  \end{tabular}}",
            "\\end{table*}\n",
        ]
    )
