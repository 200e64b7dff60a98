"""A case for each Keras layer and operation, as Keras 3 and tf_keras save it."""

import json
import sys

from saving import Case, floats, functional, numpy, randomize, results, save, tf, tokens

import h5py
import keras as keras3
import tf_keras
from keras.src.ops.numpy import Amax, Amin

ROOT = sys.argv[1]
LINE, IMAGE, VOLUME = (2, 7, 4), (2, 7, 6, 4), (2, 5, 4, 6, 4)
SHAPES = {1: LINE, 2: IMAGE, 3: VOLUME}


class Writer:
    def __init__(self, keras, version):
        self.keras, self.version, self.layers = keras, version, keras.layers

    def model(self, name, model, *runs, **settings):
        save(ROOT, f"keras{self.version}_{name}", randomize(model), runs, **settings)

    def graph(self, name, build, *inputs, **settings):
        inputs = [floats(*x) if isinstance(x, tuple) else x for x in inputs]
        self.model(name, functional(self.keras, build, inputs), inputs, **settings)

    def each(self, name, layers, x, **settings):
        """One model with an output for each layer."""
        self.graph(name, lambda x: [layer(x) for layer in layers], x, **settings)


def convolutions(write, L):
    for rank, shape in SHAPES.items():
        conv, back = getattr(L, f"Conv{rank}D"), getattr(L, f"Conv{rank}DTranspose")
        write.each(f"conv{rank}", [
            conv(3, 3, activation="relu"), conv(5, 2, strides=2, padding="same", use_bias=False),
            conv(2, 2, dilation_rate=2, padding="same")], shape)
        write.each(f"transposed{rank}", [
            back(3, 3, strides=2), back(2, 3, strides=2, padding="same"), back(2, 2, strides=3),
            back(2, 4, strides=2, padding="same"), back(2, 3, strides=2, output_padding=1),
            back(2, 3, strides=2, padding="same", output_padding=1)], shape)
        for kind in ("Max", "Average"):
            pool = getattr(L, f"{kind}Pooling{rank}D")
            whole = getattr(L, f"Global{kind}Pooling{rank}D")
            write.each(f"{kind}_pool{rank}", [
                pool(2), pool(3, 2, "same"), whole(), whole(keepdims=True),
                whole(data_format="channels_first")], shape)
        pairs = ((1, 2), (0, 1), (2, 0))[:rank] if rank > 1 else (1, 2)
        write.each(f"margins{rank}", [
            getattr(L, f"{kind}{rank}D")(amount) for kind, amount in (
                ("ZeroPadding", 1), ("ZeroPadding", pairs), ("Cropping", 1), ("Cropping", pairs),
                ("UpSampling", 2), ("SpatialDropout", 0.5))], shape)
    for rank in (1, 2):
        depthwise = getattr(L, f"DepthwiseConv{rank}D")
        separable = getattr(L, f"SeparableConv{rank}D")
        write.each(f"depthwise{rank}", [
            depthwise(3), depthwise(2, strides=2, padding="same", depth_multiplier=3),
            separable(5, 3, depth_multiplier=2, activation="tanh"),
            separable(3, 2, dilation_rate=2, padding="same")], SHAPES[rank])
    write.each("causal", [L.Conv1D(3, 3, padding="causal", dilation_rate=2)], LINE)
    write.each("grouped", [L.Conv2D(6, (3, 2), groups=2)], IMAGE)
    first = {"data_format": "channels_first"}
    write.each("channels_first", [
        L.ZeroPadding2D((1, 2), **first), L.Cropping2D(1, **first), L.Flatten(**first),
        L.UpSampling2D((2, 3), **first), L.BatchNormalization(axis=1)]
        + ([L.Conv2D(3, 2, **first), L.MaxPooling2D(**first)] if write.version == 3 else []), IMAGE)
    methods = ("nearest", "bilinear", "bicubic")
    write.each("resizing", [L.UpSampling2D((2, 3), interpolation=how) for how in methods]
               + [L.Resizing(5, 11, interpolation=how) for how in methods], IMAGE)


