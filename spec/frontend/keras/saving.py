"""Saves seeded Keras models as conformance cases, under Keras 3 or under tf_keras."""

import os
import sys
import warnings

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "..", "support"))
warnings.simplefilter("ignore")

import numpy
import tensorflow as tf
from conformance import Case

random = numpy.random.default_rng(1)


def floats(*shape):
    return random.normal(size=shape).astype("float32")


def tokens(*shape):
    """With zeros, which are masked, at the start, within and at the end of rows."""
    words = random.integers(1, 9, size=shape).astype("int32")
    words[0, ..., :2] = words[0, ..., 3] = words[1, ..., -2:] = 0
    return words


def randomize(model):
    """Initial biases and statistics are zeros and ones, which would hide their order."""
    for weight in model.weights:
        value, name = weight.numpy(), weight.name
        if value.dtype.kind != "f" or value.ndim > 1 and "bias" not in name and value.std() > 0:
            continue
        noise = random.uniform(-0.4, 0.4, size=value.shape)
        is_factor = any(word in name for word in ("variance", "gamma", "scale"))
        weight.assign((noise + is_factor).astype(value.dtype))
    for layer in model.layers:
        if hasattr(layer, "adapt"):
            layer.finalize_state()
    return model


def functional(keras, build, inputs):
    tensors = [keras.Input(x.shape[1:], dtype=x.dtype.name) for x in inputs]
    return keras.Model(tensors[0] if len(tensors) == 1 else tensors, build(*tensors))


def results(model, inputs):
    outputs = model(inputs[0] if len(inputs) == 1 else list(inputs), training=False)
    return [numpy.array(output) for output in tf.nest.flatten(outputs)]


def export(model, folder):
    if hasattr(model, "save_spec"):
        model.save(folder, save_format="tf")
    else:
        model.export(folder, verbose=False)


def save(root, name, model, runs, forms=("h5", "keras"), **settings):
    """Each run is a list of inputs. The form "saved" is a SavedModel."""
    expected = [results(model, inputs) for inputs in runs]
    for form in forms:
        case = Case(root, f"{name}.{form}")
        file = "model" if form == "saved" else "model." + form
        if form == "saved":
            export(model, case.path(file))
        else:
            model.save(case.path(file))
        for inputs, outputs in zip(runs, expected):
            case.add_run(inputs, outputs)
        case.finish(file, **settings)
