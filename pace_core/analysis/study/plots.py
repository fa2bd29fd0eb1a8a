"""Plots a study as PNG files."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pace_core.analysis.study.statistics import Study
from pace_core.analysis.study.trials import METHODS
from pace_core.output_files import OutputFile

BLUE, GREEN, RED, GREY = "#2b6cb0", "#1a7f4b", "#c8452f", "#8a919c"
METHOD_COLOURS = dict(zip(METHODS, (RED, GREEN, "#7a4fb5", BLUE), strict=True))
PLOT_FILES = "alignment.png", "displacement.png", "errors.png"
TIME_LABEL = "Seconds from the event"


def write_plots(study: Study, outputs: Sequence[OutputFile]) -> None:
    """`outputs` are in the order of `PLOT_FILES`."""
    for output, draw in zip(outputs, (_draw_alignment, _draw_displacement, _draw_errors), strict=True):
        figure = Figure(figsize=(7, 3.6), layout="constrained")
        title = draw(figure, study)
        figure.suptitle(f"{title} (simulated)" if study.simulated else title)
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        with output.open("wb") as file:
            figure.savefig(file, format="png", dpi=100, metadata={"Software": None})


def _draw_alignment(figure: Figure, study: Study) -> str:
    axes = figure.add_subplot(xlabel=TIME_LABEL, ylabel="Probability", xlim=(-3, 0), ylim=(0, 1))
    for kind, statistics in study.kinds.items():
        label = f"{kind} ({statistics.events:,}): peak at {statistics.alignment.peak_s:.2f} s"
        colour = axes.plot(study.times_s, statistics.alignment.probability, label=label)[0].get_color()
        axes.plot(statistics.alignment.peak_s, statistics.alignment.at_peak, "o", color=colour, clip_on=False)
    axes.legend(loc="upper left", frameon=False)
    return f"Gaze within {study.aligned_px:g} px of the event's point"


def _draw_displacement(figure: Figure, study: Study) -> str:
    panels, t = _create_panels(figure, study), study.times_s
    boxes = [statistics.displacement for statistics in study.kinds.values()]
    for axes, box in zip(panels, boxes, strict=True):
        axes.fill_between(t, box.high, box.farthest, color=RED, alpha=0.15, lw=0, label="outliers")
        axes.fill_between(t, box.low, box.high, color=GREY, alpha=0.35, lw=0, label="range")
        axes.fill_between(t, box.p25, box.p75, color=BLUE, alpha=0.45, lw=0, label="quartiles")
        axes.plot(t, box.median, color=GREEN, label="median")
        axes.set(xlabel=TIME_LABEL, xlim=(-3, 0))
    panels[0].set_ylim(0, 1.1 * max(*(np.nanmedian(b.high) for b in boxes), study.aligned_px))  # no outliers
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return "Distance from the gaze to the event's point"


def _draw_errors(figure: Figure, study: Study) -> str:
    positions, colours = np.arange(len(METHODS)), list(METHOD_COLOURS.values())
    for axes, statistics in zip(_create_panels(figure, study), study.kinds.values(), strict=True):
        ungated = [(error.mean_px, error.kept) for error in statistics.errors.values()]
        gated = [(error.gated_mean_px, error.gated_kept) for error in statistics.errors.values()]
        for offset, alpha, rows in ((-0.2, 1.0, ungated), (0.2, 0.45, gated)):
            bars = axes.bar(positions + offset, np.nan_to_num(rows)[:, 0], 0.38, color=colours, alpha=alpha)
            axes.bar_label(bars, [f"{px:.0f}\n{kept:.0%}" if kept else "none" for px, kept in rows], size=8)
        axes.set_xticks(positions, METHODS)
        axes.margins(y=0.18)
    figure.supxlabel("Pale bars: only events within 1/12 of the diagonal", size=9)
    return "Mean error at the chosen moment, and the share of events kept"


def _create_panels(figure: Figure, study: Study) -> list[Axes]:
    """Create one panel per event kind, with a shared y axis in pixels."""
    figure.set_figwidth(max(figure.get_figwidth(), 4 * len(study.kinds)))
    panels = list(figure.subplots(1, len(study.kinds), sharey=True, squeeze=False)[0])
    panels[0].set_ylabel("Pixels")
    for axes, (kind, statistics) in zip(panels, study.kinds.items(), strict=True):
        axes.set_title(f"{kind} ({statistics.events:,})", size=10)
    return panels
