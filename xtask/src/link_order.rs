//! `cargo xtask gen-link-order`: lists the functions of clang and LLVM that a build runs, for the linker to put together.
//!
//! They are a fifth of `mi-cc`'s code. Spread over all of it, they cost each compilation 500 more page faults.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::setup;
use crate::toolchain;
use crate::tools::{target_dir, workspace_root};

const LIST: &str = "crates/mi-cc/src/generated/link_order.txt";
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

pub fn generate(shell: &Shell) -> Result<()> {
    setup::install(shell, "valgrind arduino-core-avr")?;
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
        for name in functions_run_by(shell, &compiler, &format!("{options} {command}"))? {
            if seen.insert(name.clone()) {
                list.extend([&name, "\n"]);
            }
        }
    }
    Ok(shell.write_file(workspace_root().join(LIST), list)?)
}

/// The functions of `compiler` that run with these `words`, but for those in Rust, whose names change with each build.
fn functions_run_by(shell: &Shell, compiler: &Path, words: &str) -> Result<BTreeSet<String>> {
    let words = words.split(' ');
    let profiler =
        "--quiet --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=profile"
            .split(' ');
    cmd!(shell, "valgrind {profiler...} {compiler} {words...}").quiet().run()?;
    let (mut names, mut is_ours) = (BTreeSet::<String>::new(), false);
    for line in shell.read_file("profile")?.lines() {
        if let Some(object) = line.strip_prefix("ob=") {
            is_ours = object.ends_with("/mi-cc");
        } else if let Some(name) = line.strip_prefix("fn=").filter(|name| is_ours && is_cxx(name)) {
            // A mark follows the name of a function that calls itself.
            names.extend(name.split('\'').next().map(str::to_owned));
        }
    }
    Ok(names)
}

/// Rust's names start alike, but have a hash of 16 digits.
fn is_cxx(name: &str) -> bool {
    let is_hash = |text: &str| text.get(..16).is_some_and(|hash| u64::from_str_radix(hash, 16).is_ok());
    name.starts_with("_Z") && !name.rsplit_once("17h").is_some_and(|(_, rest)| is_hash(rest))
}
