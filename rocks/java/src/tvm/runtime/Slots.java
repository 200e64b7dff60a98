package tvm.runtime;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.LongBuffer;
import java.util.Arrays;

/** The arguments of a call, in the native memory of an open model or kernel: Slot in jni/host.h. */
final class Slots {
    private static final int TYPE = 0, VALUE = 1, DTYPE = 2, IS_WRITTEN = 3, RANK = 4, SHAPE = 5;
    private static final int SIZE = SHAPE + Tensor.MAX_RANK;
    // The type numbers of tvm/runtime.h.
    private static final int INT = 1, BOOL = 2, FLOAT = 3, BUFFER = 7, ARRAY = 71;

    private final LongBuffer words;
    // Those of the call under way, since other threads may change the caller's own arrays.
    private final Tensor[] tensors;
    final Object[] storages;

    Slots(long handle) {
        words = Native.slots(handle).order(ByteOrder.nativeOrder()).asLongBuffer();
        storages = new Object[words.capacity() / SIZE];
        tensors = new Tensor[storages.length];
    }

    void putTensor(int index, Tensor tensor, long[] shape, TensorInfo info) {
        boolean isBuffer = tensor.storage instanceof ByteBuffer;
        if (info.isWritten && isBuffer && ((ByteBuffer) tensor.storage).isReadOnly()) {
            throw new IllegalArgumentException(
                "'" + info.name + "' is written, but its buffer is read-only");
        }
        tensors[index] = tensor;
        storages[index] = tensor.storage;
        put(index, isBuffer ? BUFFER : ARRAY, tensor.address);
        int start = index * SIZE;
        words.put(start + DTYPE, tensor.dtype.number);
        words.put(start + RANK, shape.length);
        for (int axis = 0; axis < shape.length; axis++) {
            words.put(start + SHAPE + axis, shape[axis]);
        }
    }

    void putScalar(int index, Object scalar, TensorInfo info) {
        if (scalar instanceof Boolean) {
            put(index, BOOL, (Boolean) scalar ? 1 : 0);
        } else if (scalar instanceof Double || scalar instanceof Float) {
            put(index, FLOAT, Double.doubleToRawLongBits(((Number) scalar).doubleValue()));
        } else if (scalar instanceof Long || scalar instanceof Integer || scalar instanceof Short
                   || scalar instanceof Byte) {
            put(index, INT, ((Number) scalar).longValue());
        } else {
            throw new IllegalArgumentException("'" + info.name
                + "' must be a Tensor, a primitive number or a boolean, got "
                + (scalar == null ? null : scalar.getClass().getSimpleName()));
        }
    }

    private void put(int index, int type, long value) {
        words.put(index * SIZE + TYPE, type);
        words.put(index * SIZE + VALUE, value);
    }

    DType dtype(int index) {
        return DType.of(words.get(index * SIZE + DTYPE));
    }

    /** As Native.describe left it, for all later calls. */
    boolean isWritten(int index) {
        return words.get(index * SIZE + IS_WRITTEN) != 0;
    }

    long[] shape(int index) {
        long[] shape = new long[(int) words.get(index * SIZE + RANK)];
        for (int axis = 0; axis < shape.length; axis++) {
            shape[axis] = words.get(index * SIZE + SHAPE + axis);
        }
        return shape;
    }

    /** Gives an output the shape that the run has filled. */
    void reportShape(int index, TensorInfo info) {
        Tensor output = tensors[index];
        long[] filled = info.isSizedByRun ? shape(index) : output.room;
        if (output.shape != filled) output.shape = filled;
    }

    void forgetTensors() {
        Arrays.fill(tensors, null);
        Arrays.fill(storages, null);
    }
}
