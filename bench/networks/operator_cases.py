"""The families of operators that operators.py writes, and the cases of each."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

SMALL_ELEMENTS, LARGE_ELEMENTS = 3000, 400_000
FAMILIES = {}


@dataclass
class Input:
    shape: list
    dtype: str = "float32"
    low: float = -2
    high: float = 2


class Node:
    """An operand is an Input, None, or a constant."""

    def __init__(self, op, *operands, note="", results=1, opset=None, **attributes):
        self.op, self.operands, self.attributes = op, operands, attributes
        self.note, self.results, self.opset = note, results, opset


class Sizes:
    def __init__(self, random, is_large):
        self.random, self.is_large = random, is_large

    def size(self, small, large):
        """Within a third or so of one of the two."""
        usual = large if self.is_large else small
        return max(round(usual * self.random.uniform(0.7, 1.4)), 1)

    def shape(self, rank, share=1):
        side = (share * self.size(SMALL_ELEMENTS, LARGE_ELEMENTS)) ** (1 / rank)
        factors = np.exp(self.random.uniform(-0.7, 0.7, rank))
        return [max(round(side * factor / factors.prod() ** (1 / rank)), 2) for factor in factors]

    def channels(self):
        return 4 * self.size(3, 12)

    def image(self, axes=2, share=1):
        channels = self.channels()
        return [1, channels] + [max(side, 5) for side in self.shape(axes, share / channels)]

    def weights(self, *shape):
        return (self.random.standard_normal(shape) / math.sqrt(math.prod(shape[1:]))).astype("f")


def family(name):
    return lambda make_nodes: FAMILIES.setdefault(name, make_nodes)


def floats(*values):
    return np.array(values, "f")


def flags(shape):
    return Input(shape, "bool", 0, 2)


def indices(shape, count):
    return Input(shape, "int64", 0, count)


@family("unary maths")
def unary(s):
    for op in ("Exp", "Erf", "Sin", "Tan", "Atan", "Sinh", "Round"):
        yield Node(op, Input(s.shape(2), low=-1.5, high=1.5), opset=21)
    for op in ("Log", "Sqrt"):
        yield Node(op, Input(s.shape(3), low=0.1))
    yield Node("Pow", Input(s.shape(2), low=0.1), np.float32(1.7))


@family("activations")
def activations(s):
    for op in ("Relu", "Sigmoid", "Tanh", "Gelu", "Elu", "Softplus", "HardSwish", "Mish"):
        yield Node(op, Input(s.image()), opset=21)
    x = s.image()
    yield Node("PRelu", Input(x), s.weights(x[1], 1, 1))


@family("binary, with broadcasts")
def binary(s):
    a, b, c = x = s.shape(3)
    for op, other in (("Add", x), ("Mul", [c]), ("Sub", [a, b, 1]), ("Div", [b, 1]), ("Max", [])):
        yield Node(op, Input(x), Input(other, low=0.5))
    yield Node("Mul", Input([a, 1, c]), Input([b, 1]))
    yield Node("Add", Input([a * b * c // 3, 3]), Input([3]))
    for op in ("Div", "Mod"):
        yield Node(op, Input(x, "int32", -999, 999), Input(x, "int32", 1, 99), note="int32")


@family("comparisons, where, casts")
def logic(s):
    x = s.shape(3)
    yield Node("Less", Input(x), Input(x[1:]))
    yield Node("And", flags(x), flags(x))
    yield Node("Where", flags(x), Input(x), Input(x))
    for source, to in (("float32", "FLOAT16"), ("float32", "INT32"), ("uint8", "FLOAT"),
                       ("int64", "FLOAT")):
        yield Node("Cast", Input(x, source, 0, 200), to=getattr(TensorProto, to),
                   note=f"{source} to {to.lower()}")


@family("reductions")
def reductions(s):
    for op, axes in (("Sum", [0]), ("Sum", [2]), ("Mean", [1]), ("Max", [2]), ("Min", [0]),
                     ("L2", [0, 2]), ("LogSumExp", [2]), ("Max", [0, 1, 2])):
        yield Node("Reduce" + op, Input(s.shape(3)), axes, note=f"along {axes}")
    for axis in (0, 1):
        yield Node("ReduceSum", Input([s.size(1000, 100_000), 3]), [axis], note=f"along {axis}")


@family("arg-reductions, cumulative sums")
def scans(s):
    for rank, axis in ((2, 0), (2, 1), (3, 1), (1, 0)):
        yield Node("ArgMax", Input(s.shape(rank)), axis=axis, note=f"along {axis}")
        yield Node("CumSum", Input(s.shape(rank)), np.int64(axis), note=f"along {axis}")


@family("softmax")
def softmax(s):
    for op in ("Softmax", "LogSoftmax"):
        for x, axis in ((s.shape(2), 1), (s.shape(2), 0), (s.image(), 1), (s.shape(1), 0),
                        ([s.size(500, 50_000), 5], 1)):
            yield Node(op, Input(x), axis=axis, note=f"along {axis}")


@family("norms")
def norms(s):
    x, rows = s.image(), s.shape(2)
    scale, row = np.abs(s.weights(x[1])), s.weights(rows[1])
    yield Node("BatchNormalization", Input(x), scale, scale, scale, scale)
    yield Node("InstanceNormalization", Input(x), scale, scale)
    yield Node("GroupNormalization", Input(x), scale, scale, num_groups=4)
    yield Node("LRN", Input(x), size=5)
    yield Node("LayerNormalization", Input(rows), row, row)
    yield Node("RMSNormalization", Input(rows), row)
    for axis in (0, 1):
        yield Node("LpNormalization", Input(rows), axis=axis, note=f"along {axis}", opset=21)


@family("pools")
def pools(s):
    def pool(op, axes, taps, stride, note="", **others):
        return Node(op, Input(s.image(axes)), kernel_shape=[taps] * axes, strides=[stride] * axes,
                    pads=[(taps - 1) // 2] * 2 * axes, note=f"{taps} by {stride}{note}", **others)

    for op in ("MaxPool", "AveragePool"):
        for axes, taps, stride in ((1, 3, 2), (2, 2, 2), (2, 3, 1), (2, 3, 2), (3, 2, 2)):
            yield pool(op, axes, taps, stride)
        yield Node("Global" + op, Input(s.image()))
    yield pool("MaxPool", 2, 2, 2, " with indices", results=2)
    yield pool("LpPool", 2, 3, 2)


def convolution(s, note, axes, taps, stride=1, dilation=1, group=1, op="Conv", is_given=False):
    x = s.image(axes, 1 / 4 if op == "ConvTranspose" or axes == 3 else 1)
    group = group or x[1]
    outputs = x[1] if group == x[1] else s.channels()
    sides = (outputs, x[1] // group) if op == "Conv" else (x[1], outputs // group)
    weight = s.weights(*sides, *[taps] * axes)
    return Node(op, Input(x), Input(list(weight.shape)) if is_given else weight, s.weights(outputs),
                strides=[stride] * axes, dilations=[dilation] * axes, group=group,
                pads=[dilation * (taps - 1) // 2] * 2 * axes, note=note)


@family("convolutions")
def convolutions(s):
    for axes, taps in ((1, 5), (2, 1), (2, 3), (3, 3)):
        yield convolution(s, "", axes, taps)
    yield convolution(s, "by 2", 2, 3, stride=2)
    yield convolution(s, "dilated", 2, 3, dilation=2)
    yield convolution(s, "grouped", 2, 3, group=4)
    yield convolution(s, "weights as inputs", 2, 3, is_given=True)
    for axes, taps, stride in ((1, 7, 1), (2, 3, 1), (2, 5, 2)):
        yield convolution(s, f"depthwise by {stride}", axes, taps, stride, group=None)


@family("transposed convolutions")
def transposed(s):
    for axes, taps, stride, group in ((1, 8, 4, 1), (2, 2, 2, 1), (2, 3, 2, 1), (2, 3, 1, 1),
                                      (2, 4, 2, None), (3, 3, 2, 1)):
        note = f"by {stride}" if group else f"depthwise by {stride}"
        yield convolution(s, note, axes, taps, stride, group=group, op="ConvTranspose")


@family("matrix products")
def products(s):
    m, k, n = (s.size(24, 256) for _ in range(3))
    batch, long = s.size(4, 8), s.size(100, 1000)
    yield Node("Gemm", Input([m, k]), s.weights(n, k), s.weights(n), transB=1)
    yield Node("Gemm", Input([k, m]), Input([n, k]), transA=1, transB=1, note="both transposed")
    for a, b in (([batch, m, k], [batch, k, n]), ([m, k], [batch, k, n]), ([1, long], [long, n]),
                 ([m, long], [long]), ([long, k], [k, 3]), ([long, 4, 4], [long, 4, 4])):
        yield Node("MatMul", Input(a), Input(b))
    for dtype in ("float16", "float64", "int32"):
        yield Node("MatMul", Input([m, k], dtype), Input([k, n], dtype), note=dtype)
    for equation, a, b in (("bik,bjk->bij", [batch, m, k], [batch, n, k]),
                           ("ij,ij->i", [long, k], [long, k]), ("i,j->ij", [long], [n])):
        yield Node("Einsum", Input(a), Input(b), equation=equation, note=equation)


@family("resizing and sampling")
def sampling(s):
    for mode in ("nearest", "linear", "cubic"):
        for scale in (2, 1.6, 0.6):
            yield Node("Resize", Input(s.image(share=1 / scale**2)), None,
                       floats(1, 1, scale, scale), mode=mode, note=f"{mode} by {scale}")
        x = s.image(share=1 / 4)
        yield Node("GridSample", Input(x), Input([1, *x[2:], 2], low=-1.1, high=1.1), mode=mode,
                   note=mode)
    yield Node("Resize", Input(s.image()), None, floats(1, 1, 0.4, 0.4), mode="linear",
               antialias=1, note="antialiased")
    x, count = s.image(), s.size(4, 50)
    corners = np.sort(s.random.uniform(0, min(x[2:]), (count, 2, 2)), 1).reshape(count, 4)
    for ratio in (0, 2):
        yield Node("RoiAlign", Input(x), corners.astype("f"), indices([count], 1), output_height=7,
                   output_width=7, sampling_ratio=ratio, note=f"sampling {ratio}", opset=21)


@family("transposes")
def transposes(s):
    for x, order in ((s.shape(2), [1, 0]), (s.image(), [0, 2, 3, 1]), (s.shape(4), [0, 2, 1, 3]),
                     (s.shape(3), [2, 1, 0]), (s.shape(2, 1 / 3) + [3], [2, 0, 1]),
                     ([3] + s.shape(2, 1 / 3), [1, 2, 0])):
        yield Node("Transpose", Input(x), perm=order, note=str(order))
    yield Node("Transpose", Input(s.shape(2), "uint8", 0, 255), note="uint8")
    for mode in ("DCR", "CRD"):
        yield Node("DepthToSpace", Input(s.image()), blocksize=2, mode=mode, note=mode)
    x = s.image()
    yield Node("SpaceToDepth", Input(x[:2] + [side // 2 * 2 for side in x[2:]]), blocksize=2)


@family("copies")
def copies(s):
    x = s.shape(3, 1 / 3)
    for axis in (0, 2):
        yield Node("Concat", Input(x), Input(x), Input(x), axis=axis, note=f"along {axis}")
        yield Node("Split", Input(s.shape(3)), axis=axis, num_outputs=2, results=2,
                   note=f"along {axis}")
    for start, end, step in ((1, -1, 1), (0, 9999, 2), (-1, -9999, -1)):
        yield Node("Slice", Input(s.shape(2)), [start], [end], [1], [step], note=f"by {step}")
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield Node("Pad", Input(s.image()), [0, 0, 2, 3] * 2, mode=mode, note=mode)
    yield Node("Tile", Input(s.shape(3, 1 / 6)), [2, 1, 3])
    yield Node("Expand", Input([x[0], 1, x[2]]), x)
    yield Node("Trilu", Input(s.shape(2)))
    yield Node("OneHot", indices([x[0] * x[1]], x[2]), np.int64(x[2]), floats(0, 1))


@family("gathers and scatters")
def gathers(s):
    a, b = x = s.shape(2)
    for axis in (0, 1):
        note = f"along {axis}"
        yield Node("Gather", Input(x), indices([x[axis]], x[axis]), axis=axis, note=note)
        yield Node("GatherElements", Input(x), indices(x, x[axis]), axis=axis, note=note)
        yield Node("ScatterElements", Input(x), indices(x, x[axis]), Input(x), axis=axis,
                   reduction="add", note=note)
    yield Node("GatherND", Input(x), indices([a * b // 8, 2], min(x)))
    rows = s.random.permutation(a)[: a // 2, None]
    yield Node("ScatterND", Input(x), rows, Input([a // 2, b]))


@family("selections")
def selections(s):
    x, count = s.shape(2), s.size(100, 3000)
    yield Node("Compress", Input(x), flags(x[:1]), axis=0, note="rows")
    yield Node("Compress", Input(x), flags([math.prod(x)]))
    yield Node("NonZero", flags(x))
    yield Node("Unique", indices(s.shape(1, 1 / 8), count), results=4)
    for shape, k, axis in ((x, 1, 1), (x, 5, 1), (x, 5, 0), (x, x[1], 1), (s.shape(1), 100, 0)):
        yield Node("TopK", Input(shape), [k], axis=axis, results=2, note=f"{k} along {axis}")
    yield Node("NonMaxSuppression", Input([1, count, 4], low=0.1), Input([1, 3, count]), [100],
               floats(0.5), floats(0), center_point_box=1)


@family("recurrences")
def recurrences(s):
    for op, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        for batch, direction, ways in ((1, "forward", 1), (s.size(4, 16), "bidirectional", 2)):
            steps, inputs, hidden = s.size(8, 30), s.size(16, 128), s.size(24, 128)
            rows = ways * gates * hidden
            weights = [s.weights(rows, n).reshape(ways, -1, n) for n in (inputs, hidden)]
            yield Node(op, Input([steps, batch, inputs]), *weights,
                       s.weights(ways, 2 * gates * hidden), hidden_size=hidden,
                       direction=direction, note=direction, opset=21)


@family("Fourier transforms")
def transforms(s):
    power = 1024 if s.is_large else 64
    for length, parts in ((power, 2), (power, 1), (s.size(50, 400), 2)):
        yield Node("DFT", Input([s.size(2, 32), length, parts]), onesided=int(parts == 1))
    yield Node("STFT", Input([1, s.size(1000, 16000), 1]), np.int64(power // 4),
               s.weights(power // 2))


@family("attention")
def attention(s):
    length, width = s.size(16, 200), 16 * s.size(1, 4)
    for note, queries, heads in (("", length, 8), ("causal", length, 8), ("grouped", length, 2),
                                 ("one query", 1, 8)):
        keys = Input([1, heads, length, width])
        yield Node("Attention", Input([1, 8, queries, width]), keys, keys,
                   is_causal=int(note == "causal"), note=note)


@family("quantizing")
def quantizing(s):
    x = s.image()
    for note, shape in (("", []), ("by channel", x[1:2])):
        scale, zero = np.full(shape, 1 / 64, "f"), np.full(shape, 128, "uint8")
        yield Node("QuantizeLinear", Input(x), scale, zero, note=note)
        yield Node("DequantizeLinear", Input(x, "uint8", 0, 255), scale, zero, note=note)
    yield Node("DynamicQuantizeLinear", Input(x), results=3)
