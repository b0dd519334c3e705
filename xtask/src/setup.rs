//! `cargo xtask setup`: installs the outside tools of the tests and benchmarks from Debian's packages,
//! and Rust's library sources.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools::Tool;

/// The sources of `core`, which Rust on AVR is built from. The path is in the workspace.
pub const RUST_SOURCES: &str = "target/rust-src/lib/rustlib/src/rust/library";

/// What building and using the toolchain takes.
pub const TOOLCHAIN: &str =
    "llvm-22 llvm-22-dev clang-22 libclang-22-dev zlib1g-dev libzstd-dev g++ gcc-avr binutils-avr avr-libc";

const PACKAGES: &[&str] = &[
    TOOLCHAIN,
    "llvm-22-tools lld-22",
    // The checker's solver, and random programs.
    "z3 csmith libcsmith-dev",
    // AVR.
    "simavr gdb-avr",
    // Cortex-M55.
    "qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi libnewlib-dev",
    // AArch64.
    "qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross libstdc++-12-dev-arm64-cross",
    // The manual's recipes.
    "make cmake arduino-builder arduino-core-avr",
    // An older LLVM whose MIR is read too, and a browser for the viewer.
    "llvm-19 clang-19 chromium",
    // The benchmark's inputs, and its measure of memory.
    "libstb-dev libxxhash-dev time",
];

pub fn run(shell: &Shell) -> Result<()> {
    install(shell, &PACKAGES.join(" "))?;
    install_rust_sources(shell)?;
    println!("All tools are installed.");
    Ok(())
}

/// Installs those of `packages` that are missing, through `sudo` unless run by root.
pub fn install(shell: &Shell, packages: &str) -> Result<()> {
    let installed =
        cmd!(shell, "dpkg-query --show --showformat").arg("${Package} ${db:Status-Status}\n").quiet().read();
    let installed =
        installed.with_context(|| format!("this needs Debian; elsewhere, install: {packages}"))?;
    let is_missing =
        |package: &&str| !installed.lines().any(|line| line.split_once(' ') == Some((package, "installed")));
    let missing: Vec<&str> = packages.split(' ').filter(is_missing).collect();
    if !missing.is_empty() {
        let runner = if cmd!(shell, "id -u").quiet().read()? == "0" { "env" } else { "sudo" };
        cmd!(shell, "{runner} apt-get update").run()?;
        cmd!(
            shell,
            "{runner} DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {missing...}"
        )
        .run()?;
    }
    Ok(())
}

/// Takes conda-forge's copy where there is micromamba, which leaves the toolchain alone, and else rustup's.
fn install_rust_sources(shell: &Shell) -> Result<()> {
    if shell.path_exists(RUST_SOURCES) {
        return Ok(());
    }
    let prefix = shell.create_dir("target")?.join("rust-src");
    shell.remove_path(&prefix)?;
    if Tool::Program("micromamba").is_present() {
        let version = cmd!(shell, "rustc --version").quiet().read()?;
        let version = version.split(' ').nth(1).context("rustc names no version")?;
        cmd!(shell, "micromamba create -q -y --no-deps -p {prefix} -c conda-forge rust-src={version}")
            .run()?;
    } else {
        cmd!(shell, "rustup component add rust-src").run()?;
        let toolchain = cmd!(shell, "rustc --print sysroot").quiet().read()?;
        cmd!(shell, "ln -s {toolchain} {prefix}").run()?;
    }
    Ok(())
}
