//! What the test suites and `cargo xtask` share. It has no dependencies, so that tasks start quickly.

pub mod avr_cases;
pub mod board;
pub mod call_graph;
pub mod firmware;
pub mod random;
pub mod random_accesses;
pub mod random_firmware;

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The folder that holds the workspace's `Cargo.toml`.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is inside the workspace")
}

/// A command for a program of LLVM 22, from `LLVM_BIN` or from Debian's folder.
pub fn llvm(program: &str) -> Command {
    Command::new(
        env::var_os("LLVM_BIN").map_or_else(|| "/usr/lib/llvm-22/bin".into(), PathBuf::from).join(program),
    )
}
