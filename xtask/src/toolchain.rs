//! `cargo xtask toolchain` and `cargo xtask dist`: the folder that stands in for avr-gcc, and an archive of it.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::plugin;
use crate::tools::target_dir;

/// How to build the toolchain.
#[derive(clap::Args, Default)]
#[group(id = "toolchain")]
pub struct Options {
    /// Use the dev profile, which builds sooner and compiles more slowly.
    #[arg(long)]
    dev: bool,
}

/// Builds the toolchain, prints how to put it on `PATH`, and returns its folder.
pub fn build(shell: &Shell, options: &Options) -> Result<PathBuf> {
    let (cargo, folder) = (env!("CARGO"), target_dir().join("toolchain"));
    let library = plugin::build(shell, &plugin::Options::for_all_targets(options.dev))?;
    let profile = (!options.dev).then_some("--release");
    cmd!(shell, "{cargo} run --quiet {profile...} --package mi-cc -- {folder} --plugin {library}")
        .quiet()
        .run()?;
    Ok(folder)
}

/// Packs the toolchain, with its licence and its page of the manual.
pub fn pack(shell: &Shell, options: &Options) -> Result<PathBuf> {
    let (folder, target) = (build(shell, options)?, target_dir());
    shell.copy_file("LICENSE", &folder)?;
    shell.copy_file("docs/toolchain.md", folder.join("README.md"))?;
    let name = format!("mi-avr-{}-{}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let (archive, rename) =
        (target.join(format!("{name}.tar.gz")), format!("--transform=s,^toolchain,{name},S"));
    cmd!(shell, "tar -czf {archive} -C {target} {rename} toolchain").quiet().run()?;
    println!("Made {}", archive.display());
    Ok(archive)
}
