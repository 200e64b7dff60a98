use crate::error::{check, text_from_c};
use crate::{ffi, DType, Result};
use std::mem::MaybeUninit;

/// The extent of an axis, as it was compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dimension {
    /// The same in every run.
    Fixed(usize),
    /// A name such as `batch`, or a formula of such names.
    Open(String),
}

/// An input or an output of a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorInfo {
    /// As the source model names it.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// Its axes.
    pub shape: Vec<Dimension>,
    /// Whether its shape depends on data. `shape` is then its bound, with 0 where there is none.
    pub is_sized_by_run: bool,
    /// 0, or else an integer `q` stands for `(q - zero_point) * scale`.
    pub scale: f64,
    /// See `scale`.
    pub zero_point: i64,
}

/// An argument of a kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ParamInfo {
    /// Its name, dtype and shape.
    pub tensor: TensorInfo,
    /// Whether it is a number or a `bool`, and not a tensor.
    pub is_scalar: bool,
    /// Whether the kernel writes to it.
    pub is_written: bool,
}

impl TensorInfo {
    /// # Safety
    /// The runtime filled `info`, from a model or a kernel that still lives.
    pub(crate) unsafe fn from_c(info: &ffi::TvmTensorInfo) -> Self {
        let dimension = |axis: usize| match info.shape[axis] {
            -1 => Dimension::Open(unsafe { text_from_c(info.dimensions[axis]) }),
            extent => Dimension::Fixed(extent as usize),
        };
        Self {
            name: unsafe { text_from_c(info.name) },
            dtype: DType(info.dtype),
            shape: (0..info.rank as usize).map(dimension).collect(),
            is_sized_by_run: info.is_sized_by_run,
            scale: info.scale,
            zero_point: info.zero_point,
        }
    }
}

/// What `get` writes for each index.
///
/// # Safety
/// `get` fills its second argument whenever it succeeds.
pub(crate) unsafe fn describe_each<T>(
    count: i32,
    get: impl Fn(i32, *mut T) -> i32,
) -> Result<Vec<T>> {
    let describe = |index| {
        let mut info = MaybeUninit::uninit();
        check(get(index, info.as_mut_ptr()))?;
        Ok(unsafe { info.assume_init() })
    };
    (0..count).map(describe).collect()
}
