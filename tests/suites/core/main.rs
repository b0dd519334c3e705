//! Tests of `mi-core` that need a target's tables.

mod analyses;
mod bad_input;
mod editing;
mod mutation;
mod reprint;
mod saved_files;
mod short_cuts;
mod subtargets;
mod verifier;

use mi_core::ir::Function;
use mi_core::text::Reader;
use proptest::test_runner::{Config, RngSeed};

fn reader() -> Reader {
    Reader::for_targets(&[&target_avr::Avr, &target_arm::Arm, &target_aarch64::AArch64, &target_x86::X86])
}

/// A document with this header and body. In both, `|` separates lines.
fn document(header: &str, body: &str) -> String {
    let lines: String = body.split('|').map(|line| format!("  {}\n", line.trim())).collect();
    format!("name: f\n{}\nbody: |\n{lines}", header.replace('|', "\n"))
}

fn aarch64(body: &str) -> Function {
    reader().triple("aarch64").read(&document("tracksRegLiveness: true", body)).unwrap().functions.remove(0)
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(22), failure_persistence: None, ..Config::default() }
}
