//! `mi-cc FOLDER`: makes a toolchain, which works wherever it is moved.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Parser;

use crate::{BINUTILS, COMPARER, COMPILERS};

/// The place of the plug-in for GNU's linker, in a toolchain's folder.
pub const RELAY: &str = "lib/relay.so";
/// The place of the headers that come before the real compiler's.
pub const HEADERS: &str = "include";

/// Makes a toolchain that stands in for avr-gcc. Put its `bin` before the real avr-gcc on PATH.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// Where the toolchain goes.
    folder: PathBuf,
}

pub fn run() -> Result<()> {
    let Options { folder } = Options::parse();
    let bin = folder.join("bin");
    replace(&folder.join(RELAY), |path| fs::write(path, mi_clang::relay::LIBRARY))?;
    for (name, text) in [
        ("float.h", include_str!("../include/float.h")),
        ("stdatomic.h", include_str!("../include/stdatomic.h")),
    ] {
        replace(&folder.join(HEADERS).join(name), |path| fs::write(path, text))?;
    }
    replace(&bin.join("mi-cc"), |path| fs::copy(env::current_exe()?, path).map(drop))?;
    for name in COMPILERS.map(|(name, _)| name).into_iter().chain([COMPARER]).chain(BINUTILS) {
        replace(&bin.join(name), |path| symlink("mi-cc", path))?;
    }
    println!("export PATH={}:$PATH", shlex::try_quote(&std::path::absolute(bin)?.to_string_lossy())?);
    Ok(())
}

/// Makes a file under another name first, since a build may be running the old one.
fn replace(path: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let new = path.with_added_extension(std::process::id().to_string());
    let written = fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| make(&new))
        .and_then(|()| fs::rename(&new, path));
    written.with_context(|| format!("cannot write {}", path.display()))
}
