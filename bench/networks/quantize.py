"""Quantises a network with ONNX Runtime's tools: quantize.py static|dynamic SOURCE RESULT."""

import sys

import numpy
import onnx
from onnxruntime import quantization


class Noise(quantization.CalibrationDataReader):
    """A few random images, in the range that the benchmark feeds."""

    def __init__(self, path):
        declared = onnx.load(path).graph.input[0]
        shape = [dim.dim_value or 1 for dim in declared.type.tensor_type.shape.dim]
        images = numpy.random.default_rng(1).uniform(-2, 2, [2, *shape]).astype("float32")
        self.feeds = ({declared.name: image} for image in images)

    def get_next(self):
        return next(self.feeds, None)


way, source, result = sys.argv[1:]
if way == "static":
    # Unsigned activations and signed weights are what ONNX Runtime runs fastest on x86.
    quantization.quantize_static(
        source, result, Noise(source), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
else:
    quantization.quantize_dynamic(source, result)
