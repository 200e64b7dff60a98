"""Whole networks, with seeded weights, in each form that Keras 3 and tf_keras save."""

import sys

from saving import floats, random, randomize, save, tokens

import keras as keras3
import tf_keras

ROOT = sys.argv[1]
FORMS = ("h5", "keras", "saved")


def recurrent(keras, is_masked):
    L = keras.layers
    return keras.Sequential([
        keras.Input((None,), dtype="int32"), L.Embedding(50, 16, mask_zero=is_masked),
        L.Bidirectional(L.LSTM(24, return_sequences=True)), L.GRU(16, return_sequences=True),
        L.SimpleRNN(8, return_sequences=True), L.LSTM(16), L.Dense(5)])


def transformer(keras):
    L = keras.layers
    words = keras.Input((None,), dtype="int32")
    x = L.Embedding(50, 32)(words)
    for _ in range(2):
        seen = L.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True)
        x = L.LayerNormalization()(L.Add()([x, seen]))
        x = L.LayerNormalization()(L.Add()([x, L.Dense(32)(L.Dense(64, "gelu")(x))]))
    return keras.Model(words, L.Dense(50)(x))


def calibrated(keras, build):
    """With the statistics of a batch, since others would let the signal die out.

    The variances are then raised. A channel that barely varies in a small batch would magnify
    rounding until TensorFlow's own float32 results are 5e-5 of their scale from its float64 ones.
    """
    model = randomize(build(weights=None, input_shape=(64, 64, 3), classes=10,
                            classifier_activation=None))
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    model(floats(8, 64, 64, 3), training=True)
    for variance in (norm.moving_variance for norm in norms):
        variance.assign(variance.numpy() + 0.25 * variance.numpy().mean())
    return model


for keras, version in ((keras3, 3), (tf_keras, 2)):
    keras.utils.set_random_seed(1)
    sentences = [[tokens(2, 9)], [random.integers(1, 50, (3, 14)).astype("int32")]]
    for name, model in (("lstm", recurrent(keras, False)), ("masked_lstm", recurrent(keras, True)),
                        ("transformer", transformer(keras))):
        save(ROOT, f"keras{version}_{name}", randomize(model), sentences, FORMS)
    known = keras.applications
    for build in (known.MobileNetV3Small,) + ((known.ResNet50, known.MobileNetV2) * (version == 3)):
        save(ROOT, f"keras{version}_{build.__name__}", calibrated(keras, build),
             [[floats(2, 64, 64, 3)]], FORMS)
