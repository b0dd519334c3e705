//! With the feature `bundled`, builds the plug-in from the same checkout.

use std::env;
use std::error::Error;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-changed=..");
    let (folder, profile) = (env::var("OUT_DIR")?, env::var("PROFILE")?);
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(
        "rustc --locked --package=mi-plugin --crate-type=cdylib --no-default-features --features=avr"
            .split(' '),
    );
    cargo.args((profile == "release").then_some("--release")).args(["--target-dir", &folder]);
    if !cargo.status()?.success() {
        return Err("the plug-in does not build".into());
    }
    println!("cargo::rustc-env=MI_BUNDLED_PLUGIN={folder}/{profile}/libmi_plugin.so");
    Ok(())
}
