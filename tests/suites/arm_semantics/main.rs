//! The definitions of Arm instructions against QEMU: llc assembles random sequences, and both run them.

mod forms;
mod generate;
mod machine;
mod transfers;
mod verdicts;

use std::fs;
use std::process::Command;

use mi_core::text::Reader;
use mi_tests::{llvm, run};
use rstest::rstest;
use target_arm::Arm;

use crate::forms::Form;
use crate::generate::{Random, opcodes};
use crate::machine::{COUNTER, FLAGS, MEMORY, PREDICATE, Record, interpret};

/// Where the linker puts the records.
const RECORDS: u32 = 0x2100_0000;
const SEQUENCES_PER_OPCODE: usize = 10;
const STATES_PER_SEQUENCE: usize = 6;

/// An instruction set, with the CPU that llc builds for.
struct Set {
    triple: &'static str,
    cpu: &'static str,
    branch: &'static str,
    jump: &'static str,
}

const M0: Set =
    Set { triple: "thumbv6m-none-eabi", cpu: "cortex-m0", branch: "tBcc", jump: "tB %bb.2, 14, $noreg" };
const M55: Set = Set {
    triple: "thumbv8.1m.main-none-eabi",
    cpu: "cortex-m55",
    branch: "t2Bcc",
    jump: "t2B %bb.2, 14, $noreg",
};
const A15: Set = Set { triple: "armv7a-none-eabi", cpu: "cortex-a15", branch: "Bcc", jump: "B %bb.2" };

/// An emulated computer, and how to build the harness for it.
struct Host {
    assembler_flags: &'static str,
    linker_flags: &'static str,
    qemu: &'static str,
    qemu_flags: &'static str,
}

const M55_HOST: Host = Host {
    assembler_flags: "-triple=thumbv8.1m.main-none-eabi -mcpu=cortex-m55 --defsym=IS_M55=1",
    linker_flags: "--nmagic --image-base=0 -Ttext=0",
    qemu: "qemu-system-arm",
    qemu_flags: "-M mps3-an547 -nodefaults -display none -semihosting -kernel",
};
const A15_HOST: Host = Host {
    assembler_flags: "-triple=armv7a-none-eabi -mcpu=cortex-a15 --defsym=IS_M55=0",
    linker_flags: "-Ttext=0x20000",
    qemu: "qemu-arm",
    qemu_flags: "-cpu cortex-a15",
};

/// A function of three blocks, in which all the registers of a record stay live.
fn function(set: &Set, number: usize, blocks: [String; 3]) -> String {
    let vectors = if set.cpu == M55.cpu { " $q0 $q1 $q2 $q3 $vpr" } else { "" };
    let live = format!("$r0 $r1 $r2 $r3 $r4 $r5 $r6 $r7 $r8 $r9 $r12 $lr $cpsr{vectors}");
    let mut body = String::new();
    for (index, block) in blocks.iter().enumerate() {
        body += &format!("bb.{index}:\nliveins: {}\n{block}\n", live.replace(' ', ", "));
    }
    let leave = if set.cpu == A15.cpu { "BX_RET" } else { "tBX_RET" };
    body += &format!("{leave} 14, $noreg, implicit {}", live.replace(' ', ", implicit "));
    format!("---\nname: f{number}\ntracksRegLiveness: true\nbody: |\n  {}\n...\n", body.replace('\n', "\n  "))
}

fn record(random: &mut Random, address: u32) -> Record {
    // Few distinct words, so that compares often meet equal ones.
    let pool: Vec<u32> = (0..2 + random.below(14)).map(|_| random.word()).collect();
    let mut words: [u32; 64] = std::array::from_fn(|_| random.pick(&pool));
    (words[8], words[9]) = (address + MEMORY as u32 + 64, random.below(3));
    (words[FLAGS / 4], words[PREDICATE / 4]) = (random.below(16) << 28, random.below(1 << 16));
    words.map(u32::to_le_bytes).as_flattened().try_into().unwrap()
}

