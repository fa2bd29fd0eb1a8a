"""Evaluates weights on held-out rendered people: python -m encoder_training.evaluate WEIGHTS.pt"""

import argparse
from pathlib import Path

import torch

from encoder_training.camera import simulate_camera
from encoder_training.losses import MIN_CLOSED_CLOSURE, EncoderLoss
from encoder_training.network import CLOSED_LOGIT, Encoder
from encoder_training.renderer import CLOSURE, FRAMES_PER_PERSON, PITCH_IN_HEAD, Renderer

PERSON_COUNT = 256
MIN_DOWNWARD_PITCH_DEG = 25  # beyond this, the lowered lid resembles a blink


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    encoder = Encoder().eval()
    encoder.load_state_dict(torch.load(parser.parse_args().weights, map_location="cpu"))
    torch.manual_seed(0)
    radiance, labels = Renderer("cpu").render_people(PERSON_COUNT, seed=0)
    outputs = torch.cat([encoder(simulate_camera(person)) for person in radiance.split(FRAMES_PER_PERSON)])
    yaw_error, pitch_error = EncoderLoss()(outputs, labels)[1]
    print(f"within-person gaze error: {yaw_error:.1f}° yaw, {pitch_error:.1f}° pitch")
    is_open = labels[:, CLOSURE] == 0
    is_downward = labels[:, PITCH_IN_HEAD].rad2deg() > MIN_DOWNWARD_PITCH_DEG
    masks = {
        "closed eyes": labels[:, CLOSURE] > MIN_CLOSED_CLOSURE,
        "open eyes": is_open,
        "open eyes with downward gaze": is_open & is_downward,
    }
    for name, mask in masks.items():
        closed_fraction = (outputs[mask, CLOSED_LOGIT] > 0).float().mean()
        print(f"{name} classified as closed: {closed_fraction:.1%} of {mask.sum()}")


if __name__ == "__main__":
    main()
