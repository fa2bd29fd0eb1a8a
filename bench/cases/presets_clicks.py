"""The default preset against the paper's and its naive baseline, on recorded click behaviour."""

from bench.clicks import load_click_sessions, score_preset
from bench.report import Options, Row


def run(options: Options) -> list[Row]:
    sessions = load_click_sessions(options)
    default_errors = score_preset(sessions, "default")
    return [
        Row(f"Error {stage}", "px", default_errors[stage], f"{preset} preset", error, options.data is None)
        for preset in ("paper", "naive")
        for stage, error in score_preset(sessions, preset).items()
    ]
