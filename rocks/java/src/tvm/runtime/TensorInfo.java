package tvm.runtime;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** An input or an output of a model, or an argument of a kernel. */
public final class TensorInfo {
    public final String name;
    public final DType dtype;
    /** Whether it is a kernel's number or boolean. */
    public final boolean isScalar;
    /** Whether a call writes to it. */
    public final boolean isWritten;
    /** Whether its shape depends on data. The one here is then its bound, with 0 for none. */
    public final boolean isSizedByRun;
    /** 0, or else an integer q stands for (q - zeroPoint) * scale. */
    public final double scale;
    public final long zeroPoint;

    private final long[] shape;
    private final String[] dimensions;

    TensorInfo(long handle, Slots slots, int index) {
        long[] facts = new long[4];
        Native.check(Native.describe(handle, index, facts));
        name = name(handle, index, -1);
        dtype = slots.dtype(index);
        isWritten = slots.isWritten(index);
        isScalar = facts[0] != 0;
        isSizedByRun = facts[1] != 0;
        scale = Double.longBitsToDouble(facts[2]);
        zeroPoint = facts[3];
        shape = slots.shape(index);
        dimensions = new String[shape.length];
        for (int axis = 0; axis < shape.length; axis++) {
            dimensions[axis] = shape[axis] < 0 ? name(handle, index, axis) : "" + shape[axis];
        }
    }

    private static String name(long handle, int index, int axis) {
        return new String(Native.checked(Native.name(handle, index, axis)), StandardCharsets.UTF_8);
    }

    /** Its extents, with -1 for one that is open. */
    public long[] shape() {
        return shape.clone();
    }

    /** Its extents as text: for an open one, a name such as "batch", or a formula of such names. */
    public String[] dimensions() {
        return dimensions.clone();
    }

    @Override
    public String toString() {
        return name + ": " + dtype + (isScalar ? "" : " " + Arrays.toString(dimensions));
    }
}
