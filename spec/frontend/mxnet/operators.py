"""A small MXNet symbol for each operator, with MXNet's outputs."""

import json
import os
import shutil
import sys

import mxnet as mx
import numpy
from mxnet.contrib.quantization import quantize_net_v2

from conformance import Case

ROOT, random = sys.argv[1], numpy.random.default_rng(1)
S, C, I, nn = mx.sym, mx.sym.contrib, mx.sym._internal, mx.gluon.nn
mx.random.seed(1)
os.environ["MXNET_SUBGRAPH_BACKEND"] = "NONE"
x, y, z = S.var("x"), S.var("y"), S.var("z")


def floats(*shape):
    return random.normal(size=shape).astype("float32")


def fractions(*shape):
    return random.uniform(0.1, 0.9, shape).astype("float32")


def exactly(rows):
    return numpy.array(rows, "float32")


def run(symbol, values):
    arrays = {name: mx.nd.array(value, dtype=value.dtype) for name, value in values.items()}
    args = {name: arrays[name] for name in symbol.list_arguments()}
    states = {name: arrays[name] for name in symbol.list_auxiliary_states()}
    executor = symbol.bind(mx.cpu(), args, aux_states=states, grad_req="null")
    return [output.asnumpy() for output in executor.forward()]


def add(name, symbols, edit=None, fix=None, allowance=None, **inputs):
    """Any other variable is a weight. `edit` changes the saved nodes, and `fix` the outputs."""
    symbol, case, weights = S.Group(symbols), Case(ROOT, name), {}
    names = symbol.list_arguments() + symbol.list_auxiliary_states()
    if set(names) != set(inputs):
        arguments, _, states = symbol.infer_shape(**{key: inputs[key].shape for key in inputs})
        for key, shape in zip(names, arguments + states):
            value = fractions(*shape) if key.endswith("var") else floats(*shape) / 2
            if key not in inputs:
                weights[key] = value.astype(inputs["x"].dtype)
    outputs = run(symbol, {**inputs, **weights})
    stored = json.loads(symbol.tojson())
    if edit:
        edit(stored["nodes"])
    with open(case.path("model-symbol.json"), "w") as file:
        json.dump(stored, file)
    if weights:
        mx.nd.save(
            case.path("model-0000.params"),
            {"arg:" + key: mx.nd.array(value, dtype=value.dtype) for key, value in weights.items()},
        )
    case.add_run(inputs, fix(outputs) if fix else outputs)
    case.finish("model-symbol.json", allowance=allowance)


def renaming(names):
    """MXNet saves only one name of an operator, so each node is given the next alias."""

    def edit(nodes):
        left = list(names)
        for node in nodes:
            if node["name"].startswith("alias") and node["op"] != "null":
                node["op"] = left.pop(0)
        assert not left

    return edit


def aliases(name, rows, stacked=False, **inputs):
    """Each row is the names to save, between spaces, and a function of the node's name."""
    pairs = [(alias, make) for names, make in rows for alias in names.split()]
    symbols = [make(name=f"alias{number}") for number, (_, make) in enumerate(pairs)]
    if stacked:
        symbols = [S.stack(*symbols)]  # One kernel compiles sooner than many.
    add(name, symbols, edit=renaming([alias for alias, _ in pairs]), **inputs)


def on(function, *args, **attributes):
    return lambda name: function(*args, name=name, **attributes)


UNARY = """abs arccos arcsin arcsinh arctan arctanh cos cosh erf exp expm1 log log10 log1p log2 negative
    reciprocal rsqrt sigmoid sin sinh sqrt square tan tanh ones_like zeros_like"""
