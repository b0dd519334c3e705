//! `cargo xtask toolchain`, `example` and `dist`: the folder that stands in for avr-gcc, its first use, and its archive.

use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::target_dir;
use crate::{plugin, setup};

/// How to build the toolchain.
#[derive(clap::Args, Default)]
#[group(id = "toolchain")]
pub struct Options {
    /// Use the dev profile, which builds sooner and compiles more slowly.
    #[arg(long)]
    pub dev: bool,
}

/// Builds the toolchain with the plug-in in its `lib`, prints how to put it on `PATH`, and returns its folder.
pub fn build(shell: &Shell, options: &Options) -> Result<PathBuf> {
    let folder = target_dir().join("toolchain");
    let library = plugin::build(shell, &plugin::Options::for_all_targets(options.dev))?;
    shell.copy_file(library, shell.create_dir(folder.join("lib"))?)?;
    println!("{}", install(shell, &folder, options.dev)?);
    Ok(folder)
}

/// Makes a toolchain in `folder`, and returns the line that puts it on `PATH`.
pub fn install(shell: &Shell, folder: &Path, dev: bool) -> Result<String> {
    let (cargo, profile) = (env!("CARGO"), (!dev).then_some("--profile=compiler"));
    Ok(cmd!(shell, "{cargo} run --quiet {profile...} --package mi-cc -- {folder}").quiet().read()?)
}

/// Goes from a fresh checkout to a hex file.
pub fn example(shell: &Shell, options: &Options) -> Result<()> {
    setup::install(shell, setup::TOOLCHAIN)?;
    let bin = build(shell, options)?.join("bin");
    let (image, hex) = (target_dir().join("blink.elf"), target_dir().join("blink.hex"));
    let flags = "-mmcu=atmega328p -DF_CPU=16000000 -Os -flto --print-memory-usage".split(' ');
    cmd!(shell, "{bin}/avr-gcc {flags...} docs/examples/blink.c -o {image}").run()?;
    Ok(cmd!(shell, "{bin}/avr-objcopy -O ihex {image} {hex}").run()?)
}

/// Packs the toolchain, with its licence and its page of the manual.
pub fn pack(shell: &Shell, options: &Options) -> Result<PathBuf> {
    let (folder, target) = (build(shell, options)?, target_dir());
    shell.copy_file("LICENSE", &folder)?;
    shell.copy_file("docs/toolchain.md", folder.join("README.md"))?;
    for page in ["toolchain", "avr-gcc", "avr-compare", "plugin"] {
        shell.copy_file(format!("docs/{page}.md"), &folder)?;
    }
    let version = cmd!(shell, "{folder}/bin/mi-cc --version").quiet().read()?;
    cmd!(shell, "strip {folder}/bin/mi-cc").quiet().run()?;
    let name = format!("mi-avr-{}-{}", version.trim_start_matches("mi-cc "), std::env::consts::ARCH);
    let (archive, rename) =
        (target.join(format!("{name}.tar.gz")), format!("--transform=s,^toolchain,{name},S"));
    cmd!(shell, "tar -czf {archive} -C {target} {rename} toolchain").quiet().run()?;
    println!("Made {}", archive.display());
    Ok(archive)
}
