"""The training loss. Calibration removes each person's offset, so within-person errors weigh most."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from encoder_training.network import CLOSED_LOGIT, EMBEDDING, LOG_ERROR, MEASUREMENT_SCALES
from encoder_training.renderer import CLOSURE, FRAMES_PER_PERSON, GAZE, HEAD_POSE, MEASUREMENTS

# Thresholds on the fraction of the aperture that a blink covers.
MAX_OPEN_CLOSURE, MIN_CLOSED_CLOSURE = 0.35, 0.7
MEASUREMENT_WEIGHTS = (3, 3, 1, 1, 1.5, 1.5, 0.5, 0.5, 0.5, 0.5, 0.7, 0.7)  # gaze and iris matter most
HEAD_POSE_NOISE_RAD = 0.04  # the error of a face tracker's head pose
# Weights of the other terms, relative to the within-person error.
ABSOLUTE_WEIGHT, CLOSED_WEIGHT, LOG_ERROR_WEIGHT, EMBEDDING_WEIGHT = 0.25, 0.5, 0.1, 0.15
MIN_LOG_ERROR = -5  # 0.4 degrees; bounds the likelihood


class EncoderLoss(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("scale", torch.tensor(MEASUREMENT_SCALES))
        self.register_buffer("weights", torch.tensor(MEASUREMENT_WEIGHTS) / sum(MEASUREMENT_WEIGHTS))
        self.log_variances = nn.Parameter(torch.tensor([0.0, -1.0, 0.0]))  # head pose, constant, noise

    def forward(self, outputs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scalar loss, and the mean within-person (yaw, pitch) error, shape (2,), in degrees.

        `outputs` is (n, OUTPUT_COUNT) and `labels` is (n, LABEL_COUNT), both grouped by person.
        """
        outputs, labels = (x.unflatten(0, (-1, FRAMES_PER_PERSON)) for x in (outputs, labels))
        closure = labels[..., CLOSURE]
        is_open = (closure < MAX_OPEN_CLOSURE).float()[..., None]
        residual = (outputs[..., MEASUREMENTS] - labels[..., MEASUREMENTS]) / self.scale
        log_error = outputs[..., LOG_ERROR, None]
        # Images with a high predicted error are down-weighted, to save the small network's capacity.
        sample_weight = is_open * (-0.5 * log_error.detach()).exp()
        sample_weight = sample_weight / sample_weight.mean()
        person_offset = (residual * sample_weight).sum(1, keepdim=True) / sample_weight.sum(1, keepdim=True)
        centred = residual - person_offset
        measurement_loss = (sample_weight * centred.abs() + ABSOLUTE_WEIGHT * residual.abs()) @ self.weights

        gaze_error = (centred[..., GAZE] * self.scale[GAZE]).detach().abs()
        log_scale = log_error.clamp(min=MIN_LOG_ERROR)
        laplace_nll = gaze_error.mean(-1, keepdim=True) * (-log_scale).exp() + log_scale
        is_closed = (closure > MIN_CLOSED_CLOSURE).float()
        closed_loss = functional.binary_cross_entropy_with_logits(outputs[..., CLOSED_LOGIT], is_closed)
        embedding_loss = self._compute_embedding_loss(outputs, labels, is_open[..., 0])
        loss = measurement_loss.mean() + CLOSED_WEIGHT * closed_loss + LOG_ERROR_WEIGHT * laplace_nll.mean()
        mean_error_deg = ((gaze_error * is_open).mean((0, 1)) / is_open.mean()).rad2deg()
        return loss + EMBEDDING_WEIGHT * embedding_loss, mean_error_deg

    def _compute_embedding_loss(self, outputs: Tensor, labels: Tensor, is_open: Tensor) -> Tensor:
        """Return the negative log marginal likelihood per frame of a Gaussian process for each person's gaze.

        Its kernel is linear in the embedding, like the calibration's, and in the head pose. The data term
        is Student's t with four degrees of freedom. The arguments' leading axes are (people, frames).
        """
        head_variance, constant_variance, noise_variance = self.log_variances.exp()
        head = labels[..., HEAD_POSE] + HEAD_POSE_NOISE_RAD * torch.randn_like(labels[..., HEAD_POSE])
        embedding = outputs[..., EMBEDDING]
        kernel = embedding @ embedding.mT / embedding.shape[-1] + head_variance * head @ head.mT
        noise_scale = outputs[..., LOG_ERROR].detach().exp() / self.scale[0]
        noise = noise_variance * noise_scale**2 + 1e-3 + 100 * (1 - is_open)  # masks closed eyes
        cholesky = torch.linalg.cholesky_ex(kernel + constant_variance + torch.diag_embed(noise)).L
        whitened = torch.linalg.solve_triangular(cholesky, labels[..., GAZE] / self.scale[GAZE], upper=False)
        data_term = 2.5 * (whitened**2 / 4).log1p().mean()
        return data_term + cholesky.diagonal(dim1=1, dim2=2).log().mean()
