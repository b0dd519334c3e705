//! The tests that need outside tools, and what each needs.

use crate::tools::Tool::{self, File, Llvm, Program};

/// Tests that only run where their tools are installed.
pub struct Suite {
    pub name: &'static str,
    pub needs: &'static [Tool],
    /// The arguments of the `cargo` command that runs it.
    pub cargo: &'static str,
}

const LLVM_HEADERS: Tool = File("/usr/include/llvm-22/llvm/CodeGen/MachineFunction.h");

pub const SUITES: &[Suite] = &[
    Suite { name: "target tables", needs: &[LLVM_HEADERS], cargo: "xtask gen-targets --check" },
    Suite { name: "file tests against llc", needs: &[Llvm("llc")], cargo: "test --test files -- --ignored" },
    Suite {
        name: "MIR from each stage of llc 22 and llc 19",
        needs: &[Llvm("clang"), Llvm("llc"), Program("clang-19"), Program("llc-19"), Program("avr-gcc")],
        cargo: "test --test stages -- --ignored",
    },
    Suite {
        name: "the viewer in a browser",
        needs: &[Program("chromium")],
        cargo: "test --test viewer -- --ignored",
    },
    Suite {
        name: "AVR expansions against llc",
        needs: &[Llvm("llc")],
        cargo: "test --test avr_expand -- --ignored",
    },
    Suite {
        name: "regalloc-prep against llc",
        needs: &[Llvm("llc")],
        cargo: "test --test regalloc_prep -- --ignored",
    },
    Suite {
        name: "AVR dataflow passes against the checker",
        needs: &[Llvm("clang"), Llvm("llc"), File("/usr/lib/avr/include/stdio.h")],
        cargo: "test --test avr_dataflow -- --ignored",
    },
    Suite {
        name: "pass properties on compiled C",
        needs: &[Llvm("clang"), Llvm("llc")],
        cargo: "test --test pass_properties -- --ignored",
    },
    Suite {
        name: "Arm semantics against QEMU",
        needs: &[
            Llvm("llc"),
            Llvm("llvm-mc"),
            Llvm("ld.lld"),
            Program("qemu-arm"),
            Program("qemu-system-arm"),
        ],
        cargo: "test --test arm_semantics -- --ignored",
    },
    Suite {
        name: "AArch64 definitions against QEMU",
        needs: &[Llvm("llc"), Llvm("llvm-mc"), Llvm("ld.lld"), Program("qemu-aarch64")],
        cargo: "test --test aarch64_semantics -- --ignored",
    },
    Suite {
        name: "x86 definitions against the CPU",
        needs: &[Llvm("llc"), Llvm("llvm-mc"), Llvm("ld.lld"), File("/lib64/ld-linux-x86-64.so.2")],
        cargo: "test --test x86_semantics -- --ignored",
    },
    Suite {
        name: "the checker with z3, simavr and mutants",
        needs: &[
            Llvm("clang"),
            Llvm("llc"),
            Program("z3"),
            Program("simavr"),
            Program("avr-gcc"),
            Program("qemu-arm"),
            Program("qemu-system-arm"),
        ],
        cargo: "test --test checker -- --ignored",
    },
    Suite {
        name: "audits of llc",
        needs: &[
            LLVM_HEADERS,
            Llvm("clang"),
            Llvm("llc"),
            Program("clang-19"),
            Program("llc-19"),
            Program("z3"),
        ],
        cargo: "test --test audit -- --ignored",
    },
    Suite { name: "proofs of our rewrites", needs: &[Program("z3")], cargo: "xtask prove" },
    Suite {
        name: "linked AVR images",
        needs: &[Program("avr-gcc")],
        cargo: "test --test avr_image -- --ignored",
    },
    Suite {
        name: "the unit tests of the plug-in and mi-cc",
        needs: &[LLVM_HEADERS, Program("avr-gcc")],
        cargo: "test --package mi-plugin --package mi-cc -- --include-ignored",
    },
    Suite {
        name: "the plug-in in its hosts",
        needs: &[
            LLVM_HEADERS,
            Llvm("clang"),
            Llvm("ld.lld"),
            Program("simavr"),
            Program("avr-gcc"),
            Program("qemu-system-arm"),
            Program("arm-none-eabi-gcc"),
            Program("qemu-aarch64"),
            Program("make"),
            Program("cmake"),
            Program("arduino-builder"),
            Program("avr-gdb"),
        ],
        cargo: "test --test plugin -- --ignored --skip rust_on_avr",
    },
    Suite {
        name: "Rust on AVR through the plug-in",
        needs: &[LLVM_HEADERS, Program("simavr"), Program("avr-gcc"), File(crate::setup::RUST_SOURCES)],
        cargo: "test --test plugin -- --ignored rust_on_avr",
    },
    Suite {
        name: "a short soak",
        needs: &[LLVM_HEADERS, Llvm("clang"), Program("csmith"), Program("simavr"), Program("avr-gcc")],
        cargo: "xtask soak --dev --count 6 --targets avr --levels O0,O2,Oz",
    },
    Suite {
        name: "a short soak of firmware",
        needs: &[LLVM_HEADERS, Llvm("clang"), Program("avr-gcc")],
        cargo: "xtask soak --dev --firmware --count 4 --levels Os",
    },
];