def elementwise(write, L):
    names = ("elu exponential gelu hard_sigmoid linear mish relu selu sigmoid softmax softplus "
             "softsign swish tanh")
    if write.version == 3:
        names += (" celu hard_shrink hard_silu hard_tanh leaky_relu log_sigmoid log_softmax relu6 "
                  "soft_shrink tanh_shrink")
    wide = 4 * floats(*LINE)
    write.each("activations", [L.Activation(name) for name in names.split()], wide)
    write.each("activation_layers", [
        L.ELU(0.7), L.LeakyReLU(0.1), L.PReLU(), L.PReLU(shared_axes=[1]), L.ReLU(), L.ReLU(6.0),
        L.ReLU(3.0, 0.2, 0.5), L.ReLU(threshold=1.0), L.Softmax(), L.Softmax(1), L.Softmax([1, 2]),
        L.Dense(3, activation=L.LeakyReLU(0.1))]
        + ([L.ThresholdedReLU(0.5)] if write.version == 2 else []), wide)
    write.each("training_only", [
        L.Dropout(0.5), L.GaussianDropout(0.5), L.GaussianNoise(1.0), L.AlphaDropout(0.5),
        L.ActivityRegularization(0.1), L.Identity(), L.RandomFlip(), L.RandomRotation(0.2),
        L.RandomZoom(0.2), L.RandomTranslation(0.2, 0.2), L.RandomContrast(0.2),
        L.RandomBrightness(0.2)], (2, 7, 6, 3), forms=["keras"])
    adapted = L.Normalization()
    adapted.adapt(3 * floats(*IMAGE) + 1)
    write.each("norms", [
        L.BatchNormalization(), L.BatchNormalization(axis=2, center=False, epsilon=0.1),
        L.BatchNormalization(scale=False), L.LayerNormalization(), L.LayerNormalization([1, 3]),
        L.LayerNormalization(1, center=False), L.GroupNormalization(2), L.UnitNormalization(),
        L.Rescaling(0.5, 1), L.Rescaling([1.0, 2.0, 3.0, 4.0]), adapted,
        L.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1], invert=True),
        L.Normalization(axis=None, mean=2.0, variance=3.0)]
        + ([L.RMSNormalization()] if write.version == 3 else []), IMAGE)


def dense_and_merging(write, L):
    write.each("dense", [
        L.Dense(5, "sigmoid"), L.Dense(2, use_bias=False), L.Flatten(), L.Reshape((-1, 2, 2)),
        L.Permute((2, 1)), L.EinsumDense("abc,cde->abde", (None, 3, 2), "relu", bias_axes="e"),
        L.EinsumDense("abc,bd->adc", (3, 4), bias_axes="d"), L.EinsumDense("...c,cd->...d", 3)],
        LINE)
    write.each("repeat", [L.RepeatVector(3)], (2, 4))
    kinds = (L.Add, L.Average, L.Multiply, L.Maximum, L.Minimum, L.Concatenate)
    write.graph("merging", lambda a, b, c: [kind()([a, b, a]) for kind in kinds] + [
        L.Subtract()([a, b]), L.Multiply()([a, c]), L.Concatenate(1)([a, b]), L.Dot(2)([a, b]),
        L.Dot(1, normalize=True)([a, b]), L.Dot(1)([c, c]), L.Dot((2, 1))([a, c])],
        LINE, LINE, (2, 4))

    def masked(a, b):
        a, b = (L.Embedding(9, 3, mask_zero=True)(x) for x in (a, b))
        merged = [kind()([a, b]) for kind in kinds]
        return merged + [L.GlobalAveragePooling1D()(x) for x in merged]

    write.graph("merging_masks", masked, tokens(2, 7), tokens(2, 7)[::-1], forms=["keras"])


