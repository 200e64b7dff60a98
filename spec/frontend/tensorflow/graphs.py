"""A case for each TensorFlow operator, as a frozen graph, and for the forms of a SavedModel."""

import os
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "keras"))

from saving import Case, floats, numpy, random, tf

ROOT = sys.argv[1]
raw, v1 = tf.raw_ops, tf.compat.v1
X, Y, IMAGE, VOLUME = floats(2, 3, 4), floats(2, 3, 4), floats(2, 7, 6, 4), floats(2, 5, 4, 6, 3)
INTEGERS = random.integers(-20, 20, (2, 3, 4)).astype("int32")


def i32(value):
    return numpy.array(value, "int32")


def graph(name, build, *inputs, more=(), old=False, edit=None, **settings):
    """The first axis of each input is open. `more` lists other runs, and `old` routes tensors."""
    (v1.disable_control_flow_v2 if old else v1.enable_control_flow_v2)()
    case = Case(ROOT, name)
    with tf.Graph().as_default() as whole:
        holders = [v1.placeholder(x.dtype, [None, *x.shape[1:]][:x.ndim], f"x{number}")
                   for number, x in enumerate(inputs)]
        outputs = [tf.identity(y, f"y{number}")
                   for number, y in enumerate(tf.nest.flatten(build(*holders)))]
        with v1.Session() as session:
            for run in (inputs, *more):
                case.add_run(list(run), session.run(outputs, dict(zip(holders, run))))
    stored = whole.as_graph_def()
    for node in stored.node if edit else ():
        edit(node)
    with open(case.path("model.pb"), "wb") as file:
        file.write(stored.SerializeToString())
    case.finish("model.pb", outputs=[y.op.name for y in outputs], **settings)


def of(names, **arguments):
    return [getattr(raw, name)(**arguments) for name in names.split()]


def arithmetic():
    graph("unary", lambda x: of(
        "Abs Asinh Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Neg Rint Round Sigmoid Sign Sin "
        "Sinh Square Tanh ZerosLike OnesLike", x=x) + of(
        "Log Log1p Reciprocal Inv Rsqrt Sqrt Acosh", x=abs(x) + 1) + of(
        "Acos Asin Atanh Tan", x=tf.tanh(x) * 0.9) + of(
        "Elu Relu Relu6 Selu Softplus Softsign LeakyRelu", features=x * 4) + of(
        "Softmax LogSoftmax", logits=x) + of(
        "Identity Snapshot StopGradient PreventGradient", input=x), X)
    special = numpy.array([1, numpy.inf, -numpy.inf, numpy.nan], "float32")
    graph("special", lambda x: of("IsFinite IsInf IsNan", x=x), special)
    graph("halves", lambda x: raw.Round(x=x), numpy.arange(-3, 3, dtype="float32") + 0.5)
    graph("binary", lambda a, b: of(
        "Add AddV2 Sub Mul Div RealDiv FloorDiv FloorMod Mod TruncateMod Maximum Minimum Equal "
        "NotEqual Less LessEqual Greater GreaterEqual SquaredDifference Atan2", x=a, y=b[:, :1]) + of(
        "LogicalAnd LogicalOr", x=a > 0, y=b > 0) + [
        raw.LogicalNot(x=a > 0), abs(a) ** b, raw.DivNoNan(x=a, y=tf.nn.relu(b)), tf.add_n([a, b, a]),
        raw.ClipByValue(t=a, clip_value_min=-0.5, clip_value_max=1.0), tf.where(a > b, a, 0.0),
        raw.Select(condition=a[:, 0, 0] > 0, x=a, y=b), raw.IdentityN(input=[a, b]),
        tf.debugging.check_numerics(a, "a"), tf.ensure_shape(a, [None, 3, 4])], X, Y,
        more=[(X, Y[:1].repeat(2, 0))])
    graph("integers", lambda a, b: of(
        "Div FloorDiv FloorMod Mod TruncateMod BitwiseAnd BitwiseOr BitwiseXor", x=a, y=b * 2 + 1)
        + of("LeftShift RightShift", x=a, y=b * 2) + [raw.Invert(x=a), tf.reduce_mean(a, 1)] + [
        tf.cast(a, dtype) for dtype in ("bool", "uint8", "int64", "float16", "float64")],
        INTEGERS, INTEGERS[::-1, ::-1])
    graph("reductions", lambda x: of("Sum Prod Max Min Mean EuclideanNorm", input=x, axis=[0, -1])
          + of("All Any", input=x > 0, axis=1, keep_dims=True) + of("Sum", input=x, axis=i32([]))
          + of("ArgMax ArgMin", input=x, dimension=1) + [tf.argmax(x, -1, tf.int32)]
          + of("Cumsum Cumprod", x=x, axis=1, exclusive=True, reverse=True), X)


