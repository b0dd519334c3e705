//! `cargo xtask plugin`: builds the shared library that clang, llc, lld and rustc load.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// How to build the plug-in.
#[derive(clap::Args)]
#[group(id = "build")]
pub struct Options {
    /// Use the dev profile, which builds sooner and runs more slowly.
    #[arg(long)]
    dev: bool,
    /// Include only these targets [default: all].
    #[arg(long, value_delimiter = ',', value_parser = ["aarch64", "arm", "avr", "x86"])]
    features: Vec<String>,
}

impl Options {
    pub fn for_all_targets(dev: bool) -> Self {
        Self { dev, features: Vec::new() }
    }
}

/// Builds the library and returns its path.
pub fn build(shell: &Shell, options: &Options) -> Result<PathBuf> {
    // Cargo only applies link-time optimisation when no `rlib` is built beside the `cdylib`.
    let task: &[&str] = if options.dev { &["build"] } else { &["rustc", "--release", "--crate-type=cdylib"] };
    let mut features: Vec<String> =
        options.features.iter().map(|name| format!("--features={name}")).collect();
    if !features.is_empty() {
        features.push("--no-default-features".to_owned());
    }
    let cargo = env!("CARGO");
    let messages = cmd!(
        shell,
        "{cargo} {task...} --package mi-plugin {features...} --message-format=json-render-diagnostics"
    )
    .quiet()
    .read()?;
    let library = |line: &str| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let mut files = message["filenames"].as_array()?.iter().filter_map(|file| file.as_str());
        files.find(|file| file.ends_with("/libmi_plugin.so")).map(PathBuf::from)
    };
    messages.lines().find_map(library).context("cargo built no libmi_plugin.so")
}

/// Builds the library and says how each host loads it.
pub fn run(shell: &Shell, options: &Options) -> Result<()> {
    let path = build(shell, options)?;
    let library = path.display();
    println!(
        "Built {library}\n\n  \
         clang-22 -fpass-plugin={library} ...\n  \
         llc-22 -load={library} ...\n  \
         ld.lld-22 --load-pass-plugin={library} ...\n  \
         RUSTC_BOOTSTRAP=1 rustc -Zllvm-plugins={library} ...\n\n\
         docs/plugin.md has the settings, and recipes for make, CMake and Cargo."
    );
    Ok(())
}
