"""Runs models with LiteRT's reference kernels.

Each argument is a folder with model.tflite and input_R_N.npy, for run R and input N from 1. The
runs follow one another in one interpreter, and give output_R_N.npy; or else there is error.txt.
A file called "optimized" asks for the ordinary kernels.
"""

import itertools
import os
import sys
from pathlib import Path

import numpy
from ai_edge_litert.interpreter import Interpreter, OpResolverType


def answer(folder):
    resolver = OpResolverType.BUILTIN_REF
    if (folder / "optimized").exists():
        resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(folder / "model.tflite"), num_threads=1,
                              experimental_op_resolver_type=resolver)
    inputs = interpreter.get_input_details()
    for run in itertools.count(1):
        if not (folder / f"input_{run}_1.npy").exists():
            return
        values = [numpy.load(folder / f"input_{run}_{n + 1}.npy") for n in range(len(inputs))]
        for detail, value in zip(inputs, values):
            interpreter.resize_tensor_input(detail["index"], value.shape)
        interpreter.allocate_tensors()
        for detail, value in zip(inputs, values):
            interpreter.set_tensor(detail["index"], value)
        interpreter.invoke()
        for n, detail in enumerate(interpreter.get_output_details()):
            numpy.save(folder / f"output_{run}_{n + 1}.npy", interpreter.get_tensor(detail["index"]))


for folder in map(Path, sys.argv[1:]):
    # A kernel that dislikes its operands may abort the process.
    if os.fork() == 0:
        try:
            answer(folder)
        except (RuntimeError, ValueError) as error:
            (folder / "error.txt").write_text(str(error))
        os._exit(0)
    if os.wait()[1] != 0:
        (folder / "error.txt").write_text("it aborted")
