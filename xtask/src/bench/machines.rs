//! The code that benchmarks run on: Sean Barrett's stb libraries, from Debian's `libstb-dev`, compiled by clang.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::tools::{llvm, target_dir};

/// A CPU, with the folder of its C headers and the library that is compiled for it.
pub struct Machine {
    pub triple: &'static str,
    pub cpu: &'static str,
    clang: &'static str,
    pub library: &'static str,
}

pub const AVR: Machine = Machine {
    triple: "avr",
    cpu: "atmega2560",
    clang: "-mmcu=atmega2560 -nostdlibinc -isystem /usr/lib/avr/include",
    library: "sprintf",
};
pub const ARM: Machine = Machine {
    triple: "thumbv8.1m.main-none-eabihf",
    cpu: "cortex-m55",
    clang: "-mcpu=cortex-m55 -isystem /usr/include/newlib",
    library: "truetype",
};
pub const AARCH64: Machine =
    Machine { triple: "aarch64-linux-gnu", cpu: "generic", clang: "-fno-pic", library: "image" };
pub const X86: Machine =
    Machine { triple: "x86_64-linux-gnu", cpu: "x86-64", clang: "-fno-pic", library: "image" };
pub const AVX2: Machine = Machine {
    triple: "x86_64-linux-gnu",
    cpu: "x86-64-v3",
    clang: "-fno-pic -march=x86-64-v3",
    library: "dxt",
};

pub const ALL: [&Machine; 5] = [&AARCH64, &X86, &AVX2, &ARM, &AVR];

impl Machine {
    /// The file with the LLVM IR of its library, made once.
    pub fn ir(&self, shell: &Shell) -> Result<PathBuf> {
        let (library, switch) = (self.library, self.library.to_uppercase());
        self.compile(
            shell,
            self.cpu,
            &format!(
                "#include <string.h>\n#define STB_{switch}_IMPLEMENTATION\n#include <stb_{library}.h>\n"
            ),
        )
    }

    /// The file `name.ll` with the LLVM IR of `source`, made once.
    pub fn compile(&self, shell: &Shell, name: &str, source: &str) -> Result<PathBuf> {
        let Self { triple, clang: flags, .. } = self;
        let path = shell.create_dir(target_dir().join("bench"))?.join(format!("{name}.ll"));
        if !path.exists() {
            let (clang, flags) = (llvm("clang"), flags.split(' '));
            let compile = cmd!(
                shell,
                "{clang} --target={triple} {flags...} -I/usr/include/stb -w -O2 -S -emit-llvm -x c - -o {path}"
            );
            compile
                .stdin(source)
                .quiet()
                .run()
                .context("the benchmark needs its tools: run `cargo xtask setup`")?;
        }
        Ok(path)
    }
}