def recurrent(write, L):
    for kind in (L.SimpleRNN, L.GRU, L.LSTM):
        name, count = kind.__name__, 2 if kind is L.LSTM else 1
        write.each(name, [
            kind(3), kind(3, return_sequences=True, return_state=True, use_bias=False),
            kind(2, activation="relu", go_backwards=True, return_sequences=True),
            L.RNN(getattr(L, name + "Cell")(3))], LINE)
        write.graph(name + "_initial", lambda x, *states: kind(3)(x, initial_state=list(states)),
                    LINE, *[(2, 3)] * count)

        def masked(words):
            x = L.Embedding(9, 4, mask_zero=True)(words)
            return [kind(3)(kind(3, return_sequences=True)(x)), kind(2, go_backwards=True)(x),
                    kind(3, return_sequences=True, return_state=True)(x),
                    L.Bidirectional(kind(2, return_sequences=True))(x)]

        words = tokens(3, 7)
        words[2] = 0
        write.graph(name + "_masked", masked, words, forms=["keras"])
        x = write.keras.Input((7, 4), batch_size=2)
        stateful = write.keras.Model(x, kind(3, stateful=True)(x))
        write.model(name + "_stateful", stateful, *([floats(*LINE)] for _ in range(3)))
    write.each("gates", [
        L.GRU(3, reset_after=False), L.LSTM(3, recurrent_activation="hard_sigmoid"),
        L.GRU(3, activation="linear", recurrent_activation="hard_sigmoid"),
        L.LSTM(2, activation="elu")], LINE)
    write.each("bidirectional", [
        L.Bidirectional(L.GRU(3, return_sequences=True), merge_mode=mode)
        for mode in ("sum", "mul", "ave", None)] + [
        L.Bidirectional(L.LSTM(2, return_state=True)),
        L.Bidirectional(L.LSTM(2), backward_layer=L.GRU(3, go_backwards=True))], LINE)
    inner = write.keras.Sequential([L.Conv1D(2, 3), L.BatchNormalization(), L.Flatten()])
    write.each("time_distributed", [L.TimeDistributed(L.Dense(3)), L.TimeDistributed(inner)], IMAGE)
    gaps = floats(*LINE) * (tokens(2, 7) > 0)[..., None]
    write.model("masking", write.keras.Sequential([
        write.keras.Input((None, 4)), L.Masking(), L.TimeDistributed(L.Dense(3)), L.Dropout(0.1),
        L.Bidirectional(L.LSTM(3, return_sequences=True)), L.GRU(2)]), [gaps], [gaps[:1, 2:]])


def attention(write, L):
    def heads(pair):
        many = L.MultiHeadAttention
        return [
            many(2, 3)(*pair()), many(2, 2, dropout=0.1)(*pair()),
            many(2, 3, 5, use_bias=False, output_shape=6)(*pair(), key=pair()[1]),
            many(3, 2)(*pair()[:1] * 2, use_causal_mask=True),
            many(2, 2)(*pair(), return_attention_scores=True),
            L.Attention()(pair()), L.AdditiveAttention()(pair()),
            L.Attention(True, "concat")(pair() + pair()[1:]),
            L.Attention(True)(pair()[:1] * 2, use_causal_mask=True, return_attention_scores=True),
        ] + ([L.GroupQueryAttention(3, 4, 2)(*pair())] if write.version == 3 else [])

    write.graph("attention", lambda *pair: heads(lambda: list(pair)), LINE, (2, 5, 4))

    def masked(*words):
        """Keras 3 takes the masks off a MultiHeadAttention's inputs, so each layer has its own."""
        return heads(lambda: [L.Embedding(9, 4, mask_zero=True)(x) for x in words])

    def residual(words):
        x = L.Embedding(9, 4, mask_zero=True)(words)
        return L.GlobalAveragePooling1D()(L.Add()([x, L.MultiHeadAttention(2, 3)(x, x)]))

    write.graph("attention_masked", masked, tokens(2, 7), tokens(2, 5), forms=["keras"])
    write.graph("attention_residual", residual, tokens(2, 7), forms=["keras"])
    write.graph("attention_given", lambda x, mask: L.MultiHeadAttention(2, 3)(
        x, x, attention_mask=mask), LINE, floats(2, 7, 7) > -1)
    write.graph("attention_image", lambda x: L.MultiHeadAttention(2, 3)(x, x), IMAGE)


