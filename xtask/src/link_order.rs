//! `cargo xtask gen-link-order`: lists the functions that typical runs take, for the linker to put together.
//!
//! In `mi-cc` they are a fifth of the code. Spread over all of it, they cost each compilation 500 more page faults.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex_lite::Regex;
use xshell::{Shell, cmd};

use crate::tools::{target_dir, workspace_root};
use crate::{bench, setup, toolchain};

const DRIVER_SCRIPT: &str = "crates/mi-driver/src/generated/link_order.ld";
const COMPILER_LIST: &str = "crates/mi-cc/src/generated/link_order.txt";
const HEADER: &str = "# Written by `cargo xtask gen-link-order`. The names are those of LLVM 22.\n";

const ARDUINO: &str = "/usr/share/arduino/hardware/arduino/avr";
const OPTIONS: &str = "-mmcu=atmega328p -DF_CPU=16000000L -DDECIMAL_DIG=9 -Os -mrelax -ffunction-sections -w";

/// The files of Arduino's core that [`SKETCH`] needs.
const CORE: &str = "main.cpp abi.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp WString.cpp \
    hooks.c wiring.c wiring_analog.c wiring_digital.c";

const SKETCH: &str = r#"#include <Arduino.h>
void setup() { Serial.begin(9600); pinMode(13, OUTPUT); }
void loop() {
  for (int pin = A0; pin < A4; pin++) Serial.println(String("level ") + analogRead(pin));
  digitalWrite(13, Serial.read() == '1');
  delay(10);
}
"#;

/// Whose order to write.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Program {
    MiCc,
    MiDriver,
}

pub fn generate(shell: &Shell, only: Option<Program>) -> Result<()> {
    setup::install(shell, "valgrind arduino-core-avr")?;
    if only != Some(Program::MiDriver) {
        order_compiler(shell)?;
    }
    if only != Some(Program::MiCc) {
        order_driver(shell)?;
    }
    Ok(())
}

/// Writes a linker script. Unlike a list of names, that can match them without their hashes, which change with each build.
fn order_driver(shell: &Shell) -> Result<()> {
    let (driver, commands) = (bench::release_driver(shell)?, bench::driver_commands(shell)?);
    let folder = shell.create_temp_dir()?;
    let _inside = shell.push_dir(folder.path());
    // For each name, a bit for each command that runs it.
    let mut users: BTreeMap<String, u32> = BTreeMap::new();
    for (index, words) in commands.iter().enumerate() {
        for name in functions_run_by(shell, &driver, words.iter().map(String::as_str))? {
            if let Some(pattern) = without_hashes(&name) {
                *users.entry(pattern).or_default() |= 1 << index;
            }
        }
    }
    let mut names: Vec<(String, u32)> = users.into_iter().collect();
    names.sort_by_key(|&(_, users)| (Reverse(users.count_ones()), users));
    let mut script =
        String::from("/* Written by `cargo xtask gen-link-order`. */\nSECTIONS { .text.hot : {\n");
    for (name, _) in names {
        script += &format!("*(.text.{name} .text.unlikely.{name})\n");
    }
    Ok(shell.write_file(workspace_root().join(DRIVER_SCRIPT), script + "} } INSERT BEFORE .text;\n")?)
}

/// Lists the functions of clang and LLVM.
fn order_compiler(shell: &Shell) -> Result<()> {
    let toolchain = target_dir().join("link-order");
    toolchain::install(shell, &toolchain, true)?;
    let (compiler, folder) = (toolchain.join("bin/avr-gcc"), shell.create_temp_dir()?);
    let _inside = shell.push_dir(folder.path());
    shell.write_file("sketch.cpp", SKETCH)?;
    let options = format!("{OPTIONS} -I{ARDUINO}/cores/arduino -I{ARDUINO}/variants/standard");
    let mut objects: Vec<String> = Vec::new();
    for file in CORE.split(' ') {
        let options = options.split(' ');
        cmd!(shell, "{compiler} {options...} -flto -c {ARDUINO}/cores/arduino/{file} -o {file}.o")
            .quiet()
            .run()?;
        objects.push(format!("{file}.o"));
    }
    // What more kinds of command run comes first, so that each kind stays within a short stretch.
    let commands = [
        format!("-flto -c {ARDUINO}/cores/arduino/wiring.c"),
        "-flto -c sketch.cpp".to_owned(),
        "-c sketch.cpp -o plain.o".to_owned(),
        format!("-flto -Wl,--gc-sections sketch.o {}", objects.join(" ")),
    ];
    let (mut list, mut seen) = (HEADER.to_owned(), HashSet::<String>::new());
    for command in commands {
        for name in functions_run_by(shell, &compiler, format!("{options} {command}").split(' '))? {
            if name.starts_with("_Z") && without_hashes(&name).is_none() && seen.insert(name.clone()) {
                list.extend([&name, "\n"]);
            }
        }
    }
    Ok(shell.write_file(workspace_root().join(COMPILER_LIST), list)?)
}

/// The functions of `program` that run with these `words`.
fn functions_run_by<'w>(
    shell: &Shell,
    program: &Path,
    words: impl Iterator<Item = &'w str>,
) -> Result<BTreeSet<String>> {
    // The profile names the file. It must run by the name of its link, which tells mi-cc what to do.
    let file = program.canonicalize()?;
    let profiler =
        "--quiet --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=profile"
            .split(' ');
    cmd!(shell, "valgrind {profiler...} {program} {words...}").quiet().run()?;
    let (mut names, mut is_ours) = (BTreeSet::<String>::new(), false);
    for line in shell.read_file("profile")?.lines() {
        if let Some(object) = line.strip_prefix("ob=") {
            // Code outside the section `.text`, such as what was put together before, has no object's name.
            is_ours = Path::new(object) == file || object == "???";
        } else if let Some(name) = line.strip_prefix("fn=").filter(|_| is_ours) {
            // A mark follows the name of a function that calls itself.
            names.extend(name.split('\'').next().map(str::to_owned));
        }
    }
    Ok(names)
}

/// A name from Rust, with a `*` for each hash. In the older of its two schemes it looks like one from C++, but for that.
fn without_hashes(name: &str) -> Option<String> {
    static HASH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(17h)[0-9a-f]{16}E.*").expect("a valid pattern"));
    static CRATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(Cs)[0-9A-Za-z]{9,11}_").expect("a valid pattern"));
    let hash = if name.starts_with("_R") { &CRATE } else { &HASH };
    hash.is_match(name).then(|| hash.replace_all(name, "${1}*").into_owned())
}
