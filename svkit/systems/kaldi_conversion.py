"""Expressing an `EmbeddingScorer` with the operations that Kaldi's programs have."""

from typing import NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.errors import InputError
from svkit.models.kaldi_plda import KaldiPlda
from svkit.models.plda import Plda
from svkit.systems.scorer import EmbeddingScorer, LengthNormalization


class AffineStages(NamedTuple):
    """A PLDA scorer's transforms, in Kaldi's terms.

    Attributes:
        matrices: Affine maps in the layout of transform.mat. Each is followed by
            ivector-normalize-length.
        plda: The model of the last stage's output.
    """

    matrices: list[Array]
    plda: Plda


class ExactPipeline(NamedTuple):
    """The stages with which Kaldi's programs reproduce `Plda.rescale_length`.

    After the stages, a speaker's vectors are averaged and length-normalized again. The mean of n
    vectors is then multiplied by sqrt(speaker_share + (1 - speaker_share) / n), and scored
    without further normalization.
    """

    stages: AffineStages
    speaker_share: float


def split_into_affine_stages(scorer: EmbeddingScorer, input_dimension: int) -> AffineStages:
    """Merge the affine transforms that precede each length normalization."""
    if not scorer.plda or not isinstance(scorer.transforms[-1], LengthNormalization):
        raise InputError("Kaldi's PLDA needs a scorer with scorer.kind: plda")
    if scorer.residual_weight:
        raise InputError("Kaldi's PLDA has no counterpart of this scorer's residual cosine term")
    matrices = []
    probes = _create_probes(input_dimension, scale=1)
    for transform in scorer.transforms:
        if not isinstance(transform, LengthNormalization):
            probes = transform.transform_vectors(probes)
            continue
        offset = probes[-1]
        matrices.append(np.vstack([probes[:-1] - offset, offset]).T)
        # Kaldi normalizes to the length sqrt(dimension), and svkit to 1.
        probes = _create_probes(len(offset), scale=len(offset) ** -0.5)
    length = np.sqrt(len(scorer.plda.mean))
    plda = Plda(scorer.plda.mean * length, scorer.plda.rotation / length, scorer.plda.psi)
    return AffineStages(matrices, plda)


def convert_to_kaldi_plda(stages: AffineStages) -> KaldiPlda:
    """Return the same model as mean.vec, transform.mat and plda, for Kaldi's recipes."""
    if len(stages.matrices) != 1:
        raise InputError("Kaldi's PLDA has one length normalization, and this scorer has several")
    linear, offset = stages.matrices[0][:, :-1], stages.matrices[0][:, -1]
    # Kaldi's recipes adapt to new data by replacing mean.vec, so the offset is stored there.
    mean, *_ = np.linalg.lstsq(linear, -offset)
    plda = stages.plda
    input_dimension, output_dimension = plda.rotation.shape
    if output_dimension < input_dimension:  # Kaldi's PLDA is square; LDA belongs to transform.mat.
        linear = plda.rotation.T @ linear
        plda = Plda(np.zeros(output_dimension), np.eye(output_dimension), plda.psi)
    return KaldiPlda(mean, np.column_stack([linear, np.zeros(len(linear))]), plda)


def create_exact_pipeline(stages: AffineStages) -> ExactPipeline:
    """Add a stage in which the weighted norm of `Plda.rescale_length` is the Euclidean norm."""
    plda = stages.plda
    weights = (plda.psi + 1) ** -0.5
    linear = (plda.rotation * np.sqrt(weights)).T
    matrix = np.column_stack([linear, -linear @ plda.mean])
    expected_squared_norm = (plda.psi + 1) @ weights
    gains = np.sqrt(expected_squared_norm / len(weights) / weights)
    final_plda = Plda(np.zeros(len(weights)), np.diag(gains), plda.psi)
    speaker_share = float(plda.psi @ weights / expected_squared_norm)
    return ExactPipeline(AffineStages([*stages.matrices, matrix], final_plda), speaker_share)


def _create_probes(dimension: int, scale: float) -> Array:
    """Return the scaled unit vectors and the origin, whose images determine an affine map."""
    return scale * np.eye(dimension + 1, dimension)
