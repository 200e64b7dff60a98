use crate::dtype::make_valid;
use crate::{ffi, DType, Element, Error, Result};
use std::marker::PhantomData;
use std::ptr;

type Extents = [usize; ffi::TVM_MAX_RANK];

/// A slice with a shape, whose last axis is innermost: an input, with no copy.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    data: *mut u8,
    dtype: DType,
    rank: usize,
    extents: Extents,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared slice of plain numbers; and in a ViewMut, a unique one.
unsafe impl Send for View<'_> {}
unsafe impl Sync for View<'_> {}

fn element_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent))
}

#[cold]
fn misfit(shape: &[usize], length: usize) -> Error {
    Error(match shape.len() {
        0..=ffi::TVM_MAX_RANK => format!("shape {shape:?} does not fit {length} elements"),
        rank => format!("a tensor has 0 to {} axes, not {rank}", ffi::TVM_MAX_RANK),
    })
}

impl<'a> View<'a> {
    /// Fails unless the slice has exactly the elements of that shape.
    #[inline]
    pub fn new<T: Element>(elements: &'a [T], shape: &[usize]) -> Result<Self> {
        // SAFETY: they are borrowed for 'a, and a View never writes.
        unsafe { Self::from_parts(elements.as_ptr() as _, elements.len(), T::DTYPE, shape) }
    }

    /// # Safety
    /// `data` has `length` elements of `dtype`, which nothing else changes during 'a.
    #[inline]
    pub(crate) unsafe fn from_parts(
        data: *mut u8,
        length: usize,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        if shape.len() > ffi::TVM_MAX_RANK || element_count(shape) != Some(length) {
            return Err(misfit(shape, length));
        }
        let mut extents = Extents::default();
        extents[..shape.len()].copy_from_slice(shape);
        Ok(Self { data, dtype, rank: shape.len(), extents, borrow: PhantomData })
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.extents[..self.rank]
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// It points into this view. An extent of 2^63 or more is negative to C, which refuses it.
    pub(crate) fn as_c(&self) -> ffi::DLTensor {
        ffi::DLTensor {
            data: self.data.cast(),
            device: ffi::DLDevice { device_type: ffi::K_DL_CPU, device_id: 0 },
            ndim: self.rank as i32,
            dtype: self.dtype.0,
            shape: self.extents.as_ptr() as _,
            strides: ptr::null_mut(),
            byte_offset: 0,
        }
    }
}

/// A mutable slice with a shape: where an output goes, with no copy.
#[derive(Debug)]
pub struct ViewMut<'a> {
    room: View<'a>,
    length: usize,
    filled: Extents,
}

impl<'a> ViewMut<'a> {
    /// Fails unless the slice has exactly the elements of that shape.
    #[inline]
    pub fn new<T: Element>(elements: &'a mut [T], shape: &[usize]) -> Result<Self> {
        let length = elements.len();
        // SAFETY: they are borrowed uniquely for 'a, and the View is never handed out.
        let room =
            unsafe { View::from_parts(elements.as_mut_ptr().cast(), length, T::DTYPE, shape) }?;
        Ok(Self { room, length, filled: room.extents })
    }

    /// Its shape. For an output that is sized by the run, that of what the last run wrote at the
    /// start of the slice; the next run has all the room again.
    pub fn shape(&self) -> &[usize] {
        &self.filled[..self.room.rank]
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.room.dtype
    }

    /// It points into this view. `end_writing` must follow the call, whether that fails or not.
    pub(crate) fn begin_writing(&mut self) -> ffi::DLTensor {
        self.filled = self.room.extents;
        ffi::DLTensor { shape: self.filled.as_mut_ptr().cast(), ..self.room.as_c() }
    }

    pub(crate) fn end_writing(&mut self) {
        // SAFETY: the slice is this view's alone.
        unsafe { make_valid(self.room.dtype, self.room.data, self.length) }
    }
}
