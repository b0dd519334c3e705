//! Compiles the bridge, links clang's and LLVM's archives, and builds the relay that GNU's linker loads.

use std::env;
use std::path::Path;

use mi_bridge_build::{Bridge, Result, files, llvm_config, run};

/// Each comes before those that it uses.
const CLANG: &str = "CodeGen Frontend Driver Options Parse Serialization Sema APINotes Edit AnalysisLifetimeSafety \
    Analysis ASTMatchers AST Lex Basic Support";
const LLVM: &str = "avrcodegen passes linker lto coverage frontenddriver option windowsdriver plugins";

fn main() -> Result<()> {
    let mut bridge = Bridge::new()?;
    bridge.require_clang()?;
    let compiler = bridge.build.get_compiler();
    let relay = Path::new(&env::var("OUT_DIR")?).join("relay.so");
    println!("cargo::rerun-if-changed=bridge");
    run(compiler
        .to_command()
        .args(["-shared", "-s", "-Wl,--as-needed", "bridge/relay/relay.cpp", "-o"])
        .arg(relay))?;
    bridge.build.cpp_link_stdlib(None);
    bridge.compile("mi_clang", &files("bridge", "cpp")?, |_| Ok(()))?;

    // The program that links this crate must pass the script to its linker.
    println!("cargo::metadata=script={}/bridge/constructors.ld", env::var("CARGO_MANIFEST_DIR")?);
    println!("cargo::rustc-link-search=native={}", llvm_config("--libdir")?);
    let llvm = llvm_config(&format!("--link-static --libs {LLVM}"))?;
    let llvm =
        llvm.split(' ').filter_map(|word| word.strip_prefix("-l")).filter(|name| name.starts_with("LLVM"));
    let clang = CLANG.split(' ').map(|name| format!("clang{name}"));
    for name in clang.chain(llvm.chain(["z", "zstd", "stdc++"]).map(str::to_owned)) {
        println!("cargo::rustc-link-lib=static:-bundle={name}");
    }
    Ok(())
}
