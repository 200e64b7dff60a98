use crate::error::{check, check_count, path_to_c};
use crate::info::describe_each;
use crate::object::{Owned, Scratch};
use crate::{ffi, Result, Tensor, TensorInfo, View, ViewMut};
use std::path::Path;
use std::{fmt, ptr};

/// Code and weights, with memory and a state of its own.
///
/// It runs one call at a time, on any thread. For several at once, give each thread a
/// [clone](Self::try_clone). Inputs and outputs are passed in the model's order.
pub struct Model {
    raw: Owned<ffi::TvmModel>,
    inputs: Vec<TensorInfo>,
    outputs: Vec<TensorInfo>,
    c_inputs: Scratch<ffi::DLTensor>,
    c_outputs: Scratch<ffi::DLTensor>,
}

impl Model {
    /// Loads an export, and keeps its own copy of it.
    ///
    /// # Safety
    /// An export is native code, so the file must be one that tvm wrote, from a source that you
    /// trust. Damage is an error, but its checksums cannot tell a forgery.
    pub unsafe fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path_to_c(path.as_ref())?;
        unsafe { Self::adopt(ffi::tvm_model_load(path.as_ptr())) }
    }

    /// Loads the bytes of an export, such as those of `include_bytes!`.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn load_bytes(bytes: &[u8]) -> Result<Self> {
        unsafe { Self::adopt(ffi::tvm_model_load_bytes(bytes.as_ptr().cast(), bytes.len())) }
    }

    /// Loads an export that was made with `weights`, and gives it those of another file.
    ///
    /// # Safety
    /// As for [`load`](Self::load), of both files.
    pub unsafe fn load_with_weights(
        path: impl AsRef<Path>,
        weights: impl AsRef<Path>,
    ) -> Result<Self> {
        let (path, weights) = (path_to_c(path.as_ref())?, path_to_c(weights.as_ref())?);
        unsafe { Self::adopt(ffi::tvm_model_load_with_weights(path.as_ptr(), weights.as_ptr())) }
    }

    /// The same from bytes.
    ///
    /// # Safety
    /// As for [`load`](Self::load), of both.
    pub unsafe fn load_bytes_with_weights(bytes: &[u8], weights: &[u8]) -> Result<Self> {
        unsafe {
            Self::adopt(ffi::tvm_model_load_bytes_with_weights(
                bytes.as_ptr().cast(),
                bytes.len(),
                weights.as_ptr().cast(),
                weights.len(),
            ))
        }
    }

    /// # Safety
    /// As for `Owned::new`.
    unsafe fn adopt(model: *mut ffi::TvmModel) -> Result<Self> {
        let raw = unsafe { Owned::new(model) }?;
        let describe = |count, get: unsafe extern "C" fn(_, _, _) -> _| -> Result<Vec<_>> {
            let infos =
                unsafe { describe_each(count, |index, info| get(model as _, index, info)) }?;
            Ok(infos.iter().map(|info| unsafe { TensorInfo::from_c(info) }).collect())
        };
        let inputs =
            describe(unsafe { ffi::tvm_model_get_input_count(model) }, ffi::tvm_model_get_input)?;
        let outputs =
            describe(unsafe { ffi::tvm_model_get_output_count(model) }, ffi::tvm_model_get_output)?;
        let (c_inputs, c_outputs) = (Scratch::new(inputs.len()), Scratch::new(outputs.len()));
        Ok(Self { raw, inputs, outputs, c_inputs, c_outputs })
    }

    /// A model that shares the code and the weights. Its state is zeros, and its seed 0.
    pub fn try_clone(&self) -> Result<Self> {
        // SAFETY: cloning reads only what never changes.
        unsafe { Self::adopt(ffi::tvm_model_clone(self.raw.get())) }
    }

    /// Its inputs, without those of the state.
    pub fn inputs(&self) -> &[TensorInfo] {
        &self.inputs
    }

    /// Its outputs.
    pub fn outputs(&self) -> &[TensorInfo] {
        &self.outputs
    }

    /// A tensor for each input, for one call while `inputs` are borrowed.
    fn lend(&mut self, inputs: &[View<'_>]) -> Result<*const ffi::DLTensor> {
        check_count("inputs", self.inputs.len(), inputs.len())?;
        Ok(self.c_inputs.fill(inputs.iter().map(View::as_c)).as_ptr())
    }

    /// Runs it, and gives new outputs. A run that fails leaves the state as it was.
    pub fn run(&mut self, inputs: &[View<'_>]) -> Result<Vec<Tensor>> {
        let inputs = self.lend(inputs)?;
        let mut outputs = vec![ptr::null_mut(); self.outputs.len()];
        // SAFETY: both arrays have the model's lengths, and it only reads the inputs.
        check(unsafe { ffi::tvm_model_run_new(self.raw.get(), inputs, outputs.as_mut_ptr()) })?;
        // SAFETY: the run has made each of them.
        outputs.into_iter().map(|output| unsafe { Tensor::from_run(output) }).collect()
    }

    /// Runs it into your memory. While shapes repeat, it allocates nothing.
    ///
    /// An output that is sized by the run needs only its rank and enough room.
    pub fn run_into(&mut self, inputs: &[View<'_>], outputs: &mut [ViewMut<'_>]) -> Result<()> {
        let inputs = self.lend(inputs)?;
        check_count("outputs", self.outputs.len(), outputs.len())?;
        let written = self.c_outputs.fill(outputs.iter_mut().map(ViewMut::begin_writing));
        // SAFETY: both arrays have the model's lengths, and each tensor the memory of its shape.
        let status = unsafe { ffi::tvm_model_run(self.raw.get(), inputs, written.as_mut_ptr()) };
        outputs.iter_mut().for_each(ViewMut::end_writing);
        check(status)
    }

    /// The shape of each output for these inputs, with no run. An extent that depends on data is
    /// given as its bound, or 0 if it has none.
    pub fn output_shapes(&mut self, inputs: &[View<'_>]) -> Result<Vec<Vec<usize>>> {
        let inputs = self.lend(inputs)?;
        let mut infos = Vec::with_capacity(self.outputs.len());
        // SAFETY: both arrays have the model's lengths, and success fills the second.
        unsafe {
            check(ffi::tvm_model_plan(self.raw.get(), inputs, infos.as_mut_ptr()))?;
            infos.set_len(self.outputs.len());
        }
        let shape = |info: &ffi::TvmTensorInfo| {
            info.shape[..info.rank as usize].iter().map(|&extent| extent as usize).collect()
        };
        Ok(infos.iter().map(shape).collect())
    }

    /// Makes the next run start from a state of zeros.
    pub fn reset(&mut self) -> Result<()> {
        // SAFETY: the model is borrowed uniquely.
        check(unsafe { ffi::tvm_model_reset(self.raw.get()) })
    }

    /// Restarts the random operators.
    pub fn seed(&mut self, seed: u64) -> Result<()> {
        // SAFETY: the model is borrowed uniquely.
        check(unsafe { ffi::tvm_model_seed(self.raw.get(), seed) })
    }

    /// The state and the seed, as the same bytes that Lua and C use.
    pub fn state(&mut self) -> Result<Vec<u8>> {
        let (model, mut size) = (self.raw.get(), 0);
        // SAFETY: with no buffer it only sets the size.
        check(unsafe { ffi::tvm_model_get_state(model, ptr::null_mut(), 0, &mut size) })?;
        let mut bytes = vec![0u8; size];
        // SAFETY: it writes no more than the capacity.
        check(unsafe {
            ffi::tvm_model_get_state(model, bytes.as_mut_ptr().cast(), size, &mut size)
        })?;
        Ok(bytes)
    }

    /// Goes back to such bytes. Damaged ones, or another model's, fail and change nothing.
    pub fn set_state(&mut self, bytes: &[u8]) -> Result<()> {
        // SAFETY: it checks and copies the bytes.
        check(unsafe {
            ffi::tvm_model_set_state(self.raw.get(), bytes.as_ptr().cast(), bytes.len())
        })
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("inputs", &self.inputs)
            .field("outputs", &self.outputs)
            .finish()
    }
}
