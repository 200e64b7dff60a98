"""Writes the folders that conformance.lua checks: a model, inputs, and a framework's outputs.

A framework's script takes the folder to fill, and for each case does:

    case = Case(root, "relu")
    save_the_model(case.path("model.keras"))
    case.add_run([x], [framework(x)])      # again for other shapes, or the next step of a state
    case.finish("model.keras", shapes={"x": [1, 3]})
"""

import json
import os

import numpy


class Case:
    def __init__(self, root, name):
        self.folder = os.path.join(root, name)
        self.runs = []
        os.makedirs(self.folder)

    def path(self, name):
        return os.path.join(self.folder, name)

    def _save(self, role, arrays):
        def save(position, array):
            name = f"run{len(self.runs)}_{role}{position}.npy"
            numpy.save(self.path(name), numpy.array(array, order="C"))
            return name

        if isinstance(arrays, dict):
            return {key: save(position, arrays[key]) for position, key in enumerate(arrays)}
        return [save(position, array) for position, array in enumerate(arrays)]

    def add_run(self, inputs, outputs):
        """Each is a list of arrays in the model's order, or a dict of them by name."""
        files = {"inputs": self._save("input", inputs), "outputs": self._save("output", outputs)}
        self.runs.append(files)

    def finish(self, model, allowance=None, refusal=None, **options):
        """`options` are those of tvm.compile.

        `allowance` is an absolute error, for a quantised model whose steps round either way.
        With `refusal`, the compile or a run must fail with a message that holds that text.
        """
        case = {"model": model, "options": options, "runs": self.runs}
        case.update(allowance=allowance, refusal=refusal)
        with open(self.path("case.json"), "w") as file:
            json.dump(case, file)
