//! Compiles, links and runs C programs for each target: in simavr, in QEMU or natively.

use std::fmt;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::{llvm, workspace_root};

/// A CPU with a way to run programs on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Board {
    /// An ATmega1284P in simavr.
    Avr,
    /// A Cortex-M55 in qemu-system-arm.
    M55,
    /// AArch64 Linux in qemu-user.
    AArch64,
    /// x86-64 Linux, natively.
    X86,
}

/// What a program did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Execution {
    /// What it printed.
    pub output: String,
    /// On AVR, the cycles that it took, without those spent printing.
    pub cycles: Option<u64>,
}

const M55_LIBRARIES: &str = "thumb/v8.1-m.main+mve/hard";

fn runtime(file: &str) -> PathBuf {
    workspace_root().join("tests/runtime").join(file)
}

/// Runs `command`. Fails with its error output.
pub fn checked(command: &mut Command) -> Result<Output, String> {
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("{command:?}: {error}"))?;
    if output.status.success() {
        return Ok(output);
    }
    Err(format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)))
}

/// A command that starts the program in its next argument, and gives it `seconds` of CPU time.
fn limited(seconds: u32) -> Command {
    let mut command = Command::new("timeout");
    // A program that hangs may do so without using any.
    command.arg((10 * seconds + 20).to_string()).args(["setpriv", "--pdeathsig=KILL"]);
    command.args(["prlimit", "--core=0", &format!("--cpu={seconds}")]);
    command
}

/// Runs `image` on an AVR with `seconds` of CPU time, and returns simavr's log, which has the UART's lines.
pub fn simavr(device: &str, image: &Path, seconds: u32) -> Result<String, String> {
    let simulate = || -> io::Result<(String, bool)> {
        let (reader, writer) = io::pipe()?;
        let mut child = limited(seconds)
            .args(["stdbuf", "-oL", "simavr", "-f", "16000000", "-m", device])
            .arg(image)
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .spawn()?;
        let mut log = String::new();
        for line in BufReader::new(reader).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned() + "\n";
            // After a crash, simavr would wait for a debugger.
            if line.starts_with("avr_gdb_init") {
                child.kill()?;
            }
            log += &line;
        }
        Ok((log, child.wait()?.success()))
    };
    match simulate().map_err(|error| format!("simavr: {error}"))? {
        (log, true) if !log.contains("avr_gdb_init") => Ok(log),
        _ => Err(format!("{} crashed or did not finish in simavr", image.display())),
    }
}

impl Board {
    /// Every board.
    pub const ALL: [Self; 4] = [Self::Avr, Self::M55, Self::AArch64, Self::X86];

    /// Its name on command lines.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avr => "avr",
            Self::M55 => "m55",
            Self::AArch64 => "aarch64",
            Self::X86 => "x86",
        }
    }

    /// clang, set up for this board.
    pub fn clang(self) -> Command {
        let flags = match self {
            Self::Avr => "--target=avr -mmcu=atmega1284p -nostdlibinc -isystem /usr/lib/avr/include",
            Self::M55 => "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -isystem /usr/include/newlib",
            Self::AArch64 => "--target=aarch64-linux-gnu",
            Self::X86 => "--target=x86_64-linux-gnu",
        };
        let mut clang = llvm("clang");
        clang.args(flags.split(' ')).arg("-w").arg("-I").arg(runtime("include"));
        clang
    }

    /// A command that links the objects in its next arguments with the start-up code and the C library.
    ///
    /// The start-up code is compiled into `folder` once, without the plug-in.
    pub fn linker(self, folder: &Path) -> Result<Command, String> {
        let start = folder.join(format!("start.{}.o", self.name()));
        let compile_start = |compiler: &mut Command, source: &str| {
            if !start.exists() {
                checked(compiler.args(["-Os", "-c", "-o"]).arg(&start).arg(runtime(source)))?;
            }
            Ok::<&Path, String>(&start)
        };
        let mut linker = self.clang();
        match self {
            Self::Avr => {
                let start = compile_start(Command::new("avr-gcc").arg("-mmcu=atmega1284p"), "avr.c")?;
                linker = Command::new("avr-gcc");
                linker.args(["-mmcu=atmega1284p", "-Wl,--wrap=exit"]).arg(start)
            }
            Self::M55 => {
                let libgcc =
                    ["-march=armv8.1-m.main+mve", "-mfloat-abi=hard", "-mthumb", "-print-libgcc-file-name"];
                let libgcc = checked(Command::new("arm-none-eabi-gcc").args(libgcc))?.stdout;
                linker.args(["-nostdlib", "-fuse-ld=lld", "-Wl,--gc-sections", "-T"]).arg(runtime("m55.ld"));
                linker.arg(compile_start(&mut self.clang(), "m55.c")?);
                linker.arg(format!("-L/usr/lib/arm-none-eabi/newlib/{M55_LIBRARIES}")).args(["-lc", "-lm"]);
                linker.arg(String::from_utf8_lossy(&libgcc).trim())
            }
            Self::AArch64 => linker.args(["--driver-mode=g++", "-fuse-ld=lld", "-static"]),
            Self::X86 => linker.args(["--driver-mode=g++", "-fuse-ld=lld"]),
        };
        Ok(linker)
    }

    /// Links `object` to an image beside it, and runs that.
    pub fn link_and_run(self, object: &Path, seconds: u32) -> Result<Execution, String> {
        let image = object.with_extension("elf");
        let mut linker = self.linker(object.parent().unwrap_or(Path::new(".")))?;
        checked(linker.arg(object).arg("-lm").arg("-o").arg(&image))?;
        self.run(&image, seconds)
    }

    /// Runs `image` with `seconds` of CPU time. It fails unless it exits with 0.
    pub fn run(self, image: &Path, seconds: u32) -> Result<Execution, String> {
        let simulator = match self {
            Self::Avr => return read_uart(&simavr("atmega1284p", image, seconds)?),
            Self::M55 => {
                "qemu-system-arm -M mps3-an547 -display none -monitor none -serial none -nic none \
                 -chardev stdio,id=out -semihosting-config enable=on,chardev=out -kernel"
            }
            Self::AArch64 => "qemu-aarch64 -cpu max",
            Self::X86 => "",
        };
        let stdout = checked(limited(seconds).args(simulator.split_whitespace()).arg(image))?.stdout;
        Ok(Execution { output: String::from_utf8_lossy(&stdout).into_owned(), cycles: None })
    }
}

/// Decodes what `runtime/avr.c` sends: `@hh` for each byte, ending in the exit status and the cycle count.
pub fn read_uart(log: &str) -> Result<Execution, String> {
    let byte = |piece: &str| u8::from_str_radix(piece.get(..2)?, 16).ok();
    let text: String = log.split('@').skip(1).filter_map(byte).map(char::from).collect();
    match text.rsplit_once("[cycles ") {
        Some((output, cycles)) if !output.contains("[exit ") => Ok(Execution {
            output: output.to_owned(),
            cycles: cycles.trim_end_matches([']', '\n']).parse().ok(),
        }),
        _ => Err(format!("the program did not exit with 0; it printed {text:?}")),
    }
}

impl fmt::Display for Board {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.name())
    }
}
