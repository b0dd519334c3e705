//! The command `mi-cc` itself. It makes a toolchain, which works wherever it is moved, and wires one into Arduino.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use clap::Parser;

use crate::tools::replace;
use crate::{BINUTILS, COMPARER, COMPILERS, DEBUGGER, arduino, tools};

/// The place of the plug-in for GNU's linker, in a toolchain's folder.
pub const RELAY: &str = "lib/relay.so";
/// The place of the headers that come before the real compiler's.
pub const HEADERS: &str = "include";
/// The place of the script by which gdb finds its way through shared prologues.
pub const UNWINDER: &str = "unwinder.py";

/// The files of a toolchain, besides its programs.
const FILES: [(&str, &[u8]); 5] = [
    (UNWINDER, include_bytes!("../share/unwinder.py")),
    (RELAY, mi_clang::relay::LIBRARY),
    ("include/float.h", include_bytes!("../share/include/float.h")),
    ("include/stdatomic.h", include_bytes!("../share/include/stdatomic.h")),
    ("platformio.py", include_bytes!("../share/platformio.py")),
];

/// Makes a toolchain that stands in for avr-gcc. Put its `bin` before the real avr-gcc on PATH.
#[derive(Parser)]
#[command(
    version,
    after_help = "`mi-cc --for COMPILER ARGUMENTS...` stands in for one avr-gcc or avr-g++, by its name or path."
)]
#[group(required = true, multiple = false)]
struct Options {
    /// Where the toolchain goes.
    folder: Option<PathBuf>,
    /// Make Arduino build with this toolchain [default: each AVR platform of the Boards Manager].
    #[arg(long, value_name = "PLATFORM", num_args = 0..)]
    arduino: Option<Vec<PathBuf>>,
    /// Make Arduino build with its own compiler again.
    #[arg(long, value_name = "PLATFORM", num_args = 0..)]
    remove_arduino: Option<Vec<PathBuf>>,
}

pub fn run() -> Result<()> {
    let Options { folder, arduino, remove_arduino } = Options::parse();
    if let Some(folder) = folder {
        return install(&folder);
    }
    let launcher = arduino
        .is_some()
        .then(|| tools::installed(RELAY).and_then(|_| tools::installed("bin/mi-cc")))
        .transpose()?;
    let named = arduino.or(remove_arduino).filter(|platforms| !platforms.is_empty());
    for platform in named.map_or_else(arduino::installed, Ok)? {
        arduino::wire(&platform, launcher.as_deref().map(Path::new))?;
        println!(
            "{} builds with {}",
            platform.display(),
            if launcher.is_some() { "mi-cc" } else { "its own compiler" }
        );
    }
    Ok(())
}

fn install(folder: &Path) -> Result<()> {
    let bin = folder.join("bin");
    for (name, bytes) in FILES {
        replace(&folder.join(name), |path| fs::write(path, bytes))?;
    }
    replace(&bin.join("mi-cc"), |path| fs::copy(env::current_exe()?, path).map(drop))?;
    for name in COMPILERS.map(|(name, _)| name).into_iter().chain([COMPARER, DEBUGGER]).chain(BINUTILS) {
        replace(&bin.join(name), |path| symlink("mi-cc", path))?;
    }
    println!("export PATH={}:$PATH", shlex::try_quote(&std::path::absolute(bin)?.to_string_lossy())?);
    Ok(())
}