def shapes():
    pads = [[0, 1], [2, 1], [1, 0]]
    graph("shapes", lambda x: [
        raw.Shape(input=x), raw.ShapeN(input=[x, x[0]]), raw.Size(input=x), raw.Rank(input=x),
        tf.reshape(x, [tf.shape(x)[0], -1]), tf.squeeze(tf.expand_dims(x, -2), -2),
        tf.transpose(x, [2, 0, 1]), tf.reverse(x, [0, 2]), raw.Concat(concat_dim=1, values=[x, -x]),
        tf.concat([x, -x], -1), tf.stack([x, -x], 2), tf.tile(x, [2, 1, 3]), tf.pad(x, pads),
        tf.pad(x, pads, constant_values=2), tf.pad(x, pads, "REFLECT"), tf.pad(x, pads, "SYMMETRIC"),
        tf.broadcast_to(x[:, :1], tf.shape(x)), tf.fill(tf.shape(x), x[0, 0, 0]),
        raw.BroadcastArgs(s0=tf.shape(x), s1=[1, 4]), tf.range(tf.shape(x)[0] * 3, 1, -2),
        tf.linalg.band_part(x, 1, 0), tf.linalg.band_part(x, -1, 1)], X, more=[(floats(5, 3, 4),)])
    graph("constants", lambda x: [x + tf.constant(2.0, shape=[3, 4])] + [
        raw.Identity(input=v1.constant([1, -2], dtype, [2, 3]))
        for dtype in ("float16", "float32", "float64", "int8", "int16", "int32", "int64")]
        + [tf.constant([True, False]), v1.placeholder_with_default(3.0, []) * x], X)
    graph("reverse_sequence", lambda x, n: tf.reverse_sequence(x, n, 1), X, i32([2, 3]))
    graph("slices", lambda x, n: [
        x[:, 1:, ::-2], x[..., None, 1], x[-1], x[n:, n], tf.slice(x, [0, 1, n], [-1, 2, 2]),
        tf.split(x, 2, 2), tf.split(x, [1, -1], 1), tf.unstack(x, axis=1)], X, i32(1))
    places = i32([[1, 0, 3], [0, 2, 1]])
    graph("indexing", lambda x, at: [
        raw.Gather(params=x, indices=at[:, 0]), tf.gather(x, at, axis=2), tf.gather_nd(x, at),
        tf.gather(x, at, axis=2, batch_dims=1), tf.scatter_nd(at, [1.0, 2.0], [2, 3, 4]),
        tf.one_hot(at - 1, 3, 2.0, -1.0, 1), tf.where(x > 0), tf.math.top_k(x, 2)[:],
        tf.unravel_index(at[0], [2, 2]), tf.unique(tf.reshape(at, [-1]))[:]] + of(
        "TensorScatterUpdate TensorScatterAdd TensorScatterMax TensorScatterMin",
        tensor=x, indices=at, updates=[1.0, -2.0]), X, places)
    graph("random", lambda x: [
        tf.reduce_all(tf.abs(tf.random.uniform([999]) - 0.5) <= 0.5), x,
        tf.abs(tf.math.reduce_std(tf.random.normal([99999], seed=1)) - 1) < 0.05], X)