SIGNED = "cbrt rcbrt ceil floor round trunc fix sign relu softsign logical_not"
add(
    "unary",
    [
        S.stack(*[getattr(S, name)(x) for name in UNARY.split()], S.arccosh(x + 1)),
        S.stack(
            *[getattr(S, name)(y) for name in SIGNED.split()],
            S.clip(y, -1, 2),
            S.hard_sigmoid(y, alpha=0.3),
            S.smooth_l1(y, scalar=0.8),
            C.div_sqrt_dim(y),
        ),
        S.Cast(y, dtype="int32"),
    ],
    x=fractions(2, 3),
    y=exactly([[-2.5, 0.5, 1.5], [-0.3, 3.2, 8]]),
)
BINARY = """mod maximum minimum equal not_equal greater greater_equal lesser lesser_equal logical_and
    logical_or logical_xor""".split()
PAIR = dict(x=exactly([[1, -2, 0], [2, 3, 0.5]]), y=exactly([[2, -2, 3]]))
aliases(
    "binary",
    [(f"broadcast_{name} _{name}", on(getattr(S, "broadcast_" + name), x, y)) for name in BINARY]
    + [
        ("broadcast_add broadcast_plus elemwise_add _add _plus _Plus", on(S.broadcast_add, x, y)),
        (
            "broadcast_sub broadcast_minus elemwise_sub _sub _minus _Minus",
            on(S.broadcast_sub, x, y),
        ),
        ("broadcast_mul elemwise_mul _mul _Mul", on(S.broadcast_mul, x, y)),
        ("broadcast_div elemwise_div _div _Div", on(S.broadcast_div, x, y)),
        ("broadcast_power _power", on(S.broadcast_power, x, y)),
    ],
    stacked=True,
    **PAIR,
)
aliases(
    "scalar",
    [
        (names, on(getattr(I, names.split()[0]), x, scalar=2))
        for names in [
            *[f"_{name}_scalar" for name in BINARY],
            "_rmod_scalar",
            "_plus_scalar __add_scalar__ _PlusScalar",
            "_minus_scalar __sub_scalar__ _MinusScalar",
            "_rminus_scalar __rsub_scalar__",
            "_mul_scalar __mul_scalar__ _MulScalar",
            "_div_scalar __div_scalar__ _DivScalar",
            "_rdiv_scalar __rdiv_scalar__",
            "_power_scalar __pow_scalar__",
            "_rpower_scalar __rpow_scalar__",
        ]
    ],
    stacked=True,
    x=exactly([[1, -3, 2], [4, 3, 0.5]]),
)
aliases(
    "other_names",
    [
        ("_copy identity BlockGrad stop_gradient make_loss MakeLoss", on(S.BlockGrad, x)),
        ("Dropout", on(S.Dropout, x)),
        ("add_n ElementWiseSum", on(S.add_n, x, x, x)),
        ("cast amp_cast", on(S.Cast, x, dtype="float16")),
        ("Flatten flatten", on(S.flatten, x)),
        ("sum_axis", on(S.sum, x, axis=1)),
        ("max_axis", on(S.max, x)),
        ("min_axis", on(S.min, x, axis=-1)),
        ("reshape", on(S.reshape, x, shape=(-1, 0), reverse=True)),
        ("reverse flip", on(S.reverse, x, axis=(1, 2))),
        ("SwapAxis swapaxes", on(S.swapaxes, x, 1, 3)),
        ("Concat concat", on(S.concat, x, x, dim=-1)),
        ("split", lambda name: S.split(x, 3, squeeze_axis=True, name=name)[1]),
        ("broadcast_axis broadcast_axes", on(S.broadcast_axis, x, axis=0, size=2)),
        ("Pad", on(S.pad, x, mode="reflect", pad_width=(0, 0, 0, 0, 1, 2, 2, 0))),
        (
            "pad",
            on(S.pad, x, mode="constant", constant_value=3, pad_width=(0, 0, 0, 0, 1, 2, 2, 0)),
        ),
        (
            "slice crop",
            on(S.slice, x, begin=(None, 2, 1), end=(None, None, -1), step=(1, -1, None)),
        ),
        ("Pooling_v1", on(S.Pooling, x, kernel=(2, 2))),
        ("Convolution_v1", on(S.Convolution, x, kernel=(1, 2), num_filter=2)),
        ("BatchNorm_v1 _contrib_SyncBatchNorm", on(S.BatchNorm, x)),
        ("Softmax", on(S.SoftmaxOutput, x, multi_output=True)),
    ],
    x=floats(1, 3, 4, 4),
)
add(
    "reductions",
    [
        S.sum(x, axis=1, exclude=True),
        S.mean(x),
        S.prod(x, axis=(0, 2), keepdims=True),
        S.max(x, axis=-1),
        S.min(x, axis=0),
        S.norm(x, axis=1),
        S.norm(x, ord=1),
        S.argmax(x, axis=1),
        S.argmin(x, axis=2, keepdims=True),
        S.argsort(x, axis=1, is_ascend=False),
        S.sort(x),
        S.topk(x, k=2, ret_typ="both"),
        S.topk(x, axis=1, is_ascend=True, dtype="int32"),
    ],
    x=floats(2, 3, 4),
)
add(
    "shapes",
    [
        S.Reshape(x, shape=(-4, 1, -1, -3, -2)),
        S.Reshape(x, shape=(0, -1, 0)),
        S.reshape_like(x, S.zeros((3, 4, 7)), lhs_begin=2, rhs_end=-1),
        S.shape_array(x),
        S.expand_dims(x, -1),
        S.tile(y, (2, 1, 2)),
        S.squeeze(y),
        S.repeat(y, 2),
        S.repeat(y, 2, axis=1),
        S.transpose(x),
        S.transpose(x, (0, 2, 1, 3)),
        S.depth_to_space(x, 2),
        S.space_to_depth(x, 2),
        S.SliceChannel(x, 2, axis=3),
        S.broadcast_to(y, (2, 0)),
        S.broadcast_like(y, x, lhs_axes=(0,), rhs_axes=(1,)),
        S.ones((2,), dtype="int32"),
        S.full((2, 1), 1.5),
        S.arange(1, 4, 0.7, repeat=2),
        S.arange(3),
        C.arange_like(x, 2, 3, axis=1),
        C.arange_like(y),
    ],
    x=floats(2, 4, 2, 6),
    y=floats(1, 3),
)
add(
    "indexing",
    [
        S.slice_axis(x, 1, -2, None),
        S.slice_like(x, S.zeros((2, 2, 9)), axes=(0, 1)),
        S.take(x, y, axis=1),
        S.take(x, y, mode="wrap"),
        S.Embedding(y, input_dim=4, output_dim=2),
        S.one_hot(y, 3, 2, -1),
        S.pick(S.sum(x, axis=2), y),
        S.gather_nd(x, S.stack(z - 1, z - 1)),
        S.unravel_index(z, (2, 2)),
        S.where(y, S.sum(x, axis=2), S.max(x, axis=2)),
        S.SequenceMask(x, z, use_sequence_length=True, value=7),
        S.SequenceReverse(x, z, use_sequence_length=True),
        S.SequenceReverse(x),
        S.SequenceLast(x),
        S.SequenceLast(x, z, use_sequence_length=True),
    ],
    x=floats(4, 3, 2),
    y=exactly([0, 5, -1, 2]),
    z=exactly([1, 3, 2]),
)
add(
    "convolutions",
    [
        S.Convolution(
            x, kernel=(3, 2), num_filter=6, num_group=2, stride=(2, 1), pad=(1, 0), dilate=(1, 2)
        ),
        S.Convolution(y, kernel=(3,), num_filter=2, no_bias=True),
        C.DeformableConvolution(x, z, kernel=(2, 2), num_filter=2),
    ],
    x=floats(2, 4, 7, 6),
    y=floats(2, 3, 5),
    z=floats(2, 8, 6, 5),
)
# In float64, since oneDNN has no kernel for these.
add(
    "deconvolutions",
    [
        S.Deconvolution(
            x, kernel=(3, 3), num_filter=2, stride=(2, 2), pad=(1, 1), adj=(1, 0), no_bias=False
        ),
        S.Deconvolution(x, kernel=(3, 3), num_filter=2, stride=(2, 2), target_shape=(14, 11)),
    ],
    x=floats(2, 4, 7, 6).astype("float64"),
)
add(
    "pools",
    [
        S.Pooling(
            x,
            kernel=(3, 3),
            stride=(2, 2),
            pad=(1, 1),
            pool_type=kind,
            pooling_convention=convention,
            **more,
        )
        for convention in ("valid", "full")
        for kind, more in (
            ("max", {}),
            ("avg", {}),
            ("avg", {"count_include_pad": False}),
            ("sum", {}),
            ("lp", {"p_value": 2}),
        )
    ]
    + [S.Pooling(x, global_pool=True, pool_type=kind) for kind in ("max", "avg", "sum")]
    + [C.AdaptiveAvgPooling2D(x, output_size=(3, 2))],
    x=floats(2, 2, 7, 6),
)
add(
    "products",
    [
        S.FullyConnected(x, num_hidden=3),
        S.FullyConnected(x, num_hidden=3, flatten=False, no_bias=True),
        S.batch_dot(x, x, transpose_a=True),
        S.dot(x, x, transpose_b=True),
        C.interleaved_matmul_selfatt_valatt(
            x, C.interleaved_matmul_selfatt_qk(x, heads=2), heads=2
        ),
    ],
    x=floats(3, 2, 12),
)
add(
    "norms",
    [
        S.BatchNorm(x, fix_gamma=False, axis=3, eps=0.1),
        S.InstanceNorm(x),
        S.LayerNorm(x),
        S.LayerNorm(x, axis=1),
        S.LRN(x, nsize=3, alpha=0.5),
        *[S.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial")],
    ],
    x=floats(2, 4, 3, 5),
)
add(
    "activations",
    [
        S.stack(
            *[S.Activation(x, kind) for kind in "relu sigmoid tanh softrelu softsign".split()],
            *[
                S.LeakyReLU(x, act_type=kind)[0]
                for kind in "leaky elu gelu prelu rrelu selu".split()
            ],
        ),
        S.softmax(x, axis=1, temperature=2),
        S.softmin(x),
        S.log_softmax(x),
        S.SoftmaxActivation(x),
        S.softmax(x, S.Cast(y, dtype="int32"), use_length=True),
        S.SoftmaxActivation(x, mode="channel"),
        S.SoftmaxOutput(x, preserve_shape=True),
        S.SoftmaxOutput(x),
        S.LinearRegressionOutput(x),
        S.MAERegressionOutput(x),
        S.LogisticRegressionOutput(x),
    ],
    x=floats(2, 3, 4),
    y=exactly([[1, 2, 3], [4, 2, 1]]),
)
add(
    "images",
    [
        S.UpSampling(x, scale=2, sample_type="nearest"),
        S.UpSampling(x, S.var("taps"), scale=2, sample_type="bilinear", num_filter=2, num_args=2),
        C.BilinearResize2D(x, height=7, width=3),
        C.BilinearResize2D(x, scale_height=1.5, scale_width=2, align_corners=False),
        S.Crop(x, h_w=(3, 2), center_crop=True, num_args=1),
        S.Crop(x, h_w=(3, 2), offset=(1, 2), num_args=1),
        S.Correlation(x, -x, pad_size=1),
        S.BilinearSampler(x, S.GridGenerator(x, "warp")),
        S.BilinearSampler(x, S.GridGenerator(y, "affine", target_shape=(3, 4))),
        S.ROIPooling(x, z, (2, 2), 0.5),
        C.ROIAlign(x, z, (2, 2), 0.5),
        C.ROIAlign(x, z, (2, 3), 0.5, 2, aligned=True),
    ],
    x=floats(2, 2, 6, 5),
    y=floats(2, 6),
    z=exactly([[0, 1, 2, 8, 9], [1, 0, 0, 5, 7]]),
)


def only_detections(outputs):
    """MXNet leaves a suppressed row in its place, with the class -1."""
    rows = numpy.full_like(outputs[0], -1)
    for image, found in zip(rows, outputs[0]):
        image[: sum(found[:, 0] >= 0)] = found[found[:, 0] >= 0]
    return [rows, *outputs[1:]]


priors = C.MultiBoxPrior(x, sizes=(0.5, 0.7), ratios=(1, 2), clip=True)
add(
    "ssd",
    [C.MultiBoxDetection(y, z, priors, threshold=0.4), priors],
    fix=only_detections,
    x=floats(2, 1, 2, 3),
    y=fractions(2, 3, 18),
    z=floats(2, 72),
)
REGIONS = dict(scales=(2, 3), ratios=(1,), feature_stride=8, rpn_post_nms_top_n=6, rpn_min_size=4)
add(
    "proposals",
    [C.Proposal(x, y, z, **REGIONS), C.MultiProposal(x, y, z, **REGIONS)],
    x=fractions(1, 4, 4, 4),
    y=floats(1, 8, 4, 4) / 4,
    z=exactly([[32, 32, 1]]),
)
boxes = numpy.concatenate(
    [
        random.integers(0, 3, (2, 12, 1)),
        floats(2, 12, 1),
        fractions(2, 12, 2) / 3,
        fractions(2, 12, 2) / 2 + 0.4,
    ],
    2,
).astype("float32")
aliases(
    "box_nms",
    [
        ("_contrib_box_nms", on(C.box_nms, x, id_index=0, background_id=1, valid_thresh=-0.5)),
        ("_contrib_box_non_maximum_suppression", on(C.box_nms, x, topk=4, in_format="center")),
    ],
    x=boxes,
)


def export(name, net, *runs, allowance=None):
    case = Case(ROOT, name)
    for inputs in runs:
        outputs = net(*map(mx.nd.array, inputs))
        case.add_run(
            inputs,
            [
                output.asnumpy()
                for output in (outputs if isinstance(outputs, (list, tuple)) else [outputs])
            ],
        )
    net.export(case.path("model"))
    case.finish("model-0000.params", allowance=allowance)


def ready(net):
    net.initialize(mx.init.Normal(0.3))
    net.hybridize()
    return net


def sequence(*layers):
    net = nn.HybridSequential()
    net.add(*layers)
    return net


for kind, layer in (
    ("lstm", mx.gluon.rnn.LSTM(3, 2, bidirectional=True)),
    ("gru", mx.gluon.rnn.GRU(3, 2)),
):
    export(kind, ready(sequence(layer)), [floats(4, 2, 5)], [floats(3, 1, 5)])


def normed(value, size):
    convolved = S.Convolution(
        value, kernel=(size, size), pad=(size // 2,) * 2, num_filter=8, no_bias=True
    )
    return S.BatchNorm(convolved, fix_gamma=False)


pooled = S.Pooling(S.Activation(normed(x, 3), "relu"), kernel=(2, 2), stride=(2, 2))
features = S.Pooling(
    S.Activation(normed(pooled, 1) + pooled, "relu"), global_pool=True, pool_type="avg"
)
add("network", [S.FullyConnected(features, num_hidden=4)], x=floats(1, 3, 16, 16))
add(
    "rnn",
    [
        S.RNN(
            x,
            S.var(mode + "_parameters"),
            y,
            state_cell=y if mode == "lstm" else None,
            state_size=3,
            num_layers=1,
            bidirectional=True,
            mode=mode,
            state_outputs=True,
        )
        for mode in ("rnn_relu", "rnn_tanh", "gru", "lstm")
    ],
    x=floats(4, 2, 5),
    y=floats(2, 2, 3),
)
add("unrolled", [mx.rnn.LSTMCell(3).unroll(2, x, merge_outputs=True)[0]], x=floats(2, 2, 4))
for sign in (1, -1):
    add(
        f"cond{sign}",
        [C.cond(S.sum(x) > 0, lambda: x * y, lambda: y - 1)],
        x=sign * fractions(3),
        y=floats(3),
    )
rows, states = C.foreach(lambda row, state: (row * state[0] + z, [state[0] + row]), x, [y])
add("foreach", [rows, *states], x=floats(4, 3), y=floats(3), z=floats(3))
rows, states = C.while_loop(
    lambda count, _: count < 3,
    lambda count, total: ([total * z], [count + 1, total + z]),
    [x, y],
    max_iterations=5,
)
add(
    "while_loop",
    [*rows, *states],
    fix=lambda found: [
        numpy.concatenate([found[0][:3], numpy.zeros((2, 3), "float32")]),
        *found[1:],
    ],
    x=exactly([0]),
    y=floats(3),
    z=floats(3),
)


def calibrated(value, low, high):
    return C.quantize_v2(value, out_type="auto", min_calib_range=low, max_calib_range=high)


signed, unsigned = calibrated(x, -2, 3), calibrated(y, 0, 1)
add(
    "quantized",
    [
        C.dequantize(*result)
        for result in (
            signed,
            unsigned,
            C.quantize_v2(x),
            C.quantized_act(*signed, act_type="relu"),
            C.quantized_flatten(*signed),
            C.quantized_pooling(*unsigned, kernel=(2, 2), pool_type="max"),
            C.quantized_concat(
                signed[0], unsigned[0], *list(signed)[1:], *list(unsigned)[1:], num_args=2
            ),
        )
    ],
    x=floats(1, 2, 4, 4),
    y=fractions(1, 2, 4, 4),
)


class Residual(nn.HybridBlock):
    def __init__(self):
        super().__init__()
        self.body = sequence(nn.Conv2D(8, 3, padding=1), nn.BatchNorm())

    def hybrid_forward(self, F, value):
        return F.relu(self.body(value) + value)


for name, layers, granularity in (
    ("conv", lambda: [nn.Conv2D(8, 3), nn.BatchNorm(), nn.Activation("relu")], "tensor-wise"),
    ("residual", lambda: [nn.Conv2D(8, 1), Residual()], "tensor-wise"),
    ("norm", lambda: [nn.BatchNorm()], "tensor-wise"),
    ("dense", lambda: [nn.Dense(6, activation="relu"), nn.Dense(4)], "tensor-wise"),
    ("channels", lambda: [nn.Dense(4)], "channel-wise"),
):
    net, data = ready(sequence(*layers())), fractions(2, 3, 6, 6)
    largest = abs(net(mx.nd.array(data)).asnumpy()).max()
    net = quantize_net_v2(
        net,
        calib_data=mx.io.NDArrayIter(data, batch_size=2),
        calib_mode="naive",
        quantize_mode="full",
        data_shapes=[mx.io.DataDesc("data", data.shape)],
        quantize_granularity=granularity,
    )
    # One step of the output, for a sum that rounds either way.
    export("quantized_" + name, net, [data], allowance=float(largest) / 127)

SHARED = "../shared/models/mxnet/mobileface_v1/"
if os.path.exists(SHARED):
    case, face = Case(ROOT, "trained"), fractions(2, 1, 100, 100) * 255
    for name in ("model-symbol.json", "model-0000.params"):
        shutil.copyfile(SHARED + name, case.path(name))
    symbol, *saved = mx.model.load_checkpoint(case.path("model"), 0)
    weights = {name: value.asnumpy() for part in saved for name, value in part.items()}
    case.add_run([face], run(symbol, {"data": face, **weights}))
    case.finish("model-symbol.json")
