package tvm.runtime;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;

/** The functions of libtvm_java, which check nothing: see jni/host.h. */
final class Native {
    static {
        System.loadLibrary("tvm_java");
    }

    private Native() {}

    static void check(boolean succeeded) {
        if (!succeeded) throw new TvmException(new String(error(), StandardCharsets.UTF_8));
    }

    static <T> T checked(T result) {
        check(result != null);
        return result;
    }

    static byte[] path(String path) {
        if (path.indexOf('\0') >= 0) throw new IllegalArgumentException("the path has a NUL in it");
        return (path + '\0').getBytes(StandardCharsets.UTF_8);
    }

    static byte[] readAll(InputStream stream) throws IOException {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        byte[] piece = new byte[1 << 16];
        for (int size; (size = stream.read(piece)) >= 0; ) all.write(piece, 0, size);
        return all.toByteArray();
    }

    private static native byte[] error();

    static native long loadModel(byte[] module, byte[] weights, boolean arePaths);
    static native long loadKernel(byte[] module, boolean isPath);
    static native long copy(long handle);
    static native void free(long handle);

    static native ByteBuffer slots(long handle);
    static native int inputCount(long handle);
    static native boolean describe(long handle, int index, long[] facts);
    static native byte[] name(long handle, int index, int axis);

    static native long address(ByteBuffer buffer);
    static native boolean call(long handle, Object[] storages);
    static native boolean callForNewOutputs(long handle, Object[] storages);

    static native boolean reset(long handle);
    static native boolean seed(long handle, long seed);
    static native byte[] getState(long handle);
    static native boolean setState(long handle, byte[] state);

    static native boolean setThreads(int count);
    static native int getThreads();
    static native boolean setSpin(double seconds);
}