def layers():
    for padding in ("SAME", "VALID"):
        graph("windows_" + padding, lambda x, v: [
            tf.nn.conv2d(x, floats(3, 2, 4, 5), [2, 1], padding),
            tf.nn.conv2d(x, floats(2, 2, 2, 6), 1, padding),
            tf.nn.conv2d(x, floats(2, 3, 4, 2), 1, padding, dilations=2),
            tf.nn.atrous_conv2d(x, floats(2, 3, 4, 2), 2, padding),
            tf.nn.depthwise_conv2d(x, floats(3, 3, 4, 2), [1, 2, 2, 1], padding),
            tf.nn.conv3d(v, floats(2, 3, 2, 3, 2), [1, 2, 1, 2, 1], padding),
            tf.nn.max_pool2d(x, 3, 2, padding), tf.nn.avg_pool2d(x, [2, 3], 2, padding),
            tf.nn.max_pool3d(v, 2, 2, padding), tf.nn.avg_pool3d(v, 3, 2, padding),
            tf.nn.dilation2d(x, floats(2, 3, 4), [1, 2, 1, 1], padding, "NHWC", [1, 1, 2, 1])],
            IMAGE, VOLUME)
    explicit = [[0, 0], [1, 2], [0, 1], [0, 0]]
    graph("explicit", lambda x: [tf.nn.conv2d(x, floats(3, 2, 4, 5), 1, explicit),
                                 tf.nn.max_pool2d(x, 3, 1, explicit)], IMAGE)
    graph("transposed", lambda x, v: [
        tf.nn.conv2d_transpose(x, floats(3, 3, 2, 4), [2, 13, 12, 2], 2, "SAME"),
        tf.nn.conv2d_transpose(x, floats(3, 2, 2, 4), [2, 16, 12, 2], 2, "VALID"),
        tf.nn.conv2d_transpose(x, floats(3, 3, 2, 4), [2, 12, 12, 2], 2, explicit),
        tf.nn.conv3d_transpose(v, floats(2, 3, 2, 2, 3), [2, 10, 8, 12, 2], 2, "SAME")],
        IMAGE, VOLUME)
    graph("products", lambda a, b: [
        tf.matmul(a[0], b[0], transpose_a=True), tf.einsum("bij,bkj->bik", a, b)] + of(
        "BatchMatMul BatchMatMulV2", x=a, y=b, adj_y=True) + [
        raw.BatchMatMulV3(x=a, y=floats(4, 5), Tout=tf.float32)], X, Y)
    scale, offset, mean, variance = floats(4), floats(4), floats(4), abs(floats(4))
    statistics = dict(scale=scale, offset=offset, mean=mean, variance=variance)
    graph("norms", lambda x: [y[0] for y in of(
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", x=x, is_training=False, **statistics)]
        + [raw.FusedBatchNormV3(x=x, scale=scale, offset=offset, mean=[], variance=[])[0],
           tf.nn.lrn(x, 1, 2.0, 0.5, 0.7), tf.nn.bias_add(x, offset),
           tf.nn.bias_add(x, floats(7), "NCHW")], IMAGE)

    def as_global_norm(node):
        """TensorFlow no longer runs it, so it takes the place of the norm that does the same."""
        if node.op == "FusedBatchNorm":
            node.op, node.input[:] = "BatchNormWithGlobalNormalization", [
                node.input[position] for position in (0, 3, 4, 2, 1)]
            node.attr.clear()
            node.attr["variance_epsilon"].f = 1e-4
            node.attr["scale_after_normalization"].b = True

    graph("global_norm", lambda x: raw.FusedBatchNorm(x=x, is_training=False, **statistics)[0],
          IMAGE, edit=as_global_norm)
    weights = dict(w=floats(7, 12), wci=floats(3), wcf=floats(3), wco=floats(3), b=floats(12))
    graph("lstm_cell", lambda x, c, h: [
        raw.LSTMBlockCell(x=x, cs_prev=c, h_prev=h, **weights, **settings)[:]
        for settings in ({}, dict(use_peephole=True, cell_clip=0.5, forget_bias=0.0))],
        floats(2, 4), floats(2, 3), floats(2, 3))


def images():
    for name, settings in dict(plain={}, corners=dict(align_corners=True),
                               centres=dict(half_pixel_centers=True)).items():
        graph("resize_" + name, lambda x, size: [
            of("ResizeBilinear ResizeNearestNeighbor ResizeBicubic", images=x, size=wanted,
               **settings) for wanted in ([11, 4], [size, size + 1])], IMAGE, i32(9))
    graph("blocks", lambda x: [
        tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x[:, 1:], 2),
        tf.space_to_batch_nd(x, [2, 3], [[1, 0], [0, 0]]),
        tf.batch_to_space(x, [2, 1], [[1, 2], [0, 1]])], IMAGE)
    boxes = random.uniform(-0.1, 1.1, (30, 4)).astype("float32")
    graph("boxes", lambda x, boxes, scores: [
        tf.image.crop_and_resize(x, boxes[:3], [1, 0, 1], [3, 5], method, 2.0)
        for method in ("bilinear", "nearest")] + [
        raw.NonMaxSuppressionV2(boxes=boxes, scores=scores, max_output_size=20, iou_threshold=0.2),
        tf.image.non_max_suppression(boxes, scores, 8, 0.3, 0.1)] + [
        raw.NonMaxSuppressionV4(boxes=boxes, scores=scores, max_output_size=25, iou_threshold=0.2,
                                score_threshold=0.0, pad_to_max_output_size=pads)[:]
        for pads in (False, True)], IMAGE, boxes, floats(30))
    photo = tf.io.encode_jpeg(random.integers(0, 255, (9, 12, 3)).astype("uint8")).numpy()
    graph("jpeg", lambda x: [x, tf.io.decode_jpeg(photo, 3, dct_method="INTEGER_ACCURATE")], X)


def branches(x, n):
    def inner():
        return tf.cond(x[0, 0, 0] > 0, lambda: (x * 2, n), lambda: (x[:1], n + 1))

    first, count = tf.cond(n > 1, inner, lambda: (-x, tf.constant(7)))
    return [first, count, tf.cond(n > 1, lambda: first + 1, lambda: tf.ones([1, 3, 4]))]


def loops(x, n):
    def body(trip, total, grown):
        inner = tf.while_loop(lambda k, y: k < trip, lambda k, y: (k + 1, y + x), [0, total])[1]
        total = tf.cond(tf.equal(trip % 2, 0), lambda: inner * 0.5, lambda: inner - 1)
        return trip + 1, total, tf.concat([grown, total], 0)

    any_rows = tf.TensorShape([None, 3, 4])
    return tf.while_loop(lambda trip, *_: trip < n, body, [0, x, x],
                         [tf.TensorShape([]), any_rows, any_rows])


def arrays(x, n):
    def ragged(trip, array):
        return trip + 1, array.write(trip, x[0, :trip + 1])

    growing = tf.TensorArray(tf.float32, 0, True, infer_shape=False, element_shape=[None, 4])
    grown = tf.while_loop(lambda trip, _: trip <= n, ragged, [0, growing])[1]
    sparse = tf.TensorArray(tf.float32, 4, clear_after_read=False).write(2, x[0]).write(0, x[1])
    spread = tf.TensorArray(tf.float32, 3, clear_after_read=False).scatter([2, 0, 1], x[0])
    return [tf.map_fn(lambda row: row * 2, x), tf.scan(lambda a, b: a + b, x, reverse=True),
            grown.concat(), grown.size(), sparse.stack(), sparse.gather([2, 0]), sparse.read(2),
            spread.stack(), spread.read(n % 3)]


def control():
    runs = [(X, i32(0)), (-X, i32(2)), (floats(3, 3, 4), i32(1))]
    for old in (True, False):
        for build in (branches, loops, arrays):
            graph(f"{build.__name__}_v{2 - old}", build, X, i32(3), more=runs, old=old)
    graph("array_split", lambda x, lengths: tf.TensorArray(tf.float32, 2, infer_shape=False).split(
        x, lengths).read(1), floats(5, 2), numpy.array([2, 3]), old=True)

    def pushed(x):
        items = raw.EmptyTensorList(element_shape=[3, 4], max_num_elements=-1,
                                    element_dtype=tf.float32)
        for row in (x[1], x[0]):
            items = raw.TensorListPushBack(input_handle=items, tensor=row)
        return raw.TensorListStack(input_handle=items, element_shape=-1, element_dtype=tf.float32)

    def asserted(x):
        with tf.control_dependencies([tf.Assert(tf.size(x) > 0, [x]), tf.no_op()]):
            return tf.function(lambda y: tf.math.top_k(y, 2)[::-1])(x + 1)

    def bounded(x):
        with tf.control_dependencies([tf.Assert(tf.reduce_max(x) < 99, ["too large", x])]):
            return -x

    @tf.function
    def compared(x):
        tf.debugging.assert_less(x, 99.0, "too large")
        return -x

    def reverse(node):
        node.op = "Greater" if node.op == "Less" else node.op

    graph("pushed", pushed, X)
    graph("asserted", asserted, X)
    graph("asserted_in_function", compared, X)
    for old in (False, True):
        graph(f"asserted_true_{old}", bounded, X, old=old)
        graph(f"asserted_false_{old}", bounded, X, old=old, edit=reverse,
              refusal="assertion failed: too large")
    graph("unknown", lambda x: tf.math.lgamma(x), X, refusal="operator Lgamma")


class Network(tf.Module):
    def __init__(self):
        self.table, self.scale = tf.Variable(floats(90, 4)), tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.int32)])
    def look_up(self, words, trips):
        rows = tf.gather(self.table, words)
        for _ in tf.range(trips):
            if tf.reduce_sum(rows) > 0:
                rows = rows - self.scale
        return {"rows": rows, "words": words + 1}

    @tf.function(input_signature=[tf.TensorSpec([None, 90])])
    def project(self, x):
        return {"y": x @ self.table}

    @tf.function(input_signature=[tf.TensorSpec([])])
    def count(self, x):
        self.scale.assign_add(x)
        return {"total": self.scale + 0}


