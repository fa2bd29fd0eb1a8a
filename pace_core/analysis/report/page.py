"""The report's HTML. All text from files is escaped, and the page loads no external resource."""

import base64
import hashlib
import json
import math
from collections.abc import Iterable
from html import escape
from importlib.resources import files

import matplotlib.style
import numpy as np

from pace_core import __version__
from pace_core.analysis.measures import MAX_BLINK_S, MIN_BLINK_S, NO_SAMPLES
from pace_core.analysis.report import charts
from pace_core.analysis.report.images import encode_screenshot, render_heatmap
from pace_core.analysis.report.summary import GazeAnalysis
from pace_core.recordings.gaze_file import UNKNOWN_LOSS_REASON, UNUSABLE_LOSS_REASON, Gaze
from pace_core.samples import Reason
from pace_core.screen import Screen

LOSS_LABELS = {
    Reason.LEARNING.value: "Still learning",
    Reason.NO_FACE.value: "No face",
    Reason.BLINK.value: "Blink",
    UNKNOWN_LOSS_REASON: "Lost",
    UNUSABLE_LOSS_REASON: "Not usable",
    NO_SAMPLES: "No samples",
}
MAX_MARKERS = 500  # bounds the size of the marker table and the charts


def render_report(
    analysis: GazeAnalysis,
    name: str,
    screenshot: np.ndarray | None = None,
    reference_name: str = "Reference",
    head_html: str = "",
) -> str:
    """Return the page. `screenshot`, BGR uint8 of shape (h, w, 3), is drawn under the gaze."""
    css, script = ((files(__package__) / file).read_text("utf-8") for file in ("report.css", "report.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    background = "" if screenshot is None else f"background-image:url({encode_screenshot(screenshot)})"
    with matplotlib.style.context(charts.RC_PARAMS, after_reset=True):  # ignore the matplotlibrc
        chart_cards = _render_time_series(analysis) + _render_loss(analysis) + _render_durations(analysis)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">{head_html}
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>{escape(name)} · gaze report</title>
<style>{css}.screen{{aspect-ratio:{analysis.screen.width}/{analysis.screen.height};{background}}}</style>
</head><body><main>{_render_header(analysis, name)}
<div class="pair">{_render_heatmap("Heatmap", "Gaze time by position.", analysis.gaze, analysis.screen)}
{_render_scanpath(analysis)}</div>{_render_comparison(analysis, reference_name)}{chart_cards}
{_render_markers(analysis.gaze)}<footer>Made by PACE {__version__}.</footer></main>
<script>{script}</script></body></html>
"""


def _render_header(analysis: GazeAnalysis, name: str) -> str:
    gaze, summary = analysis.gaze, analysis.summary
    size = f"{analysis.screen.width}×{analysis.screen.height} px"
    facts = f"{summary['samples']:,} samples at {_format_number(summary['rate_hz'], ' Hz')} · screen "
    facts += size if gaze.screen else f"not given, drawn as {size} (set it with --screen)"
    facts += f" · {len(gaze.log.events):,} interactions" if gaze.log.events else ""
    duration, loss_s = charts.format_clock(summary["duration_s"]), sum(analysis.loss_s.values())
    tiles = [
        ("Duration", duration, "h:min:s" if duration.count(":") == 2 else "min:s"),
        ("Data loss", _format_number(100 * summary["data_loss"], "%", 1), f"{loss_s:,.1f} s"),
        ("Fixations", f"{summary['fixations']:,}", _format_median(summary["median_fixation_s"])),
        ("Blinks", f"{summary['blinks']:,}", _format_number(summary["blinks_per_minute"], " a minute", 1)),
    ]
    if not math.isnan(expected_px := summary["median_expected_error_px"]):
        tiles.append(("Expected error", f"{expected_px:,.0f} px", "PACE's own median"))
    items = "".join("<div><dt>{}</dt><dd>{}<small>{}</small></dd></div>".format(*tile) for tile in tiles)
    badge = '<span class="badge">Simulated</span>' if gaze.simulated else ""
    descriptions = (
        (label, each.describe_unusable())
        for label, each in (("Gaze", gaze), ("Reference", analysis.reference))
        if each
    )
    warnings = "".join(
        _render_card(f"{label} not usable", f"{text}.") for label, text in descriptions if text
    )
    return f"""<header><p class="kind">Gaze report{badge}</p><h1>{escape(name)}</h1>
<p class="note">{facts}</p></header>{warnings}<dl class="tiles">{items}</dl>"""


def _render_heatmap(title: str, note: str, gaze: Gaze, screen: Screen) -> str:
    image = f'<img class="screen" alt="{title}" src="{render_heatmap(gaze, screen)}">'
    return _render_card(
        title, note, f'{image}<p class="legend">less time<span class="gradient"></span>more</p>'
    )


def _render_scanpath(analysis: GazeAnalysis) -> str:
    screen, fixations = analysis.screen, analysis.fixations
    rows = np.column_stack([fixations.start, fixations.duration, fixations.x, fixations.y])
    rows = np.clip((rows - (analysis.gaze.t[0], 0, *screen.origin)) * (1000, 1000, 1, 1), -1e15, 1e15)
    data = json.dumps(rows.round().astype(np.int64).tolist(), separators=(",", ":"))
    body = f"""<svg id="scanpath" class="screen" role="img" aria-label="Scanpath"
 viewBox="0 0 {screen.width} {screen.height}"></svg>
<p class="legend"><input id="position" type="range" value="0" aria-label="First fixation shown">
<output id="caption"><noscript>The scanpath needs JavaScript.</noscript></output></p>
<script id="fixations" type="application/json">{data}</script>"""
    return _render_card("Scanpath", "Fixations in order; a larger circle is a longer one.", body)


def _render_comparison(analysis: GazeAnalysis, name: str) -> str:
    if analysis.reference is None:
        return ""
    summary = analysis.summary["reference"]
    rows = [
        ("Mean error", _format_number(summary["mean_error_px"], " px", 1)),
        ("Mean error as visual angle", _format_number(summary["mean_error_deg"], "°", 2)),
        ("Median error", _format_number(summary["median_error_px"], " px", 1)),
        ("95th percentile", _format_number(summary["p95_error_px"], " px", 1)),
        ("Bias in x, y", "{:+.1f}, {:+.1f} px".format(*summary["bias_px"])),
        *((f"Correlation in {axis}", _format_number(summary[f"correlation_{axis}"], "", 3)) for axis in "xy"),
        ("Samples compared", f"{summary['samples_compared']:,} of {len(analysis.gaze.t):,}"),
    ]
    heatmap = _render_heatmap("Reference heatmap", name, analysis.reference, analysis.screen)
    table = _render_card("Against the reference", "At each sample where both have gaze.", _render_table(rows))
    return f'<div class="pair">{heatmap}{table}</div>'


def _render_time_series(analysis: GazeAnalysis) -> str:
    gaze, screen, agreement = analysis.gaze, analysis.screen, analysis.agreement
    (left, top), start, markers = screen.origin, gaze.t[0], gaze.log.markers[:MAX_MARKERS]
    body, errors = "", []
    for title, axis, limits in (
        ("Horizontal, px", "x", (left, left + screen.width)),
        ("Vertical, px", "y", (top + screen.height, top)),
    ):
        axes = charts.create_time_axes(gaze, limits)
        marker_times = np.clip([marker.t - start for marker in markers], *axes.get_xlim())
        axes.vlines(marker_times, *limits, linewidth=1, linestyles="dashed", clip_on=False, gid="marker")
        for source, css_class in ((analysis.reference, "reference"), (gaze, "gaze")):
            if source is not None:
                charts.draw_line(axes, source.t - start, getattr(source, axis), source.step_s, css_class)
        body += f"<h3>{title}</h3>{charts.render_svg(axes, title, [marker.text for marker in markers])}"
    if agreement is not None:
        body += _render_legend([("gaze", "This gaze"), ("reference", "Reference")])
        errors.append((agreement.t, agreement.error_px, "reference", "Distance from the reference"))
    if gaze.expected_error_px is not None and not np.isnan(gaze.expected_error_px).all():
        errors.append((gaze.t, gaze.expected_error_px, "gaze", "Expected by PACE"))
    if errors:
        axes = charts.create_time_axes(gaze, (0, max(4, *(1.2 * np.nanpercentile(e[1], 98) for e in errors))))
        for t, errors_px, css_class, _ in errors:
            charts.draw_line(axes, t - start, errors_px, gaze.step_s, css_class)
        body += f"<h3>Error, px</h3>{charts.render_svg(axes, 'Error')}{_render_legend(e[2:] for e in errors)}"
    note = f"Averaged over {charts.LINE_BINS:,} steps. Gaps are lost gaze; dashed lines are markers."
    return _render_card("Over time", note, body)


def _render_loss(analysis: GazeAnalysis) -> str:
    fractions = analysis.summary["data_loss_by_reason"]
    if not (reasons := [reason for reason in LOSS_LABELS if reason in fractions]):
        return _render_card("Data loss", "No gaze was lost.")
    entries = [(r, f"{LOSS_LABELS[r]} {_format_number(100 * fractions[r], '%', 1)}") for r in reasons]
    body = charts.render_loss_chart(analysis.gaze, reasons) + _render_legend(entries)
    return _render_card("Data loss", "The share of time without gaze, in %.", body)


def _render_durations(analysis: GazeAnalysis) -> str:
    gaze, cards = analysis.gaze, ""
    fixation_source = "Found by PACE's filter." if gaze.fixation is None else "From the file."
    inferred = f"Inferred from losses of {1000 * MIN_BLINK_S:g} to {1000 * MAX_BLINK_S:g} ms."
    for title, source, durations_s, css_class in (
        ("Fixations", fixation_source, analysis.fixations.duration, "gaze"),
        ("Blinks", "From the file." if gaze.has_reasons else inferred, analysis.blinks.duration, "blink"),
    ):
        note, chart = "None", ""
        if len(durations_s):
            note = f"Count by duration in ms; {_format_median(np.median(durations_s))}"
            chart = charts.render_histogram(title, 1000 * durations_s, 1000 * gaze.step_s, css_class)
        cards += _render_card(title, f"{note}. {source}", chart)
    return f'<div class="pair">{cards}</div>'


def _render_markers(gaze: Gaze) -> str:
    rows = [(marker.text, f"{marker.t - gaze.t[0]:,.3f} s") for marker in gaze.log.markers]
    is_truncated = len(rows) > MAX_MARKERS
    note = f"The first {MAX_MARKERS} of {len(rows):,}." if is_truncated else "Timed from the first sample."
    return _render_card("Markers", note, _render_table(rows[:MAX_MARKERS])) if rows else ""


def _render_card(title: str, note: str, body_html: str = "") -> str:
    return f'<section><h2>{title}</h2><p class="note">{escape(note)}</p>{body_html}</section>'


def _render_table(rows: Iterable[tuple[str, str]]) -> str:
    cells = "".join(f"<tr><th>{escape(label)}</th><td>{value}</td></tr>" for label, value in rows)
    return f"<table>{cells}</table>"


def _render_legend(entries: Iterable[tuple[str, str]]) -> str:
    keys = "".join(f'<span class="key {css_class}">{label}</span>' for css_class, label in entries)
    return f'<p class="legend">{keys}</p>'


def _format_number(value: float, unit: str, decimals: int = 0) -> str:
    return "–" if math.isnan(value) else f"{value:,.{decimals}f}{unit}"


def _format_median(seconds: float) -> str:
    return f"median {_format_number(1000 * seconds, ' ms')}"
