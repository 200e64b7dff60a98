package tvm.runtime;

import java.util.Locale;

/** The type of a tensor's elements. One that Java lacks is held as the bits of an integer. */
public enum DType {
    INT8(0, 8, byte[].class),
    INT16(0, 16, short[].class),
    INT32(0, 32, int[].class),
    INT64(0, 64, long[].class),
    UINT8(1, 8, byte[].class),
    UINT16(1, 16, short[].class),
    UINT32(1, 32, int[].class),
    UINT64(1, 64, long[].class),
    FLOAT16(2, 16, short[].class),
    FLOAT32(2, 32, float[].class),
    FLOAT64(2, 64, double[].class),
    BFLOAT16(4, 16, short[].class),
    BOOL(6, 8, boolean[].class);

    private static final DType[] ALL = values();

    /** The size of an element. */
    public final int bytes;

    final int number;
    final Class<?> arrayClass;

    DType(int dlpackCode, int bits, Class<?> arrayClass) {
        this.bytes = bits / 8;
        this.number = dlpackCode * 256 + bits;
        this.arrayClass = arrayClass;
    }

    static DType of(long number) {
        for (DType dtype : ALL) {
            if (dtype.number == number) return dtype;
        }
        throw new TvmException("Java has no dtype of code " + number / 256);
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
