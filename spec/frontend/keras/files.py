"""Keras files that are unusual in their form, or that must be refused."""

import sys

from saving import Case, floats, functional, randomize, results, save, tf

import h5py
import keras
import tf_keras

ROOT, X = sys.argv[1], floats(2, 4)
L = keras.layers
keras.utils.set_random_seed(1)


def dense(**settings):
    return randomize(keras.Sequential([keras.Input((4,), name="x"), L.Dense(3, name="d", **settings)]))


def edited(name, edit, **settings):
    """An .h5 file whose kernel is stored in another way."""
    case, model = Case(ROOT, name), dense()
    model.save(case.path("model.h5"))
    with h5py.File(case.path("model.h5"), "r+") as file:
        group = file["model_weights/d"]
        path = group.attrs["weight_names"][0]
        kernel = group[path][()]
        del group[path]
        edit(group, path, kernel)
    case.add_run([X], results(model, [X]))
    case.finish("model.h5", **settings)


def link(group, path, _):
    group[path] = h5py.ExternalLink("other.h5", "/kernel")


def external(group, path, kernel):
    group.create_dataset(path, kernel.shape, "f4", external=[("kernel.bin", 0, kernel.nbytes)])


def virtual(group, path, kernel):
    layout = h5py.VirtualLayout(kernel.shape, "f4")
    layout[:] = h5py.VirtualSource("other.h5", "kernel", kernel.shape)
    group.create_virtual_dataset(path, layout)


def cycle(group, path, _):
    group[path] = group


edited("compressed", lambda group, path, kernel: group.create_dataset(
    path, data=kernel, compression="gzip"))
edited("external_link", link, refusal="link, which is never followed")
edited("external_data", external, refusal="its data is in another file")
edited("virtual_data", virtual, refusal="its data is in another file")
edited("cycle", cycle, refusal="its groups nest too deeply")

for name, file, write in (
        ("weights_only", "model.weights.h5", lambda path: dense().save_weights(path)),
        ("checkpoint", "model", lambda path: tf.train.Checkpoint(x=tf.Variable(1.0)).write(path))):
    case = Case(ROOT, name)
    write(case.path(file))
    case.finish(file, refusal="only weights")


class Scale(L.Layer):
    def __init__(self, power, **settings):
        super().__init__(**settings)
        self.power = power

    def build(self, shape):
        self.factor = self.add_weight(shape=shape[-1:], initializer="random_normal")

    def call(self, x):
        return (x * self.factor) ** self.power


class Subclassed(keras.Model):
    def call(self, x):
        return x + 1


save(ROOT, "custom", randomize(keras.Sequential([keras.Input((4,)), L.Dense(3), Scale(2)])), [[X]],
     refusal="operator Scale")
save(ROOT, "subclassed", Subclassed(), [[X]], ["keras"], refusal="model.export")
save(ROOT, "own_activation", dense(activation=lambda x: x + 1), [[X]], ["h5"], refusal="activation")
quantized = dense()
quantized.quantize("int8")
save(ROOT, "quantized", quantized, [[X]], ["keras"], refusal="not supported")
save(ROOT, "double", functional(keras, L.Dense(2, dtype="float64"), [X.astype("float64")]),
     [[X.astype("float64")]])

pair = functional(keras, lambda x: [L.Dense(2)(x), L.Dense(2)(x)], [X])
save(ROOT, "sequential_lists", keras.Sequential([keras.Input((4,)), pair, L.Subtract()]), [[X]])
steps = floats(5, 2, 3)
both_ways = tf_keras.layers.Bidirectional(
    tf_keras.layers.GRU(2, return_sequences=True, time_major=True))
save(ROOT, "time_major", functional(tf_keras, both_ways, [steps]), [[steps]])

trained = dense()
trained.compile("adam", "mse")
trained.fit(X, floats(2, 3), verbose=0)
save(ROOT, "with_optimizer", trained, [[X]])

for version, own in ((3, keras), (2, tf_keras)):
    for kind in ("LSTM", "GRU"):
        layer = getattr(own.layers, kind)(3, return_sequences=kind == "GRU")
        save(ROOT, f"keras{version}_{kind}", randomize(own.Sequential([own.Input((None, 2)), layer])),
             [[floats(2, 5, 2)], [floats(1, 3, 2)]], ["saved"])