def structure(write, L):
    keras = write.keras

    def nested(a, b):
        x, frozen = keras.Input((4,)), L.Dense(4)
        y = L.BatchNormalization()(L.Dense(4)(frozen(x)))
        frozen.trainable = False
        pair = keras.Model(x, [L.Dense(4)(y), y])
        chain = keras.Sequential([keras.Input((4,)), L.BatchNormalization(), L.Dense(4)])
        shared = L.Dense(4, "tanh")
        first, second = pair(shared(a))
        return [chain(shared(chain(second))), pair(shared(b))[1], first, chain(b)]

    write.graph("nested", nested, (2, 4), (2, 4))
    write.graph("dictionary", lambda x: {"b": L.Dense(2)(x), "a": L.Dense(3)(x)}, (2, 4),
                forms=["keras"])
    deferred = keras.Sequential([L.Dense(3), L.Dense(2)])
    deferred(floats(2, 4))
    write.model("deferred", deferred, [floats(2, 4)])
    x = keras.Input((None, None, 3))
    write.model("open", keras.Model(x, L.Conv2DTranspose(2, 3, 2, "same")(L.Conv2D(4, 3, 2)(x))),
                [floats(1, 9, 8, 3)], [floats(3, 6, 11, 3)])
    write.each("lambda", [L.Lambda(lambda x: x + 1)], LINE, refusal="never run")
    write.graph("training", lambda x: L.Dropout(0.5)(x, training=True), LINE, refusal="training")


def operations(write, ops):
    def of(names, *args, **settings):
        return [getattr(ops, name)(*args, **settings) for name in names.split()]

    write.graph("ops_unary", lambda x: of(
        "abs absolute arcsinh arctan ceil celu copy cos cosh elu erf exp expm1 floor gelu "
        "hard_sigmoid hard_silu hard_tanh isfinite isinf isnan leaky_relu log_sigmoid log_softmax "
        "negative relu relu6 round selu sigmoid sign silu sin sinh softmax softplus softsign "
        "square tanh normalize ones_like zeros_like logical_not", x) + of(
        "log log10 log1p log2 reciprocal rsqrt sqrt arccosh", abs(x) + 1) + of(
        "arccos arcsin arctanh tan", ops.tanh(x) * 0.9) + [
        ops.gelu(x, False), ops.clip(x, -0.5, 1), ops.cast(x * 3, "int32"), ops.softmax(x, 1)], LINE)
    write.graph("ops_binary", lambda a, b: of(
        "add subtract multiply divide true_divide maximum minimum mod floor_divide equal not_equal "
        "less less_equal greater greater_equal arctan2", a, b) + of(
        "logical_and logical_or logical_xor", a > 0, b > 0) + [
        2 - a, abs(a) ** 1.5, a * numpy.arange(4, dtype="float32"), ops.where(a > b, a, 0),
        ops.cast(a * 4, "int32") / 3, a @ ops.swapaxes(b, 1, 2), ops.einsum("bij,bkj->bik", a, b)],
        LINE, LINE)
    write.graph("ops_reductions", lambda x: of(
        "amax amin max min prod sum logsumexp mean var std argmax argmin cumsum", x, axis=1) + of(
        "all any", x > 0, axis=(1, 2), keepdims=True) + of("sum argmax", x), LINE)
    # Only older versions save these two.
    write.graph("ops_old_reductions",
                lambda x: [Amax(axis=1)(x), Amin(axis=-1, keepdims=True)(x)], LINE)
    write.graph("ops_shapes", lambda x, words: [
        ops.reshape(x, (-1, 4, 7)), ops.transpose(x, (0, 2, 1)), ops.moveaxis(x, 0, 2),
        ops.squeeze(ops.expand_dims(x, 1), 1), ops.flip(x, 1), ops.tile(x, (1, 2, 1)),
        ops.broadcast_to(x[0, :1], (3, 2, 4)), ops.concatenate([x, x * 2], 1),
        ops.stack([x, -x], -1), ops.repeat(x, 2, 1), ops.take(x, [3, 0], axis=2),
        ops.one_hot(words, 9), ops.top_k(x, 2), ops.split(x, 2, 2), ops.split(x, [1, 5], 1),
        ops.pad(x, ((0, 0), (1, 2), (0, 1)), constant_values=2.0),
        ops.pad(x, ((0, 0), (1, 2), (0, 1)), "reflect"), x[:, 0], x[..., None, ::-2], x[:, -3:, 1]],
        LINE, tokens(2, 7))


