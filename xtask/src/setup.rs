//! `cargo xtask setup`: installs the outside tools of the tests and benchmarks from Debian's packages.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

const PACKAGES: &[&str] = &[
    // LLVM, and a compiler for the table dumper and the plug-in's bridge.
    "llvm-22 llvm-22-dev llvm-22-tools clang-22 lld-22 g++",
    // The checker's solver, and random programs.
    "z3 csmith libcsmith-dev",
    // AVR.
    "simavr gcc-avr binutils-avr avr-libc",
    // Cortex-M55.
    "qemu-system-arm gcc-arm-none-eabi libnewlib-arm-none-eabi libnewlib-dev",
    // AArch64.
    "qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross libstdc++-12-dev-arm64-cross",
    // The benchmark's inputs, and its measure of memory.
    "libstb-dev time",
];

/// Installs the packages that are missing, through `sudo` unless run by root.
pub fn run(shell: &Shell) -> Result<()> {
    let installed =
        cmd!(shell, "dpkg-query --show --showformat").arg("${Package} ${db:Status-Status}\n").quiet().read();
    let installed = installed
        .with_context(|| format!("this needs Debian; elsewhere, install: {}", PACKAGES.join(" ")))?;
    let is_missing =
        |package: &&str| !installed.lines().any(|line| line.split_once(' ') == Some((package, "installed")));
    let missing: Vec<&str> = PACKAGES.iter().flat_map(|group| group.split(' ')).filter(is_missing).collect();
    if !missing.is_empty() {
        let runner = if cmd!(shell, "id -u").quiet().read()? == "0" { "env" } else { "sudo" };
        cmd!(shell, "{runner} apt-get update").run()?;
        cmd!(
            shell,
            "{runner} DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {missing...}"
        )
        .run()?;
    }
    println!("All tools are installed.");
    Ok(())
}
