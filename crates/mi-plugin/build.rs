//! Compiles the C++ half of the bridge against LLVM's headers. The host supplies LLVM's symbols.

use std::env;
use std::process::Command;

use mi_bridge_build::{Bridge, Result, files, run};

fn main() -> Result<()> {
    // With lazy binding, another version of LLVM gets as far as the version check.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,lazy");

    let mut bridge = Bridge::new()?;
    let mut sources = files("bridge", "cpp")?;
    if env::var_os("CARGO_FEATURE_AVR").is_some() {
        bridge.require_clang()?;
        bridge.build.define("MI_AVR", None);
        sources.extend(files("bridge/avr", "cpp")?);
    }
    // Hosts other than clang must be able to load the library without clang's symbols.
    bridge.compile("mi_bridge", &sources, |object| {
        run(Command::new("objcopy").args(["--wildcard", "--weaken-symbol=*5clang*"]).arg(object))
    })
}
