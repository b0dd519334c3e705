//! The definitions of AArch64 instructions against QEMU: llc assembles random sequences, and both run them.

mod generate;
mod machine;
mod verdicts;

use std::fmt::Write;
use std::process::Command;

use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Function, Probability};
use mi_core::target::Target;
use mi_core::text::Reader;
use mi_tests::{llvm, run};
use target_aarch64::AArch64;

use crate::generate::Random;
use crate::machine::{ADDRESS, INDEX, State, step};

const DEFINED_OPCODES: usize = 1323;
const SEQUENCES_PER_OPCODE: usize = 12;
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

fn frame() -> Function {
    Reader::new(&AArch64).triple("aarch64").read(FRAME).unwrap().functions.remove(0)
}

fn defined_opcodes(random: &mut Random) -> Vec<Opcode> {
    let (frame, mut state) = (frame(), random.state());
    // Every form of load and store stays in memory with this index.
    state[INDEX..INDEX + 8].fill(0);
    let opcodes = AArch64.tables().opcodes().filter(|opcode| !opcode.is_shared());
    opcodes.filter(|&opcode| random.instruction(&mut frame.clone(), opcode, state).is_some()).collect()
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

fn emulate(cases: &[Case]) -> Vec<u8> {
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
            "-mtriple=aarch64 -mattr=+fullfp16 -O0 -start-before=aarch64-expand-pseudo -x mir -filetype=obj -o code.o",
            &*mir,
        ),
        ("llvm-mc", "-triple=aarch64 -filetype=obj -o harness.o", &harness),
        ("ld.lld", &format!("harness.o code.o -Tbss={ADDRESS:#x} -o program"), ""),
    ] {
        run(llvm(tool).current_dir(&folder).args(flags.split(' ')), input).success();
    }
    let output = Command::new("qemu-aarch64").arg(folder.path().join("program")).output().unwrap();
    let finished = output.stdout.len() / size_of::<State>();
    assert!(output.status.success(), "QEMU stops at\n{}", cases[finished].function.display_body());
    output.stdout
}

#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and qemu-aarch64"]
fn random_sequences_end_as_in_qemu() {
    let (mut random, frame) = (Random::seeded(), frame());
    let opcodes = defined_opcodes(&mut random);
    let straight: Vec<Opcode> =
        opcodes.iter().copied().filter(|&opcode| !AArch64.tables().desc(opcode).is(Traits::BRANCH)).collect();
    let mut cases = Vec::new();
    for &last in &opcodes {
        let attempts = std::iter::repeat_with(|| case(&mut random, &frame, &straight, last));
        cases.extend(attempts.take(100 * SEQUENCES_PER_OPCODE).flatten().take(SEQUENCES_PER_OPCODE));
    }

    let emulated = emulate(&cases);
    assert_eq!(emulated.len(), cases.len() * size_of::<State>());
    for (case, emulated) in cases.iter().zip(emulated.as_chunks::<512>().0) {
        let word = |state: &State, index: usize| u64::from_le_bytes(state.as_chunks().0[index]);
        if let Some(index) = (0..64).find(|&index| word(&case.after, index) != word(emulated, index)) {
            let inputs: Vec<u64> = (0..20).map(|index| word(&case.before, index)).collect();
            panic!(
                "word {index} is {:#x} by the definitions and {:#x} in QEMU, from {inputs:#x?} and\n{}",
                word(&case.after, index),
                word(emulated, index),
                case.function.display_body()
            );
        }
    }
    assert_eq!(
        cases.len(),
        DEFINED_OPCODES * SEQUENCES_PER_OPCODE,
        "some definition was not found or not run"
    );
}
