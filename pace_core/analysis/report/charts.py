"""A report's charts, as inline SVG whose size is independent of the sample count.

An artist's `gid` becomes its CSS class, so that report.css sets the colours for both colour schemes.
"""

import io
import math
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pace_core.analysis.measures import NO_SAMPLES, compute_duration, compute_sample_durations
from pace_core.recordings.gaze_file import Gaze

LINE_BINS, LOSS_BINS, HISTOGRAM_BINS = 1000, 200, 24  # about 1, 5 and 20 px each
TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200)
# Text stays text and ids are deterministic. Path simplification would remove the dots of isolated samples.
RC_PARAMS = {"svg.fonttype": "none", "svg.hashsalt": "pace", "path.simplify": False}


def format_clock(seconds: float) -> str:
    minutes, second = divmod(round(max(seconds, 0)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"


def create_axes(width_px: int, height_px: int, x_max: float, y_limits: tuple[float, float]) -> Axes:
    figure = Figure(figsize=(width_px / 72, height_px / 72))  # the SVG unit is 1/72 inch
    margins = 48 / width_px, 24 / height_px, 1 - 76 / width_px, 1 - 34 / height_px
    axes = figure.add_axes(margins, xlim=(0, x_max), ylim=y_limits, frameon=False, axisbelow=True)
    axes.tick_params(length=0, pad=8)
    axes.locator_params(nbins=7, steps=[1, 2, 5, 10])
    axes.locator_params("y", nbins=4)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(axis="y", gid="grid")
    return axes


def create_time_axes(gaze: Gaze, y_limits: tuple[float, float], height_px: int = 150) -> Axes:
    """Return axes whose x is seconds from the first sample."""
    duration_s = compute_duration(gaze) or 1.0
    axes = create_axes(1100, height_px, duration_s, y_limits)
    step_s = next((step for step in TICK_STEPS_S if duration_s / step <= 10), duration_s / 10)
    ticks = np.arange(duration_s // step_s + 1) * step_s
    axes.set_xticks(ticks, list(map(format_clock, ticks)))
    return axes


def draw_line(axes: Axes, t: np.ndarray, values: np.ndarray, step_s: float, css_class: str) -> None:
    """Draw the means of `values` in time bins, broken at gaps. `t`, in seconds, also has shape (n,)."""
    duration_s = axes.get_xlim()[1]
    is_drawn = ~np.isnan(values) & (t >= 0) & (t <= duration_s)
    bins = np.minimum((t[is_drawn] / duration_s * LINE_BINS).astype(int), LINE_BINS - 1)
    counts = np.bincount(bins)
    times, means = (np.bincount(bins, v[is_drawn])[counts > 0] / counts[counts > 0] for v in (t, values))
    starts_segment = np.diff(times, prepend=-math.inf) > max(2 * step_s, 2.5 * duration_s / LINE_BINS)
    repeats = 1 + 2 * starts_segment  # a segment starts with NaN, then its first point twice: at least a dot
    x, y = times.repeat(repeats), np.clip(means, *axes.get_ybound()).repeat(repeats)
    x[repeats.cumsum()[starts_segment] - 3] = np.nan
    axes.plot(x, y, linewidth=1.3, solid_capstyle="round", clip_on=False, gid=f"line {css_class}")


def render_loss_chart(gaze: Gaze, reasons: Sequence[str]) -> str:
    """Stack the percentage of each time bin that is lost for each of `reasons`."""
    axes, durations = create_time_axes(gaze, (0, 100), 120), compute_sample_durations(gaze)
    edges, bottom = np.linspace(*axes.get_xlim(), LOSS_BINS + 1), np.zeros(LOSS_BINS)
    knots = (np.column_stack([gaze.t, gaze.t + durations]) - gaze.t[0]).ravel()  # each sample's start and end
    for reason in reasons:
        weights = durations if reason == NO_SAMPLES else durations * (gaze.reason == reason)
        cumulative_s = np.r_[0, weights.cumsum()].repeat(2)[1:-1]
        percent = 100 * np.diff(np.interp(edges, knots, cumulative_s)) / edges[1]
        top = bottom + (100 - percent if reason == NO_SAMPLES else percent)
        axes.stairs(top, edges, baseline=bottom, fill=True, gid=f"fill {reason}")
        bottom = top
    return render_svg(axes, "Data loss")


def render_histogram(title: str, durations_ms: np.ndarray, step_ms: float, css_class: str) -> str:
    """Count `durations_ms`, shape (k,). The last bin includes all longer durations."""
    range_ms = max(1.1 * float(np.percentile(durations_ms, 97)), 400)
    # Durations are multiples of the sample interval, so any other bin width would alias.
    width_ms = (step_ms or 1) * math.ceil(range_ms / HISTOGRAM_BINS / (step_ms or 1))
    bin_count = math.ceil(range_ms / width_ms)
    counts = np.bincount(np.minimum((durations_ms + step_ms / 2) // width_ms, bin_count - 1).astype(int))
    axes = create_axes(520, 190, bin_count * width_ms, (0, max(4, counts.max())))
    axes.bar(np.arange(len(counts)) * width_ms, counts, 0.9 * width_ms, align="edge", gid=f"fill {css_class}")
    return render_svg(axes, title)


def render_svg(axes: Axes, title: str, marker_texts: Sequence[str] = ()) -> str:
    """`marker_texts` are the tooltips of the lines with gid "marker". They never pass through matplotlib."""
    file, no_metadata = io.BytesIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    axes.figure.canvas.print_figure(file, format="svg", facecolor="none", metadata=no_metadata)
    svg = ElementTree.fromstring(file.getvalue())
    svg.attrib = {"class": "chart", "role": "img", "aria-label": title, "viewBox": svg.attrib["viewBox"]}
    for element in svg.iter():
        element.tag = element.tag.rpartition("}")[2]  # inline SVG needs no namespace
        if element.tag == "g" and "id" in element.attrib:
            element.set("class", element.attrib.pop("id"))
    for path, text in zip(svg.iterfind(".//g[@class='marker']/path"), marker_texts, strict=True):
        ElementTree.SubElement(path, "title").text = text
    return ElementTree.tostring(svg, "unicode")
