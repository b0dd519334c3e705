//! Where the workspace and the outside tools are.

use std::env;
use std::path::{Path, PathBuf};

/// The folder that holds the workspace's `Cargo.toml`.
pub fn workspace_root() -> PathBuf {
    let manifest = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    Path::new(&manifest).parent().expect("xtask is inside the workspace").to_owned()
}

/// A program of LLVM 22, from `LLVM_BIN` or from Debian's folder.
pub fn llvm(program: &str) -> PathBuf {
    env::var_os("LLVM_BIN").map_or_else(|| "/usr/lib/llvm-22/bin".into(), PathBuf::from).join(program)
}
