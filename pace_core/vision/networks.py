"""Runs the bundled models, or subgraphs of them, on LiteRT."""

import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model

from pace_core._native import lib
from pace_core.arrays import Float32Array

MODEL_DIRECTORY = Path(__file__).parent / "models"


class Network:
    """A single-threaded network with one input. Fill the view from `get_input()`, release it, then run."""

    def __init__(self, model: bytes) -> None:
        self._interpreter = Interpreter(model_content=model, num_threads=1)
        # LiteRT logs its delegate to standard error on allocation, and exports no way to set the log level.
        with ThreadPoolExecutor(1, initializer=lib.pace_silence_thread_stderr) as executor:
            executor.submit(self._interpreter.allocate_tensors).result()
        self.get_input = self._interpreter.tensor(self._interpreter.get_input_details()[0]["index"])
        self._output_indices = [output["index"] for output in self._interpreter.get_output_details()]

    def run_inference(self) -> list[Float32Array]:
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(index) for index in self._output_indices]


def extract_subgraphs(model: bytes, subgraphs: Sequence[tuple[int, Sequence[int]]]) -> list[bytes]:
    """Return a model for each (input tensor, output tensors) in `subgraphs`.

    The FlatBuffer's input, output and operator vectors are overwritten, which is much faster than repacking.
    """
    graph = Model.GetRootAs(model).Subgraphs(0)
    operators = [graph.Operators(index) for index in reversed(range(graph.OperatorsLength()))]
    nodes = [(op._tab.Pos, op.InputsAsNumpy().tolist(), op.OutputsAsNumpy().tolist()) for op in operators]
    vector_starts = [graph._tab.Vector(graph._tab.Offset(field)) for field in (6, 8, 10)]
    models = []
    for input_tensor, output_tensors in subgraphs:
        required_tensors, positions = set(output_tensors), []
        for position, inputs, outputs in nodes:
            if required_tensors.intersection(outputs) - {input_tensor}:
                required_tensors.update(inputs)
                positions.append(position)
        # Each entry of the operator vector is an offset from the entry's own position.
        offsets = [position - vector_starts[2] - 4 * index for index, position in enumerate(positions[::-1])]
        buffer = bytearray(model)
        for start, entries in zip(vector_starts, ([input_tensor], output_tensors, offsets), strict=True):
            struct.pack_into(f"<{len(entries) + 1}i", buffer, start - 4, len(entries), *entries)
        models.append(bytes(buffer))
    return models
