"""The default preset against the paper's and its naive baseline, on stills."""

from bench.protocol import ERROR_UNIT, UNSCORED_COUNT, summarise_preset
from bench.report import Options, Row
from bench.stills import people


def run(options: Options) -> list[Row]:
    persons = [person.truncate(UNSCORED_COUNT + 1) if options.quick else person for person in people(options)]
    default_errors = summarise_preset(persons, "default")
    return [
        Row(measure, ERROR_UNIT, default_errors[measure], f"{preset} preset", error, options.data is None)
        for preset in ("paper", "naive")
        for measure, error in summarise_preset(persons, preset).items()
    ]
