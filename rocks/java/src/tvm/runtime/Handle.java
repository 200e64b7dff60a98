package tvm.runtime;

import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.util.Collections;
import java.util.HashSet;
import java.util.Set;

/**
 * A native model or kernel. If its owner is dropped unclosed, the next load or copy frees it:
 * Android has had Cleaner only since API level 33.
 */
final class Handle extends PhantomReference<Object> {
    private static final ReferenceQueue<Object> DROPPED = new ReferenceQueue<>();
    private static final Set<Handle> OPEN = Collections.synchronizedSet(new HashSet<Handle>());

    final long address;

    Handle(Object owner, long address) {
        super(owner, DROPPED);
        this.address = address;
        OPEN.add(this);
        for (Reference<?> dropped; (dropped = DROPPED.poll()) != null; ) ((Handle) dropped).free();
    }

    /** Only the first call does anything. */
    void free() {
        if (OPEN.remove(this)) Native.free(address);
    }
}
