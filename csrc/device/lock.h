/* csrc/device/lock.h: a lock that starts as zeros. It is not recursive. */
#ifndef TVM_DEVICE_LOCK_H
#define TVM_DEVICE_LOCK_H

#include "runtime/platform.h"

typedef _Atomic uint32_t TvmLock;

enum { TVM_LOCK_FREE, TVM_LOCK_HELD, TVM_LOCK_WANTED };

static inline void tvm_lock(TvmLock *lock) {
    uint32_t expected = TVM_LOCK_FREE;
    if (atomic_compare_exchange_strong(lock, &expected, TVM_LOCK_HELD)) return;
    while (atomic_exchange(lock, TVM_LOCK_WANTED) != TVM_LOCK_FREE) {
        tvm_platform_wait(lock, TVM_LOCK_WANTED);
    }
}

static inline void tvm_unlock(TvmLock *lock) {
    if (atomic_exchange(lock, TVM_LOCK_FREE) == TVM_LOCK_WANTED) tvm_platform_wake_all(lock);
}

#endif
