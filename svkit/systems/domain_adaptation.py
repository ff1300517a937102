"""Adapting a trained scorer to unlabeled embeddings of another domain."""

from dataclasses import replace

import numpy as np

from svkit.arrays import Array
from svkit.config import AdaptationConfig
from svkit.models.kaldi_plda import KaldiPlda
from svkit.models.neighbor_whitening import fit_neighbor_whitening
from svkit.models.plda import Plda
from svkit.models.plda_adaptation import adapt_plda, apply_coral
from svkit.systems.scorer import EmbeddingScorer, MeanSubtraction, Projection

_MAX_WHITENING_DIMENSION = 2048  # Raw supervectors are only centered.


def adapt_scorer(
    scorer: EmbeddingScorer, vectors: Array, config: AdaptationConfig
) -> EmbeddingScorer:
    """Center on the (N, D) raw `vectors`, and then adapt the PLDA, or whiten for the cosine."""
    transforms = list(scorer.transforms)
    if transforms and isinstance(transforms[0], MeanSubtraction):
        del transforms[0]
    transforms.insert(0, MeanSubtraction(vectors.mean(axis=0, dtype=np.float64).astype(np.float32)))
    for transform in transforms:
        vectors = transform.transform_vectors(vectors)
    if scorer.plda:
        plda = _adapt_to_vectors(scorer.plda, vectors, config)
        return replace(scorer, transforms=tuple(transforms), plda=plda)
    if config.whiten and vectors.shape[1] <= _MAX_WHITENING_DIMENSION:
        transforms.append(Projection(fit_neighbor_whitening(vectors).astype(np.float32)))
    return replace(scorer, transforms=tuple(transforms))


def adapt_kaldi_plda(model: KaldiPlda, vectors: Array, config: AdaptationConfig) -> KaldiPlda:
    """Replace mean.vec and adapt the PLDA, as Kaldi's sre16 recipes do."""
    model = replace(model, mean=vectors.mean(axis=0, dtype=np.float64))
    plda = _adapt_to_vectors(model.plda, model.project_vectors(vectors), config)
    return replace(model, plda=plda)


def _adapt_to_vectors(plda: Plda, vectors: Array, config: AdaptationConfig) -> Plda:
    mean = vectors.mean(axis=0, dtype=np.float64)
    covariance = (vectors - mean).T @ (vectors - mean) / len(vectors)
    return adapt_plda(
        apply_coral(plda, covariance, config.coral_weight),
        mean,
        covariance,
        within_scale=config.within_scale,
        between_scale=config.between_scale,
    )
