"""Calls tvm's exports from TensorFlow. Import it before loading a SavedModel that holds one."""

import collections
import functools
import hashlib
import pathlib

import numpy as np
import tensorflow as tf

__all__ = ["Kernel", "Model", "Param"]

_operators = tf.load_op_library(str(pathlib.Path(__file__).with_name("operators.so")))

Param = collections.namedtuple("Param", "name dtype shape is_written is_sized_by_run")
Param.__doc__ = "An input, output or argument. An open extent of its shape is a name or a formula."


def _read_params(text):
    fields = iter(text.numpy().tobytes().decode(errors="replace").split("\0")[:-1])
    for name in fields:
        dtype, is_written, is_sized_by_run, rank = next(fields).split()
        axes = [next(fields).split(" ", 1) for _ in range(int(rank))]
        shape = tuple(dimension or int(extent) for extent, dimension in axes)
        yield Param(name, tf.as_dtype(dtype), shape, is_written == "1", is_sized_by_run == "1")


def _known_extents(params, tensors):
    """By name. Axes of one name differ if the export lets a 1 stretch, so all must agree."""
    seen = collections.defaultdict(set)
    for param, tensor in zip(params, tensors):
        has_rank = tensor.shape.rank == len(param.shape)
        for axis, name in enumerate(param.shape):
            seen[name].add(tensor.shape[axis] if has_rank else None)
    return {name: extents.pop() for name, extents in seen.items() if len(extents) == 1}


@tf.RegisterGradient("TvmRunKernel")
@tf.RegisterGradient("TvmRunModel")
def _refuse_gradient(operator, *_):
    """Fails only if it is run: under a tape, a function's gradient is built even if unused."""
    refusal = tf.Assert(False, ["an export has no gradient; give it one with tf.custom_gradient"])
    with tf.control_dependencies([refusal]):
        return [tf.zeros_like(x) if x.dtype.is_floating else None for x in operator.inputs]


class _Export(tf.Module):
    def __init__(self, source, describe):
        super().__init__()
        content = source if isinstance(source, bytes) else pathlib.Path(source).read_bytes()
        self._digest = hashlib.sha256(content).hexdigest()
        with tf.init_scope(), tf.device("CPU"):
            self._export = tf.constant(np.frombuffer(content, np.uint8))
            self._params = tuple(_read_params(describe(self._export)))
        # TensorFlow keeps an eager operator's kernel for ever, and so would the loaded export. That
        # of a function goes with the function.
        self._function_for = functools.lru_cache(maxsize=None)(self._trace)

    def _trace(self, count):
        specs = [tf.TensorSpec(None, param.dtype) for param in self._params[:count]]
        return tf.function(self._add_node, autograph=False).get_concrete_function(*specs)

    def _add_node(self, *tensors):
        written = [param for param in self._params if param.is_written]
        results = self._run(tensors, digest=self._digest, Tout=[param.dtype for param in written])
        known = _known_extents(self._params, tensors)
        for param, result in zip(written, results):
            shape = [known.get(axis) if isinstance(axis, str) else axis for axis in param.shape]
            result.set_shape([None] * len(shape) if param.is_sized_by_run else shape)
        return results[0] if len(results) == 1 else tuple(results)

    def _call(self, values):
        tensors = [
            tf.convert_to_tensor(value, dtype_hint=param.dtype)
            for param, value in zip(self._params, values)
        ]
        for param, tensor in zip(self._params, tensors):
            if tensor.dtype != param.dtype:
                raise TypeError(f"'{param.name}' must have dtype {param.dtype.name}, "
                                f"got {tensor.dtype.name}")
        run = self._function_for(len(tensors)) if tf.executing_eagerly() else self._add_node
        return run(*tensors)


class Kernel(_Export):
    """An exported kernel or script, from a path or bytes. It is native code."""

    def __init__(self, source):
        super().__init__(source, _operators.tvm_describe_kernel)

    @property
    def params(self):
        """What the kernel takes."""
        return self._params

    def _run(self, tensors, **attributes):
        return _operators.tvm_run_kernel(self._export, tensors, **attributes)

    def __call__(self, *args):
        """Gives a new tensor for each param that the kernel writes, or a tuple of several.

        Those that come last may be left out, if the other arguments decide their shapes. They then
        start as zeros.
        """
        if len(args) > len(self._params):
            raise TypeError(f"wrong number of arguments: it takes at most {len(self._params)}, "
                            f"got {len(args)}")
        return self._call(args)


class Model(_Export):
    """An exported model, from a path or bytes. It is native code.

    The variable `state` has its state and its seed, as the same bytes that Lua and C use.
    """

    def __init__(self, source):
        super().__init__(source, _operators.tvm_describe_model)
        with tf.init_scope(), tf.device("CPU"):
            self.state = tf.Variable(np.zeros(0, np.uint8), shape=[None], trainable=False)

    @property
    def inputs(self):
        """Its inputs, without those of the state."""
        return tuple(param for param in self._params if not param.is_written)

    @property
    def outputs(self):
        """Its outputs."""
        return tuple(param for param in self._params if param.is_written)

    def reset(self):
        """Makes the next call start from a state of zeros, and the seed 0."""
        self.state.assign(np.zeros(0, np.uint8))

    def _run(self, tensors, **attributes):
        state, outputs = _operators.tvm_run_model(self._export, self.state, tensors, **attributes)
        self.state.assign(state)
        return outputs

    def __call__(self, *inputs):
        """Gives its output, or a tuple of several."""
        if len(inputs) != len(self.inputs):
            raise TypeError(f"wrong number of inputs: it takes {len(self.inputs)}, "
                            f"got {len(inputs)}")
        return self._call(inputs)
