"""PACE's error on stills: per person, as a learning curve, and with outlier clicks."""

from statistics import fmean

from bench.protocol import ERROR_UNIT, compute_learning_curve, score, summarise_preset
from bench.report import Options, Row
from bench.stills import people


def run(options: Options) -> list[Row]:
    persons = people(options)
    scores = [score(person) for person in persons]
    measures = [(name, ERROR_UNIT, error) for name, error in summarise_preset(persons, "default").items()]
    measures += [
        ("Expected over true error", "ratio", fmean(result.expected_error_ratio for result in scores)),
        ("Usable samples", "%", 100 * fmean(result.usable_fraction for result in scores)),
    ]
    measures += [
        (f"Error for {person.name}", ERROR_UNIT, result.mean_error)
        for person, result in zip(persons, scores, strict=True)
    ]
    measures += [
        (f"Learning curve, stills {start}–{end}", ERROR_UNIT, error)
        for (start, end), error in compute_learning_curve(scores).items()
    ]
    return [Row(*measure, simulated=options.data is None) for measure in measures]
