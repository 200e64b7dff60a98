use crate::{ffi, Error, Result};
use std::ptr::NonNull;

/// What the runtime makes, and how it is given back.
pub(crate) trait Release {
    /// # Safety
    /// The caller owns the object, and never uses it again.
    unsafe fn release(object: *mut Self) {
        unsafe { ffi::tvm_object_release(object.cast()) }
    }
}

impl Release for ffi::TvmTensor {}
impl Release for ffi::TvmFunction {}

impl Release for ffi::TvmModel {
    unsafe fn release(model: *mut Self) {
        unsafe { ffi::tvm_model_free(model) }
    }
}

/// The one owner of such an object.
pub(crate) struct Owned<T: Release>(NonNull<T>);

// SAFETY: no object is tied to a thread. Calls that run a model or a kernel, or use its state,
// are made only through `&mut`; the rest read what never changes, and count references atomically.
unsafe impl<T: Release> Send for Owned<T> {}
unsafe impl<T: Release> Sync for Owned<T> {}

impl<T: Release> Owned<T> {
    /// # Safety
    /// The runtime has just given `object` to the caller, or NULL for a failure.
    pub(crate) unsafe fn new(object: *mut T) -> Result<Self> {
        NonNull::new(object).map(Self).ok_or_else(Error::latest)
    }

    pub(crate) fn get(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T: Release> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { T::release(self.get()) }
    }
}

/// Room for the C form of a call's arguments, kept so that calls need not allocate.
pub(crate) struct Scratch<T>(Vec<T>);

// SAFETY: the pointers in it are used only within the call that put them there.
unsafe impl<T> Send for Scratch<T> {}
unsafe impl<T> Sync for Scratch<T> {}

impl<T> Scratch<T> {
    pub(crate) fn new(count: usize) -> Self {
        Self(Vec::with_capacity(count))
    }

    pub(crate) fn fill(&mut self, items: impl Iterator<Item = T>) -> &mut [T] {
        self.0.clear();
        self.0.extend(items);
        &mut self.0
    }
}