def saved_models():
    network = Network()
    signatures = {"serving_default": network.look_up, "project": network.project,
                  "count": network.count}
    for name, inputs, settings in (
            ("serving_default", {"words": i32([3, 89, 0]), "trips": i32(2)}, {}),
            ("project", {"x": floats(2, 90)}, {"signature": "project"}),
            ("count", {"x": floats()}, {"signature": "count", "refusal": "AssignAddVariableOp"})):
        case = Case(ROOT, "saved_" + name)
        tf.saved_model.save(network, case.path("model"), signatures)
        outputs = signatures[name](**inputs)
        case.add_run(inputs, [outputs[key].numpy() for key in sorted(outputs)])
        case.finish("model", **settings)
    for is_resource in (False, True):
        case = Case(ROOT, f"saved_v1_{is_resource}")
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [None, 3, 4], "y")
            weights = [v1.Variable(floats(4), use_resource=is_resource) for _ in range(300)]
            y = tf.identity(x * weights[0] + weights[299], "x")
            v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
            session.run(v1.global_variables_initializer())
            v1.saved_model.simple_save(session, case.path("model"), {"x": x}, {"y": y})
            case.add_run({"x": X}, {"y": session.run(y, {x: X})})
        case.finish("model")


for family in (arithmetic, shapes, layers, images, control, saved_models):
    family()
