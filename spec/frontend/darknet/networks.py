"""Darknet networks, with OpenCV's outputs; or NumPy's, for the layers that OpenCV lacks."""

import os
import shutil
import struct
import sys

import cv2
import numpy

from conformance import Case

ROOT, random = sys.argv[1], numpy.random.default_rng(1)
NET = "[net]\nwidth=8\nheight=12\nchannels=4\n"


def floats(*shape):
    return random.normal(size=shape).astype("float32")


def section(kind, **options):
    return f"[{kind}]\n" + "".join(f"{key}={value}\n" for key, value in options.items())


def norm(count):
    return [floats(count), floats(count), abs(floats(count)) + 0.5]


def conv(inputs, filters, size=1, activation="linear", **options):
    taps = floats(filters, inputs // options.get("groups", 1), size, size) / (2 * size)
    weights = [floats(filters), *(norm(filters) if "batch_normalize" in options else []), taps]
    text = section("convolutional", filters=filters, size=size, activation=activation, **options)
    return text, weights


def plain(kind, **options):
    return section(kind, **options), []


def opencv(case, x):
    net = cv2.dnn.readNetFromDarknet(case.path("model.cfg"), case.path("model.weights"))
    net.setInput(x)
    return net.forward(net.getUnconnectedOutLayersNames())


def write(name, layers, net=NET):
    case = Case(ROOT, name)
    with open(case.path("model.cfg"), "w") as file:
        file.write(net + "".join(text for text, _ in layers))
    with open(case.path("model.weights"), "wb") as file:
        file.write(struct.pack("<iiiq", 0, 2, 5, 0))
        file.write(b"".join(array.tobytes() for _, weights in layers for array in weights))
    return case


def add(name, *layers, oracle=None, flat=False, mend=None):
    case, x = write(name, layers), floats(2, 4, 12, 8)
    outputs = [oracle(x)] if oracle else opencv(case, x)
    if mend:
        mend(x, *outputs)
    case.add_run([x], [output.reshape(2, -1) if flat else output for output in outputs])
    case.finish("model.weights" if flat else "model.cfg")


def sigmoid(x):
    return 1 / (1 + numpy.exp(-x))


# OpenCV zeroes the scores under `thresh`, and suppresses above `nms_threshold`.
HEAD = dict(classes=2, anchors="1,2, 3,2.5, 4,6", num=3, thresh=0, nms_threshold=0)
add(
    "convolutions",
    conv(4, 6, 3, "leaky", pad=1, stride=2, batch_normalize=1),
    conv(6, 6, 3, "mish", groups=3, padding=2),
    conv(6, 4, 1, "swish"),
    conv(4, 4, 1, "tanh"),
    conv(4, 4, 1, "logistic"),
    conv(4, 4, 2, "relu"),
)
add(
    "pools",
    plain("maxpool", size=3, stride=2),
    plain("maxpool", size=2, stride=1),
    plain("upsample", stride=3),
    plain("maxpool", size=2, stride=2, padding=0),
)
add(
    "classifier",
    conv(4, 5),
    plain("avgpool"),
    plain("dropout", probability=0.5),
    (
        section("connected", output=7, activation="leaky", batch_normalize=0),
        [floats(7), floats(7, 5)],
    ),
    plain("softmax"),
    plain("cost"),
    flat=True,
)
add(
    "routes",
    conv(4, 4),
    conv(4, 4),
    plain("shortcut", **{"from": -2}, activation="leaky"),
    plain("route", layers="-1", groups=2, group_id=1),
    plain("route", layers="-1, 0"),
    conv(6, 6, 1, "logistic"),
    plain("sam", **{"from": -2}),
)
add("reorg", conv(4, 8), plain("reorg", stride=2))
add(
    "yolo",
    conv(4, 14, 3, pad=1, stride=2),
    plain("yolo", mask="1,2", scale_x_y=1.1, **HEAD),
    plain("route", layers=0),
    conv(14, 7),
    plain("upsample", stride=2),
    plain("yolo", mask=0, **HEAD),
)


case, x = (
    write(
        "network",
        [
            conv(3, 8, 3, "relu", pad=1, batch_normalize=1),
            plain("maxpool", size=2, stride=2, padding=0),
            conv(8, 8, batch_normalize=1),
            plain("shortcut", **{"from": 1}, activation="relu"),
            plain("avgpool"),
            (section("connected", output=4, activation="linear"), [floats(4), floats(4, 8)]),
        ],
        "[net]\nwidth=16\nheight=16\nchannels=3\n",
    ),
    floats(1, 3, 16, 16),
)
case.add_run([x], opencv(case, x))
case.finish("model.cfg")


def cells(x, biases, taps):
    return (x.transpose(0, 2, 3, 1) @ taps[:, :, 0, 0].T + biases).reshape(2, -1, 7)


def with_objectness(x, rows):
    """With new_coords, OpenCV never writes that column."""
    rows[..., 4] = sigmoid(cells(x, *squashed[1]))[..., 4]


def unsuppressed(x, rows):
    """In a region, OpenCV always zeroes the scores of the boxes that it suppresses."""
    odds = numpy.exp(cells(x, *linear[1])[..., 5:])
    scores = rows[..., 4:5] * odds / odds.sum(2, keepdims=True)
    rows[..., 5:] = numpy.where(rows[..., 5:] == 0, scores, rows[..., 5:])


squashed, linear = conv(4, 21, 1, "logistic"), conv(4, 21)
add(
    "yolo_new_coords",
    squashed,
    plain("yolo", mask="0,1,2", scale_x_y=2, new_coords=1, **HEAD),
    mend=with_objectness,
)
add("region", linear, plain("region", softmax=1, coords=4, **HEAD), mend=unsuppressed)

add("l2norm", plain("l2norm"), oracle=lambda x: x / numpy.linalg.norm(x, axis=1, keepdims=True))
add(
    "crop",
    plain("crop", crop_height=7, crop_width=4),
    plain("logistic"),
    oracle=lambda x: sigmoid(2 * x[:, :, 2:9, 2:6] - 1),
)
add(
    "local_avgpool",
    plain("local_avgpool", size=2, stride=2),
    oracle=lambda x: x.reshape(2, 4, 6, 2, 4, 2).mean((3, 5)),
)
add(
    "scale_channels",
    plain("dropout"),
    plain("avgpool"),
    plain("scale_channels", **{"from": 0}),
    oracle=lambda x: x * x.mean((2, 3), keepdims=True),
)
add(
    "elu",
    plain("activation", activation="elu"),
    oracle=lambda x: numpy.where(x < 0, numpy.expm1(x), x),
)
for name, oracle in dict(
    relu6=lambda x: x.clip(0, 6),
    relie=lambda x: numpy.maximum(x, x / 100),
    hardtan=lambda x: x.clip(-1, 1),
    selu=lambda x: 1.0507 * numpy.where(x < 0, 1.6732 * numpy.expm1(x), x),
    gelu=lambda x: x / 2 * (1 + numpy.tanh(0.797885 * x + 0.035677 * x**3)),
).items():
    add(name, plain("activation", activation=name), oracle=oracle)


def uneven_shortcut(x):
    pooled = x.reshape(2, 4, 6, 2, 4, 2).max((3, 5))
    return numpy.concatenate([pooled + x[:, :, ::2, ::2], pooled], 1)


add(
    "uneven_shortcut",
    plain("dropout"),
    plain("maxpool", stride=2),
    plain("route", layers="1,1"),
    plain("shortcut", **{"from": 0}),
    oracle=uneven_shortcut,
)


def connected(x, biases, weights, scales, mean, variance):
    return numpy.tanh((x @ weights.T - mean) / numpy.sqrt(variance) * scales + biases)


parts = [[floats(out), floats(out, into), *norm(out)] for out, into in ((5, 3), (5, 5), (4, 5))]
text = section("rnn", hidden=5, output=4, activation="tanh", batch_normalize=1)
case = write("rnn", [(text, sum(parts, []))], "[net]\ninputs=3\n")
state = numpy.zeros((2, 5), "float32")
for x in floats(3, 2, 3):
    state = connected(x, *parts[0]) + connected(state, *parts[1])
    case.add_run([x], [connected(state, *parts[2])])
case.finish("model.cfg")

SHARED = "../shared/models/"
if os.path.exists(SHARED):
    case, source = Case(ROOT, "trained"), SHARED + "darknet/yolo_fastest_1_1/model."
    shutil.copyfile(source + "weights", case.path("model.weights"))
    with open(source + "cfg") as original, open(case.path("model.cfg"), "w") as file:
        file.write(original.read().replace("[yolo]", "[yolo]\nthresh=0"))
    photo = cv2.imread(SHARED + "samples/astronaut.png")
    x = cv2.dnn.blobFromImages([photo, photo[:, ::-1]], 1 / 255, (320, 320), swapRB=True)
    case.add_run([x], opencv(case, x))
    case.finish("model.cfg")
