"""Comparisons as one HTML page that needs no script and no other file."""

import math
from collections.abc import Sequence
from html import escape

from ..storage.events import read_validation_losses
from ..storage.run_directory import RunDirectory
from .comparison import Comparison
from .outputs import SystemOutput
from .plots import Curve, Series, render_line_plot

_EXAMPLE_COUNT = 8
_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; color: #222; background: #fff }
body { max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd }
.scores { overflow-x: auto } .scores td { white-space: nowrap }
.example { width: 100% } .example th { width: 9rem; color: #666; font-weight: normal }
.example td { overflow-wrap: anywhere }
p { color: #555; overflow-wrap: anywhere } svg { max-width: 100%; height: auto }
"""


def _read_learning_curve(output: SystemOutput) -> Curve:
    """Return (update, dev loss) pairs, without the first seventh, whose high losses would flatten the rest."""
    losses = read_validation_losses(RunDirectory(output.path))
    return [(update, loss) for update, loss in losses[len(losses) // 7 :] if math.isfinite(loss)]


def render_learning_curves(comparison: Comparison) -> str:
    """Return an SVG of dev loss by update, with a curve for each run, or an empty string if no run has one."""
    trained_systems = [system for system in comparison.systems if system.outputs[0].seed is not None]
    all_series = [Series(system.name, list(map(_read_learning_curve, system.outputs))) for system in trained_systems]
    if not any(curve for series in all_series for curve in series.curves):
        return ""
    return render_line_plot(all_series, title="Dev loss by update", x_label="updates", y_label="bits per token")


def _render_row(cells: Sequence[str], tag: str) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _render_example(comparison: Comparison, line_index: int) -> str:
    task = comparison.task
    texts = [("source", task.sources[line_index])] if task.sources else []
    texts += [("reference", task.references[0][line_index])]
    texts += [(system.name, system.outputs[0].hypotheses[line_index]) for system in comparison.systems]
    rows = "".join(f'<tr><th>{escape(name)}</th><td dir="auto">{escape(text)}</td></tr>' for name, text in texts)
    return f'<table class="example">{rows}</table>'


def _render_section(comparison: Comparison) -> str:
    header, *rows = comparison.build_table()
    table = _render_row(header, "th") + "".join(_render_row(row, "td") for row in rows)
    plot = render_learning_curves(comparison)
    curves = f"<h3>Learning curves</h3>{plot}" if plot else ""
    line_count = comparison.task.line_count
    example_indices = range(0, line_count, math.ceil(line_count / _EXAMPLE_COUNT))
    examples = "".join(_render_example(comparison, index) for index in example_indices)
    return (
        f'<h2>{escape(comparison.title)}</h2><div class="scores"><table>{table}</table></div>'
        f"<p>{escape(comparison.format_note())}</p>{curves}"
        f"<h3>Translations</h3><p>Evenly spaced test lines, from each system's first seed.</p>{examples}"
    )


def render_page(comparisons: Sequence[Comparison]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>Systems compared</title><style>{_STYLE}</style><h1>Systems compared</h1>"
        f"{''.join(map(_render_section, comparisons))}</html>"
    )
