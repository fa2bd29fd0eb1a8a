"""Stereo calibration files in the formats of OpenCV's FileStorage: YAML, XML or JSON."""

import re
from pathlib import Path

import cv2
import numpy as np

from pace_core.arrays import FloatArray
from pace_core.errors import InputError, LimitError
from pace_core.files import StrPath, read_bounded
from pace_core.infrared.stereo import PinholeCamera, StereoRig

MAX_BYTES = 64 << 20  # allows for the rectification maps that some scripts also save
_MAX_ENTRIES = 2000  # OpenCV's parser is recursive, and deeper nesting would overflow the stack
_MIN_BASELINE_MM = 10.0  # two cameras cannot be closer, so a shorter T is in metres or chessboard squares

# The names in OpenCV's stereo_calib sample, then those of stereoCalibrate's arguments and of common scripts.
_ALIASES = {
    "M1": ("K1", "cameraMatrix1", "cameraMatrixL", "cameraMatrixLeft"),
    "D1": ("distCoeffs1", "distCoeffsL", "distCoeffsLeft"),
    "M2": ("K2", "cameraMatrix2", "cameraMatrixR", "cameraMatrixRight"),
    "D2": ("distCoeffs2", "distCoeffsR", "distCoeffsRight"),
    "R": ("rotation",),
    "T": ("translation",),
    "size": ("imageSize",),
    "width": ("imageWidth",),
    "height": ("imageHeight",),
}
_NAME_BY_ALIAS = {alias.lower(): name for name, aliases in _ALIASES.items() for alias in (name, *aliases)}
_LENGTHS = {"M1": (9,), "M2": (9,), "R": (9, 3), "T": (3,)} | dict.fromkeys(("D1", "D2"), (4, 5, 8, 12, 14))


def read_rig(*paths: StrPath) -> StereoRig:
    """Read M1, D1, M2, D2, R, T (in mm) and the image size from one file, or from several, such as
    OpenCV's intrinsics.yml and extrinsics.yml. Rig coordinates are those of the first camera."""
    entries = {name: values for path in paths for name, values in _read_entries(Path(path)).items()}
    source = " and ".join(map(str, paths))
    if missing := ", ".join(name for name in _LENGTHS if name not in entries):
        raise InputError(f"{source}: no {missing}; a stereo calibration needs M1, D1, M2, D2, R and T")
    for name, lengths in _LENGTHS.items():
        if len(entries[name]) not in lengths or not np.isfinite(entries[name]).all():
            raise InputError(f"{source}: {name} must be {' or '.join(map(str, lengths))} finite numbers")
    for name in ("M1", "M2"):
        if min(entries[name][[0, 4]]) <= 0 or entries[name][[3, 6, 7, 8]].tolist() != [0, 0, 0, 1]:
            raise InputError(f"{source}: {name} is not a camera matrix")
    if len(entries["R"]) == 3:
        entries["R"] = np.asarray(cv2.Rodrigues(entries["R"])[0], np.float64)
    rotation = entries["R"].reshape(3, 3)
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-3):
        raise InputError(f"{source}: R is not a rotation")
    if (baseline := np.linalg.norm(entries["T"])) < _MIN_BASELINE_MM:
        raise InputError(
            f"{source}: T puts the cameras {baseline:.3g} apart, which is not mm: "
            "calibrate with the chessboard's squares in mm, or scale T"
        )
    size = entries.get("size", np.concatenate([entries.get("width", []), entries.get("height", [])]))
    if len(size) not in (0, 2) or not ((size >= 1) & np.isfinite(size)).all():
        raise InputError(f"{source}: the image size must be a width and a height")
    return StereoRig(
        PinholeCamera(entries["M1"].reshape(3, 3), entries["D1"]),
        PinholeCamera(entries["M2"].reshape(3, 3), entries["D2"], rotation, entries["T"]),
        (int(size[0]), int(size[1])) if len(size) else None,
    )


def _read_entries(path: Path) -> dict[str, FloatArray]:
    text = read_bounded(path, MAX_BYTES, "a stereo calibration").decode("utf-8-sig", "replace").strip() + "\n"
    if sum(map(text.count, ("[", "{", "<", ":", "- "))) > _MAX_ENTRIES:
        raise LimitError(f"{path} is over the limit of {_MAX_ENTRIES} entries for a stereo calibration")
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        names = {key: _NAME_BY_ALIAS.get(re.sub(r"[\W_]", "", key.lower())) for key in storage.root().keys()}  # noqa: SIM118
        return {name: _flatten_node(storage.getNode(key)) for key, name in names.items() if name}
    except (cv2.error, SystemError, TypeError, ValueError):
        raise InputError(f"{path} is not a YAML, XML or JSON file from OpenCV's FileStorage") from None


def _flatten_node(node: cv2.FileNode) -> FloatArray:
    """Return the (n,) values of `node`, with NaN for text. No valid entry has 16, so the rest are skipped."""
    if node.isMap():
        return _flatten_node(node.getNode("data"))
    if node.isSeq():
        return np.concatenate([_flatten_node(node.at(index)) for index in range(min(node.size(), 16))])
    return np.array([node.real() if node.isInt() or node.isReal() else np.nan])
