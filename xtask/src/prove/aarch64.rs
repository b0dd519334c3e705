//! The AArch64 immediate splits, for all values of the register input and of the flags.
//!
//! The constants are those at the edges of what splits. The unit tests of `target-aarch64` cover the others.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::Prover;

const PASS: &str = "aarch64-mi-peephole-opt";
const TARGET: [&str; 1] = ["-mtriple=aarch64"];

/// Where a run of ones may start or end.
const RUN_EDGES: [u32; 11] = [0, 1, 2, 15, 16, 17, 31, 32, 33, 63, 64];
/// The values of a 12-bit step.
const STEPS: [u64; 7] = [1, 2, 0x555, 0x7ff, 0x800, 0xffe, 0xfff];
/// `eq`, `ne`, `mi` and `pl`, which are all that may follow a split `ADDS`. After `ANDS`, `hs` and `vs` show the rest.
const SIGN_AND_ZERO: [u8; 4] = [0, 1, 4, 5];
const EACH_FLAG: [u8; 4] = [0, 2, 4, 6];

struct Case {
    operation: &'static str,
    bits: u32,
    constant: u64,
}

/// Gives the number of splits that are not proved.
pub fn prove(prover: &Prover<'_>) -> Result<usize> {
    let mut unproved = 0;
    for operation in ["AND", "ANDS", "EOR", "ORR", "ADD", "ADDS", "SUB", "SUBS"] {
        let is_arithmetic = operation.starts_with("ADD") || operation.starts_with("SUB");
        let of_width = |bits: u32| {
            let constants = if is_arithmetic { steps(bits) } else { two_runs(bits) };
            constants.into_iter().map(move |constant| Case { operation, bits, constant })
        };
        let cases = those_that_split(prover, of_width(32).chain(of_width(64)).collect())?;
        let describe = |index: usize| format!("{:#x} in {} bits", cases[index].constant, cases[index].bits);
        unproved +=
            prover.prove(&format!("{PASS} on {operation}"), &TARGET, PASS, &module(&cases), describe)?;
    }
    Ok(unproved)
}

/// A function that the pass leaves alone would count as proved, and so is left out.
fn those_that_split(prover: &Prover<'_>, cases: Vec<Case>) -> Result<Vec<Case>> {
    let driver = &prover.driver;
    let command = xshell::cmd!(prover.shell, "{driver} {TARGET...} -run-pass={PASS} -x mir -o -");
    let output = command.stdin(module(&cases)).read()?;
    let bodies = cases.into_iter().zip(output.split("\nbody:").skip(1));
    let split: Vec<Case> = bodies.filter(|(_, body)| !body.contains("MOVi")).map(|(case, _)| case).collect();
    ensure!(!split.is_empty(), "{PASS} splits none of the constants");
    Ok(split)
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Two runs of ones, and two runs of zeros.
fn two_runs(bits: u32) -> BTreeSet<u64> {
    let edges = RUN_EDGES.into_iter().filter(|&edge| edge <= bits);
    let add_edge = |values: BTreeSet<u64>, _| {
        values.iter().flat_map(|value| edges.clone().map(move |edge| value ^ ones(edge))).collect()
    };
    let values: BTreeSet<u64> = (0..4).fold(BTreeSet::from([0]), add_edge);
    values.into_iter().flat_map(|value| [value, value ^ ones(bits)]).collect()
}

fn steps(bits: u32) -> BTreeSet<u64> {
    let sums = STEPS.into_iter().flat_map(|high| STEPS.map(|low| high << 12 | low));
    sums.flat_map(|sum| [sum, sum.wrapping_neg() & ones(bits)]).collect()
}

fn module(cases: &[Case]) -> String {
    cases.iter().enumerate().map(|(number, case)| function(number, case)).collect()
}

/// A function that returns the result, and each condition that the split has to keep.
fn function(number: usize, &Case { operation, bits, constant }: &Case) -> String {
    let (size, register) = if bits == 32 { ('W', 'w') } else { ('X', 'x') };
    let constant = if bits == 32 { i64::from(constant as i32) } else { constant.cast_signed() };
    let (flags, conditions): (&str, &[u8]) = match operation {
        "ANDS" => (", implicit-def $nzcv", &EACH_FLAG),
        "ADDS" | "SUBS" => (", implicit-def $nzcv", &SIGN_AND_ZERO),
        _ => ("", &[]),
    };
    let (mut readers, mut results) = (String::new(), format!("implicit ${register}0"));
    for (result, condition) in (1..).zip(conditions) {
        readers += &format!("    $w{result} = CSINCWr $wzr, $wzr, {condition}, implicit $nzcv\n");
        results += &format!(", implicit $w{result}");
    }
    format!(
        "---
name: f{number}
tracksRegLiveness: true
body: |
  bb.0:
    liveins: ${register}0
    %0:gpr{bits} = COPY ${register}0
    %1:gpr{bits} = MOVi{bits}imm {constant}
    %2:gpr{bits} = {operation}{size}rr %0, %1{flags}
    ${register}0 = COPY %2
{readers}    RET_ReallyLR {results}
...
"
    )
}
