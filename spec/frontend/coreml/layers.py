"""Core ML layers from coremltools' builder, with NumPy's outputs by Core ML's specification."""

import math
import sys

import numpy as np
from coremltools.models import datatypes
from coremltools.models.neural_network import NeuralNetworkBuilder

from conformance import Case

ROOT, random = sys.argv[1], np.random.default_rng(1)


def floats(*shape):
    return random.normal(size=shape).astype("float32")


def exactly(rows):
    return np.array(rows, "float32")


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def builder(inputs, outputs, exact=True, **more):
    features = [(name, datatypes.Array(*value.shape)) for name, value in inputs.items()]
    return NeuralNetworkBuilder(
        features, [(name, None) for name in outputs], disable_rank5_shape_mapping=exact, **more
    )


def save(name, net, inputs, outputs, **options):
    case = Case(ROOT, name)
    with open(case.path("model.mlmodel"), "wb") as file:
        file.write(net.spec.SerializeToString())
    case.add_run(
        inputs,
        {
            key: value if key == "label" else np.atleast_1d(value).astype("float32")
            for key, value in outputs.items()
        },
    )
    case.finish("model.mlmodel", **options)


def fill(message, values):
    message.SetInParent()
    for key, value in values.items():
        if isinstance(value, np.ndarray):
            getattr(message, key).floatValue.extend(value.ravel().tolist())
        elif isinstance(value, dict):
            fill(getattr(message, key), value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            for item in value:
                fill(getattr(message, key).add(), item)
        elif isinstance(value, list):
            getattr(message, key).extend(value)
        else:
            setattr(message, key, value)


def layer(network, kind, reads, writes, **parameters):
    added = network.layers.add(
        name=writes.split()[0] if writes else kind, input=reads.split(), output=writes.split()
    )
    fill(getattr(added, kind), parameters)
    return added


def add(name, rows, exact=True, stacked=False, **inputs):
    """A row is a kind of layer, what it reads, its parameters, and its outputs."""
    expected = {
        f"out{number}_{place}": value
        for number, row in enumerate(rows)
        for place, value in enumerate(row[3:])
    }
    net = builder(inputs, ["all"] if stacked else expected, exact)
    for number, (kind, reads, parameters, *outputs) in enumerate(rows):
        layer(
            net.nn_spec,
            kind,
            reads,
            " ".join(f"out{number}_{place}" for place in range(len(outputs))),
            **parameters,
        )
    if stacked:
        layer(net.nn_spec, "stack", " ".join(expected), "all")
        expected = {"all": np.stack(list(expected.values()))}
    save(name, net, inputs, expected)


x, y, p = floats(4, 2, 6), floats(4, 2, 6), random.uniform(0.1, 0.9, (4, 2, 6)).astype("float32")
w, v, C = floats(4), floats(4), (slice(None), None, None)
add(
    "elements",
    [
        *[
            (name, "p", {}, getattr(np, name)(p))
            for name in "exp2 sin cos tan sinh cosh tanh".split()
        ],
        *[
            ("a" + name, "p", {}, getattr(np, "arc" + name)(p))
            for name in "sin cos tan sinh tanh".split()
        ],
        *[(name, "x", {}, getattr(np, name)(x)) for name in "ceil floor sign round".split()],
        ("acosh", "q", {}, np.arccosh(p + 1)),
        ("erf", "x", {}, np.vectorize(math.erf)(x)),
        ("copy", "x", {}, x),
        *[
            ("unary", "p", dict(type=number, alpha=1.5, scale=2, shift=0.5), f(2 * p + 0.5))
            for number, f in enumerate(
                [
                    np.sqrt,
                    lambda a: a**-0.5,
                    np.reciprocal,
                    lambda a: a**1.5,
                    np.exp,
                    np.log,
                    abs,
                    lambda a: np.maximum(a, 1.5),
                ]
            )
        ],
        ("clip", "x", dict(minVal=-0.5), x.clip(-0.5, 0)),
        ("gelu", "x", dict(mode=2), x * sigmoid(1.702 * x)),
        ("clampedReLU", "x", dict(alpha=0.5, beta=1), np.minimum(np.maximum(x, x / 2), 1)),
        ("activation", "x", dict(thresholdedReLU=dict(alpha=0.5)), x * (x >= 0.5)),
        ("activation", "x", dict(scaledTanh=dict(alpha=2, beta=3)), 2 * np.tanh(3 * x)),
        (
            "activation",
            "x",
            dict(parametricSoftplus=dict(alpha=w, beta=v)),
            w[C] * np.log1p(np.exp(v[C] * x)),
        ),
    ],
    stacked=True,
    x=x,
    p=p,
    q=p + 1,
)
a, b = exactly([[1, -2, 0], [2, 3, 0.5]]), exactly([[2, -2, 3]])
add(
    "pairs",
    [
        (kind, "a b", {}, getattr(np, name)(a, b))
        for kind, name in dict(
            equal="equal",
            notEqual="not_equal",
            lessThan="less",
            lessEqual="less_equal",
            greaterThan="greater",
            greaterEqual="greater_equal",
            logicalOr="logical_or",
            logicalXor="logical_xor",
            logicalAnd="logical_and",
            modBroadcastable="mod",
            minBroadcastable="minimum",
            maxBroadcastable="maximum",
            addBroadcastable="add",
            powBroadcastable="power",
            divideBroadcastable="divide",
            floorDivBroadcastable="floor_divide",
            multiplyBroadcastable="multiply",
            subtractBroadcastable="subtract",
        ).items()
    ]
    + [("logicalNot", "a", {}, a == 0), ("lessThan", "a", dict(alpha=1), a < 1)],
    stacked=True,
    a=a,
    b=b,
)
matrix, taps, places = floats(3, 48), floats(4, 4, 2, 2), exactly([[[2]]])
padded = np.pad(x, ((0, 0), (1, 0), (1, 0)))
squares = np.pad(x * x, ((1, 1), (0, 0), (0, 0)))
EDGES = dict(borderAmounts=[dict(startEdgeSize=1), dict(startEdgeSize=1, endEdgeSize=2)])
add(
    "older",
    [
        (
            "convolution",
            "x",
            dict(
                outputChannels=4,
                kernelChannels=4,
                kernelSize=[2, 2],
                same=dict(asymmetryMode=1),
                weights=taps,
            ),
            sum(
                np.einsum("oc,chw->ohw", taps[:, :, i, j], padded[:, i : i + 2, j : j + 6])
                for i in (0, 1)
                for j in (0, 1)
            ),
        ),
        (
            "pooling",
            "x",
            dict(type=2, kernelSize=[2, 2], stride=[2, 2], valid={}),
            np.sqrt((x * x).reshape(4, 1, 2, 3, 2).sum((2, 4))),
        ),
        (
            "innerProduct",
            "x",
            dict(inputChannels=48, outputChannels=3, weights=matrix),
            (matrix @ x.ravel())[C],
        ),
        ("embedding", "i", dict(inputDim=48, outputChannels=3, weights=matrix), matrix[:, 2][C]),
        ("add", "x y x", {}, 2 * x + y),
        ("add", "x", dict(alpha=2), x + 2),
        ("multiply", "x y", {}, x * y),
        ("average", "x y", {}, (x + y) / 2),
        ("max", "x y", {}, np.maximum(x, y)),
        ("min", "x y", {}, np.minimum(x, y)),
        (
            "scale",
            "x",
            dict(shapeScale=[4], scale=w, hasBias=True, shapeBias=[1, 2, 6], bias=y[0]),
            x * w[C] + y[0],
        ),
        ("bias", "x", dict(shape=[4], bias=w), x + w[C]),
        ("softmax", "x", {}, np.exp(x) / np.exp(x).sum(0)),
        ("l2normalize", "x", {}, x / np.linalg.norm(x)),
        ("mvn", "x", dict(acrossChannels=True, normalizeVariance=True), (x - x.mean()) / x.std()),
        (
            "lrn",
            "x",
            dict(alpha=0.6, beta=0.7, localSize=3, k=2),
            x / (2 + 0.2 * (squares[:4] + squares[1:5] + squares[2:])) ** 0.7,
        ),
        ("crop", "x", dict(cropAmounts=EDGES), x[:, 1:, 1:4]),
        (
            "padding",
            "x",
            dict(replication={}, paddingAmounts=EDGES),
            np.pad(x, ((0, 0), (1, 0), (1, 2)), "edge"),
        ),
        ("upsample", "x", dict(scalingFactor=[2, 1]), x.repeat(2, 1)),
        (
            "resizeBilinear",
            "x",
            dict(targetSize=[3, 6], mode={}),
            np.stack([x[:, 0], x.mean(1), x[:, 1]], 1),
        ),
        ("flatten", "x", dict(mode=1), x.transpose(1, 2, 0).ravel()[C]),
        ("permute", "x", dict(axis=[0, 3, 1, 2]), x.transpose(2, 0, 1)),
        (
            "reshape",
            "x",
            dict(targetShape=[3, 4, 4], mode=1),
            x.transpose(1, 2, 0).reshape(4, 4, 3).transpose(2, 0, 1),
        ),
        (
            "reorganizeData",
            "x",
            dict(blockSize=2),
            x.reshape(4, 1, 2, 3, 2).transpose(2, 4, 0, 1, 3).reshape(16, 1, 3),
        ),
        ("slice", "x", dict(startIndex=1, endIndex=-1, stride=2, axis=2), x[..., 1:-1:2]),
        ("concat", "x y", {}, np.concatenate([x, y])),
        ("split", "x", dict(nOutputs=2), x[:2], x[2:]),
        ("sequenceRepeat", "x", dict(nRepetitions=2), np.stack([x, x])),
        ("reduce", "x", dict(mode=5, axis=1), abs(x).sum((1, 2), keepdims=True)),
        ("reduce", "x", dict(mode=9, axis=2), x.argmax(0)[None]),
        (
            "dot",
            "x y",
            dict(cosineSimilarity=True),
            ((x * y).sum(0) / np.linalg.norm(x, axis=0) / np.linalg.norm(y, axis=0))[None],
        ),
    ],
    exact=False,
    x=x,
    y=y,
    i=places,
)
add(
    "constant",
    [("loadConstant", "", dict(shape=[4, 2, 6], data=y), y), ("copy", "x", {}, x)],
    exact=False,
    x=x,
)
i, n, volume = exactly([1, 0]), exactly([3, 2]), floats(1, 2, 2, 3, 2)
add(
    "ranks",
    [
        *[
            ("reduce" + kind, "p", dict(axes=[0, -1]), f(p, (0, 2)))
            for kind, f in dict(
                Sum=np.sum,
                Mean=np.mean,
                Prod=np.prod,
                Max=np.max,
                Min=np.min,
                L1=np.sum,
                L2=lambda a, k: np.sum(a * a, k) ** 0.5,
                SumSquare=lambda a, k: np.sum(a * a, k),
                LogSum=lambda a, k: np.log(a.sum(k)),
                LogSumExp=lambda a, k: np.log(np.exp(a).sum(k)),
            ).items()
        ],
        ("reshapeLike", "b a3", {}, b.reshape(3, 1)),
        ("reshapeDynamic", "a n", {}, a.reshape(3, 2)),
        ("rankPreservingReshape", "p", dict(targetShape=[0, -1, 3]), p.reshape(4, 4, 3)),
        ("flattenTo2D", "p", dict(axis=2), p.reshape(8, 6)),
        ("broadcastToLike", "b a", {}, b + 0 * a),
        ("broadcastToStatic", "b", dict(targetShape=[2, 3]), b + 0 * a),
        ("broadcastToDynamic", "i n", {}, np.tile(i, (3, 1))),
        ("fillLike", "a", dict(value=2), 0 * a + 2),
        ("fillStatic", "", dict(targetShape=[2, 3]), 0 * a),
        ("fillDynamic", "n", dict(value=1), np.ones((3, 2))),
        ("getShape", "p", {}, exactly(p.shape)),
        (
            "rangeStatic",
            "",
            dict(startValue=1, endValue=3, stepSizeValue=0.5),
            np.arange(1, 3, 0.5),
        ),
        ("rangeDynamic", "one", dict(startValue=-1, stepSizeValue=0.75), np.arange(-1, 1, 0.75)),
        ("concatND", "a a", dict(axis=1, interleave=True), a.repeat(2, 1)),
        ("splitND", "a", dict(axis=1, numSplits=2), a[:, :2], a[:, 2:]),
        (
            "constantPad",
            "a",
            dict(value=2, padAmounts=[1, 0, 0, 2]),
            np.pad(a, ((1, 0), (0, 2)), constant_values=2),
        ),
        ("upperTriangular", "a", dict(k=1), np.triu(a, 1)),
        ("lowerTriangular", "a", {}, np.tril(a)),
        (
            "sliceDynamic",
            "a i n",
            dict(strides=[1, 1], beginMasks=[False] * 2, endMasks=[False] * 2),
            a[1:, :2],
        ),
        ("sliceBySize", "a one", dict(size=2, axis=1), a[:, 1:]),
        ("gatherND", "p i", {}, p[1, 0]),
        ("scatter", "a i a", dict(mode=2), a - a[::-1]),
        ("scatterND", "a j b", {}, np.stack([a[0], b[0]])),
        ("scatterAlongAxis", "a k b", dict(mode=1), a + exactly([[0, -2, 0], [2, 0, 3]])),
        ("reverseSeq", "a n", dict(sequenceAxis=1), exactly([[0, -2, 1], [3, 2, 0.5]])),
        ("whereNonZero", "a", {}, np.argwhere(a)),
        ("oneHot", "i", dict(oneHotVectorSize=3, axis=-1, onValue=1), np.eye(3)[[1, 0]]),
        ("embeddingND", "j", dict(vocabSize=48, embeddingSize=3, weights=matrix), matrix.T[1:2]),
        (
            "batchedMatmul",
            "a",
            dict(weightMatrixFirstDimension=3, weightMatrixSecondDimension=48, weights=matrix.T),
            a @ matrix,
        ),
        (
            "layerNormalization",
            "a",
            dict(normalizedShape=[3], eps=1e-9, gamma=w[:3], beta=v[:3]),
            (a - a.mean(1)[:, None]) / a.std(1)[:, None] * w[:3] + v[:3],
        ),
        ("globalPooling3d", "volume", {}, volume.max((2, 3, 4), keepdims=True)),
    ],
    p=p,
    a=a,
    b=b,
    a3=b.T,
    i=i,
    n=n,
    one=exactly([1]),
    j=exactly([[1]]),
    k=exactly([[1, 0, 1]]),
    volume=volume,
)

steps, gates = (
    floats(3, 2, 4, 1, 1),
    {
        name: (floats(3, 4), floats(3, 3), floats(3))
        for name in ("updateGate", "resetGate", "outputGate")
    },
)
state, states = np.zeros((2, 3)), []
for step in steps[..., 0, 0]:

    def gate(name, seen):
        return step @ gates[name][0].T + seen @ gates[name][1].T + gates[name][2]

    update = sigmoid(gate("updateGate", state))
    state = (1 - update) * np.tanh(
        gate("outputGate", sigmoid(gate("resetGate", state)) * state)
    ) + update * state
    states.append(state[..., None, None])
stored = {
    name + part: value
    for name in gates
    for part, value in zip(("WeightMatrix", "RecursionMatrix", "BiasVector"), gates[name])
}
add(
    "gru",
    [
        (
            "gru",
            "x",
            dict(
                stored,
                inputVectorSize=4,
                outputVectorSize=3,
                activations=[dict(sigmoid={}), dict(tanh={})],
                sequenceOutput=True,
                hasBiasVectors=True,
            ),
            np.stack(states),
            states[-1][None],
        )
    ],
    x=steps,
)

codes, entries = random.integers(0, 8, (3, 48)), floats(8)
packed = np.packbits(np.unpackbits(codes.astype("uint8").reshape(-1, 1), axis=1)[:, 5:]).tobytes()
add(
    "quantized",
    [
        (
            "innerProduct",
            "x",
            dict(inputChannels=48, outputChannels=3, weights=stored),
            weights @ x.ravel(),
        )
        for stored, weights in (
            (
                dict(float16Value=matrix.astype("float16").tobytes()),
                matrix.astype("float16").astype("float32"),
            ),
            (
                dict(
                    rawValue=codes.astype("uint8").tobytes(),
                    quantization=dict(
                        numberOfBits=8,
                        linearQuantization=dict(scale=w[:3].tolist(), bias=v[:3].tolist()),
                    ),
                ),
                codes * w[:3, None] + v[:3, None],
            ),
            (
                dict(
                    rawValue=packed,
                    quantization=dict(
                        numberOfBits=3, lookupTableQuantization=dict(floatValue=entries.tolist())
                    ),
                ),
                entries[codes],
            ),
        )
    ],
    x=x.ravel(),
)

net = builder({"a": a, "one": exactly([1])}, ["total"])
layer(net.nn_spec, "copy", "a", "total")
loop = layer(net.nn_spec, "loop", "", "", maxLoopIterations=9, conditionVar="goes_on").loop
layer(loop.conditionNetwork, "lessThan", "one", "goes_on", alpha=4)
layer(loop.bodyNetwork, "add", "one", "one", alpha=1)
layer(loop.bodyNetwork, "equal", "one", "is_third", alpha=3)
branch = layer(loop.bodyNetwork, "branch", "is_third", "").branch
layer(branch.ifBranch, "multiply", "total", "total", alpha=5)
layer(branch.elseBranch, "addBroadcastable", "total a", "total")
save("control", net, {"a": a, "one": exactly([1])}, {"total": 11 * a})

picture = random.uniform(0, 255, (3, 2, 2)).astype("float32")
net = builder({"image": picture}, ["scores"], exact=False, mode="classifier")
net.set_pre_processing_parameters(
    ["image"], is_bgr=True, red_bias=-1, green_bias=0.5, blue_bias=2, image_scale=0.01
)
layer(net.nn_spec, "pooling", "image", "scores", type=1, globalPooling=True)
net.set_class_labels([7, 8, 9], predicted_feature_name="label")
scores = picture.mean((1, 2))[None] / 100 + [2, 0.5, -1]
save("classifier", net, [picture[None]], {"scores": scores, "label": scores.argmax(1) + 7})

net = builder({"image": picture}, ["out"], exact=False)
net.set_pre_processing_parameters(["image"])
fill(net.nn_spec.preprocessing[0], dict(meanImage=dict(meanImage=(picture / 2).ravel().tolist())))
layer(net.nn_spec, "activation", "image", "out", linear=dict(alpha=2))
save("mean_image", net, [picture[None]], {"out": picture})
pictures = np.stack([picture, picture * 2])
save("images", net, [pictures], {"out": 2 * pictures - picture}, shapes={"image": pictures.shape})

net, vectors = builder({"x": w}, ["out"], exact=False), floats(5, 4)
net.spec.description.output[0].type.multiArrayType.shape.append(4)
layer(net.nn_spec, "softmax", "x", "out")
odds = np.exp(vectors)
save("sequence", net, [vectors], {"out": odds / odds.sum(1)[:, None]}, shapes={"x": vectors.shape})

net = builder({"x": w}, ["out"])
shift = layer(net.nn_spec, "custom", "x", "out", className="Shift", weights=[{}]).custom
shift.weights[0].floatValue.extend([1, 2, 3, 4])
shift.parameters["times"].doubleValue = 10
save("custom", net, [], {}, refusal="operator Shift")

for name, kind, refusal in (
    ("program", "mlProgram", "it is an ML Program"),
    ("trees", "treeEnsembleRegressor", "it is a treeEnsembleRegressor"),
):
    net = builder({"a": a}, ["out"])
    getattr(net.spec, kind).SetInParent()
    save(name, net, [], {}, refusal=refusal)
