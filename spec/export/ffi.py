"""Calls the exports of ffi_spec.lua, in the current folder, through tvm_ffi."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tvm_ffi


def refuses(text, function, *arguments):
    try:
        function(*arguments)
    except RuntimeError as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no error with: {text}")


random = np.random.default_rng(1)
a, b = random.random((300, 200), "float32"), random.random((200, 100), "float32")

matmul = tvm_ffi.load_module("./matmul.so").matmul
wide = np.zeros((300, 104), "float32")
matmul(a, b, 0.5, wide[:, 1:101])
np.testing.assert_allclose(wide[:, 1:101], a @ b / 2, rtol=1e-5)
assert not wide[:, 0].any() and not wide[:, 101:].any()
refuses("'A'", matmul, a.astype("float64"), b, 0.5, wide[:, :100])
refuses("argument 1", matmul, "text", b, 0.5, wide[:, :100])
refuses("4 arguments", matmul, a)


def product(scale):
    c = np.empty((300, 100), "float32")
    matmul(a, b, scale, c)
    np.testing.assert_allclose(c, a @ b * scale, rtol=1e-5)


with ThreadPoolExecutor(4) as pool:
    list(pool.map(product, range(16)))

counter = tvm_ffi.load_module("./counter.so")
x, y = np.array([1, 2], "float32"), np.empty(2, "float32")
counter.main(x, y)
assert y.tolist() == [3, 10]
assert np.from_dlpack(counter.main(x)).tolist() == [6, 20]
counter.reset()
kept = np.from_dlpack(counter.main(x))
del counter
gc.collect()
assert kept.tolist() == [3, 10]

search = tvm_ffi.load_module("./search.so").main
places, negated = (np.from_dlpack(each) for each in search(np.array([0, 5, 0, 7], "float32")))
assert places.tolist() == [[1, 3]] and negated.tolist() == [0, -5, 0, -7]
refuses("takes its 1 inputs", search, x, y, y)
print("done")
