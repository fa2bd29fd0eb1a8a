"""Trains the encoder on rendered eyes: python -m encoder_training.train WEIGHTS.pt"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from encoder_training.camera import simulate_camera
from encoder_training.losses import EncoderLoss
from encoder_training.network import Encoder
from encoder_training.renderer import FRAMES_PER_PERSON, Renderer

# The learning rate rises linearly, is constant, and decays linearly over the last fraction of the steps.
WARM_UP_STEPS, DECAY_FRACTION = 50, 0.7
WEIGHT_DECAY = 0.05
PEOPLE_PER_RENDER = 128
REPORT_COUNT = 20


@dataclass(frozen=True)
class TrainingConfig:
    step_count: int
    people_per_step: int
    learning_rate: float
    cached_render_count: int | None  # sets of people to render once and reuse; None renders for every step


CONFIGS = {"cpu": TrainingConfig(7000, 12, 3e-3, 49), "cuda": TrainingConfig(4500, 256, 4e-3, None)}


def generate_batches(renderer: Renderer, config: TrainingConfig) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield batches of `Renderer.render_people` indefinitely, from seed 1. Seed 0 is held out."""
    if config.cached_render_count is None:
        yield from (renderer.render_people(config.people_per_step, seed) for seed in itertools.count(1))
        return
    people: list[tuple[Tensor, Tensor]] = []
    for seed in range(1, config.cached_render_count + 1):
        radiance, labels = renderer.render_people(PEOPLE_PER_RENDER, seed)
        people += zip(radiance.half().split(FRAMES_PER_PERSON), labels.split(FRAMES_PER_PERSON), strict=True)
    while True:
        indices = torch.randint(len(people), (config.people_per_step,))
        batch_radiance, batch_labels = zip(*(people[index] for index in indices), strict=True)
        yield torch.cat(batch_radiance).float(), torch.cat(batch_labels)


def train_encoder(renderer: Renderer, config: TrainingConfig) -> Encoder:
    torch.manual_seed(0)
    encoder, criterion = Encoder().to(renderer.device), EncoderLoss().to(renderer.device)
    matrices = [layer.weight for layer in encoder.convolutions[1:]] + [encoder.dense.weight]
    other_parameters = [
        p for p in (*encoder.parameters(), *criterion.parameters()) if all(p is not m for m in matrices)
    ]
    optimisers = (
        torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(other_parameters, weight_decay=0, fused=True),
    )
    errors_deg = []
    batches = itertools.islice(generate_batches(renderer, config), config.step_count)
    for step, (radiance, labels) in enumerate(batches, 1):
        loss, error_deg = criterion(encoder(simulate_camera(radiance)), labels)
        loss.backward()
        rate_factor = min(1, step / WARM_UP_STEPS, (1 - step / config.step_count) / DECAY_FRACTION)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = config.learning_rate * rate_factor
            optimiser.step()
            optimiser.zero_grad()
        errors_deg.append(error_deg)
        if len(errors_deg) * REPORT_COUNT >= config.step_count:
            yaw, pitch = torch.stack(errors_deg).mean(0)
            print(f"step {step}: training error {yaw:.2f}° yaw, {pitch:.2f}° pitch", file=sys.stderr)
            errors_deg.clear()
    return encoder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--device", choices=CONFIGS, default="cuda")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    encoder = train_encoder(Renderer(args.device), CONFIGS[args.device])
    torch.save(encoder.cpu().state_dict(), args.weights)


if __name__ == "__main__":
    main()
