package tvm.runtime;

/** The runtime's workers, which all models and kernels of the process share. */
public final class Threads {
    private Threads() {}

    /** Sets the most threads that a run uses, the caller's among them: 1 to 256. */
    public static void setCount(int count) {
        Native.check(Native.setThreads(count));
    }

    /** The most threads that a run uses. */
    public static int getCount() {
        int count = Native.getThreads();
        Native.check(count > 0);
        return count;
    }

    /** Sets how long a worker looks for more work before it sleeps: 0 to 1 second. */
    public static void setSpin(double seconds) {
        Native.check(Native.setSpin(seconds));
    }
}
