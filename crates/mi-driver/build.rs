//! Links the binary so that it starts sooner. Unlike flags in Cargo's configuration, this reaches `cargo install`.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// Puts the functions of a typical run together, where they take few page faults.
const LINK_ORDER: &str = "src/generated/link_order.ld";

/// Each shared library that rustc asks for, with the archives that take its place.
const LIBRARIES: [(&str, &str); 7] = [
    ("c", "libc.a libgcc_eh.a libgcc.a"),
    ("dl", "libdl.a"),
    ("gcc_s", "libgcc_eh.a"),
    ("m", "libm.a"),
    ("pthread", "libpthread.a"),
    ("rt", "librt.a"),
    ("util", "libutil.a"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={LINK_ORDER}");
    let setting = |name: &str| env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("OS") != "linux" || setting("ENV") != "gnu" || setting("FEATURE").contains("crt-static") {
        return Ok(());
    }
    // At a fixed address, the loader need not write to each page that holds pointers.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // A build script cannot ask for `crt-static`, but the linker finds these scripts before the real libraries.
    let folder = env::var("OUT_DIR")?;
    for (name, archives) in LIBRARIES {
        fs::write(format!("{folder}/lib{name}.so"), format!("GROUP({archives})"))?;
    }
    let mut wishes = vec![vec!["-static".to_owned(), format!("-L{folder}")]];
    if env::var("PROFILE")? == "release" {
        wishes.push(vec![format!("-T{}/{LINK_ORDER}", env::var("CARGO_MANIFEST_DIR")?)]);
    }
    for words in wishes {
        if runs_with(&words, Path::new(&folder))? {
            for word in words {
                println!("cargo::rustc-link-arg-bins={word}");
            }
        }
    }
    Ok(())
}

/// Whether a program that is linked with `words` runs here. Not all systems have a static C library, nor do all linkers take scripts.
fn runs_with(words: &[String], folder: &Path) -> Result<bool, Box<dyn Error>> {
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    fs::write(&source, "fn main() { std::thread::spawn(|| {}).join().unwrap() }")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(&source).arg("-o").arg(&program).args(["--target", &env::var("TARGET")?, "-Clink-arg=-no-pie"]);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(words.iter().map(|word| format!("-Clink-arg={word}")));
    Ok(rustc.output()?.status.success()
        && Command::new(program).output().is_ok_and(|run| run.status.success()))
}
