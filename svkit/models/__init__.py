"""Statistical models, from GMMs to score calibration: arrays in, arrays out."""
