"""A randomised webcam model, which converts rendered radiance to the tracker's 8-bit eye crop."""

import math

import torch
from torch import Tensor

from encoder_training.renderer import FRAMES_PER_SESSION

CROP_HEIGHT, CROP_WIDTH = 48, 64
SENSOR_HEIGHT, SENSOR_WIDTH = 64, 80  # covers the crop at the finest pitch, in whole JPEG blocks
PIXEL_PITCH_RANGE = (0.8, 2.1)  # crop pixels per sensor pixel, for eyes 40 to 15 pixels wide
JPEG_BLOCK_SIZE = 8


def _compute_pixel_centres(count: int, device: torch.device) -> Tensor:
    """Return coordinates relative to the middle of the axis, shape (count,), in pixels."""
    return torch.arange(count, device=device) + (1 - count) / 2


def _build_gaussian_resampler(target: Tensor, source: Tensor, sigma: Tensor) -> Tensor:
    """Return matrices (n, t, s) that resample from the coordinates `source` (..., s) to `target` (n, 1, t).

    Coordinates and `sigma`, shape (n, 1, 1), are in crop pixels.
    """
    return (-0.5 * ((target.mT - source) / sigma) ** 2).softmax(-1)


def _build_linear_resampler(target: Tensor, source: Tensor, pitch: Tensor) -> Tensor:
    """As `_build_gaussian_resampler`, for linear interpolation between coordinates `pitch` apart."""
    weights = (1 - ((target.mT - source) / pitch).abs()).clamp(min=1e-9)
    return weights / weights.sum(-1, keepdim=True)


def _simulate_jpeg(images: Tensor, base_step: Tensor) -> Tensor:
    """Quantise the 8×8 DCT of `images` (n, h, w), with steps that grow from `base_step` (n, 1, 1).

    Both arguments and the result, shape (n, h, w), are in grey levels.
    """
    k = torch.arange(JPEG_BLOCK_SIZE, device=images.device)
    basis = torch.cos(math.pi * k[:, None] * (k + 0.5) / JPEG_BLOCK_SIZE)
    basis = basis / basis.norm(dim=1, keepdim=True)
    block_counts = [size // JPEG_BLOCK_SIZE for size in images.shape[1:]]
    row_dct, column_dct = (torch.kron(torch.eye(n, device=images.device), basis) for n in block_counts)
    step = base_step * (1 + 0.6 * (k[:, None] + k)).repeat(*block_counts)
    return row_dct.T @ ((row_dct @ images @ column_dct.T / step).round() * step) @ column_dct


def simulate_camera(radiance: Tensor, frames_per_session: int = FRAMES_PER_SESSION) -> Tensor:
    """Convert linear radiance (n, h, w) to grey levels 0..255, shape (n, 48, 64).

    The camera's parameters are sampled once for each `frames_per_session` consecutive frames.
    """
    frame_count, device = len(radiance), radiance.device

    def sample_uniform(low: float, high: float, group_size: int = frames_per_session) -> Tensor:
        """Return shape (n, 1, 1), constant within each group of consecutive frames."""
        values = torch.empty(frame_count // group_size, 1, 1, 1, device=device).uniform_(low, high)
        return values.expand(-1, group_size, 1, 1).reshape(frame_count, 1, 1)

    def sample_log_uniform(low: float, high: float) -> Tensor:
        return sample_uniform(math.log(low), math.log(high)).exp()

    pitch = sample_log_uniform(*PIXEL_PITCH_RANGE)
    defocus_sigma = pitch * 0.3 + sample_log_uniform(0.05, 1.3)
    haze_weight, haze_sigma = 0.6 * sample_uniform(0, 1) ** 2, sample_uniform(1.5, 5)  # a dirty lens
    # Separable operators: each list holds the vertical matrices, then the horizontal ones.
    optics, unsharp_blur, crop_resampler = [], [], []
    sizes = zip(radiance.shape[1:], (SENSOR_HEIGHT, SENSOR_WIDTH), (CROP_HEIGHT, CROP_WIDTH), strict=True)
    for ray_count, sensor_size, crop_size in sizes:
        sensor = (_compute_pixel_centres(sensor_size, device) + sample_uniform(-0.5, 0.5, 1)) * pitch
        motion_blur = 1 + 0.8 * sample_uniform(0, 1, 1) ** 10
        rays = _compute_pixel_centres(ray_count, device) * crop_size / ray_count
        defocus = _build_gaussian_resampler(sensor, rays, defocus_sigma * motion_blur)
        optics.append(defocus.lerp(_build_gaussian_resampler(sensor, rays, haze_sigma), haze_weight))
        unsharp_blur.append(_build_gaussian_resampler(sensor, sensor, 1.1 * pitch))
        crop = _compute_pixel_centres(crop_size, device)[None]
        crop_resampler.append(_build_linear_resampler(crop, sensor, pitch))

    top, left = (size // 6 for size in radiance.shape[1:])  # exposure is metered on the central region
    metered_radiance = radiance[:, top:-top, left:-left].mean((1, 2), keepdim=True)
    signal = optics[0] @ radiance @ optics[1].mT / metered_radiance
    veiling_glare = sample_log_uniform(0.005, 1)
    exposure = 0.04 + 0.5 * sample_uniform(0, 1) ** 1.6
    signal = (signal + veiling_glare) / (1 + veiling_glare) * exposure * sample_uniform(0.9, 1.1, 1)
    highlight_compression = sample_uniform(0, 1.5)
    signal = signal * (1 + 0.6 * highlight_compression) / (1 + highlight_compression * signal)
    grey = signal.clamp(1e-5, 1) ** sample_uniform(0.4, 0.7)  # gamma

    grey = 255 * (grey - sample_uniform(0, 1) ** 4 * 0.5 * exposure**0.5)  # black level
    grey = grey + sample_log_uniform(0.25, 4.5) * torch.randn_like(grey)
    sharpening = sample_uniform(-1, 1.3)  # a negative value models noise reduction
    grey = grey + sharpening * (grey - unsharp_blur[0] @ grey @ unsharp_blur[1].mT)
    grey = _simulate_jpeg(grey, sample_log_uniform(0.5, 6)).clamp(0, 255)
    return (crop_resampler[0] @ grey @ crop_resampler[1].mT).round()
