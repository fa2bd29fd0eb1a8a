"""Real nine-point calibrations with the head still: each point is predicted from the other eight."""

import numpy as np

from bench.polynomial import predict_polynomial
from bench.report import Options, Row
from pace_core.infrared import svr
from pace_core.recordings.tables import Column, read_table

KEY_COLUMNS = ("source", "person", "session", "calibration", "eye")
# Eight points are too few to cross-validate on. These parameters were the best of eight sets on the 30
# calibrations of Salari et al., so those of Deng et al. are the held-out test.
PARAMETERS = svr.SvrParameters("poly", cost=30.0, gamma=0.03, degree=2)


def run(options: Options) -> list[Row]:
    if options.data is None:
        return []
    numeric_columns = ("dx", "dy", "target_x", "target_y")
    table = read_table(
        options.data / "infrared" / "nine-point.csv",
        [*(Column(k, is_text=True) for k in KEY_COLUMNS), *numeric_columns],
    )
    calibrations: dict[tuple[str, ...], list[np.ndarray]] = {}
    for row, values in enumerate(np.column_stack([table[name] for name in numeric_columns])):
        calibrations.setdefault(tuple(table[key][row] for key in KEY_COLUMNS), []).append(values)
    keys = list(calibrations)[:: 20 if options.quick else 1]
    errors = np.array([_cross_validate(np.array(calibrations[key])) for key in keys])
    sources = np.array([key[0] for key in keys])
    rows = []
    for source in ("all", *np.unique(sources)):
        source_errors = errors if source == "all" else errors[sources == source]
        for name, average in (
            ("median", np.median(source_errors, axis=0)),
            ("mean", source_errors.mean(axis=0)),
        ):
            measure = f"leave-one-point-out error, {name} of {len(source_errors)} calibrations ({source})"
            rows.append(Row(measure, "px", average[0], "quadratic least squares", average[1]))
    return rows


def _cross_validate(calibration: np.ndarray) -> np.ndarray:
    """Return the (2,) leave-one-out errors in screen pixels of the SVR and the quadratic, for (9, 4) rows."""
    errors = []
    for test_index in range(len(calibration)):
        rows, targets = np.hsplit(np.delete(calibration, test_index, axis=0), 2)
        test_row, test_target = np.hsplit(calibration[[test_index]], 2)
        svr_prediction = np.column_stack(
            [svr.fit_svr(rows, axis, PARAMETERS, rows.std(axis=0)).predict(test_row) for axis in targets.T]
        )
        predictions = svr_prediction, predict_polynomial(rows, targets, test_row, 2)
        errors.append([np.linalg.norm(prediction - test_target) for prediction in predictions])
    return np.mean(errors, axis=0)
