//! `mi-driver tables`: compiles a small program against the user's LLVM, and keeps what it prints.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use clap::Args;

use crate::failure::Failure;
use crate::{output, targets};

const DUMPER: &str = include_str!("dumper.cpp");

/// Write the opcodes of your own LLVM to a file, for `--tables`
#[derive(Args)]
#[command(
    after_help = "It needs LLVM's headers and libraries. CXX names the compiler, and LDFLAGS adds to the link."
)]
pub struct DumpFlags {
    /// The llvm-config of that LLVM
    #[arg(long, value_name = "PATH", default_value = "llvm-config")]
    llvm_config: PathBuf,
    /// The output file, or - for standard output
    #[arg(short = 'o', value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(flags: &DumpFlags) -> Result<(), Failure> {
    let config = |options: &[&str]| output(Command::new(&flags.llvm_config).args(options));
    let (compile, libraries) = (config(&["--cxxflags"])?, config(&["--libdir"])?);
    let link = config(&["--ldflags", "--libs", "--system-libs", "all-targets"])?;
    let folder =
        tempfile::tempdir().map_err(|error| Failure::new(format!("cannot make a folder: {error}")))?;
    let (source, dumper) = (folder.path().join("dumper.cpp"), folder.path().join("dumper"));
    output::write(Some(&source), DUMPER.as_bytes())?;
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or("c++".into()));
    compiler.args(compile.split_whitespace()).args(["-O0", "-w", "-o"]).args([&dumper, &source]);
    compiler.args(link.split_whitespace()).arg(format!("-Wl,-rpath,{}", libraries.trim()));
    output(compiler.args(std::env::var("LDFLAGS").unwrap_or_default().split_whitespace()))?;
    let names = targets::ENABLED.iter().flat_map(|target| [target.name(), target.default_triple()]);
    output::write(flags.output.as_deref(), output(Command::new(dumper).args(names))?.as_bytes())
}

fn output(command: &mut Command) -> Result<String, Failure> {
    let program = command.get_program().to_string_lossy().into_owned();
    let outcome = command.stdin(Stdio::null()).output();
    let outcome = outcome.map_err(|error| Failure::new(format!("cannot start {program}: {error}")))?;
    if !outcome.status.success() {
        let complaint = String::from_utf8_lossy(&outcome.stderr);
        let lines: Vec<&str> = complaint.lines().take(12).collect();
        return Err(Failure::new(format!("{program} failed ({}):\n{}", outcome.status, lines.join("\n"))));
    }
    Ok(String::from_utf8_lossy(&outcome.stdout).into_owned())
}
