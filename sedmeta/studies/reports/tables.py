"""A comparison as a table, in Markdown, LaTeX, HTML and plain numbers. Names stay text in each."""

import html
import re

from sedmeta.studies.reports.published import published
from sedmeta.studies.reports.results import Comparison, Estimate, estimate, paired_difference

Rows = list[list[str]]
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}"}


def _percent(value: Estimate, sign: str = "") -> str:
    text = f"{100 * value.mean:{sign}.1f}"
    if value.interval is not None:
        text += f" ± {100 * value.interval:.1f}"
    if value.over_clips:
        text += " ({:{sign}.1f} to {:{sign}.1f})".format(
            *(100 * x for x in value.over_clips), sign=sign
        )
    return text


def formatted(comparison: Comparison) -> Rows:
    """In per cent, with a header. Columns that would be empty are left out."""
    baseline, headline = comparison.systems[0], comparison.headline
    paper = "paper's F1 / PSDS1 / PSDS2" if comparison.is_detection else "paper's ACC / mAP"
    rows = [["system", "seeds", *comparison.metrics, f"{headline} less the first row's", paper]]
    for system in comparison.systems:
        difference = None if system is baseline else paired_difference(system, baseline, headline)
        figures = published(system.preset, comparison.corpus, system.setting) or ()
        rows.append(
            [
                system.name,
                str(len(system.runs)),
                *(_percent(estimate(system, metric)) for metric in comparison.metrics),
                f"{_percent(difference, '+')} ({difference.verdict})" if difference else "",
                " / ".join(f"{figure:.1f}" for figure in figures),
            ]
        )
    kept = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*kept, strict=True)]


def numbers(comparison: Comparison) -> list[list]:
    """A row for each system and metric, unrounded and from 0 to 1."""
    rows: list[list] = [
        [
            "system",
            "metric",
            "mean",
            "ci95",
            "seeds",
            "difference",
            "difference_ci95",
            "paired_seeds",
            "paper",
            *(f"{kind}clips_{end}" for kind in ("", "difference_") for end in ("low", "high")),
        ]
    ]
    quoted = comparison.metrics if comparison.is_detection else ["acc_transductive", "map"]
    for system in comparison.systems:
        paper = dict(
            zip(
                quoted,
                published(system.preset, comparison.corpus, system.setting) or (),
                strict=False,
            )
        )
        for metric in comparison.metrics:
            difference = paired_difference(system, comparison.systems[0], metric) or (
                None,
                None,
                0,
                None,
            )
            figure = round(paper[metric] / 100, 4) if metric in paper else None
            own = estimate(system, metric)
            ends = (end for pair in (own[3], difference[3]) for end in pair or (None, None))
            rows.append([system.name, metric, *own[:3], *difference[:3], figure, *ends])
    return rows


def markdown_text(text: str) -> str:
    """`text` on one line, with Markdown's special characters escaped."""
    return re.sub(r"[\\`*\[\]<>|&#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def as_markdown(rows: Rows) -> str:
    """A Markdown table. The first row is the header."""
    header, *body = (f"| {' | '.join(map(markdown_text, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body]) + "\n"


def as_latex(rows: Rows) -> str:
    """A LaTeX `tabular`, for the package booktabs. The first row is the header."""

    def escaped(text: str) -> str:
        return re.sub(
            r"[\\~^±<>|\[&%$#_{}]", lambda found: _LATEX.get(found[0], f"\\{found[0]}"), text
        )

    header, *body = (" & ".join(map(escaped, row)) + r" \\" for row in rows)
    opening = rf"\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}"
    return "\n".join(
        [opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""]
    )


def as_html(rows: Rows) -> str:
    """An HTML table. The first row is the header."""
    lines = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"
