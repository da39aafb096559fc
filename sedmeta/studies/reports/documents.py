"""Writing a report: tables and figures as files, and all of them as Markdown and as one page."""

import base64
import html
import re
from collections.abc import Sequence
from pathlib import Path

from sedmeta._utils.files import atomic_write, write_text
from sedmeta.figures import as_png
from sedmeta.studies.reports import tables
from sedmeta.studies.reports.plots import all_figures
from sedmeta.studies.reports.results import SEEDS_FOR_A_CLAIM, Comparison
from sedmeta.tables.writing import write_table

LEGEND = (
    "Test results in per cent: the mean over seeds, with its 95% interval. With one seed, an "
    "accuracy's interval is over tasks. A detector's 95% interval over test clips is in brackets. "
    f"Differences are paired by seed and by clip. A verdict takes {SEEDS_FOR_A_CLAIM} seeds, and "
    "intervals that all lie on one side of 0. The papers' figures are for the real corpora at full "
    "size; their ACC is transductive."
)
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222 }
body { max-width: 72em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: .3em .8em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
th { border-bottom: 2px solid #222 }
img { max-width: 100%; margin: .5em 1em .5em 0 }
"""


def write_report(comparisons: Sequence[Comparison], out: Path) -> Path:
    """Write a section for each comparison into `out`, and return the path of the page."""
    markdown = ["# Results", LEGEND]
    page = ['<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>Results</title>']
    page += [f"<style>{_STYLE}</style>", "<h1>Results</h1>", f"<p>{html.escape(LEGEND)}</p>"]
    for number, comparison in enumerate(comparisons, 1):
        name, rows = f"{number}_{_plain(comparison.title)}", tables.formatted(comparison)
        write_text(out / "tables" / f"{name}.tex", tables.as_latex(rows))
        write_table(out / "tables" / f"{name}.csv", tables.numbers(comparison))
        markdown += [
            f"## {tables.markdown_text(comparison.title)}",
            tables.as_markdown(rows).rstrip(),
        ]
        page += [f"<h2>{html.escape(comparison.title)}</h2>", tables.as_html(rows)]
        for kind, figure in all_figures(comparison):
            picture, place = as_png(figure), f"figures/{name}_{_plain(kind)}.png"
            with atomic_write(out / place) as file:
                file.write(picture)
            markdown.append(f"![{_plain(kind)}]({place})")
            source = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
            page.append(f'<img alt="{_plain(kind)}" src="{source}">')
    write_text(out / "report.md", "\n\n".join(markdown) + "\n")
    write_text(out / "report.html", "\n".join(page) + "\n</html>\n")
    return out / "report.html"


def _plain(text: str) -> str:
    return re.sub(r"\W+", "_", text).strip("_")[:80]
