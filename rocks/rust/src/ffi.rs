//! What is used of tvm/runtime.h and tvm/binding.h, under the same names.
//!
//! spec/hosts/rust_spec.lua turns this file back into C, and compiles that against the headers.

use std::os::raw::{c_char, c_void};

pub const TVM_OK: i32 = 0;
pub const TVM_MAX_RANK: usize = 16;
pub const TVM_DTYPE_NAME_SIZE: usize = 24;
pub const TVM_DTYPE_BOOL: u8 = 6;
pub const TVM_TYPE_INT: i32 = 1;
pub const TVM_TYPE_BOOL: i32 = 2;
pub const TVM_TYPE_FLOAT: i32 = 3;
pub const TVM_TYPE_DLTENSOR: i32 = 7;
pub const K_DL_CPU: u32 = 1;
pub const K_DL_INT: u8 = 0;
pub const K_DL_UINT: u8 = 1;
pub const K_DL_FLOAT: u8 = 2;
pub const K_DL_BFLOAT: u8 = 4;

#[repr(C)]
pub struct TvmModel([u8; 0]);

#[repr(C)]
pub struct TvmFunction([u8; 0]);

#[repr(C)]
pub struct DLDevice {
    pub device_type: u32,
    pub device_id: i32,
}

#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[repr(C)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    pub strides: *mut i64,
    pub byte_offset: u64,
}

#[repr(C)]
pub struct TvmObject {
    pub references: u64,
    pub r#type: i32,
    pub padding: u32,
    pub deleter: Option<unsafe extern "C" fn(*mut c_void, i32)>,
}

#[repr(C)]
pub struct TvmTensor {
    pub object: TvmObject,
    pub dl: DLTensor,
}

/// In C the last field is a union, whose other members have its size.
#[repr(C)]
#[derive(Default)]
pub struct TvmValue {
    pub r#type: i32,
    pub zero: u32,
    pub as_int: i64,
}

#[repr(C)]
pub struct TvmTensorInfo {
    pub name: *const c_char,
    pub dtype: DLDataType,
    pub rank: i32,
    pub shape: [i64; TVM_MAX_RANK],
    pub dimensions: [*const c_char; TVM_MAX_RANK],
    pub is_sized_by_run: bool,
    pub scale: f64,
    pub zero_point: i64,
}

#[repr(C)]
pub struct TvmParamInfo {
    pub tensor: TvmTensorInfo,
    pub is_scalar: bool,
    pub is_written: bool,
}

extern "C" {
    pub fn tvm_error_message() -> *const c_char;
    pub fn tvm_dtype_name(dtype: DLDataType, buffer: *mut c_char) -> *const c_char;
    pub fn tvm_object_release(object: *const c_void);
    pub fn tvm_set_threads(count: i32) -> i32;
    pub fn tvm_get_threads() -> i32;
    pub fn tvm_set_spin(seconds: f64) -> i32;

    pub fn tvm_model_load(path: *const c_char) -> *mut TvmModel;
    pub fn tvm_model_load_bytes(bytes: *const c_void, size: usize) -> *mut TvmModel;
    pub fn tvm_model_load_with_weights(
        path: *const c_char,
        weights: *const c_char,
    ) -> *mut TvmModel;
    pub fn tvm_model_load_bytes_with_weights(
        bytes: *const c_void,
        size: usize,
        weights: *const c_void,
        weights_size: usize,
    ) -> *mut TvmModel;
    pub fn tvm_model_clone(model: *const TvmModel) -> *mut TvmModel;
    pub fn tvm_model_free(model: *mut TvmModel);
    pub fn tvm_model_get_input_count(model: *const TvmModel) -> i32;
    pub fn tvm_model_get_output_count(model: *const TvmModel) -> i32;
    pub fn tvm_model_get_input(model: *const TvmModel, index: i32, info: *mut TvmTensorInfo)
        -> i32;
    pub fn tvm_model_get_output(
        model: *const TvmModel,
        index: i32,
        info: *mut TvmTensorInfo,
    ) -> i32;
    pub fn tvm_model_plan(
        model: *mut TvmModel,
        inputs: *const DLTensor,
        outputs: *mut TvmTensorInfo,
    ) -> i32;
    pub fn tvm_model_run(
        model: *mut TvmModel,
        inputs: *const DLTensor,
        outputs: *mut DLTensor,
    ) -> i32;
    pub fn tvm_model_run_new(
        model: *mut TvmModel,
        inputs: *const DLTensor,
        outputs: *mut *mut TvmTensor,
    ) -> i32;
    pub fn tvm_model_reset(model: *mut TvmModel) -> i32;
    pub fn tvm_model_seed(model: *mut TvmModel, seed: u64) -> i32;
    pub fn tvm_model_get_state(
        model: *mut TvmModel,
        buffer: *mut c_void,
        capacity: usize,
        size: *mut usize,
    ) -> i32;
    pub fn tvm_model_set_state(model: *mut TvmModel, bytes: *const c_void, size: usize) -> i32;

    pub fn tvm_kernel_load(path: *const c_char) -> *mut TvmFunction;
    pub fn tvm_kernel_load_bytes(bytes: *const c_void, size: usize) -> *mut TvmFunction;
    pub fn tvm_kernel_clone(kernel: *const TvmFunction) -> *mut TvmFunction;
    pub fn tvm_kernel_get_param_count(kernel: *const TvmFunction) -> i32;
    pub fn tvm_kernel_get_param(
        kernel: *const TvmFunction,
        index: i32,
        info: *mut TvmParamInfo,
    ) -> i32;
    pub fn tvm_function_call(
        function: *const TvmFunction,
        args: *const TvmValue,
        count: i32,
        result: *mut TvmValue,
    ) -> i32;
}
