"""Training an `EmbeddingScorer` on labeled embeddings."""

import functools
import logging
import math

import numpy as np

from svkit.arrays import Array, Arrays, create_rng
from svkit.config import ScorerConfig
from svkit.errors import InputError
from svkit.models.pca import accumulate_moments, fit_pca, fit_pca_to_vectors
from svkit.models.plda import Plda, accumulate_scatter, merge_scatter
from svkit.systems.extractors.base import TrainingEmbeddings
from svkit.systems.scorer import EmbeddingScorer, LengthNormalization, MeanSubtraction, Projection

logger = logging.getLogger("svkit")

# From this dimension on, PCA runs on a sample of the vectors instead of on their covariance.
_MIN_SUPERVECTOR_DIMENSION = 1001
_MAX_PCA_SAMPLE_COUNT = 5000


def train_scorer(
    embeddings: TrainingEmbeddings, config: ScorerConfig, checkpoint_key: str, *, warn: bool
) -> EmbeddingScorer:
    """Train the chain that `config` describes. If `warn`, log when the data limits its size."""
    if config.kind == "cosine" and not config.lda_dimension:
        return EmbeddingScorer()
    shards = embeddings.shards
    pca_key, plda_key = f"{checkpoint_key} PCA", f"{checkpoint_key} PLDA"
    pca = shards.load_or_compute(pca_key, functools.partial(_fit_pca, embeddings, pca_key, warn))
    centering = MeanSubtraction(pca["mean"].astype(np.float32))
    projection = Projection(np.ascontiguousarray(pca["projection"], np.float32))
    pca_scorer = EmbeddingScorer((centering, projection))
    fit_plda = functools.partial(
        _fit_plda, embeddings, pca_scorer, projection.matrix.shape[1], config, plda_key
    )
    plda = Plda.from_parameters(shards.load_or_compute(plda_key, fit_plda))
    if config.kind == "cosine":
        lda_matrix = (pca["projection"] @ plda.rotation).astype(np.float32)
        return EmbeddingScorer((centering, Projection(lda_matrix)))
    input_dimension, pca_dimension = projection.matrix.shape
    has_residual = pca_dimension < input_dimension
    residual_weight = embeddings.scorer_defaults.residual_weight if has_residual else 0.0
    return EmbeddingScorer((centering, projection, LengthNormalization()), plda, residual_weight)


def _fit_pca(embeddings: TrainingEmbeddings, progress_label: str, warn: bool) -> Arrays:
    shards, defaults = embeddings.shards, embeddings.scorer_defaults
    shapes = list(shards.map_blocks(_get_vector_shape, f"{progress_label} size"))
    vector_count, input_dimension = sum(count for count, _ in shapes), shapes[0][1]
    max_dimension = min(input_dimension, defaults.max_pca_dimension)
    axis_count = min(max_dimension, vector_count // 2)
    if input_dimension < _MIN_SUPERVECTOR_DIMENSION:
        moments = shards.sum_blocks(_accumulate_moments, progress_label)
        mean, projection = fit_pca(moments, axis_count, defaults.whitening_exponent)
    else:
        job = functools.partial(_sample_vectors, min(1, _MAX_PCA_SAMPLE_COUNT / vector_count))
        sample = np.concatenate(list(shards.map_blocks(job, progress_label)))
        mean, projection = fit_pca_to_vectors(sample, axis_count, defaults.whitening_exponent)
    dimension = projection.shape[1]
    if dimension == 0:
        raise InputError(f"the {vector_count} training embeddings have no variance to learn from")
    if warn and dimension < max_dimension:
        logger.warning("%d training embeddings support only %d dimensions", vector_count, dimension)
    return {"mean": mean, "projection": projection}


def _fit_plda(
    embeddings: TrainingEmbeddings,
    pca_scorer: EmbeddingScorer,
    dimension: int,
    config: ScorerConfig,
    progress_label: str,
) -> Arrays:
    job = functools.partial(_accumulate_scatter, pca_scorer)
    blocks = embeddings.shards.map_blocks(job, progress_label)
    scatter = merge_scatter(blocks, embeddings.class_count, dimension)
    usable_speaker_count = int((scatter["counts"] > 1).sum())
    if usable_speaker_count < 2:
        raise InputError(
            "PLDA and LDA need at least 2 speakers with 2 or more utterances each;"
            f" there are {usable_speaker_count}"
        )
    shrinkage = (
        embeddings.scorer_defaults.shrinkage if config.shrinkage is None else config.shrinkage
    )
    return Plda.fit(scatter, shrinkage, config.lda_dimension).get_parameters()


def _get_vector_shape(shard: Arrays) -> tuple[int, int]:
    vector_count, dimension = shard["vectors"].shape
    return vector_count, dimension


def _sample_vectors(fraction: float, shard: Arrays) -> Array:
    vectors = shard["vectors"]
    indices = create_rng("PCA sample").permutation(len(vectors))
    return np.asarray(vectors[indices[: math.ceil(fraction * len(vectors))]], np.float32)


def _accumulate_moments(shard: Arrays) -> Arrays:
    return accumulate_moments(shard["vectors"].astype(np.float64))


def _accumulate_scatter(pca_scorer: EmbeddingScorer, shard: Arrays) -> Arrays:
    vectors = pca_scorer.transform_embeddings(shard["vectors"]).astype(np.float64)
    return accumulate_scatter(vectors, shard["labels"])
