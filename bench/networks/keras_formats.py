"""Usage: keras_formats.py FOLDER. Each network in each of Keras's and TensorFlow's formats.

The ONNX is tf2onnx's, from the same layers and weights in tf_keras, whose LSTM it recognises.
"""

import os
import sys

import keras
import tensorflow as tf
import tf2onnx
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def application(name):
    def build(own):
        return getattr(own.applications, name)(weights=None, classifier_activation=None)

    return build


def tagger(own):
    layers = own.layers
    return own.Sequential([own.Input((64, 128)), layers.LSTM(256, return_sequences=True),
                           layers.LSTM(256, return_sequences=True), layers.Dense(32)])


def encoder(own):
    layers = own.layers
    x = first = own.Input((128, 256))
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, "relu")(x)))
    return own.Model(first, x)


NETWORKS = {"keras_resnet50": application("ResNet50"), "keras_lstm": tagger,
            "keras_mobilenet_v2": application("MobileNetV2"), "keras_encoder": encoder}

folder = sys.argv[1]
os.makedirs(folder, exist_ok=True)
keras.utils.set_random_seed(1)
for name, build in NETWORKS.items():
    model, twin, stem = build(keras), build(tf_keras), os.path.join(folder, name)
    twin.set_weights(model.get_weights())
    signature = [tf.TensorSpec([1, *model.input_shape[1:]], name="x")]
    model.save(stem + ".keras")
    model.save(stem + ".h5")
    model.export(stem + ".saved", verbose=False)
    call = tf.function(model).get_concrete_function(*signature)
    frozen = convert_variables_to_constants_v2(call, lower_control_flow=False).graph.as_graph_def()
    tf.io.write_graph(frozen, folder, name + ".pb", as_text=False)
    tf2onnx.convert.from_function(tf.function(twin), signature, 17, output_path=stem + ".onnx")
