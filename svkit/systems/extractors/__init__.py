"""Embedding extractors. Each implements `svkit.systems.extractors.base.EmbeddingExtractor`."""
