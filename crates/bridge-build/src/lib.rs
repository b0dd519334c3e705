//! Compiles C++ against LLVM's headers, for the build scripts of `mi-plugin` and `mi-clang`.

use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

/// What a build script returns.
pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The headers that every bridge may include.
const SHARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include");

/// What LLVM 22's `llvm-config` prints for `arguments`.
pub fn llvm_config(arguments: &str) -> Result<String> {
    println!("cargo::rerun-if-env-changed=LLVM_BIN");
    let folder = env::var_os("LLVM_BIN").map_or_else(|| "/usr/lib/llvm-22/bin".into(), PathBuf::from);
    let config = folder.join("llvm-config");
    let output = Command::new(&config)
        .args(arguments.split(' '))
        .output()
        .map_err(|error| missing(&config, &error))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// The files in `folder` that have `extension`, by name.
pub fn files(folder: impl AsRef<Path>, extension: &str) -> Result<Vec<PathBuf>> {
    println!("cargo::rerun-if-changed={}", folder.as_ref().display());
    let mut files: Vec<PathBuf> = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.push(entry?.path());
    }
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

/// Runs `command`, which prints its own errors.
pub fn run(command: &mut Command) -> Result<()> {
    if command.status()?.success() {
        Ok(())
    } else {
        Err(format!("{} has failed", command.get_program().display()).into())
    }
}

/// The C++ in a crate's folder `bridge`.
pub struct Bridge {
    /// The compiler and its options.
    pub build: cc::Build,
    include: PathBuf,
}

impl Bridge {
    /// Finds LLVM's headers.
    pub fn new() -> Result<Self> {
        let include = PathBuf::from(llvm_config("--includedir")?);
        let mut build = cc::Build::new();
        build.cpp(true).std("c++17").flag("-isystem").flag(&include);
        build.define("NDEBUG", None).define("LLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING", "1");
        // rustc's LLVM has no RTTI. LLVM has no accessors for a pipeline's pass manager or raw edge lists.
        build.flags(["-fno-rtti", "-fno-exceptions", "-fno-access-control", "-fvisibility=hidden"]);
        Ok(Self { build, include })
    }

    /// Fails, and says what to install, unless clang's headers are there too.
    pub fn require_clang(&self) -> Result<()> {
        let header = self.include.join("clang/AST/AST.h");
        Ok(fs::metadata(&header).map(drop).map_err(|error| missing(&header, &error))?)
    }

    /// Makes the library `name` of `sources`. `edit` gets each new object.
    pub fn compile(
        mut self,
        name: &str,
        sources: &[PathBuf],
        edit: impl Fn(&Path) -> Result<()> + Sync,
    ) -> Result<()> {
        let compiler = self.build.get_compiler();
        let version = self.include.join("llvm/Config/llvm-config.h");
        println!("cargo::rerun-if-changed={}", version.display());
        let mut shared = DefaultHasher::new();
        (compiler.path(), compiler.args()).hash(&mut shared);
        for header in files(Path::new(SHARED).join("mi"), "h")?.iter().chain([&version]) {
            fs::read(header).map_err(|error| missing(header, &error))?.hash(&mut shared);
        }
        // LLVM's headers take seconds a file, so an object is named after its inputs and kept.
        // Cargo gives check, clippy and test an `OUT_DIR` each. With `MI_OBJECTS` they share one folder.
        let folder = PathBuf::from(env::var("MI_OBJECTS").or_else(|_| env::var("OUT_DIR"))?);
        fs::create_dir_all(&folder)?;
        let mut stale: Vec<(&PathBuf, PathBuf)> = Vec::new();
        for source in sources {
            let mut inputs = shared.clone();
            hash_with_headers(source, &mut inputs)?;
            let object = folder.join(format!("{:016x}.o", inputs.finish()));
            self.build.object(&object);
            if !object.exists() {
                stale.push((source, object));
            }
        }
        let jobs = ThreadPoolBuilder::new().num_threads(env::var("NUM_JOBS")?.parse()?).build()?;
        jobs.install(|| {
            stale.par_iter().with_max_len(1).try_for_each(|(source, object)| -> Result<()> {
                let partial = object.with_extension(format!("{}.o", process::id()));
                run(compiler.to_command().args(["-I", SHARED, "-c"]).arg(source).arg("-o").arg(&partial))?;
                edit(&partial)?;
                Ok(fs::rename(partial, object)?)
            })
        })?;
        Ok(self.build.try_compile(name)?)
    }
}

/// Hashes `source` and the headers beside it that it includes.
fn hash_with_headers(source: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    let text = fs::read_to_string(source)?;
    text.hash(hasher);
    for name in text.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"')) {
        if !name.contains('/') {
            hash_with_headers(&source.with_file_name(name), hasher)?;
        }
    }
    Ok(())
}

fn missing(path: &Path, error: &std::io::Error) -> String {
    format!(
        "{}: {error}. Install llvm-22-dev and libclang-22-dev, or set LLVM_BIN to LLVM 22's bin folder",
        path.display()
    )
}
