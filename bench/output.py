"""Writes benchmark results as tables, JSON and plots."""

import math
import os
import platform
from contextlib import redirect_stdout
from dataclasses import asdict
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from bench.peers.environments import get_peer_versions
from bench.report import CaseResult, Row
from pace_core.cli.common import print_json

# The width when standard output is not a terminal: enough to keep each row on one line.
LOG_WIDTH_CHARS = 200
PACE_COLOUR, PEER_COLOUR = "#1f6fb2", "#a8adb3"


def print_table(result: CaseResult) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = LOG_WIDTH_CHARS
    console.print(Text(f"{result.case} ({result.seconds:.1f} s)", "bold"))
    if result.error:
        console.print(Text(f"  FAILED: {result.error}\n"))
        return
    pace_column, peer_column, ratio_column = (
        Column(title, justify="right") for title in ("PACE", "Peer value", "Peer ÷ PACE")
    )
    table = Table("Measure", "Unit", pace_column, "Peer", peer_column, ratio_column, box=box.SIMPLE_HEAD)
    for row in result.rows:
        ratio = "" if row.ratio is None else f"{row.ratio:.2f}×"
        cells = _format_label(row), row.unit, _format_value(row.ours), row.peer, _format_peer(row), ratio
        table.add_row(*map(Text, cells))
    console.print(table)


def save_results(results: list[CaseResult], output_directory: Path, quick: bool, real_data: bool) -> None:
    """Write all `results` to results.json and plot the last one.

    This is called after each benchmark, so that an interrupted run keeps its completed results.
    """
    cases = [
        {**asdict(result), "rows": [{**asdict(row), "ratio": row.ratio} for row in result.rows]}
        for result in results
    ]
    document = {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "quick": quick,
        "real_data": real_data,
        "hardware": _get_hardware(),
        "versions": _get_versions(),
        "peer_versions": get_peer_versions(),
        "cases": cases,
    }
    with (output_directory / "results.json").open("w", encoding="utf-8") as file, redirect_stdout(file):
        print_json(document)
    plot_path = output_directory / f"{results[-1].case}.svg"
    plot_path.unlink(missing_ok=True)
    if results[-1].rows:
        _save_plot(results[-1], plot_path, quick)


@cache
def _get_hardware() -> dict[str, Any]:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.machine(),
        "cores": os.cpu_count(),
        "memory_gib": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30, 1),
        "system": platform.platform(),
    }


@cache
def _get_versions() -> dict[str, str]:
    packages = sorted((package.name, package.version) for package in distributions())
    return {"python": platform.python_version(), **dict(packages)}


def _save_plot(result: CaseResult, path: Path, quick: bool) -> None:
    """Plot a pair of bars per row. Each pair is normalised to its longer bar, since units differ."""
    from matplotlib.figure import Figure

    height = 0.9 + 0.45 * len(result.rows)
    figure = Figure((9, height))
    axes = figure.add_axes((0.02, 0.1 / height, 0.96, 1 - 0.7 / height))
    for row_index, row in enumerate(result.rows):
        bars = [(row.ours, f"PACE: {_format_value(row.ours)}", PACE_COLOUR)]
        if row.peer:
            bars.append((row.theirs or 0.0, f"{row.peer}: {_format_peer(row)}", PEER_COLOUR))
        lengths = [abs(value) if math.isfinite(value) else 0 for value, _, _ in bars]
        label = f"{_format_label(row)}, {row.unit}"
        axes.text(-0.02, row_index, label, ha="right", va="center", size=8, parse_math=False)
        for bar_index, (_, text, colour) in enumerate(bars):
            y = row_index + 0.4 * bar_index - 0.2 * (len(bars) - 1)
            length = lengths[bar_index] / (max(lengths) or 1)
            axes.barh(y, length, 0.36, color=colour)
            axes.text(length + 0.02, y, text, va="center", size=8, parse_math=False)
    axes.set(xlim=(-1.2, 1.8), ylim=(len(result.rows) - 0.5, -0.5))
    axes.set_axis_off()
    hardware, versions = _get_hardware(), _get_versions()
    title = f"{result.case}{' (quick run: not a measurement)' if quick else ''}"
    machine = f"{hardware['cpu']}, {hardware['cores']} cores, Python {versions['python']}"
    axes.set_title(f"{title}\n{machine}, pace-core {versions['pace-core']}", size=9)
    figure.savefig(path, bbox_inches="tight")


def _format_label(row: Row) -> str:
    return f"{row.measure} (simulated)" if row.simulated else row.measure


def _format_peer(row: Row) -> str:
    if row.theirs is None:
        return "absent" if row.peer else ""
    return _format_value(row.theirs)


def _format_value(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