def tensorflow_functions(write):
    write.graph("functions", lambda a, b: [
        a + b, 2 - a, a * 0.5, a / b, -a, a[:, 1:, ::2], a[..., 0], a[:, None], tf.nn.relu6(a + 3),
        tf.concat([a, b], 1), tf.stack([a, b], axis=2), tf.reduce_mean(a, 1, keepdims=True),
        tf.reshape(a, [tf.shape(a)[0], -1, 2]), tf.transpose(a, [0, 2, 1]), tf.split(a, [3, -1], 1),
        tf.matmul(a, b, transpose_b=True), tf.nn.softmax(a), tf.nn.gelu(a), tf.nn.leaky_relu(a, 0.1),
        tf.where(a > b, a, b), tf.clip_by_value(a, 0.0, 1.0), tf.math.l2_normalize(a, axis=-1),
        tf.cast(a, tf.int32), tf.squeeze(tf.expand_dims(a, 1), [1]), tf.tile(a, [1, 2, 1]),
        tf.identity(a), tf.stop_gradient(a), tf.maximum(a, 0.0), tf.sqrt(tf.abs(a))], LINE, LINE,
        forms=["h5"])


def keras_1():
    """No Keras 1 runs today, so its description replaces that of the same model in tf_keras."""
    L = tf_keras.layers
    model = randomize(tf_keras.Sequential([
        L.Conv2D(3, 3, 2, "same", name="c", input_shape=IMAGE[1:]), L.BatchNormalization(name="n"),
        L.MaxPooling2D(name="p"), L.Flatten(name="f"), L.Dense(2, "relu", name="d")]))
    window = {"border_mode": "same", "dim_ordering": "tf"}
    layers = [
        ("Convolution2D", dict(window, name="c", nb_filter=3, nb_row=3, nb_col=3, subsample=[2, 2],
                               bias=True, init="glorot_uniform", W_regularizer=None,
                               batch_input_shape=[None, *IMAGE[1:]], input_dtype="float32")),
        ("BatchNormalizationV1", dict(name="n", mode=0, axis=-1, epsilon=1e-3)),
        ("MaxPooling2D", dict(window, name="p", border_mode="valid", pool_size=[2, 2])),
        ("Flatten", dict(name="f")), ("Dense", dict(name="d", output_dim=2, activation="relu"))]
    case, x = Case(ROOT, "keras1.h5"), floats(*IMAGE)
    model.save(case.path("model.h5"))
    with h5py.File(case.path("model.h5"), "r+") as file:
        config = [{"class_name": name, "config": settings} for name, settings in layers]
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": config})
        file.attrs["keras_version"] = numpy.bytes_("1.2.2")
    case.add_run([x], results(model, [x]))
    case.finish("model.h5")


for writer in (Writer(keras3, 3), Writer(tf_keras, 2)):
    writer.keras.utils.set_random_seed(1)
    for family in (convolutions, elementwise, dense_and_merging, recurrent, attention, structure):
        family(writer, writer.layers)
operations(Writer(keras3, 3), keras3.ops)
tensorflow_functions(Writer(tf_keras, 2))
keras_1()
