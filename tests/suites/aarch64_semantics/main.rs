//! The definitions of AArch64 instructions against QEMU: llc assembles random sequences, and both run them.

mod generate;
mod machine;
mod verdicts;

use std::fmt::Write;
use std::process::Command;
use std::sync::LazyLock;

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Function, Probability};
use mi_core::target::Target;
use mi_core::text::Reader;
use mi_tests::{llvm, run};
use rstest::rstest;
use target_aarch64::{AArch64, reg};

use crate::generate::Random;
use crate::machine::{ADDRESS, INDEX, INDICES, MEMORY, State, VECTORS, step};

const LONGEST_SEQUENCE: usize = 4;

/// A sequence goes into the first block. The second shows whether a branch was taken.
const FRAME: &str = "---
name: f
body: |
  bb.0:
  bb.1:
    $x7 = ORNXrs $xzr, $x7, 0
  bb.2:
    RET undef $lr
...
";

struct Case {
    function: Function,
    before: State,
    after: State,
}

fn frame(scale: u32) -> Function {
    let mut frame = Reader::new(&AArch64).triple("aarch64").read(FRAME).unwrap().functions.remove(0);
    frame.set_vector_scale(scale);
    frame
}

/// The opcodes that have definitions.
static DEFINED: LazyLock<Vec<Opcode>> = LazyLock::new(|| {
    let (mut random, frame, tables) = (Random::seeded(), frame(2), AArch64.tables());
    // Every form of load and store stays in memory with these indices, and 1.0 is a float in either size.
    let mut numbers = random.state();
    numbers[VECTORS..MEMORY].copy_from_slice(&1f32.to_le_bytes().repeat(64));
    numbers[INDEX..INDEX + 8].fill(0);
    numbers[INDICES].fill(0);
    let (mut addresses, base) = (numbers, ADDRESS + MEMORY as u64);
    addresses[VECTORS..MEMORY].copy_from_slice(
        [[base; 16], [base << 32 | base; 16]]
            .map(|words| words.map(u64::to_le_bytes))
            .as_flattened()
            .as_flattened(),
    );
    let is_defined = |&opcode: &Opcode| {
        let name = tables.opcode_name(opcode);
        let state = if (name.starts_with("GLD") || name.starts_with("SST")) && name.ends_with("_IMM") {
            addresses
        } else {
            numbers
        };
        // SVE's pseudos take only some choices of registers. Audits hold them against their expansions.
        !(opcode.is_shared() || name.ends_with("_UNDEF") || name.ends_with("_ZERO"))
            && random.instruction(&mut frame.clone(), opcode, state).is_some()
    };
    tables.opcodes().filter(is_defined).collect()
});

fn is_sve(opcode: Opcode) -> bool {
    let (tables, desc) = (AArch64.tables(), AArch64.tables().desc(opcode));
    let mut classes = desc.operands().filter_map(|operand| operand.class());
    desc.implicit_uses().any(|implied| implied == reg::VG)
        || classes.any(|class| tables.class_contains(class, reg::Z0) || tables.class_contains(class, reg::P0))
}

/// A few random instructions, then one with `last`, whose effects nothing hides.
fn case(random: &mut Random, frame: &Function, straight: &[Opcode], last: Opcode) -> Option<Case> {
    let (mut function, before) = (frame.clone(), random.state());
    let mut state = before;
    for _ in 0..random.pick(&Vec::from_iter(0..LONGEST_SEQUENCE)) {
        let opcode = random.pick(straight);
        state = random.instruction(&mut function, opcode, state)?.1.state;
    }
    let (_, mut end) = random.instruction(&mut function, last, state)?;
    let [entry, marking, exit] = function.blocks().collect::<Vec<_>>()[..] else { unreachable!() };
    if end.jumped.is_some() {
        function.add_edge(entry, exit, Probability::UNKNOWN);
    }
    if !function.may_fall_through(entry) {
        function.remove_edge(entry, marking);
    }
    if end.jumped != Some(true) {
        end = step(&function, function.first_inst(marking)?, end.state)?;
    }
    Some(Case { function, before, after: end.state })
}

