"""Times a model in LiteRT's Interpreter, with XNNPACK.

usage: litert.py MODEL THREADS FOLDER
Reads FOLDER/inputs.npz, writes the first run's outputs to FOLDER/outputs.npz, and prints three
samples of the seconds of a run, less those of a call into the same library that does nothing.
"""

import sys
import timeit

import numpy
from ai_edge_litert.interpreter import Interpreter

SAMPLE_SECONDS = 0.01

path, threads, folder = sys.argv[1:]
interpreter = Interpreter(path, num_threads=int(threads))
interpreter.allocate_tensors()
inputs = numpy.load(f"{folder}/inputs.npz")
for detail in interpreter.get_input_details():
    interpreter.set_tensor(detail["index"], inputs[detail["name"]])
interpreter.invoke()
numpy.savez(f"{folder}/outputs.npz", **{
    detail["name"]: interpreter.get_tensor(detail["index"])
    for detail in interpreter.get_output_details()
})

native = interpreter._interpreter
repeats = 1
while timeit.timeit(lambda: native.Invoke(0), number=repeats) < SAMPLE_SECONDS:
    repeats *= 2
idle = min(timeit.repeat(lambda: native.NumTensors(0), number=repeats))
totals = timeit.repeat(lambda: native.Invoke(0), number=repeats, repeat=3)
print(*((total - idle) / repeats for total in totals))
