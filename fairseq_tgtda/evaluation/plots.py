"""Line plots as SVG, with matplotlib."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

lazy import matplotlib
lazy from matplotlib.figure import Figure

_COLORS = ("#555555", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7b3294")
_LINE_STYLES = ("-", "--", ":")  # one for each cycle of the colors
_SETTINGS = {
    "text.parse_math": False,  # labels are users' text, in which $ is a dollar sign
    "text.usetex": False,
    "svg.fonttype": "none",  # the viewer's fonts draw the text, in any script
    "svg.hashsalt": "tgtda",  # equal plots give equal files
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
Curve = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Series:
    """Curves that share one color, line style and legend entry."""

    label: str
    curves: Sequence[Curve]


def render_line_plot(all_series: Sequence[Series], *, title: str, x_label: str, y_label: str) -> str:
    """Return an <svg> element, valid as a file and inside HTML, that plots `all_series` from x = 0."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(7, 3.6))
        axes = figure.add_subplot(title=title, xlabel=x_label, ylabel=y_label)
        handles = {}
        for index, series in enumerate(all_series):
            cycle, color_index = divmod(index, len(_COLORS))
            style = {"color": _COLORS[color_index], "linestyle": _LINE_STYLES[cycle % len(_LINE_STYLES)]}
            for curve in filter(None, series.curves):
                (handles[series.label],) = axes.plot(*zip(*curve, strict=True), marker=".", **style)  # type: ignore[arg-type]
        axes.set_xlim(left=0)
        axes.grid(color="#e4e4e4")
        legend = axes.legend(handles.values(), [""] * len(handles), loc="upper left", bbox_to_anchor=(1, 1))
        for text, label in zip(legend.get_texts(), handles, strict=True):
            text.set_text(label)  # `legend` may omit a label that begins with an underscore
        legend.set_frame_on(False)
        file = io.StringIO()
        figure.savefig(file, format="svg", bbox_inches="tight", facecolor="white", metadata=_NO_METADATA)
    document = file.getvalue()
    return document[document.index("<svg") :].rstrip()