fn emulate(cases: &[Case], scale: u32) -> Vec<u8> {
    let (mut mir, mut harness) = (String::new(), include_str!("harness.s").to_owned());
    for (number, Case { function, before, .. }) in cases.iter().enumerate() {
        write!(
            mir,
            "---\nname: f{number}\nbody: |\n  {}\n...\n",
            function.display_body().to_string().replace('\n', "\n  ")
        )
        .unwrap();
        let words = before.as_chunks().0.iter().map(|&word| format!(", {}", u64::from_le_bytes(word)));
        writeln!(harness, ".quad f{number}, 0{}", words.collect::<String>()).unwrap();
    }
    harness += ".quad 0\n";

    let folder = tempfile::tempdir().unwrap();
    for (tool, flags, input) in [
        (
            "llc",
            "-mtriple=aarch64 -mattr=+fullfp16,+sve2 -O0 -start-before=aarch64-expand-pseudo -x mir -filetype=obj -o code.o",
            &*mir,
        ),
        ("llvm-mc", "-triple=aarch64 -filetype=obj -o harness.o", &harness),
        ("ld.lld", &format!("harness.o code.o -Tbss={ADDRESS:#x} -o program"), ""),
    ] {
        run(llvm(tool).current_dir(&folder).args(flags.split(' ')), input).success();
    }
    let output = Command::new("qemu-aarch64")
        .args(["-cpu", &format!("max,sve-default-vector-length={}", 16 * scale)])
        .arg(folder.path().join("program"))
        .output()
        .unwrap();
    let finished = output.stdout.len() / size_of::<State>();
    assert!(output.status.success(), "QEMU stops at\n{}", cases[finished].function.display_body());
    output.stdout
}

/// NEON runs on the shortest vectors, since QEMU 7 does not clear the rest of a longer one after `uaddw`.
#[rstest]
#[case::scalars_and_neon(1, false, 1553, 12)]
#[case::sve_of_128_bits(1, true, 929, 1)]
#[case::sve_of_256_bits(2, true, 929, 2)]
#[case::sve_of_512_bits(4, true, 929, 1)]
#[ignore = "needs llc, llvm-mc, ld.lld and qemu-aarch64"]
fn random_sequences_end_as_in_qemu(
    #[case] scale: u32,
    #[case] wants_sve: bool,
    #[case] defined: usize,
    #[case] sequences: usize,
) {
    let (mut random, frame) = (Random::seeded(), frame(scale));
    let opcodes: Vec<Opcode> =
        DEFINED.iter().copied().filter(|&opcode| is_sve(opcode) == wants_sve).collect();
    let straight: Vec<Opcode> =
        opcodes.iter().copied().filter(|&opcode| !AArch64.tables().desc(opcode).is(Traits::BRANCH)).collect();
    let mut cases = Vec::new();
    for &last in &opcodes {
        let attempts = std::iter::repeat_with(|| case(&mut random, &frame, &straight, last));
        cases.extend(attempts.take(100 * sequences).flatten().take(sequences));
    }

    let emulated = emulate(&cases, scale);
    assert_eq!(emulated.len(), cases.len() * size_of::<State>());
    for (case, emulated) in cases.iter().zip(emulated.as_chunks::<1024>().0) {
        let word = |state: &State, index: usize| u64::from_le_bytes(state.as_chunks().0[index]);
        if let Some(index) = (0..128).find(|&index| word(&case.after, index) != word(emulated, index)) {
            let inputs: Vec<u64> = (0..48).map(|index| word(&case.before, index)).collect();
            panic!(
                "word {index} is {:#x} by the definitions and {:#x} in QEMU, from {inputs:#x?} and\n{}",
                word(&case.after, index),
                word(emulated, index),
                case.function.display_body()
            );
        }
    }
    assert_eq!(cases.len(), defined * sequences, "some definition was not found or not run");
}
