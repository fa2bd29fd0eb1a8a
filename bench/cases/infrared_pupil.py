"""The pupil detector's error against labelled centres, on real infrared eyes, and on rendered ones."""

import math
from pathlib import Path

import cv2
import numpy as np

from bench.report import Options, Row
from pace_core.infrared import find_eyes
from pace_core.recordings.tables import Column, read_table
from pace_core.simulation.infrared import SimulatedEye, protocol, simulated_rig
from pace_core.simulation.infrared_images import render_pair

CROP_PX = 140
# The detector's constants were tuned on these subjects; the others are held out.
TUNING_SUBJECTS = ("4", "40", "50", "54", "60")
GAINS_AND_OFFSETS = ((0.7, 20), (0.4, 50), (0.25, 100), (1, 100), (2.5, 0))


def run(options: Options) -> list[Row]:
    rows = _measure_rendered_eyes(4 if options.quick else 60)
    if options.data:
        rows += _measure_real_eyes(options.data / "infrared" / "eyes", 20 if options.quick else 1)
    return rows


def _measure_real_eyes(directory: Path, stride: int) -> list[Row]:
    columns = [
        Column("image", is_text=True),
        Column("person", is_text=True),
        Column("pupil_x"),
        Column("pupil_y"),
    ]
    labels = read_table(directory / "labels.csv", columns)
    rng = np.random.default_rng(1)
    errors, baseline_errors, transformed_errors = [], [], []
    for name, x, y in zip(*(labels[key][::stride] for key in ("image", "pupil_x", "pupil_y")), strict=True):
        image = np.asarray(cv2.imread(str(directory / name), cv2.IMREAD_GRAYSCALE))
        top, left = rng.integers(0, np.array(image.shape) - CROP_PX + 1)
        crop, expected = image[top : top + CROP_PX, left : left + CROP_PX], (x - left, y - top)
        errors.append(_measure_error(crop, expected))
        transformed = (cv2.convertScaleAbs(crop, None, gain, offset) for gain, offset in GAINS_AND_OFFSETS)
        transformed_errors.append([_measure_error(frame, expected) for frame in transformed])
        baseline_errors.append(math.dist(_find_darkest_blob(crop), expected))
    is_held_out = ~np.isin(labels["person"][::stride], TUNING_SUBJECTS)
    rows = []
    for subset_name, subset in (("all people", slice(None)), ("people not tuned on", is_held_out)):
        subset_errors = np.array(errors)[subset], np.array(baseline_errors)[subset]
        failures = [100 * float(np.mean(values > 5)) for values in subset_errors]
        medians = [float(np.median(values)) for values in subset_errors]
        failure_measure = f"pupils missed or over 5 px off, {subset_name}"
        rows.append(Row(failure_measure, "%", failures[0], "darkest blob", failures[1]))
        rows.append(Row(f"median pupil error, {subset_name}", "px", medians[0], "darkest blob", medians[1]))
    for (gain, offset), values in zip(GAINS_AND_OFFSETS, np.transpose(transformed_errors), strict=True):
        measure = f"pupils missed or over 5 px off, at {gain} × grey + {offset}"
        rows.append(Row(measure, "%", 100 * float(np.mean(values > 5))))
    return rows


def _measure_error(frame: np.ndarray, expected: tuple[float, float]) -> float:
    eyes = find_eyes(frame)
    return math.dist((eyes[0].pupil.x, eyes[0].pupil.y), expected) if eyes else math.inf


def _find_darkest_blob(image: np.ndarray) -> tuple[float, float]:
    blurred = cv2.GaussianBlur(image, (0, 0), 2)
    mask = (blurred <= np.percentile(blurred, 4)).astype(np.uint8)
    _, _, stats, centres = cv2.connectedComponentsWithStats(mask)
    x, y = centres[1 + stats[1:, cv2.CC_STAT_AREA].argmax()]
    return x, y


def _measure_rendered_eyes(count: int) -> list[Row]:
    rig, eye = simulated_rig(), SimulatedEye()
    heads, points = protocol(count, (5, 3), seed=0)
    errors = []
    for seed, row in enumerate(15 * np.arange(count) + np.arange(count) % 15):
        pose = eye.compute_pose(heads[[row]], points[[row]])
        pupil, glint = eye.project_pupil(rig.first, *pose)[0], eye.project_glint(rig.first, pose[0])[0]
        eyes = find_eyes(render_pair(rig, eye, [heads[row]], points[row], seed=seed)[0])
        if eyes and eyes[0].glint:
            centre = eyes[0].pupil.x, eyes[0].pupil.y
            errors.append((math.dist(centre, pupil), math.dist(eyes[0].glint, glint)))
    pupil_error, glint_error = np.median(errors, axis=0)
    return [
        Row("rendered eyes missed", "%", 100 * (1 - len(errors) / count), simulated=True),
        Row("median pupil error, rendered", "px", pupil_error, simulated=True),
        Row("median glint error, rendered", "px", glint_error, simulated=True),
    ]
