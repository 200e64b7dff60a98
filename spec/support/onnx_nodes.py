"""Write the node cases of the installed `onnx` package to a folder, as `tvm check` reads them.

The package ships the programs that make its cases, and not their files.
"""

import json
import pathlib
import sys
import warnings

import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node

CONVERTERS = {
    "tensor_type": numpy_helper.from_array,
    "sequence_type": numpy_helper.from_list,
    "optional_type": numpy_helper.from_optional,
    "map_type": numpy_helper.from_dict,
}


def write_values(folder, role, values, declarations):
    for number, (value, declared) in enumerate(zip(values, declarations)):
        if not isinstance(value, onnx.TensorProto):
            value = CONVERTERS[declared.type.WhichOneof("value")](value, declared.name)
        (folder / f"{role}_{number}.pb").write_bytes(value.SerializeToString())


def write_case(folder, case):
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(case.model.SerializeToString())
    # As in the package's own runner, bfloat16 may be off by two units in the last place.
    types = {output.type.tensor_type.elem_type for output in case.model.graph.output}
    rtol = max(case.rtol, 2**-6) if types == {onnx.TensorProto.BFLOAT16} else case.rtol
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": case.atol}))
    for number, (inputs, outputs) in enumerate(case.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        write_values(data_set, "input", inputs, case.model.graph.input)
        write_values(data_set, "output", outputs, case.model.graph.output)


warnings.simplefilter("ignore")
for each in node.collect_testcases():
    write_case(pathlib.Path(sys.argv[1], each.name), each)
