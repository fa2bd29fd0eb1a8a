"""The encoder: a stack of convolutions and two dense layers."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from encoder_training.camera import CROP_HEIGHT, CROP_WIDTH

# Output columns after the twelve measurements; docs/encoder.md lists them all.
CLOSED_LOGIT, LOG_ERROR, EMBEDDING, OUTPUT_COUNT = 12, 13, slice(14, 78), 78
# Raw outputs are of order one. This affine map converts the measurements to radians and crop pixels.
MEASUREMENT_SCALES = (0.2, 0.2, 0.3, 0.3, 3, 3, 3, 3, 3, 3, 3, 3)
MEASUREMENT_OFFSETS = (0, 0.15, 0, 0.15, 0, 0, -16, 0, 16, 0, 3, 5)
VARIANCE_FLOOR = 4.0  # squared grey levels: a blank crop is not amplified into noise


@dataclass(frozen=True)
class Architecture:
    convolutions: tuple[tuple[int, int, int], ...]  # output channels, kernel size, stride
    hidden_size: int


DEFAULT_ARCHITECTURE = Architecture(
    ((16, 6, 2), (32, 3, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1), (48, 3, 1), (96, 3, 2)), 224
)


class Convolution(nn.Module):
    """Convolution, batch norm and ReLU. The weight is stored as a matrix, as the Muon optimiser requires."""

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int, stride: int) -> None:
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, (kernel_size - 1) // 2
        self.has_skip = in_channels == out_channels and stride == 1
        weight = torch.empty(out_channels, kernel_size * kernel_size * in_channels)
        self.weight = nn.Parameter(nn.init.kaiming_normal_(weight))
        self.norm = nn.BatchNorm2d(out_channels)

    def get_filters(self) -> Tensor:
        """Return shape (out_channels, height, width, in_channels), with any skip connection folded in."""
        filters = self.weight.view(len(self.weight), self.kernel_size, self.kernel_size, -1)
        if self.has_skip:
            identity = torch.eye(len(filters), device=filters.device)[:, None, None]
            filters = filters + functional.pad(identity, (0, 0) + (self.padding,) * 4)
        return filters

    def forward(self, x: Tensor) -> Tensor:
        x = functional.conv2d(x, self.get_filters().permute(0, 3, 1, 2), None, self.stride, self.padding)
        return self.norm(x.contiguous(memory_format=torch.channels_last)).relu()


class Encoder(nn.Module):
    """Maps grey levels (n, 48, 64) to outputs (n, OUTPUT_COUNT)."""

    def __init__(self, architecture: Architecture = DEFAULT_ARCHITECTURE) -> None:
        super().__init__()
        self.convolutions = nn.Sequential()
        channels, pixel_count = 1, CROP_HEIGHT * CROP_WIDTH
        for out_channels, kernel_size, stride in architecture.convolutions:
            self.convolutions.append(Convolution(channels, out_channels, kernel_size, stride))
            channels, pixel_count = out_channels, pixel_count // stride**2
        self.dense = nn.Linear(channels * pixel_count, architecture.hidden_size, bias=False)
        self.norm = nn.BatchNorm1d(architecture.hidden_size)
        self.head = nn.Linear(architecture.hidden_size, OUTPUT_COUNT)
        unscaled_count = OUTPUT_COUNT - len(MEASUREMENT_SCALES)
        self.register_buffer("scale", torch.tensor(MEASUREMENT_SCALES + (1,) * unscaled_count))
        self.register_buffer("offset", torch.tensor(MEASUREMENT_OFFSETS + (0,) * unscaled_count))

    def compute_feature_map(self, crops: Tensor) -> Tensor:
        """Return the last convolution's activations, shape (n, rows * columns * channels)."""
        variance, mean = torch.var_mean(crops, (1, 2), correction=0, keepdim=True)
        x = ((crops - mean) * (variance + VARIANCE_FLOOR).rsqrt())[:, None]
        return self.convolutions(x).permute(0, 2, 3, 1).flatten(1)

    def forward(self, crops: Tensor) -> Tensor:
        with torch.autocast(crops.device.type, torch.bfloat16, enabled=self.training):
            x = self.dense(self.compute_feature_map(crops))
        return self.head(self.norm(x.float()).relu()) * self.scale + self.offset
