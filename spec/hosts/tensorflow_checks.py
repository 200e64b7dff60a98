"""The package tvm_tensorflow, used from outside on the files of exports.lua."""

import concurrent.futures
import gc
import pathlib
import subprocess
import sys
import unittest

import numpy as np
import tensorflow as tf
import tvm_tensorflow
from numpy.testing import assert_allclose, assert_array_equal
from tvm_tensorflow import Kernel, Model

PIXELS = np.fromfile("pixels.f32", "<f4").reshape(10, 256)
PROBABILITIES = np.fromfile("probabilities.f32", "<f4").reshape(10, 10)
ROWS = np.arange(6, dtype="float32").reshape(2, 3)

LOAD_ELSEWHERE = """
import numpy as np, tensorflow as tf, tvm_tensorflow
loaded = tf.saved_model.load("../saved")
pixels = np.fromfile("../pixels.f32", "<f4").reshape(10, 256)
print(loaded.read(pixels).numpy().tolist(), loaded.add([1.0, 2.0]).numpy().tolist(),
      loaded.double(np.ones((1, 3), "float32")).numpy().tolist())
"""


def loaded_count():
    maps = pathlib.Path("/proc/self/maps").read_text().splitlines()
    return sum("tvm-kernels" in line and " r-xp " in line for line in maps)