/// What QEMU makes of the records, `STATES_PER_SEQUENCE` of which belong to each function of `mir`.
fn emulate(pass: &str, set: &Set, mir: &str, records: &[Record]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let inside = |mut command: Command, flags: &str, input: &str| {
        run(command.current_dir(&folder).args(flags.split(' ')), input).success()
    };
    // Narrow encodings would set flags that LLVM takes for dead.
    let wide = "-t2-reduce-limit=0 -t2-reduce-limit2=0 -t2-reduce-limit3=0";
    let flags = format!("-mtriple={} -mcpu={} -O0 -start-before={pass} {wide}", set.triple, set.cpu);
    inside(llvm("llc"), &format!("{flags} -x mir -filetype=obj -o code.o"), mir);

    fs::write(folder.path().join("records"), records.as_flattened()).unwrap();
    let calls: String =
        (0..records.len()).map(|at| format!(".word f{}\n", at / STATES_PER_SEQUENCE)).collect();
    let harness = format!("{}{calls}.word 0\n", include_str!("harness.s"));
    let host = if set.cpu == A15.cpu { A15_HOST } else { M55_HOST };
    inside(llvm("llvm-mc"), &format!("{} -filetype=obj -o harness.o", host.assembler_flags), &harness);
    inside(
        llvm("ld.lld"),
        &format!("harness.o code.o {} -Tdata={RECORDS:#x} -o program", host.linker_flags),
        "",
    );
    inside(Command::new(host.qemu), &format!("{} program", host.qemu_flags), "");
    fs::read(folder.path().join("results")).unwrap()
}

fn compare(set: &Set, random: &mut Random, sequences: Vec<[String; 3]>) {
    compare_from("arm-pseudo", set, random, sequences);
}

/// llc starts at `pass`.
fn compare_from(pass: &str, set: &Set, random: &mut Random, sequences: Vec<[String; 3]>) {
    let mir: String =
        sequences.into_iter().enumerate().map(|(at, blocks)| function(set, at, blocks)).collect();
    let functions = Reader::new(&Arm).triple(set.triple).cpu(set.cpu).read(&mir).unwrap().functions;
    let address = |index: usize| RECORDS + (index * size_of::<Record>()) as u32;
    let records: Vec<Record> =
        (0..functions.len() * STATES_PER_SEQUENCE).map(|index| record(random, address(index))).collect();
    let emulated = emulate(pass, set, &mir, &records);
    assert_eq!(emulated.len(), records.as_flattened().len());

    let mut compared = 0;
    for (index, (&start, emulated)) in records.iter().zip(emulated.chunks(size_of::<Record>())).enumerate() {
        let function = &functions[index / STATES_PER_SEQUENCE];
        let Some(defined) = interpret(function, start, address(index)) else { continue };
        compared += 1;
        let word = |record: &[u8], at: usize| u32::from_le_bytes(record[at..at + 4].try_into().unwrap());
        for at in (0..COUNTER).chain(MEMORY..size_of::<Record>()).step_by(4) {
            assert!(
                word(&defined, at) == word(emulated, at),
                "at byte {at} of the record, we have {:#x} and QEMU {:#x}\n{}from {:x?}",
                word(&defined, at),
                word(emulated, at),
                function.display_body(),
                (0..COUNTER).step_by(4).map(|at| word(&start, at)).collect::<Vec<_>>(),
            );
        }
    }
    assert!(compared > records.len() / 8, "only {compared} of {} runs were compared", records.len());
}

/// Every opcode ends several sequences. A branch may skip the instructions before it.
#[rstest]
#[case::thumb1(M0, forms::THUMB1)]
#[case::thumb2(M55, forms::THUMB2)]
#[case::memory(M55, forms::MEMORY)]
#[case::multiple(M55, forms::MULTIPLE)]
#[case::thumb1_memory(M0, forms::THUMB1_MEMORY)]
#[case::a32_memory(A15, forms::A32_MEMORY)]
#[case::mve(M55, forms::MVE)]
#[case::mve_lanes(M55, forms::MVE_LANES)]
#[case::mve_memory(M55, forms::MVE_MEMORY)]
#[case::float(M55, forms::FLOAT)]
#[case::half(M55, forms::HALF)]
#[case::dsp(M55, forms::DSP)]
#[case::a32(A15, forms::A32)]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn instructions_do_what_qemu_does(#[case] set: Set, #[case] forms: &[Form]) {
    let (mut random, opcodes) = (Random::new(1), opcodes(forms));
    let mut sequences = Vec::new();
    for last in opcodes.iter().flat_map(|opcode| [opcode; SEQUENCES_PER_OPCODE]) {
        let mut any = || {
            let opcode = &opcodes[random.below(opcodes.len() as u32) as usize];
            random.instruction(opcode)
        };
        let (first, second) = (any(), any());
        let branch = match random.below(15) {
            14 => set.jump.to_owned(),
            condition => format!("{} %bb.2, {condition}, $cpsr", set.branch),
        };
        sequences.push([format!("{first}\n{branch}"), second, random.instruction(last)]);
    }
    compare(&set, &mut random, sequences);
}

