//! Compiles the C++ half of the bridge against LLVM's headers. The host supplies LLVM's symbols.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The sources that only AVR needs.
const FOR_AVR: [&str; 5] = ["clang.cpp", "debug.cpp", "evolution.cpp", "ir.cpp", "virtuals.cpp"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=LLVM_BIN");
    println!("cargo::rerun-if-changed=bridge");
    // With lazy binding, another version of LLVM gets as far as the version check.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,lazy");

    let include = llvm_include_folder()?;
    let version_header = include.join("llvm/Config/llvm-config.h");
    println!("cargo::rerun-if-changed={}", version_header.display());
    let mut build = cc::Build::new();
    build.cpp(true).std("c++17").flag("-isystem").flag(&include);
    build.define("NDEBUG", None).define("LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING", "1");
    // rustc's LLVM has no RTTI. LLVM has no accessors for a pipeline's pass manager or raw edge lists.
    build.flags(["-fno-rtti", "-fno-exceptions", "-fno-access-control", "-fvisibility=hidden"]);

    let has_avr = env::var_os("CARGO_FEATURE_AVR").is_some();
    if has_avr {
        let header = include.join("clang/AST/AST.h");
        fs::metadata(&header).map_err(|error| missing(&header, &error))?;
        build.define("MI_AVR", None);
    }

    let mut files: Vec<PathBuf> =
        fs::read_dir("bridge")?.map(|entry| entry.map(|entry| entry.path())).collect::<Result<_, _>>()?;
    files.retain(|file| has_avr || !FOR_AVR.iter().any(|name| file.ends_with(name)));
    files.sort();
    let with_extension = |wanted: &'static str| {
        files.iter().filter(move |file| file.extension().is_some_and(|extension| extension == wanted))
    };
    let compiler = build.get_compiler();
    let mut shared = DefaultHasher::new();
    (compiler.path(), compiler.args()).hash(&mut shared);
    for header in with_extension("h").chain([&version_header]) {
        fs::read(header).map_err(|error| missing(header, &error))?.hash(&mut shared);
    }
    // LLVM's headers take seconds a file, so an object is named after its inputs and kept.
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for source in with_extension("cpp") {
        let mut inputs = shared.clone();
        fs::read(source)?.hash(&mut inputs);
        let object = out.join(format!("{:016x}.o", inputs.finish()));
        if !object.exists() {
            let partial = out.join("partial.o");
            if !compiler.to_command().arg("-c").arg(source).arg("-o").arg(&partial).status()?.success() {
                return Err(format!("cannot compile {}", source.display()).into());
            }
            // Hosts other than clang must be able to load the library without clang's symbols.
            let weaken = ["--wildcard", "--weaken-symbol=*5clang*"];
            if !Command::new("objcopy").args(weaken).arg(&partial).status()?.success() {
                return Err(format!("objcopy cannot edit the object of {}", source.display()).into());
            }
            fs::rename(partial, &object)?;
        }
        build.object(object);
    }
    Ok(build.try_compile("mi_bridge")?)
}

fn llvm_include_folder() -> Result<PathBuf, Box<dyn Error>> {
    let folder = env::var_os("LLVM_BIN").map_or_else(|| "/usr/lib/llvm-22/bin".into(), PathBuf::from);
    let config = folder.join("llvm-config");
    let output =
        Command::new(&config).arg("--includedir").output().map_err(|error| missing(&config, &error))?;
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

fn missing(path: &Path, error: &std::io::Error) -> String {
    format!(
        "{}: {error}. Install llvm-22-dev and libclang-22-dev, or set LLVM_BIN to LLVM 22's bin folder",
        path.display()
    )
}
