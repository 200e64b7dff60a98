"""Print the path of a model as a peer should get it: constant_weights.py model.onnx FOLDER

A weight that is also listed as an input may be replaced by a caller, so ONNX Runtime neither folds
nor repacks it. Such a model is copied to FOLDER without those inputs. So is one with an open batch
and an output that declares a batch of 1, which ONNX Runtime would hold a bound output to.
"""

import hashlib
import sys
from pathlib import Path

import onnx

# Before this version of the format, every weight had to be an input.
IR_VERSION = 4

path, folder = map(Path, sys.argv[1:])
model = onnx.load(path)
weights = {tensor.name for tensor in model.graph.initializer}
listed = [value for value in model.graph.input if value.name in weights]


def first_dims(values):
    shapes = [value.type.tensor_type.shape.dim for value in values]
    return [shape[0] for shape in shapes if len(shape) > 1]


is_batch_open = any(not dim.dim_value for dim in first_dims(model.graph.input))
declared = first_dims(model.graph.output) if is_batch_open else []
misdeclared = [dim for dim in declared if dim.dim_value == 1]
for dim in misdeclared:
    dim.Clear()
if listed or misdeclared:
    for value in listed:
        model.graph.input.remove(value)
    model.ir_version = max(model.ir_version, IR_VERSION)
    content = model.SerializeToString()
    path = folder / f"{hashlib.sha256(content).hexdigest()[:16]}.onnx"
    path.write_bytes(content)
print(path)
