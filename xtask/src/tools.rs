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

/// Cargo's output folder.
pub fn target_dir() -> PathBuf {
    workspace_root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// An outside tool that some tests need.
#[derive(Clone, Copy)]
pub enum Tool {
    /// A program of LLVM 22.
    Llvm(&'static str),
    /// A program on the `PATH`.
    Program(&'static str),
    /// A file, from the root of the file system or of the workspace.
    File(&'static str),
}

impl Tool {
    pub fn is_present(self) -> bool {
        match self {
            Self::Llvm(program) => llvm(program).exists(),
            Self::Program(program) => env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .any(|folder| folder.join(program).exists()),
            Self::File(path) => workspace_root().join(path).exists(),
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Llvm(program) => format!("LLVM 22's {program}"),
            Self::Program(name) | Self::File(name) => name.to_owned(),
        }
    }
}
