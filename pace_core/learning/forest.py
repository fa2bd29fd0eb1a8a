"""LightGBM's forests, trained through its C API and stored as arrays that csrc/forest.c evaluates.

LightGBM's Python package is not used: it imports scikit-learn and pandas where they are installed, which
takes over a second and nearly doubles the process's memory.
"""

import ctypes
import re
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace_core._native import ffi, lib
from pace_core.arrays import Float32Array, FloatArray
from pace_core.errors import PaceError

NODE = np.dtype([("value", "f8"), ("column", "i4"), ("left", "i4"), ("right", "i4")], align=True)  # pace_node
BASE_PARAMETERS = dict(objective="l2", num_threads=1, deterministic=True, force_col_wise=True, verbose=-1)


@dataclass(frozen=True)
class Forest:
    """A sum of trees. `roots`, (trees,), are indices into `nodes`, (nodes,) of NODE."""

    nodes: NDArray[Any]
    roots: NDArray[np.int32]

    def predict(self, inputs: Float32Array) -> FloatArray:
        """Map (n, columns) to (n,)."""
        inputs, outputs = np.ascontiguousarray(inputs, np.float32), np.empty(len(inputs))
        nodes, roots = ffi.from_buffer("pace_node[]", self.nodes), ffi.from_buffer("int32_t[]", self.roots)
        rows, sums = ffi.from_buffer("float[]", inputs), ffi.from_buffer("double[]", outputs)
        lib.pace_forest_predict(nodes, roots, len(roots), rows, *inputs.shape, sums)
        return outputs

    def scale_leaves(self, factor: float) -> "Forest":
        nodes = self.nodes.copy()
        nodes["value"][nodes["column"] < 0] *= factor
        return Forest(nodes, self.roots)


def train_forest(
    inputs: Float32Array, targets: FloatArray, weights: FloatArray, tree_count: int, parameters: Mapping
) -> Forest:
    """Fit `targets`, (n,), on `inputs`, (n, columns), with sample `weights` and LightGBM's `parameters`."""
    config = " ".join(f"{name}={value}" for name, value in {**BASE_PARAMETERS, **parameters}.items()).encode()
    inputs = np.ascontiguousarray(inputs, np.float32)
    dataset, booster, length = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int64(1 << 20)
    with ExitStack() as stack:
        _call_api(
            "DatasetCreateFromMat", inputs.ctypes, 0, *inputs.shape, 1, config, None, ctypes.byref(dataset)
        )
        stack.callback(_call_api, "DatasetFree", dataset)
        for field, values in ((b"label", targets), (b"weight", weights)):
            _call_api("DatasetSetField", dataset, field, np.array(values, np.float32).ctypes, len(inputs), 0)
        _call_api("BoosterCreate", dataset, config, ctypes.byref(booster))
        stack.callback(_call_api, "BoosterFree", booster)
        for _ in range(tree_count):
            _call_api("BoosterUpdateOneIter", booster, ctypes.byref(ctypes.c_int()))
        buffer = ctypes.create_string_buffer(0)
        while length.value > len(buffer):  # the call reports the length that it needs
            buffer, capacity = ctypes.create_string_buffer(length.value), ctypes.c_int64(length.value)
            _call_api("BoosterSaveModelToString", booster, 0, -1, 0, capacity, ctypes.byref(length), buffer)
    return _parse_model(buffer.value.decode())


def _parse_model(text: str) -> Forest:
    """Parse LightGBM's text model, in which child ~i is leaf i, into all split nodes and then all leaves."""

    def read_field(name: str) -> FloatArray:
        return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), np.float64)

    leaf_counts = read_field("num_leaves").astype(np.int32)
    split_counts = leaf_counts - 1
    split_offsets = np.cumsum(split_counts) - split_counts
    leaf_offsets = split_counts.sum() + np.cumsum(leaf_counts) - leaf_counts
    nodes = np.zeros(split_counts.sum() + leaf_counts.sum(), NODE)
    nodes["value"] = np.append(read_field("threshold"), read_field("leaf_value"))
    nodes["column"] = np.append(read_field("split_feature"), np.full(leaf_counts.sum(), -1))
    for side in ("left", "right"):
        child = read_field(f"{side}_child").astype(np.int32)
        leaf, split = (
            np.repeat(leaf_offsets, split_counts) + ~child,
            np.repeat(split_offsets, split_counts) + child,
        )
        nodes[side][: len(child)] = np.where(child < 0, leaf, split)
    forest = Forest(nodes, np.where(split_counts > 0, split_offsets, leaf_offsets).astype(np.int32))
    return forest.scale_leaves(1 / len(leaf_counts)) if "\naverage_output\n" in text else forest


def find_library() -> Path:
    """Return LightGBM's shared library: a wheel has it in the package, and conda in the environment."""
    spec = find_spec("lightgbm")
    packages = (spec and spec.submodule_search_locations) or []
    roots = [*packages, sys.prefix, sys.base_prefix, str(Path(sys.base_prefix, "Library"))]
    for root, directory, suffix in product(roots, ("lib", "bin", ""), (".so", ".dylib", ".dll")):
        if (path := Path(root, directory, f"lib_lightgbm{suffix}")).is_file():
            return path
    searched = ", ".join(dict.fromkeys(roots))
    raise PaceError(f"LightGBM's library lib_lightgbm is not under {searched}: reinstall lightgbm")


@cache
def _load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(find_library()))
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library


def _call_api(name: str, *arguments: object) -> None:
    if getattr(_load_library(), f"LGBM_{name}")(*arguments):
        raise PaceError(f"LGBM_{name} failed: {_load_library().LGBM_GetLastError().decode().strip()}")