/// llc turns these into `dls`, `wls` and `le`. R0 counts the rounds, from 0 or 1 to 7, and R1 adds them up.
#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn hardware_loops_run_as_often_as_in_qemu() {
    let at_least_once = "$r0 = t2ORRri $r0, 1, 14, $noreg, $noreg";
    let starts = [
        format!("{at_least_once}\n$lr = t2DoLoopStart $r0"),
        format!("{at_least_once}\n$lr = t2DoLoopStartTP $r0, $r2"),
        "$lr = t2WhileLoopStartLR $r0, %bb.2, implicit-def $cpsr".into(),
        "$lr = t2WhileLoopStartTP $r0, $r2, %bb.2, implicit-def $cpsr".into(),
    ];
    let ends = [
        "$lr = t2LoopEndDec $lr, %bb.1, implicit-def $cpsr",
        "$lr = t2LoopDec $lr, 1\nt2LoopEnd $lr, %bb.1, implicit-def $cpsr",
    ];
    let sequence = |start: &str, end: &str| {
        [
            format!("$r12 = tMOVr $lr, 14, $noreg\n$r0 = t2ANDri $r0, 7, 14, $noreg, $noreg\n{start}"),
            format!("$r1 = t2ADDrr $r1, $lr, 14, $noreg, $noreg\n{end}"),
            "$lr = tMOVr $r12, 14, $noreg\nt2CMPri $r1, 0, 14, $noreg, implicit-def $cpsr".into(),
        ]
    };
    let shapes = starts.iter().flat_map(|start| ends.map(|end| sequence(start, end)));
    compare(&M55, &mut Random::new(2), shapes.cycle().take(8 * SEQUENCES_PER_OPCODE).collect());
}

/// These are written as they are after the passes that make blocks and loops, which then leave them alone.
#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn vpt_blocks_and_tail_predicated_loops_do_what_qemu_does() {
    let (mut random, mut sequences) = (Random::new(3), Vec::new());
    let vector = opcodes(forms::MVE_LANES);
    let leave = "$lr = tMOVr $r12, 14, $noreg\nt2CMPri $r1, 0, 14, $noreg, implicit-def $cpsr";
    for round in 0..120 {
        let start = match round % 6 {
            0 => "$lr = MVE_WLSTP_16 $r0, %bb.2".to_owned(),
            size => format!("$lr = MVE_DLSTP_{} $r0", 8 << (size % 4)),
        };
        let mut body = random.instruction(&vector[round * 7 % vector.len()]);
        while !body.contains(", 0, $noreg, $noreg") {
            body = random.instruction(&vector[round * 7 % vector.len()]);
        }
        sequences.push([
            format!("$r12 = tMOVr $lr, 14, $noreg\n$r0 = t2ANDri $r0, 31, 14, $noreg, $noreg\n{start}"),
            format!("{body}\n$r1 = t2ADDrr $r1, $lr, 14, $noreg, $noreg\n$lr = MVE_LETP $lr, %bb.1"),
            leave.to_owned(),
        ]);
    }
    for compare in ["v4s32 8", "v8s16 12", "v16s8 4"] {
        let (compare, mask) = compare.split_once(' ').unwrap();
        let second = match mask {
            "12" => "2, $vpr",
            "4" => "1, $vpr",
            _ => "0, $noreg",
        };
        let block = format!(
            "MVE_VPT{compare} {mask}, $q0, $q1, 12, implicit-def $vpr
$q2 = MVE_VADDi8 $q0, $q1, 1, $vpr, $noreg, $q2
$q3 = MVE_VEOR $q0, $q1, {second}, $noreg, $q3"
        );
        sequences.push([String::new(), String::new(), block]);
    }
    compare_from("arm-low-overhead-loops", &M55, &mut random, sequences);
}

/// The stack lies in the record for a moment. A return with a condition may skip the last block.
#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn pushes_pops_and_conditional_returns_do_what_qemu_does() {
    let stack = "$r12 = tMOVr $sp, 14, $noreg
$sp = tMOVr $r8, 14, $noreg
tPUSH 14, $noreg, $r1, $r3, $r4, implicit-def $sp, implicit $sp
$sp = tSUBspi $sp, 2, 14, $noreg
tSTRspi $r5, $sp, 1, 14, $noreg
$r6 = tLDRspi $sp, 3, 14, $noreg
$r7 = tADDrSPi $sp, 5, 14, $noreg
$sp = tADDspi $sp, 1, 14, $noreg
tPOP 14, $noreg, def $r0, def $r2, implicit-def $sp, implicit $sp
$sp = tMOVr $r12, 14, $noreg";
    let results = "implicit $r0, implicit $r1, implicit $r2, implicit $r6, implicit $r7, implicit $cpsr";
    let sequence = |condition: usize| {
        let leave = format!("tBX_RET {}, $cpsr, {results}", condition % 14);
        [
            stack.to_owned(),
            format!("successors: %bb.2\n{leave}"),
            "$r1 = t2MVNr $r1, 14, $noreg, $noreg".to_owned(),
        ]
    };
    compare(&M55, &mut Random::new(3), (0..28).map(sequence).collect());
}
