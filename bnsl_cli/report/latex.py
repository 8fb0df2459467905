"""The rendering of a report as LaTeX that requires only the packages booktabs and graphicx."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bnsl_cli.report.captions import describe_marks
from bnsl_cli.report.figures.canvas import MAX_FIGURE_WIDTH, ReportFigure
from bnsl_cli.report.file_names import FileNameAllocator
from bnsl_cli.report.formatting import ReportCell, ReportTable, replace_unprintable_characters
from bnsl_cli.report.report import Report

MAX_TABLE_WIDTH = 135
"""The number of characters that fit across a page. A wider table is split by columns."""
CELL_PADDING = 2
MAX_LINES_PER_PAGE = 45
MAX_LINE_LENGTH = 32
"""The number of characters above which a row name wraps, and a word may break."""
WRAPPED_CELL_WIDTH = "18em"
FLOATS_BETWEEN_FLUSHES = 12

# These commands exist in the default font encoding, so a table compiles in any document.
SYMBOL_COMMANDS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"${character}$" for character in "<>|"},
    **{"\\": r"$\backslash$", "^": r"\^{}", "~": r"\~{}", '"': r'\texttt{"}', "`": "{}`{}"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
    **{"–": "--", "—": "---", "²": "$^2$", "≤": r"$\le$", "≥": r"$\ge$", "→": r"$\to$", "±": r"$\pm$"},
    **{"×": r"$\times$", "’": "'", "…": r"\dots{}", "µ": r"$\mu$", "λ": r"$\lambda$"},
    **{character: f"$\\{unicodedata.name(character).split()[-1].lower()}$" for character in "αβγδεζηθικμνξπρστυφχψω"},
    **{character: f"$\\{unicodedata.name(character).split()[-1].title()}$" for character in "ΓΔΘΞΠΣΦΨΩ"},
}
ACCENT_COMMANDS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
ESCAPED_PATTERN = re.compile(r"[^\w ,.:;()=/+!?@'-]|[^\0-\x7f]|_|-(?=-)")
DOCUMENT_PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,margin=2cm]{geometry}
\usepackage{booktabs}
\usepackage{graphicx}
\renewcommand{\topfraction}{0.95}
\renewcommand{\textfraction}{0.05}
\setcounter{totalnumber}{6}
\sloppy
\begin{document}"""


def render_latex_files(report: Report, figures: Sequence[ReportFigure]) -> Iterator[tuple[str, str]]:
    """Yield the relative path and the text of each table, of methods.tex, and of report.tex, which includes them."""
    tables = _collect_tables(report)
    for name, table in tables.items():
        yield f"tables/{name}.tex", _render_table_file(name, table)
    yield "methods.tex", "\n\n".join(map(_escape_text, report.methods)) + "\n"

    lines = [DOCUMENT_PREAMBLE, f"\\section*{{{_escape_text(report.title)}}}", r"\input{methods.tex}", ""]
    lines += [f"\\paragraph{{Note.}} {_escape_text(note)}\n" for note in report.notes]
    floats = [*(f"\\input{{tables/{name}.tex}}" for name in tables), *map(_render_figure_float, figures)]
    for float_count, text in enumerate(floats, 1):
        # LaTeX's queue of unplaced floats has a fixed capacity.
        lines += [text] if float_count % FLOATS_BETWEEN_FLUSHES else [text, r"\clearpage"]
    yield "report.tex", "\n".join([*lines, r"\end{document}", ""])


def _collect_tables(report: Report) -> dict[str, ReportTable]:
    """Return the tables of `report` by file stem, with captions that are complete without the rest of the report."""
    allocator = FileNameAllocator()
    tables: dict[str, ReportTable] = {}

    def add_table(table: ReportTable, *name_parts: object, caption_suffix: str = "") -> None:
        tables[allocator.allocate_name(*name_parts)] = replace(table, caption=table.caption + caption_suffix)

    marks_legend = " " + describe_marks(report.study, "An underline", "Bold")
    if reproduction := report.reproduction:
        add_table(reproduction.build_table(), "reproduction", caption_suffix=f" {reproduction.describe_result()}")
    for overview_table in report.overview_tables:
        add_table(overview_table, overview_table.title, caption_suffix=marks_legend)
    for condition_tables in report.condition_tables:
        spec = condition_tables.condition.spec
        add_table(condition_tables.means, spec.network, spec.rows, *spec.factors, caption_suffix=marks_legend)
    if report.wins_table:
        add_table(report.wins_table, "wins")
    for condition_tables in report.condition_tables:
        spec = condition_tables.condition.spec
        for suffix, test_table in (("p", condition_tables.p_values), ("effects", condition_tables.effects)):
            if test_table:
                add_table(test_table, spec.network, spec.rows, *spec.factors, suffix)
    return tables


