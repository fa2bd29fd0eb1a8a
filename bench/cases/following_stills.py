"""The error on stills with patch tracking, against running the mesh on every frame."""

from statistics import fmean

from bench.protocol import ERROR_UNIT, score
from bench.report import Options, Row
from bench.stills import people


def run(options: Options) -> list[Row]:
    tracked_error, baseline_error = (
        fmean(score(person, follow=follow).mean_error for person in people(options))
        for follow in (True, False)
    )
    return [
        Row(
            "Error",
            ERROR_UNIT,
            tracked_error,
            "the mesh on every frame",
            baseline_error,
            options.data is None,
        )
    ]
