//! Links the program so that it starts quickly.

use std::env;
use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;

/// The functions of clang and LLVM that most compilations run.
const LINK_ORDER: &str = "src/generated/link_order.txt";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={LINK_ORDER}");
    println!("cargo::rustc-link-arg=-T{}", env::var("DEP_MI_CLANG_SCRIPT")?);
    // A fixed address spares the relocation of LLVM's tables, and code that lies together takes few page faults.
    println!("cargo::rustc-link-arg=-no-pie");
    println!("cargo::rustc-link-arg=-Wl,-z,keep-text-section-prefix");
    let order = [
        "-Wl,--no-warn-symbol-ordering".to_owned(),
        "-Xlinker".to_owned(),
        format!("--symbol-ordering-file={}/{LINK_ORDER}", env::var("CARGO_MANIFEST_DIR")?),
    ];
    if links_with(&order)? {
        for word in order {
            println!("cargo::rustc-link-arg={word}");
        }
    }
    Ok(())
}

/// Whether the linker takes `words`. lld, which is Rust's own on x86-64, can order functions; GNU's cannot.
fn links_with(words: &[String]) -> Result<bool, Box<dyn Error>> {
    let source = Path::new(&env::var("OUT_DIR")?).join("probe.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(source.with_extension("")).args(["--target", &env::var("TARGET")?]);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.args(words.iter().map(|word| format!("-Clink-arg={word}"))).output()?.status.success())
}
