"""Fill one of the onnx package's light models with random weights: light.py vgg19 vgg19.onnx

Their own weights are constant, so that almost any code would agree with them.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

# Before this version of the format, every weight had to be an input.
IR_VERSION = 4

name, path = sys.argv[1:]
model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
graph, random = model.graph, np.random.default_rng(1)
stored = {tensor.name: tensor for tensor in graph.initializer}
uses = {name: (node.op_type, at) for node in graph.node for at, name in enumerate(node.input)}
results = {node.input[0]: node.output[0] for node in graph.node if node.op_type == "Unsqueeze"}


def random_weight(name, shape):
    """Values that keep a layer's outputs about as large as its inputs."""
    use = uses[results.get(name, name)]
    if use in (("BatchNormalization", 1), ("BatchNormalization", 4), ("Mul", 1)):
        return random.uniform(0.8, 1.2, shape)
    if len(shape) == 1:
        return random.uniform(-0.1, 0.1, shape)
    return random.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]))


for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
    shape = stored[node.input[0]]
    weight = random_weight(node.output[0], numpy_helper.to_array(shape)).astype(np.float32)
    graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
    graph.initializer.remove(shape)
    graph.node.remove(node)
for value in [value for value in graph.input if value.name in stored]:
    graph.input.remove(value)
model.ir_version = max(model.ir_version, IR_VERSION)
Path(path).write_bytes(model.SerializeToString())
