//! `cargo xtask test-install`: the routes by which strangers get the code, each from the last commit.
//!
//! All builds are unoptimised and share one folder, which keeps this to a few minutes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::toolchain;
use crate::tools::{target_dir, workspace_root};

const TARGET_CRATES: [&str; 4] = ["target-avr", "target-arm", "target-aarch64", "target-x86"];

pub fn run(shell: &Shell) -> Result<()> {
    let (cargo, root, scratch) = (env!("CARGO"), workspace_root(), shell.create_temp_dir()?);
    let (clone, home) = (scratch.path().join("clone"), scratch.path().join("home"));
    let archive = toolchain::pack(shell, &toolchain::Options { dev: true })?;
    cmd!(shell, "git clone --quiet {root} {clone}").run()?;
    cmd!(shell, "git -C {clone} checkout --quiet -B main").run()?;
    let url = format!("file://{}", clone.display());
    shell.change_dir(scratch.path());
    shell.set_var("CARGO_TARGET_DIR", target_dir().join("install"));
    shell.set_var("CARGO_PROFILE_DEV_OPT_LEVEL", "0");
    shell.set_var("CARGO_PROFILE_DEV_DEBUG", "false");
    let install = || cmd!(shell, "{cargo} install --quiet --debug --force --locked --root {home}");

    install().args(["--git", &url, "mi-driver"]).run()?;
    does_the_main_job(shell, &home, true)?;
    install().args(["--git", &url, "mi-driver", "--no-default-features", "--features=avr"]).run()?;
    does_the_main_job(shell, &home, false)?;

    install().args(["--git", &url, "mi-cc", "--features=bundled"]).run()?;
    cmd!(shell, "{home}/bin/mi-cc installed").run()?;
    builds_firmware(shell, &scratch.path().join("installed"))?;
    let unpacked = shell.create_dir("unpacked")?;
    cmd!(shell, "tar -xzf {archive} --strip-components=1 -C {unpacked}").run()?;
    builds_firmware(shell, &unpacked)?;

    for package in TARGET_CRATES {
        depend_on(shell, &clone, &url, package)?;
    }

    // These depend on a crate that is never published.
    let others = "--workspace --exclude=mi-tests --exclude=xtask".split(' ');
    cmd!(shell, "{cargo} package --quiet {others...} --manifest-path {clone}/Cargo.toml").run()?;
    let mut patches: Vec<String> = Vec::new();
    for archive in shell.read_dir(target_dir().join("install/package"))? {
        let name = archive.file_name().unwrap_or_default().to_string_lossy();
        if let Some((package, _)) = name.strip_suffix(".crate").and_then(|name| name.rsplit_once('-')) {
            let folder = shell.create_dir(format!("packaged/{package}"))?;
            cmd!(shell, "tar -xzf {archive} --strip-components=1 -C {folder}").quiet().run()?;
            patches
                .push(format!("--config=patch.crates-io.{package}.path={:?}", folder.display().to_string()));
        }
    }
    cmd!(
        shell,
        "{cargo} install --quiet --debug --force --root {home} --path packaged/mi-driver {patches...}"
    )
    .run()?;
    does_the_main_job(shell, &home, true)
}

fn builds_firmware(shell: &Shell, toolchain: &Path) -> Result<()> {
    let (source, image) = (workspace_root().join("tests/programs/uno_sum.c"), toolchain.join("sum.elf"));
    cmd!(shell, "{toolchain}/bin/avr-gcc -mmcu=atmega328p -Os -flto {source} -o {image}").run()?;
    let log = mi_test_support::board::simavr("atmega328p", &image, 10).map_err(anyhow::Error::msg)?;
    ensure!(log.contains("sum 338350"), "the firmware printed:\n{log}");
    Ok(())
}

fn does_the_main_job(shell: &Shell, home: &Path, has_all_targets: bool) -> Result<()> {
    let (driver, input) = (home.join("bin/mi-driver"), workspace_root().join("docs/examples/smooth.mir"));
    let output = cmd!(shell, "{driver} -run-pass=avr-expand-pseudo {input}").read()?;
    ensure!(output.contains("ADCRdRr"), "the installed driver did not expand the example:\n{output}");
    let passes = cmd!(shell, "{driver} --list-passes").read()?;
    ensure!(
        passes.contains("arm-mve-vpt-opts") == has_all_targets,
        "the installed driver has these passes:\n{passes}"
    );
    Ok(())
}

/// Runs the example on a crate's front page as a project that depends on that crate alone.
///
/// x86 has no pass of its own, so its example also needs `regalloc-prep`.
fn depend_on(shell: &Shell, clone: &Path, url: &str, package: &str) -> Result<()> {
    let front_page = shell.read_file(clone.join(format!("crates/{package}/src/lib.rs")))?;
    let example =
        front_page.split("//! ```\n").nth(1).with_context(|| format!("{package} has no example"))?;
    let code: String = example
        .lines()
        .map(|line| line.trim_start_matches("//!").trim_start_matches(" #").to_owned() + "\n")
        .collect();
    let needed = [package].into_iter().chain(code.contains("regalloc_prep").then_some("regalloc-prep"));
    let dependencies: String = needed.map(|name| format!("{name} = {{ git = {url:?} }}\n")).collect();
    let manifest = format!("[package]\nname = \"user\"\nedition = \"2024\"\n[dependencies]\n{dependencies}");
    shell.write_file(format!("{package}/Cargo.toml"), manifest)?;
    shell.write_file(
        format!("{package}/src/main.rs"),
        format!("fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{code}}}\n"),
    )?;
    let cargo = env!("CARGO");
    cmd!(shell, "{cargo} run --quiet --manifest-path {package}/Cargo.toml").ignore_stdout().run()?;
    Ok(())
}
