use crate::ffi;
use std::ffi::{CStr, CString};
use std::fmt;
use std::os::raw::c_char;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Why a call failed, in words. What it was called on still works.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) String);

/// What a call that may fail gives.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// The runtime's, for the call that has just failed on this thread.
    #[cold]
    pub(crate) fn latest() -> Self {
        // SAFETY: the message lasts until this thread's next failure.
        Self(unsafe { text_from_c(ffi::tvm_error_message()) })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

pub(crate) fn check(status: i32) -> Result<()> {
    match status {
        ffi::TVM_OK => Ok(()),
        _ => Err(Error::latest()),
    }
}

/// The runtime takes arrays without their lengths.
pub(crate) fn check_count(what: &str, expected: usize, given: usize) -> Result<()> {
    if given == expected {
        return Ok(());
    }
    Err(Error(format!("wrong number of {what}: it takes {expected}, got {given}")))
}

/// # Safety
/// `text` ends with a NUL.
pub(crate) unsafe fn text_from_c(text: *const c_char) -> String {
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

pub(crate) fn path_to_c(path: &Path) -> Result<CString> {
    CString::new(path.as_os_str().as_bytes())
        .map_err(|_| Error(format!("the path {path:?} has a NUL in it")))
}
