"""A table as LaTeX. It needs the packages booktabs and graphicx."""

from dataclasses import replace

from hlv_assets.report.elements import Table
from hlv_assets.report.panels import printable

ROWS_PER_PAGE = 52

_SPELLINGS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After the `\\` that ends a row, a bracket or a star would be read as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "−": "$-$",
    "–": "--",
}
_ESCAPES = str.maketrans(_SPELLINGS)


def escape(text: str) -> str:
    return " ".join(printable(text).split()).translate(_ESCAPES)


def to_latex(table: Table) -> str:
    """One float per page of rows, each shrunk to the line's width if it is wider."""
    if table.unprinted:
        table = replace(table, headings={name: h for name, h in table.headings.items() if name not in table.unprinted})
    cells, floats = table.cells, []
    has_intervals = any(f"{column}_lo" in table.rows for column in table.headings)
    note = f"{table.note} {'Brackets hold 95% intervals.' if has_intervals else ''}"
    for start in range(0, len(cells), ROWS_PER_PAGE):
        caption = f"{table.title}{' (continued)' if start else ''}. {note}".strip()
        lines = [
            r"\begin{table}[p]" if len(cells) > ROWS_PER_PAGE else r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{0.92}",
            rf"\caption{{{escape(caption)}}}" + ("" if start else rf"\label{{tab:{table.name}}}"),
            r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in table.numeric)}}}",
            r"\toprule",
            _row(list(table.headings.values())),
            r"\midrule",
            *map(_row, cells[start : start + ROWS_PER_PAGE]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        floats.append("\n".join(lines))
    return "% Needs \\usepackage{booktabs,graphicx}.\n" + "\n\n".join(floats) + "\n"


def _row(cells: list[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
