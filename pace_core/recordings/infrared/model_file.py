"""Gaze models as versioned JSON. Loading one runs no code."""

import json
from typing import Any

import numpy as np

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.files import StrPath, atomic_write, read_bounded
from pace_core.infrared.geometry import RigGeometry, parse_screen_numbers
from pace_core.infrared.model import COLUMNS, FORMAT, VERSION, GazeModel, serialise_model
from pace_core.infrared.svr import KERNELS, Svr, SvrParameters

MAX_BYTES = 16 << 20  # the largest model that training produces is 1.3 MB
_MAX_DEGREE = 9  # bounds the time of a prediction; training tries up to 4
_POSITIVE_KEYS = ("k", "cost", "epsilon", "gamma", "scale")


def save_model(model: GazeModel, path: StrPath) -> None:
    with atomic_write(path) as file:
        file.write(serialise_model(model) + "\n")


def load_model(path: StrPath) -> GazeModel:
    """Raises InputError for a file that is not a model, is corrupt, or has another format version."""
    data = read_bounded(path, MAX_BYTES, "an infrared model")
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not an infrared model, or is truncated: create one with `pace ir train`")
    if (version := content.get("version")) != VERSION:
        raise InputError(f"{path} has format version {version!r:.20}, and this release reads {VERSION}")
    try:
        return parse_model(content)
    except KeyError as error:
        raise InputError(f"{path} is damaged: it has no {error}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {str(error)[:120]}") from None


def parse_model(content: dict[str, Any]) -> GazeModel:
    """Build a model from its decoded JSON. Raises KeyError, TypeError or ValueError for invalid content."""
    return GazeModel(
        _parse_svr(content["x"]),
        _parse_svr(content["y"]),
        _parse_array(content, "volume", 2, 3),
        _parse_array(content, "area", 2, 2),
        _parse_array(content, "error", 2),
        None if content["edges"] is None else tuple(_parse_array(content, "edges", 4).tolist()),
        float(_parse_array(content, "k")),
        RigGeometry.from_numbers(content["rig"]) if "rig" in content else None,
        parse_screen_numbers(content["screen"]) if "screen" in content else None,
    )


def _parse_svr(content: dict[str, Any]) -> Svr:
    settings = content["settings"]
    if settings["kernel"] not in KERNELS or settings["degree"] not in range(1, _MAX_DEGREE + 1):
        raise ValueError("its kernel is unknown")
    cost, epsilon, gamma = (float(_parse_array(settings, key)) for key in ("cost", "epsilon", "gamma"))
    support_count = len(content["weights"])
    return Svr(
        SvrParameters(settings["kernel"], cost, epsilon, gamma, int(settings["degree"])),
        _parse_array(content, "mean", len(COLUMNS)),
        _parse_array(content, "scale", len(COLUMNS)),
        np.asfortranarray(_parse_array(content, "support", support_count, len(COLUMNS))),
        _parse_array(content, "weights", support_count),
        float(_parse_array(content, "bias")),
    )


def _parse_array(content: dict[str, Any], key: str, *shape: int) -> FloatArray:
    values = np.array(content[key], np.float64)
    if values.size != np.prod(shape) or not np.isfinite(values).all():
        raise ValueError(f"{key} is not {np.prod(shape):.0f} finite numbers")
    if key in _POSITIVE_KEYS and not (values > 0).all():
        raise ValueError(f"{key} is not positive")
    return values.reshape(shape)
