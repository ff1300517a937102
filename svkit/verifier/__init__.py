"""The Python interface for training, enrollment, verification and identification."""
