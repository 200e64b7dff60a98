package tvm.runtime;

import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Objects;

/** An exported kernel or script. It is native code: load only one that you would run. */
public final class Kernel extends Executable {
    private Kernel(long address) {
        super(address);
    }

    /** Loads an export, and keeps its own copy of it. */
    public static Kernel load(String path) {
        return new Kernel(Native.loadKernel(Native.path(path), true));
    }

    /** Loads the bytes of an export. */
    public static Kernel load(byte[] export) {
        return new Kernel(Native.loadKernel(Objects.requireNonNull(export), false));
    }

    /** Loads the rest of a stream, and leaves it open. */
    public static Kernel load(InputStream export) throws IOException {
        return load(Native.readAll(export));
    }

    /** A kernel that shares the code. */
    public synchronized Kernel copy() {
        return new Kernel(Native.copy(open()));
    }

    /** What it takes. A script has a last tensor of no axes for each number that it returns. */
    public List<TensorInfo> params() {
        return infos(0, infos.length);
    }

    /** Calls it with a tensor, a number or a boolean for each param. */
    public synchronized void call(Object... args) {
        long address = open();
        checkCount("arguments", infos.length, args.length);
        try {
            for (int i = 0; i < infos.length; i++) {
                Object arg = args[i];
                if (arg instanceof Tensor) {
                    slots.putTensor(i, (Tensor) arg, ((Tensor) arg).shape, infos[i]);
                } else {
                    slots.putScalar(i, arg, infos[i]);
                }
            }
            Native.check(Native.call(address, slots.storages));
        } finally {
            slots.forgetTensors();
        }
    }
}
