"""Exports weights as a LiteRT model: python -m encoder_training.export WEIGHTS.pt MODEL.tflite"""

import argparse
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from encoder_training.camera import CROP_HEIGHT, CROP_WIDTH, simulate_camera
from encoder_training.network import VARIANCE_FLOOR, Encoder
from encoder_training.renderer import Renderer

EYE_COUNT = 2
SCHEMA_VERSION = 3
TOLERANCE = 0.02  # relative to each output's scale; float16 rounding is well below it
RELU = schema.ActivationFunctionType.RELU


class GraphBuilder:
    """Builds a LiteRT model with one subgraph. The `add_` methods return the index of the new tensor."""

    def __init__(self) -> None:
        self._tensors: list[schema.TensorT] = []
        self._operators: list[schema.OperatorT] = []
        self._buffers = [schema.BufferT()]
        self._operator_names: list[str] = []

    def add_tensor(self, shape: tuple[int, ...], dtype: str = "float32", buffer: int = 0) -> int:
        type_code = getattr(schema.TensorType, dtype.upper())
        index = len(self._tensors)
        self._tensors.append(
            schema.TensorT(shape=list(shape), type=type_code, buffer=buffer, name=f"t{index}")
        )
        return index

    def add_constant(self, values: Any, dtype: str = "float32") -> int:
        array = np.ascontiguousarray(values, dtype)
        self._buffers.append(schema.BufferT(data=np.frombuffer(array.tobytes(), np.uint8)))
        index = self.add_tensor(array.shape, dtype, len(self._buffers) - 1)
        return self.add_operator("DEQUANTIZE", [index], array.shape) if dtype == "float16" else index

    def add_operator(
        self, name: str, inputs: list[int], shape: tuple[int, ...], options: str = "", **fields: Any
    ) -> int:
        if name not in self._operator_names:
            self._operator_names.append(name)
        output, opcode_index = self.add_tensor(shape), self._operator_names.index(name)
        operator = schema.OperatorT(opcodeIndex=opcode_index, inputs=inputs, outputs=[output])
        if options:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, options)
            operator.builtinOptions = getattr(schema, f"{options}T")(**fields)
        self._operators.append(operator)
        return output

    def serialise_model(self, inputs: list[int], outputs: list[int]) -> bytes:
        subgraph = schema.SubGraphT(self._tensors, inputs, outputs, self._operators)
        codes = [getattr(schema.BuiltinOperator, name) for name in self._operator_names]
        model = schema.ModelT(
            version=SCHEMA_VERSION,
            operatorCodes=[
                schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code) for code in codes
            ],
            subgraphs=[subgraph],
            buffers=self._buffers,
        )
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())


def _add_standardisation(graph: GraphBuilder, crops: int, shape: tuple[int, ...]) -> int:
    axes, reduced_shape = graph.add_constant([1, 2], "int32"), (EYE_COUNT, 1, 1, 1)
    mean = graph.add_operator("MEAN", [crops, axes], reduced_shape, "ReducerOptions", keepDims=True)
    centred = graph.add_operator("SUB", [crops, mean], shape, "SubOptions")
    squares = graph.add_operator("MUL", [centred, centred], shape, "MulOptions")
    variance = graph.add_operator("MEAN", [squares, axes], reduced_shape, "ReducerOptions", keepDims=True)
    floored = graph.add_operator(
        "ADD", [variance, graph.add_constant([VARIANCE_FLOOR])], reduced_shape, "AddOptions"
    )
    return graph.add_operator(
        "MUL", [centred, graph.add_operator("RSQRT", [floored], reduced_shape)], shape, "MulOptions"
    )


def _add_scaled_weights(
    graph: GraphBuilder, weight: torch.Tensor, gain: torch.Tensor, bias: torch.Tensor
) -> list[int]:
    weight = weight * gain.view(-1, *[1] * (weight.dim() - 1))
    return [graph.add_constant(weight.numpy(), "float16"), graph.add_constant(bias.numpy(), "float16")]


def _add_folded_weights(graph: GraphBuilder, weight: torch.Tensor, norm: Any) -> list[int]:
    """Add a weight and a bias with the following batch norm `norm` folded in."""
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return _add_scaled_weights(graph, weight, gain, norm.bias - gain * norm.running_mean)


@torch.no_grad()
def convert_encoder(encoder: Encoder) -> bytes:
    graph = GraphBuilder()
    height, width, channels = CROP_HEIGHT, CROP_WIDTH, 1
    crops = graph.add_tensor((EYE_COUNT, height, width, channels))
    x = _add_standardisation(graph, crops, (EYE_COUNT, height, width, channels))
    for layer in encoder.convolutions:
        # LiteRT's SAME padding is asymmetric at stride 2. XNNPACK fuses an explicit PAD into the convolution.
        pad = layer.padding
        paddings = graph.add_constant([[0, 0], [pad, pad], [pad, pad], [0, 0]], "int32")
        x = graph.add_operator("PAD", [x, paddings], (EYE_COUNT, height + 2 * pad, width + 2 * pad, channels))
        height, width, channels = height // layer.stride, width // layer.stride, len(layer.weight)
        x = graph.add_operator(
            "CONV_2D",
            [x, *_add_folded_weights(graph, layer.get_filters(), layer.norm)],
            (EYE_COUNT, height, width, channels),
            "Conv2DOptions",
            padding=schema.Padding.VALID,
            strideH=layer.stride,
            strideW=layer.stride,
            fusedActivationFunction=RELU,
        )
    flat_shape = (EYE_COUNT, height * width * channels)
    x = graph.add_operator("RESHAPE", [x, graph.add_constant(flat_shape, "int32")], flat_shape)
    head = encoder.head
    dense_weights = _add_folded_weights(graph, encoder.dense.weight, encoder.norm)
    head_weights = _add_scaled_weights(
        graph, head.weight, encoder.scale, head.bias * encoder.scale + encoder.offset
    )
    for weights, size, activation in (
        (dense_weights, head.in_features, RELU),
        (head_weights, head.out_features, schema.ActivationFunctionType.NONE),
    ):
        x = graph.add_operator(
            "FULLY_CONNECTED",
            [x, *weights],
            (EYE_COUNT, size),
            "FullyConnectedOptions",
            fusedActivationFunction=activation,
        )
    return graph.serialise_model([crops], [x])


@torch.no_grad()
def compute_max_difference(encoder: Encoder, model: bytes) -> float:
    """Return the maximum difference between PyTorch and LiteRT on rendered eyes, in output scales."""
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    radiance, _ = Renderer("cpu").render_people(person_count=2, seed=0)
    crops, outputs = simulate_camera(radiance), []
    for pair in crops.split(EYE_COUNT):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], pair[..., None].numpy())
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return float(((torch.tensor(np.concatenate(outputs)) - encoder(crops)) / encoder.scale).abs().max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    torch.manual_seed(0)
    encoder = Encoder().eval()
    encoder.load_state_dict(torch.load(args.weights, map_location="cpu"))
    model = convert_encoder(encoder)
    difference = compute_max_difference(encoder, model)
    if not difference < TOLERANCE:
        raise SystemExit(f"not written: LiteRT differs from PyTorch by {difference:.3f} ({TOLERANCE=})")
    args.model.write_bytes(model)
    print(f"{args.model}: {len(model)} bytes, within {difference:.4f} of PyTorch")


if __name__ == "__main__":
    main()
