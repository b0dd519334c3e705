//! Links the program so that it starts quickly.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg=-T{}", env::var("DEP_MI_CLANG_SCRIPT")?);
    // A fixed address spares the relocation of LLVM's tables, and constructors that lie together take few page faults.
    println!("cargo::rustc-link-arg=-no-pie");
    println!("cargo::rustc-link-arg=-Wl,-z,keep-text-section-prefix");
    Ok(())
}
