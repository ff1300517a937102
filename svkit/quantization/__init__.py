"""Compiling CAM++ networks to 8-bit ONNX graphs, which run twice as fast on a CPU."""
