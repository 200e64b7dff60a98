package tvm.runtime;

/** What the runtime refused, or failed to do. The model or the kernel still works. */
public final class TvmException extends RuntimeException {
    private static final long serialVersionUID = 1;

    TvmException(String message) {
        super(message);
    }
}
