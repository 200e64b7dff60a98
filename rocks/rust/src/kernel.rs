use crate::error::{check, check_count, path_to_c};
use crate::info::describe_each;
use crate::object::{Owned, Scratch};
use crate::{ffi, Error, ParamInfo, Result, TensorInfo, View, ViewMut};
use std::fmt;
use std::path::Path;

/// An argument of a kernel.
#[derive(Debug)]
#[allow(clippy::large_enum_variant)] // a box would be an allocation in each call
pub enum Arg<'a> {
    /// A tensor that the kernel only reads.
    In(View<'a>),
    /// A tensor that it may write, and read.
    Out(ViewMut<'a>),
    /// A scalar of any integer or float dtype that can hold it. A uint64 is given by its bits.
    Int(i64),
    /// A scalar of any float dtype.
    Float(f64),
    /// A scalar of dtype bool.
    Bool(bool),
}

/// An exported kernel or script. Like a model, it runs one call at a time, on any thread.
pub struct Kernel {
    raw: Owned<ffi::TvmFunction>,
    params: Vec<ParamInfo>,
    c_tensors: Scratch<Option<ffi::DLTensor>>,
    c_values: Scratch<ffi::TvmValue>,
}

impl Arg<'_> {
    fn lend_tensor(&mut self) -> Option<ffi::DLTensor> {
        match self {
            Arg::In(view) => Some(view.as_c()),
            Arg::Out(view) => Some(view.begin_writing()),
            _ => None,
        }
    }
}

fn value(r#type: i32, as_int: i64) -> ffi::TvmValue {
    ffi::TvmValue { r#type, zero: 0, as_int }
}

impl Kernel {
    /// Loads an export, and keeps its own copy of it.
    ///
    /// # Safety
    /// As for [`Model::load`](crate::Model::load).
    pub unsafe fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path_to_c(path.as_ref())?;
        unsafe { Self::adopt(ffi::tvm_kernel_load(path.as_ptr())) }
    }

    /// Loads the bytes of an export.
    ///
    /// # Safety
    /// As for [`Model::load`](crate::Model::load).
    pub unsafe fn load_bytes(bytes: &[u8]) -> Result<Self> {
        unsafe { Self::adopt(ffi::tvm_kernel_load_bytes(bytes.as_ptr().cast(), bytes.len())) }
    }

    /// # Safety
    /// As for `Owned::new`.
    unsafe fn adopt(kernel: *mut ffi::TvmFunction) -> Result<Self> {
        let raw = unsafe { Owned::new(kernel) }?;
        let count = unsafe { ffi::tvm_kernel_get_param_count(kernel) };
        let infos = unsafe {
            describe_each(count, |index, info| ffi::tvm_kernel_get_param(kernel, index, info))
        }?;
        let describe = |info: &ffi::TvmParamInfo| ParamInfo {
            tensor: unsafe { TensorInfo::from_c(&info.tensor) },
            is_scalar: info.is_scalar,
            is_written: info.is_written,
        };
        Ok(Self {
            raw,
            params: infos.iter().map(describe).collect(),
            c_tensors: Scratch::new(infos.len()),
            c_values: Scratch::new(infos.len()),
        })
    }

    /// A kernel that shares the code, for another thread.
    pub fn try_clone(&self) -> Result<Self> {
        // SAFETY: cloning reads only what never changes.
        unsafe { Self::adopt(ffi::tvm_kernel_clone(self.raw.get())) }
    }

    /// What it takes. A script has a last tensor of no axes for each number that it returns.
    pub fn params(&self) -> &[ParamInfo] {
        &self.params
    }

    /// Calls it with an argument for each param. One that it writes must be an [`Arg::Out`].
    pub fn call(&mut self, args: &mut [Arg<'_>]) -> Result<()> {
        check_count("arguments", self.params.len(), args.len())?;
        for (param, arg) in self.params.iter().zip(&*args) {
            if param.is_written && !matches!(arg, Arg::Out(_)) {
                let name = &param.tensor.name;
                return Err(Error(format!("'{name}' is written, so it must be an Arg::Out")));
            }
        }
        let tensors = self.c_tensors.fill(args.iter_mut().map(Arg::lend_tensor));
        let values = self.c_values.fill(args.iter().zip(&*tensors).map(|pair| match pair {
            (_, Some(tensor)) => value(ffi::TVM_TYPE_DLTENSOR, tensor as *const _ as i64),
            (Arg::Int(number), _) => value(ffi::TVM_TYPE_INT, *number),
            (Arg::Float(number), _) => value(ffi::TVM_TYPE_FLOAT, number.to_bits() as i64),
            (other, _) => value(ffi::TVM_TYPE_BOOL, matches!(other, Arg::Bool(true)).into()),
        }));
        let (count, mut nothing) = (values.len() as i32, ffi::TvmValue::default());
        // SAFETY: each tensor has the memory of its shape, and only unique ones are written.
        let status =
            unsafe { ffi::tvm_function_call(self.raw.get(), values.as_ptr(), count, &mut nothing) };
        for arg in args {
            if let Arg::Out(view) = arg {
                view.end_writing();
            }
        }
        check(status)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Kernel").field("params", &self.params).finish()
    }
}
