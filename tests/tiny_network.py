"""A tiny ONNX network with random weights, in the forms of the supported model families."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TINY_DIMENSION = 24


def write_tiny_network(path, *, names=("x", "embedding"), seed=0, input_shape=None, **metadata):
    """Write a network that returns the centered log energies of random projections."""
    input_name, output_name = names
    weights = np.random.default_rng(seed).standard_normal((80, TINY_DIMENSION), np.float32)
    weights -= weights.mean(axis=0)
    nodes = [
        helper.make_node("MatMul", [input_name, "weights"], ["projected"]),
        helper.make_node("Mul", ["projected", "projected"], ["squared"]),
        helper.make_node("ReduceMean", ["squared"], ["energies"], axes=[1], keepdims=0),
        helper.make_node("Log", ["energies"], ["levels"]),
        helper.make_node("ReduceMean", ["levels"], ["mean"], axes=[1]),
        helper.make_node("Sub", ["levels", "mean"], [output_name]),
    ]
    input_shape = input_shape or ["N", "T", 80]
    graph = helper.make_graph(
        nodes,
        "tiny",
        [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info(output_name, TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return Path(path)
