//! Flash, RAM and cycles are exact, so `tests/programs/costs.txt` holds them for a few programs.
//!
//! They include the start-up code and the printing of Debian's avr-libc. With `BLESS=1` the file is written instead.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use mi_tests::firmware::{self, Compiler};
use mi_tests::run;

use crate::{program, scratch, toolchain};

const DEVICE: &str = "atmega1284p";

#[test]
#[ignore = "needs LLVM 22, avr-gcc and simavr"]
fn are_those_on_file() {
    let mut table = "program      level  flash   RAM   cycles\n".to_owned();
    for name in ["motor.c", "whole/bus.c", "whole/hash.c"] {
        for level in ["-O2", "-Os", "-Oz"] {
            let (folder, compiler) = (scratch(), Compiler::Toolchain(toolchain()));
            let flags = format!("{level} -std=gnu11 -flto -mrelax -Wl,--gc-sections");
            let object =
                compiler.compile(DEVICE, &flags, &program(name), &folder.path().join("a.o")).unwrap();
            let image = compiler.link(DEVICE, &flags, &[object]).unwrap();
            let sizes = run(Command::new("avr-size").arg(&image), "").success();
            let sizes: Vec<u64> = sizes.split_whitespace().filter_map(|word| word.parse().ok()).collect();
            let cycles = firmware::run(DEVICE, &image, 60).unwrap().cycles.unwrap();
            writeln!(
                table,
                "{name:12} {level:5} {:6} {:5} {cycles:8}",
                sizes[0] + sizes[1],
                sizes[1] + sizes[2]
            )
            .unwrap();
        }
    }
    if std::env::var_os("BLESS").is_some() {
        fs::write(program("costs.txt"), &table).unwrap();
    }
    assert_eq!(table, fs::read_to_string(program("costs.txt")).unwrap());
}
