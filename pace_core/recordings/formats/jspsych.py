"""Converts jsPsych's data, in JSON or CSV, to the table of `catalog.JSPSYCH`.

Each trial's `webgazer_data` is a list of {x, y, t}, in viewport pixels and in ms from the trial's start.
"""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from pace_core.errors import InputError
from pace_core.files import check_size
from pace_core.recordings.header import Header, normalise_name
from pace_core.recordings.tables import Column, Labels, Table, read_columns
from pace_core.recordings.text_file import TextFile, check_row_count

GAZE_KEY = "webgazer_data"
MAX_JSON_BYTES = 2 << 30  # the text is held in memory; two hours at 2000 Hz are under 1.5 GB if indented
_DOCUMENT_START = re.compile(r"\S")


def is_json_file(file: TextFile) -> bool:
    return bool(re.match(r'\s*(\[\s*)*\{\s*"', file.head))


def read_json_file(file: TextFile, label_columns: Sequence[Column]) -> Table:
    """Read trials at any depth of one or more JSON documents, as JATOS and Pavlovia concatenate them."""
    check_size(file.path, file.size, MAX_JSON_BYTES, "a JSON file: split it")
    samples: list[np.ndarray] = []
    labels: dict[str, list[str]] = {column.name: [] for column in label_columns}

    def collect_trial(fields: dict[str, Any]) -> dict[str, Any] | None:
        if GAZE_KEY not in fields:
            return fields
        samples.append(_convert_samples(fields[GAZE_KEY]))
        values = {normalise_name(key): value for key, value in fields.items()}
        for column in label_columns:
            found = (str(values[key]) for key in map(normalise_name, column.names) if key in values)
            labels[column.name].append(next(found, ""))
        return None  # frees the trial's samples

    with file.open() as stream:
        text, decoder, end = stream.read(), json.JSONDecoder(object_hook=collect_trial), 0
    try:
        while match := _DOCUMENT_START.search(text, end):
            end = decoder.raw_decode(text, match.start())[1]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file.path} is not valid jsPsych data: {error}") from None
    if not samples:
        raise InputError(f"{file.path} is JSON, and has no {GAZE_KEY} of jsPsych's WebGazer extension")
    encoded = {
        name: Labels(*np.unique(np.array(v, object), return_inverse=True)) for name, v in labels.items()
    }
    return _expand_trials(Table(file.path, np.arange(len(samples)), labels=encoded), samples)


def read_csv_file(header: Header, label_columns: Sequence[Column]) -> Table:
    trials, samples = read_columns(header, [Column(GAZE_KEY, is_text=True), *label_columns]), []
    for row, cell in enumerate(trials[GAZE_KEY]):
        try:
            samples.append(_convert_samples(cell))
        except (ValueError, RecursionError) as error:
            raise trials.create_error(
                row, f"{GAZE_KEY} is not valid, or a spreadsheet cut it: {error}"
            ) from None
    del trials.labels[GAZE_KEY]
    return _expand_trials(trials, samples)


def _convert_samples(samples: Any) -> np.ndarray:
    """Return t, x and y, shape (3, n), of a list or its JSON text. A null coordinate becomes NaN."""
    if isinstance(samples, str):
        samples = [] if samples.lower() in ("", "na", "nan", "undefined", '"') else json.loads(samples)
    try:
        values = np.array([[sample[key] for sample in samples or () if sample] for key in "txy"], float)
    except (KeyError, TypeError, OverflowError):
        values = np.full(1, np.nan)
    if values.ndim != 2 or not np.isfinite(values[0]).all():
        raise ValueError("each sample needs the numbers t, x and y")
    return values


def _expand_trials(trials: Table, samples: list[np.ndarray]) -> Table:
    """Return a row for each of the `samples` of each trial."""
    counts = np.array([values.shape[1] for values in samples], int)
    check_row_count(trials.path, counts.sum())
    table = trials.select_rows(np.repeat(np.arange(len(trials), dtype=np.int32), counts))
    table.numbers.update(zip("txy", np.hstack([np.zeros((3, 0)), *samples]), strict=True))
    return table
