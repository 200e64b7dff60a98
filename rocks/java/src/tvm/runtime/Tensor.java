package tvm.runtime;

import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/**
 * An array or a direct buffer, with a dtype and a shape whose last axis is innermost. It shares
 * that storage, which must have exactly the elements of the shape, and needs no closing.
 *
 * <p>A run uses a direct buffer in place, and copies an array.
 */
public final class Tensor {
    static final int MAX_RANK = 16;

    final Object storage;
    final long address; // of a buffer
    final DType dtype;
    /** The shape that it was made with. */
    final long[] room;
    /** Replaced whole, and never by one of more elements than the room. */
    volatile long[] shape;

    /** It keeps `shape`, which nobody else may change. */
    Tensor(Object storage, DType dtype, long[] shape) {
        boolean isBuffer = storage instanceof ByteBuffer;
        long bytes = isBuffer ? ((ByteBuffer) storage).capacity()
                              : (long) Array.getLength(storage) * dtype.bytes;
        if (byteCount(dtype, shape) != bytes) {
            String held = isBuffer ? bytes + " bytes" : bytes / dtype.bytes + " elements";
            throw new IllegalArgumentException(
                dtype + " " + Arrays.toString(shape) + " does not fit " + held);
        }
        this.storage = storage;
        this.address = isBuffer ? Native.address((ByteBuffer) storage) : 0;
        this.dtype = dtype;
        this.room = this.shape = shape;
    }

    private static long byteCount(DType dtype, long[] shape) {
        if (shape.length > MAX_RANK) {
            throw new IllegalArgumentException(
                "a tensor has 0 to " + MAX_RANK + " axes, not " + shape.length);
        }
        long bytes = dtype.bytes;
        for (long extent : shape) {
            if (extent < 0 || (extent > 0 && bytes > Long.MAX_VALUE / extent)) {
                throw new IllegalArgumentException("shape " + Arrays.toString(shape)
                    + (extent < 0 ? " has a negative extent" : " is too large"));
            }
            bytes *= extent;
        }
        return bytes;
    }

    public static Tensor of(float[] elements, long... shape) {
        return new Tensor(elements, DType.FLOAT32, shape.clone());
    }

    public static Tensor of(double[] elements, long... shape) {
        return new Tensor(elements, DType.FLOAT64, shape.clone());
    }

    public static Tensor of(byte[] elements, long... shape) {
        return new Tensor(elements, DType.INT8, shape.clone());
    }

    public static Tensor of(short[] elements, long... shape) {
        return new Tensor(elements, DType.INT16, shape.clone());
    }

    public static Tensor of(int[] elements, long... shape) {
        return new Tensor(elements, DType.INT32, shape.clone());
    }

    public static Tensor of(long[] elements, long... shape) {
        return new Tensor(elements, DType.INT64, shape.clone());
    }

    public static Tensor of(boolean[] elements, long... shape) {
        return new Tensor(elements, DType.BOOL, shape.clone());
    }

    /** The bytes from a direct buffer's position to its limit. Its order must be the machine's. */
    public static Tensor wrap(ByteBuffer buffer, DType dtype, long... shape) {
        if (!buffer.isDirect()) {
            throw new IllegalArgumentException("the buffer is not direct; use allocateDirect");
        }
        if (dtype.bytes > 1 && buffer.order() != ByteOrder.nativeOrder()) {
            throw new IllegalArgumentException("the buffer must be in ByteOrder.nativeOrder()");
        }
        return new Tensor(buffer.slice(), dtype, shape.clone());
    }

    /** Zeros, in a new direct buffer. */
    public static Tensor allocate(DType dtype, long... shape) {
        long bytes = byteCount(dtype, shape);
        if (bytes > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(bytes + " bytes are too many for a buffer");
        }
        return new Tensor(ByteBuffer.allocateDirect((int) bytes), dtype, shape.clone());
    }

    /** The same bits as another dtype that its kind of array holds: UINT8 for a byte[], say. */
    public Tensor as(DType other) {
        if (other.arrayClass != dtype.arrayClass) {
            throw new IllegalArgumentException(dtype + " cannot be taken as " + other);
        }
        Tensor same = new Tensor(storage, other, room);
        same.shape = shape;
        return same;
    }

    public DType dtype() {
        return dtype;
    }

    /**
     * Its extents. After a run into it of an output that is sized by the run, those of what was
     * written at the start of its storage; the next run has all the room again.
     */
    public long[] shape() {
        return shape.clone();
    }

    /** A new view of its direct buffer, in the machine's order. */
    public ByteBuffer buffer() {
        return storageAs(ByteBuffer.class).duplicate().order(ByteOrder.nativeOrder());
    }

    /** Its array itself, and likewise for the other types. */
    public float[] floats() {
        return storageAs(float[].class);
    }

    public double[] doubles() {
        return storageAs(double[].class);
    }

    public byte[] bytes() {
        return storageAs(byte[].class);
    }

    public short[] shorts() {
        return storageAs(short[].class);
    }

    public int[] ints() {
        return storageAs(int[].class);
    }

    public long[] longs() {
        return storageAs(long[].class);
    }

    public boolean[] booleans() {
        return storageAs(boolean[].class);
    }

    private <T> T storageAs(Class<T> wanted) {
        if (wanted.isInstance(storage)) return wanted.cast(storage);
        Class<?> held = storage instanceof ByteBuffer ? ByteBuffer.class : dtype.arrayClass;
        throw new IllegalStateException(
            "the tensor is in a " + held.getSimpleName() + ", not a " + wanted.getSimpleName());
    }

    @Override
    public String toString() {
        return "Tensor(" + dtype + " " + Arrays.toString(shape) + ")";
    }
}
