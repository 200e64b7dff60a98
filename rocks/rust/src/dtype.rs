use crate::{error, ffi};
use std::fmt;

/// The type of a tensor's elements. That of `f32` is `f32::DTYPE`, from [`Element`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DType(pub(crate) ffi::DLDataType);

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = [0; ffi::TVM_DTYPE_NAME_SIZE];
        // SAFETY: the buffer has the size that the header asks for, and gets a NUL.
        let name = unsafe { error::text_from_c(ffi::tvm_dtype_name(self.0, buffer.as_mut_ptr())) };
        formatter.pad(&name)
    }
}

impl fmt::Debug for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// The bits of a float16.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct F16(pub u16);

/// The bits of a bfloat16.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bf16(pub u16);

mod sealed {
    pub trait Sealed {}
}

/// A type that tensors can hold. Safety rests on its size, so no other crate can implement it.
pub trait Element: sealed::Sealed + Copy + Send + Sync {
    /// What the runtime calls it.
    const DTYPE: DType;
}

macro_rules! elements {
    ($code:ident: $($type:ty),*) => {$(
        impl sealed::Sealed for $type {}

        impl Element for $type {
            const DTYPE: DType = DType(ffi::DLDataType {
                code: ffi::$code,
                bits: std::mem::size_of::<[$type; 8]>() as u8,
                lanes: 1,
            });
        }
    )*};
}

elements!(K_DL_INT: i8, i16, i32, i64);
elements!(K_DL_UINT: u8, u16, u32, u64);
elements!(K_DL_FLOAT: F16, f32, f64);
elements!(K_DL_BFLOAT: Bf16);
elements!(TVM_DTYPE_BOOL: bool);

/// A `bool` must be 0 or 1, and an output may be a copy of any bytes that `set_state` was given.
///
/// # Safety
/// `data` has `count` elements of `dtype`, to which nothing else refers.
pub(crate) unsafe fn make_valid(dtype: DType, data: *mut u8, count: usize) {
    if dtype == bool::DTYPE && count > 0 {
        for byte in unsafe { std::slice::from_raw_parts_mut(data, count) } {
            *byte = u8::from(*byte != 0);
        }
    }
}
