//! Links the binary so that it starts sooner. Unlike flags in Cargo's configuration, this reaches `cargo install`.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    let setting = |name: &str| env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("OS") == "linux" && setting("ENV") == "gnu" && !setting("FEATURE").contains("crt-static") {
        // At a fixed address, the loader need not write to each page that holds pointers.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, the C library is the only one to load.
        if let Some(unwinder) = static_unwinder() {
            for word in ["-Wl,--whole-archive", &unwinder, "-Wl,--no-whole-archive"] {
                println!("cargo::rustc-link-arg-bins={word}");
            }
        }
    }
    println!("cargo::rerun-if-changed=build.rs");
}

/// The path of GCC's archive, if the compiler that links has one.
fn static_unwinder() -> Option<String> {
    let linker =
        env::var("RUSTC_LINKER").ok().or((env::var("HOST") == env::var("TARGET")).then(|| "cc".into()))?;
    let answer = Command::new(linker).arg("-print-file-name=libgcc_eh.a").output().ok()?;
    let path = String::from_utf8(answer.stdout).ok()?.trim_end().to_owned();
    Path::new(&path).is_absolute().then_some(path)
}
