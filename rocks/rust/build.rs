//! Links libtvm_runtime.a: the one in `TVM_RUNTIME_DIR`, or else one built from this checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, os::unix};

fn variable(name: &str) -> Option<PathBuf> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var_os(name).map(PathBuf::from)
}

/// Make cannot name a path that has spaces, so it runs in the output folder, beside links.
fn build_runtime() -> PathBuf {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for name in ["csrc", "rocks"] {
        let _ = fs::remove_file(folder.join(name)); // an earlier build's
        unix::fs::symlink(checkout.join(name), folder.join(name)).expect("cannot make a link");
    }
    for sources in ["csrc/runtime", "csrc/include", "rocks/runtime"] {
        println!("cargo:rerun-if-changed=../../{sources}");
    }
    for name in ["CC", "AR", "CFLAGS", "CPPFLAGS"] {
        variable(name);
    }
    let status = Command::new("make")
        .current_dir(&folder)
        .args(["-f", "rocks/runtime/build.mk", "LUA=none", "OUT=runtime"])
        .arg("runtime/libtvm_runtime.a")
        .env("MAKEFLAGS", env::var("CARGO_MAKEFLAGS").unwrap_or_default())
        .status();
    assert!(
        matches!(status, Ok(status) if status.success()),
        "cannot build the runtime, which needs make, a C compiler and libdlpack-dev: {status:?}"
    );
    folder.join("runtime")
}

fn main() {
    let folder = match variable("TVM_RUNTIME_DIR") {
        Some(folder) => {
            println!("cargo:rerun-if-changed={}/libtvm_runtime.a", folder.display());
            folder
        }
        None => build_runtime(),
    };
    println!("cargo:rustc-link-search=native={}", folder.display());
    println!("cargo:rustc-link-lib=static=tvm_runtime");
}