class Checks(unittest.TestCase):
    def refuses(self, cause):
        return self.assertRaisesRegex(tf.errors.InvalidArgumentError, cause)

    def test_reads_digits_eagerly_and_in_a_function(self):
        model = Model("digits.so")
        self.assertEqual(model.inputs[0][:3], ("pixels", tf.float32, ("batch", 256)))
        traced = tf.function(model, input_signature=[tf.TensorSpec([None, 256])])
        for batch in 10, 1, 0, 7:
            for call in model, traced:
                assert_allclose(call(PIXELS[:batch]), PROBABILITIES[:batch], atol=1e-5)
        assert_allclose(model(tf.constant(PIXELS)[3:5]), PROBABILITIES[3:5], atol=1e-5)

    def test_tells_the_graph_what_shapes_it_can(self):
        for name, spec, shape in [
            ("digits", tf.TensorSpec([5, 256]), [5, 10]),
            ("digits", tf.TensorSpec(None), [None, 10]),
            ("where", tf.TensorSpec([5], tf.bool), [None, None]),
        ]:
            model = Model(name + ".so")
            traced = tf.function(model).get_concrete_function(spec)
            self.assertEqual(traced.output_shapes.as_list(), shape)

    def test_tells_no_wrong_shape_when_an_extent_stretches(self):
        model = Model("stretch.so")
        traced = tf.function(lambda a, b: [tf.size(output) for output in model(a, b)])
        assert_array_equal(traced(tf.zeros(1), tf.zeros(3)), [3, 1])
        unknown = traced.get_concrete_function(tf.TensorSpec([None]), tf.TensorSpec([1]))
        assert_array_equal(unknown(tf.zeros(3), tf.zeros(1)), [3, 3])

    def test_calls_a_kernel_with_scalars(self):
        scale = Kernel(pathlib.Path("scale.so").read_bytes())
        assert_array_equal(scale(ROWS, 0.5), ROWS / 2)
        assert_array_equal(tf.function(lambda a: scale(a + 1, a[1, 2]))(ROWS), (ROWS + 1) * 5)
        mapped = tf.data.Dataset.range(4).map(lambda i: scale(ROWS, tf.cast(i, tf.float32)), 4)
        assert_array_equal(list(mapped), [ROWS * i for i in range(4)])

    def test_leaves_what_a_kernel_writes_as_it_was(self):
        counts = tf.constant([1, 2], tf.int64)
        bumped, total = Kernel("bump.so")(counts, -5, True)
        assert_array_equal([counts, bumped], [[1, 2], [-4, -3]])
        self.assertEqual(total, -7)

    def test_needs_an_output_whose_shape_is_its_own(self):
        ramp = Kernel("ramp.so")
        assert_array_equal(ramp(tf.zeros(3, tf.int32)), [0, 1, 2])
        with self.refuses("is needed, to know the value of 'n'"):
            ramp()

    def test_gives_outputs_that_are_sized_by_the_run(self):
        assert_array_equal(Model("where.so")([False, True, True]), [[1], [2]])
        assert_array_equal(Model("range.so")(1000.0), np.arange(1000))

    def test_passes_every_dtype(self):
        model = Model("reverse.so")
        outputs = model(*(tf.cast([0, 1], tf.as_dtype(param.name)) for param in model.inputs))
        self.assertEqual(len(outputs), 13)
        for param, output in zip(model.inputs, outputs):
            self.assertEqual(output.dtype.name, param.name)
            assert_array_equal(tf.cast(output, tf.int32), [1, 0])

    def test_keeps_state_in_a_variable(self):
        model, other = Model("ordner ü 𝑥/summe.so"), Model("total.so")
        assert_array_equal(model([1.0, 2.0]), [2, 4])
        path = tf.train.Checkpoint(model).save("checkpoint")
        twice = tf.function(lambda x: [model(x), model(x)])
        assert_array_equal(twice([1.0, 2.0]), [[4, 8], [6, 12]])
        with self.refuses("must have shape"):
            model([1.0])
        assert_array_equal(model([1.0, 2.0]), [8, 16])
        tf.train.Checkpoint(other).restore(path)
        assert_array_equal(other([1.0, 2.0]), [4, 8])
        other.state.assign(np.fromfile("lua.state", np.uint8))
        assert_array_equal(other([1.0, 2.0]), [22, 44])
        model.reset()
        assert_array_equal(model([5.0]), [10])

    def test_draws_new_random_numbers_in_each_call(self):
        model = Model("noise.so")
        first, second = tf.function(lambda: [model(tf.zeros(4)), model(tf.zeros(4))])()
        self.assertFalse(np.array_equal(first, second))
        model.reset()
        assert_array_equal(model(tf.zeros(4)), first)

    def test_runs_from_a_saved_model_alone(self):
        module = tf.Module()
        module.digits, module.total = Model("digits.so"), Model("total.so")
        module.scale = Kernel("scale.so")
        module.read = tf.function(lambda x: tf.argmax(module.digits(x), 1), [tf.TensorSpec(None)])
        module.add = tf.function(lambda x: module.total(x), [tf.TensorSpec([2])])
        module.double = tf.function(lambda x: module.scale(x, 2), [tf.TensorSpec([None, 3])])
        module.total([1.0, 2.0])
        tf.saved_model.save(module, "saved")
        pathlib.Path("elsewhere").mkdir()
        printed = subprocess.check_output([sys.executable, "-c", LOAD_ELSEWHERE], cwd="elsewhere")
        self.assertEqual(printed.decode(), f"{list(range(10))} [4.0, 8.0] [[2.0, 2.0, 2.0]]\n")

    def test_runs_on_several_threads(self):
        model, scale = Model("digits.so"), Kernel("scale.so")

        def work(number):
            copies = 1 + number % 7 * 30
            got = model(np.tile(PIXELS, (copies, 1)))
            assert_allclose(got, np.tile(PROBABILITIES, (copies, 1)), atol=1e-5)
            rows = np.tile(ROWS, (100 * copies, 1))
            assert_array_equal(scale(rows, number), rows * number)

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(100)))

    def test_gives_errors_as_statuses(self):
        for load, source, cause in [
            (Model, b"", "not a tvm module"),
            (Model, "scale.so", "holds a kernel"),
            (Kernel, "total.so", "holds a model"),
            (Model, "sequence.so", "is not a plain tensor"),
        ]:
            with self.refuses(cause):
                load(source)
        model, scale = Model("digits.so"), Kernel("scale.so")
        for cause, call in {
            "input 'pixels' must have shape": lambda: model(ROWS),
            "0 to 16 axes, not 17": lambda: model(tf.zeros([1] * 17)),
            "'alpha'.* must be a scalar": lambda: scale(ROWS, [1.0]),
            "'alpha'.* is needed": lambda: scale(ROWS),
        }.items():
            with self.refuses(cause):
                call()
        self.assertRaisesRegex(TypeError, "takes 1, got 2", model, ROWS, ROWS)
        self.assertRaisesRegex(TypeError, "at most 3, got 4", scale, ROWS, 1, ROWS, 1)
        self.assertRaisesRegex(TypeError, "dtype float32, got int32", model, tf.zeros(1, tf.int32))

    def test_refuses_a_node_that_does_not_fit_its_export(self):
        operators = tvm_tensorflow._operators
        digits, scale = (np.fromfile(name, np.uint8) for name in ("digits.so", "scale.so"))
        for cause, inputs, dtypes in [
            ("number of inputs", [], [tf.float32]),
            ("number of outputs", [PIXELS], []),
            ("not the export's dtype", [PIXELS], [tf.string]),
            ("dtype number 7", [tf.constant("text")], [tf.float32]),
        ]:
            with self.refuses(cause):
                operators.tvm_run_model(digits, digits[:0], inputs, digest="", Tout=dtypes)
        for cause, inputs, dtypes in [
            ("takes 3 arguments", [ROWS, 1.0, ROWS, 1.0], [tf.float32]),
            ("number of outputs", [ROWS, 1.0], [tf.float32] * 2),
        ]:
            with self.refuses(cause):
                operators.tvm_run_kernel(scale, inputs, digest="", Tout=dtypes)

    def test_has_only_the_gradient_that_it_is_given(self):
        scale, x = Kernel("scale.so"), tf.Variable(ROWS)

        @tf.custom_gradient
        def triple(a):
            return scale(a, 3), lambda dy: scale(dy, 3)

        def slope(function):
            with tf.GradientTape() as tape:
                y = function(tf.convert_to_tensor(x))
            return tape.gradient(y, x)

        for run in slope, tf.function(slope):
            # tf.function takes the decorators off a function that is its argument.
            assert_array_equal(run(lambda a: triple(a)), np.full((2, 3), 3))
            with self.refuses("no gradient"):
                run(lambda a: a + scale(a, 3))

    def test_frees_an_export_with_its_object(self):
        gc.collect()
        before = loaded_count()
        scale = Kernel("scale.so")
        scale(ROWS, 1)
        self.assertEqual(loaded_count(), before + 1)
        del scale
        gc.collect()
        self.assertEqual(loaded_count(), before)


unittest.main()