def _render_table_file(name: str, table: ReportTable) -> str:
    """Return `table` as one float for each part that fits a page. The first float has the label tab:`name`."""
    widths = table.measure_column_widths()
    line_count = math.ceil(max(1, *widths[: table.key_column_count]) / MAX_LINE_LENGTH)
    padded_widths = [
        CELL_PADDING + (min(width, MAX_LINE_LENGTH) if table.is_key_column(index) else width)
        for index, width in enumerate(widths)
    ]
    page_count = math.ceil(len(table.rows) / max(1, MAX_LINES_PER_PAGE // line_count))
    row_count = len(table.rows)
    parts = [
        replace(part, rows=part.rows[row_count * index // page_count : row_count * (index + 1) // page_count])
        for part in table.split_columns(padded_widths, MAX_TABLE_WIDTH)
        for index in range(page_count)
    ]
    title = _escape_text(table.title)
    first_caption = f"\\caption{{{title}. {_escape_text(table.caption)}}}\n\\label{{tab:{name}}}"
    continued_caption = f"\\caption{{{title} (continued).}}"
    floats = [
        _render_table_float(part, continued_caption if index else first_caption) for index, part in enumerate(parts)
    ]
    separator = "\\clearpage\n" if len(parts) > 3 else ""
    return separator.join(floats)


def _render_table_float(table: ReportTable, caption: str) -> str:
    """Return a `table` environment that is scaled down to the line width if necessary. `caption` is LaTeX source."""
    key_count = table.key_column_count
    alignments = "l" * key_count + "r" * (len(table.header) - key_count)
    rows = [
        " & ".join([*map(_render_key_cell, row[:key_count]), *map(_render_value_cell, row[key_count:])]) + r" \\"
        for row in table.rows
    ]
    return "\n".join(
        [
            r"\begin{table}[htbp]",
            r"\centering\small",
            caption,
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            f"\\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            " & ".join(map(_escape_text, table.header)) + r" \\",
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}}",
            "\\end{table}\n",
        ]
    )


def _render_key_cell(cell: ReportCell) -> str:
    """Return the LaTeX source of `cell`, which wraps if it is longer than MAX_LINE_LENGTH."""
    text = _escape_text(cell.text)
    if len(cell.text) <= MAX_LINE_LENGTH:
        return text
    return f"\\parbox[t]{{{WRAPPED_CELL_WIDTH}}}{{\\raggedright {text}\\strut}}"


def _render_value_cell(cell: ReportCell) -> str:
    """Return the LaTeX source of `cell`, with mathematical minus signs."""
    text = re.sub(r"(?<!-)-(?=\d)", "$-$", _escape_text(cell.text))
    text = f"\\textbf{{{text}}}" if cell.bold else text
    return f"\\underline{{{text}}}" if cell.is_best else text


def _render_figure_float(figure: ReportFigure) -> str:
    """Return a `figure` environment that includes the PDF file of `figure`."""
    width_fraction = min(1.0, figure.plot.get_figwidth() / MAX_FIGURE_WIDTH)
    options = f"width={width_fraction:.2f}\\linewidth,height=0.85\\textheight,keepaspectratio"
    return (
        f"\\begin{{figure}}[htbp]\n\\centering\n\\includegraphics[{options}]{{figures/{figure.name}.pdf}}\n"
        f"\\caption{{{_escape_text(figure.title)}. {_escape_text(figure.caption)}}}\n"
        f"\\label{{fig:{figure.name}}}\n\\end{{figure}}"
    )


def _escape_text(text: str) -> str:
    """Return `text` escaped so that LaTeX prints it literally. A character without a glyph becomes its code point."""
    normalised = unicodedata.normalize("NFC", replace_unprintable_characters(text))
    return " ".join(map(_escape_word, normalised.split(" ")))


def _escape_word(word: str) -> str:
    """Return `word` escaped. If it exceeds MAX_LINE_LENGTH, it may break after a separator or 16 characters."""
    parts = re.findall(r"[^_-]{1,16}[_-]*|[_-]+", word) if len(word) > MAX_LINE_LENGTH else [word]
    return r"\hspace{0pt}".join(ESCAPED_PATTERN.sub(_escape_character, part) for part in parts)


def _escape_character(match: re.Match[str]) -> str:
    """Return the LaTeX source that prints the character in `match`."""
    character = match[0]
    if character == "-":
        return "-{}"
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if character not in SYMBOL_COMMANDS and letter.isascii() and len(accents) == 1 and accents[0] in ACCENT_COMMANDS:
        return f"\\{ACCENT_COMMANDS[accents[0]]}{{{letter}}}"
    return SYMBOL_COMMANDS.get(character, f"(U+{ord(character):04X})")
