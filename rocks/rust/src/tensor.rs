use crate::dtype::make_valid;
use crate::object::Owned;
use crate::{ffi, DType, Element, Error, Result, View};
use std::{fmt, slice};

/// An output that owns its elements. It outlives later runs, and its model.
pub struct Tensor(Owned<ffi::TvmTensor>);

impl Tensor {
    /// # Safety
    /// `tensor` is a compact one that a run has just made, and given to the caller alone.
    pub(crate) unsafe fn from_run(tensor: *mut ffi::TvmTensor) -> Result<Self> {
        let tensor = Self(unsafe { Owned::new(tensor) }?);
        unsafe { make_valid(tensor.dtype(), tensor.dl().data.cast(), tensor.length()) };
        Ok(tensor)
    }

    fn dl(&self) -> &ffi::DLTensor {
        // SAFETY: it lives as long as the tensor, and never changes.
        unsafe { &(*self.0.get()).dl }
    }

    fn length(&self) -> usize {
        self.shape().iter().product()
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        // SAFETY: the runtime's own tensors always have this array, and no extent is negative.
        unsafe { slice::from_raw_parts(self.dl().shape.cast(), self.dl().ndim as usize) }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        DType(self.dl().dtype)
    }

    /// Its elements, with the last axis innermost. Fails unless they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        if self.dtype() != T::DTYPE {
            return Err(Error(format!("the tensor has dtype {}, not {}", self.dtype(), T::DTYPE)));
        }
        // SAFETY: they are aligned, valid and never written again; even none have an address.
        Ok(unsafe { slice::from_raw_parts(self.dl().data.cast(), self.length()) })
    }

    /// The tensor as an input.
    pub fn view(&self) -> View<'_> {
        // SAFETY: the elements are never written again.
        unsafe {
            View::from_parts(self.dl().data.cast(), self.length(), self.dtype(), self.shape())
        }
        .expect("a tensor fits its own shape")
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Tensor({} {:?})", self.dtype(), self.shape())
    }
}
