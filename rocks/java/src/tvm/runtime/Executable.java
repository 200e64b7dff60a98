package tvm.runtime;

import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * A loaded model or kernel. Any thread may use it, and calls take turns: for several at once, give
 * each thread a copy.
 */
public abstract class Executable implements AutoCloseable {
    // Native memory is touched only under this object's lock, which also keeps it from being
    // collected, and only after open() has found it there.
    private final Handle handle;
    private boolean isClosed;

    final Slots slots;
    final TensorInfo[] infos;
    final int inputCount;

    /** Takes over what a native has just loaded, or 0 for a failure. */
    Executable(long address) {
        Native.check(address != 0);
        handle = new Handle(this, address);
        synchronized (this) {
            slots = new Slots(address);
            inputCount = Native.inputCount(address);
            infos = new TensorInfo[slots.storages.length];
            try {
                for (int i = 0; i < infos.length; i++) infos[i] = new TensorInfo(address, slots, i);
            } catch (TvmException failure) {
                handle.free();
                throw failure;
            }
        }
    }

    final long open() {
        if (isClosed) throw new IllegalStateException("it has been closed");
        return handle.address;
    }

    final List<TensorInfo> infos(int first, int end) {
        return Collections.unmodifiableList(Arrays.asList(infos).subList(first, end));
    }

    static void checkCount(String what, int expected, int given) {
        if (given == expected) return;
        throw new IllegalArgumentException(
            "wrong number of " + what + ": it takes " + expected + ", got " + given);
    }

    /** Waits for any call that is under way, and frees it. Later calls throw, but for this one. */
    @Override
    public final synchronized void close() {
        isClosed = true;
        handle.free();
    }
}
