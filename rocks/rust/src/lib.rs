//! Loads and runs the models and kernels that tvm exports.
//!
//! ```
//! use tvm_runtime::{Model, View, ViewMut};
//!
//! # fn main() -> tvm_runtime::Result<()> {
//! # std::env::set_current_dir(std::env::var("TVM_EXPORTS").expect("spec/hosts sets it")).unwrap();
//! // SAFETY: the file is our own export of the digit reader.
//! let mut model = unsafe { Model::load("digits.so") }?;
//! let pixels = [0.0f32; 256];
//! let input = View::new(&pixels, &[1, 256])?;
//!
//! let outputs = model.run(&[input])?;
//! assert_eq!(outputs[0].shape(), [1, 10]);
//!
//! let mut probabilities = [0.0f32; 10];
//! model.run_into(&[input], &mut [ViewMut::new(&mut probabilities, &[1, 10])?])?;
//! assert_eq!(probabilities, outputs[0].as_slice::<f32>()?);
//! # Ok(())
//! # }
//! ```
//!
//! Only loading is `unsafe`, because an export is native code. After that, the runtime checks the
//! dtype and the shape of every argument, and the borrow checker keeps outputs apart from inputs:
//!
//! ```compile_fail,E0502
//! # use tvm_runtime::{Model, Result, View, ViewMut};
//! fn in_place(model: &mut Model, x: &mut [f32]) -> Result<()> {
//!     model.run_into(&[View::new(x, &[4])?], &mut [ViewMut::new(x, &[4])?])
//! }
//! ```

#![warn(missing_docs)]
#![deny(unsafe_op_in_unsafe_fn)]

#[cfg(not(target_pointer_width = "64"))]
compile_error!("the runtime loads exports only on 64-bit machines");

mod dtype;
mod error;
mod ffi;
mod info;
mod kernel;
mod model;
mod object;
mod tensor;
mod view;

pub use dtype::{Bf16, DType, Element, F16};
pub use error::{Error, Result};
pub use info::{Dimension, ParamInfo, TensorInfo};
pub use kernel::{Arg, Kernel};
pub use model::Model;
pub use tensor::Tensor;
pub use view::{View, ViewMut};

use std::time::Duration;

/// Sets the most threads that a run uses, the caller's among them: 1 to 256, for the whole process.
pub fn set_threads(count: u16) -> Result<()> {
    // SAFETY: any thread may call it, with any number.
    error::check(unsafe { ffi::tvm_set_threads(count.into()) })
}

/// The most threads that a run uses. It fails if that comes from a bad `TVM_NUM_THREADS`.
pub fn threads() -> Result<u16> {
    // SAFETY: any thread may call it.
    match unsafe { ffi::tvm_get_threads() } {
        0 => Err(Error::latest()),
        count => Ok(count as u16),
    }
}

/// Sets how long a worker looks for more work before it sleeps: at most a second.
pub fn set_spin(time: Duration) -> Result<()> {
    // SAFETY: any thread may call it, with any number.
    error::check(unsafe { ffi::tvm_set_spin(time.as_secs_f64()) })
}
