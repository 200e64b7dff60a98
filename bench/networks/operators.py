"""Write a model of one operator for each case of each family: operators.py FOLDER [SEED]

Every case comes small and large, with seeded random sizes. FOLDER/cases.json lists them, with the
range from which to draw each input.
"""

import json
import math
import sys
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper, shape_inference

from operator_cases import FAMILIES, Input, Sizes

OPSET, IR_VERSION = 23, 11


def model_of(node):
    inputs, weights, names = [], [], []
    for position, operand in enumerate(node.operands):
        names.append("" if operand is None else f"x{position}")
        if isinstance(operand, Input):
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(operand.dtype))
            inputs.append(helper.make_tensor_value_info(names[-1], kind, operand.shape))
        elif operand is not None:
            weights.append(numpy_helper.from_array(np.asarray(operand), names[-1]))
    results = [f"y{position}" for position in range(node.results)]
    graph = helper.make_graph(
        [helper.make_node(node.op, names, results, **node.attributes)], node.op, inputs,
        [helper.make_empty_tensor_value_info(name) for name in results], weights)
    opset = helper.make_opsetid("", node.opset or OPSET)
    return shape_inference.infer_shapes(
        helper.make_model(graph, opset_imports=[opset], ir_version=IR_VERSION), strict_mode=True)


def describe(node):
    def spell(value):
        return "x".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)

    arrays = [item for item in node.operands if hasattr(item, "shape") and item.shape]
    shapes = [spell(item.shape) for item in arrays[:2] if math.prod(item.shape) > 8]
    return " ".join(filter(None, [node.op, node.note, ", ".join(shapes)]))


folder, seed = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1
folder.mkdir(parents=True, exist_ok=True)
cases = []
for family, make_nodes in FAMILIES.items():
    for is_large in (False, True):
        random = np.random.default_rng([seed, is_large, *family.encode()])
        for node in make_nodes(Sizes(random, is_large)):
            file = f"{len(cases)}.onnx"
            (folder / file).write_bytes(model_of(node).SerializeToString())
            ranges = [[item.low, item.high] for item in node.operands if isinstance(item, Input)]
            cases.append({"family": family, "name": describe(node), "file": file, "ranges": ranges})
(folder / "cases.json").write_text(json.dumps(cases))
