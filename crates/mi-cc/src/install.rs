//! `mi-cc FOLDER`: makes a toolchain, which works wherever it is moved.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use clap::Parser;

use crate::tools::PLUGIN;
use crate::{BINUTILS, COMPILERS, LISTER};

#[cfg(feature = "bundled")]
const BUNDLED: Option<&[u8]> = Some(include_bytes!(env!("MI_BUNDLED_PLUGIN")));
#[cfg(not(feature = "bundled"))]
const BUNDLED: Option<&[u8]> = None;

/// Makes a toolchain that stands in for avr-gcc. Put its `bin` before the real avr-gcc on PATH.
#[derive(Parser)]
#[command(version)]
struct Options {
    /// Where the toolchain goes.
    folder: PathBuf,
    /// The plug-in [default: the one that the feature `bundled` has built in].
    #[arg(long)]
    plugin: Option<PathBuf>,
}

pub fn run() -> Result<()> {
    let Options { folder, plugin } = Options::parse();
    let plugin = match plugin {
        Some(path) => fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
        None => BUNDLED
            .context("this build has no plug-in; install it with `--features bundled`, or give `--plugin`")?
            .to_vec(),
    };
    let bin = folder.join("bin");
    replace(&folder.join(PLUGIN), |path| fs::write(path, &plugin))?;
    replace(&bin.join("mi-cc"), |path| fs::copy(env::current_exe()?, path).map(drop))?;
    for name in COMPILERS.map(|(name, _)| name).into_iter().chain([LISTER]).chain(BINUTILS) {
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
