//! Links the binary so that it starts sooner. Unlike flags in Cargo's configuration, this reaches `cargo install`.

use std::env;

fn main() {
    let setting = |name: &str| env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("OS") == "linux" && setting("ENV") == "gnu" && !setting("FEATURE").contains("crt-static") {
        // At a fixed address, the loader need not write to each page that holds pointers.
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
