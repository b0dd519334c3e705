//! The tools for linked AVR programs, on builds by avr-gcc.

mod compare;
mod decoder;
mod simulator;
mod stack;

use std::fs;
use std::path::PathBuf;

use avr_image::Image;
use mi_tests::firmware::Compiler;
use mi_tests::run;
use tempfile::TempDir;

/// A linked program, which goes with its folder.
struct Program {
    path: PathBuf,
    _folder: TempDir,
}

impl Program {
    fn build(device: &str, flags: &str, source: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let headers = "#include <avr/eeprom.h>\n#include <avr/interrupt.h>\n#line 1\n";
        fs::write(folder.path().join("main.c"), format!("{headers}{source}")).unwrap();
        let mut gcc = Compiler::Gcc.command(device);
        gcc.current_dir(&folder)
            .args("-w -Os -gdwarf-2 main.c -o main.elf".split(' '))
            .args(flags.split_whitespace());
        run(&mut gcc, "").success();
        Self { path: folder.path().join("main.elf"), _folder: folder }
    }

    fn image(&self) -> Image {
        Image::read(&fs::read(&self.path).unwrap()).unwrap()
    }
}
