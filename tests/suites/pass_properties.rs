//! Two properties that every pass in [`SUBJECTS`] has, on the file tests and on compiled C:
//!
//! - Debug instructions do not change the code: not those in the input, and not new ones all over it.
//! - A pass can run on its own output, and leaves valid code in which the checker finds no difference.

use std::fs;

use mi_check::{Checker, Verdict};
use mi_core::desc::Traits;
use mi_core::ir::{Function, Inst, Operand, Position, RegFlags, RegOperand};
use mi_core::pass::Pass;
use mi_core::target::Target;
use mi_core::text::Reader;
use mi_core::{op, verify};
use mi_tests::file_test::FileTest;
use mi_tests::{llvm, run, workspace_root};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use similar::TextDiff;
use target_aarch64::{AArch64, EXTRA_PEEPHOLE, PEEPHOLE};

/// A pass, and how to get real input for it.
struct Subject {
    pass: Pass,
    target: &'static dyn Target,
    triple: &'static str,
    cpu: &'static str,
    /// The pass of llc whose input suits it.
    stage: &'static str,
    /// Files in `tests/programs`.
    programs: &'static [&'static str],
    clang_flags: &'static [&'static str],
}

const AARCH64: Subject = Subject {
    pass: PEEPHOLE,
    target: &AArch64,
    triple: "aarch64-linux-gnu",
    cpu: "generic",
    stage: "aarch64-mi-peephole-opt",
    programs: &["a64_peepholes.c"],
    clang_flags: &["-ffreestanding"],
};

const ARM: Subject = Subject {
    pass: target_arm::MVE_VPT_OPTS,
    target: &target_arm::Arm,
    triple: "thumbv8.1m.main-none-eabihf",
    cpu: "cortex-m55",
    stage: "arm-mve-vpt-opts",
    programs: &["mve_predicates.c"],
    clang_flags: &["-ffreestanding"],
};

const AVR: Subject = Subject {
    pass: target_avr::SIMPLIFY,
    target: &target_avr::Avr,
    triple: "avr",
    cpu: "atmega328p",
    stage: "branch-relaxation",
    programs: &["motor.c"],
    clang_flags: &["-isystem", "/usr/lib/avr/include"],
};

const SUBJECTS: &[Subject] = &[
    AARCH64,
    Subject { pass: EXTRA_PEEPHOLE, ..AARCH64 },
    ARM,
    AVR,
    Subject { pass: target_avr::REASSIGN, ..AVR },
    Subject { pass: target_avr::COMBINE, ..AVR },
    Subject { pass: target_avr::THREAD_JUMPS, ..AVR },
    Subject { pass: target_avr::LAYOUT, ..AVR },
];

/// How many mutants of each function are tried.
const MUTANTS: usize = 20;

fn without_debug(mut function: Function) -> Function {
    let debug: Vec<Inst> = function.all_insts().filter(|&inst| function.is_debug(inst)).collect();
    debug.into_iter().for_each(|inst| function.remove_inst(inst));
    function
}

/// Puts a debug value after every instruction where one may stand, for each register that it names.
fn with_debug_everywhere(mut function: Function) -> Function {
    for inst in function.all_insts().collect::<Vec<_>>() {
        let block = function.block_of(inst);
        let anchor = if function.opcode(inst) == op::PHI {
            function.phis(block).last()
        } else {
            function.bundle(inst).last()
        };
        let position = if function.has_trait(inst, Traits::TERMINATOR) {
            function.before_terminators(block)
        } else {
            Position::After(anchor.unwrap())
        };
        for (_, operand) in function.reg_operands(inst).collect::<Vec<_>>() {
            let operands = [operand.reg, Default::default()].map(|reg| RegOperand::read(reg).into());
            function.insert_inst(position, op::DBG_VALUE, &operands);
        }
    }
    function
}

/// The instructions that are not debug instructions, without the numbers that debug instructions know them by.
fn code(function: &Function) -> String {
    let mut function = without_debug(function.clone());
    for inst in function.all_insts().collect::<Vec<_>>() {
        function.info_mut(inst).debug_number = 0;
    }
    function.display_body().to_string()
}

/// Checks both properties, and tells whether the pass changed anything.
fn check(pass: Pass, origin: &str, input: &Function) -> bool {
    let place = format!("{} on `{}` of {origin}", pass.name(), input.name);
    let output = |mut function: Function| pass.run(&mut function).map(|_| function);
    let result =
        |function: Function| output(function).map_or_else(|error| error.message, |output| code(&output));
    let expected = result(without_debug(input.clone()));
    for actual in [result(input.clone()), result(with_debug_everywhere(input.clone()))] {
        let diff = || TextDiff::from_lines(&expected, &actual).unified_diff().to_string();
        assert!(actual == expected, "debug instructions steer {place}:\n{}", diff());
    }

    // Some file tests are about input that is refused or invalid.
    let Some(once) = output(input.clone()).ok().filter(|_| verify::function(input).is_ok()) else {
        return false;
    };
    let twice =
        output(once.clone()).unwrap_or_else(|error| panic!("the second run of {place} fails: {error}"));
    for (function, run) in [(&once, "first"), (&twice, "second")] {
        verify::function(function)
            .unwrap_or_else(|error| panic!("the {run} run of {place} breaks the code: {error}"));
    }
    for (before, after) in [(input, &once), (&once, &twice)] {
        let verdict = Checker::without_solver().check(before, after);
        assert!(!matches!(verdict, Verdict::Differs(_)), "{place} {verdict}");
    }
    code(&once) != code(input)
}

/// The value of a flag such as `-mcpu=`, or nothing.
fn flag<'a>(flags: &'a [String], name: &str) -> &'a str {
    flags.iter().find_map(|flag| flag.strip_prefix(name)).unwrap_or_default()
}

/// The functions of the file tests that run the subject's pass, each with the name of its file.
fn file_test_inputs(&Subject { pass, target, .. }: &Subject) -> Vec<(String, Function)> {
    let mut inputs = Vec::new();
    for test in FileTest::all() {
        for flags in test.runs.iter().map(|run| &run.flags) {
            if flag(flags, "-run-pass=").split(',').any(|name| name == pass.name()) {
                let reader = Reader::new(target)
                    .triple(flag(flags, "-mtriple="))
                    .cpu(flag(flags, "-mcpu="))
                    .features(flag(flags, "-mattr="));
                let functions = reader.read(&test.input).map(|module| module.functions).unwrap_or_default();
                inputs.extend(functions.into_iter().map(|function| (test.name(), function)));
            }
        }
    }
    inputs
}

/// Changes one input of one instruction: to another operand of the function, a nearby number, or other flags.
fn mutate(function: &mut Function, random: &mut TestRng) {
    let places = |inst: Inst| (0..function.explicit_operands(inst).len()).map(move |index| (inst, index));
    let all: Vec<(Inst, usize)> = function.all_insts().flat_map(places).collect();
    let [(inst, index), (other, at)] = [(); 2].map(|()| all[random.next_u32() as usize % all.len()]);
    let changed: Operand = match (function.operands(inst)[index], function.operands(other)[at]) {
        (Operand::Reg(old), Operand::Reg(other)) if old.is_use() => match random.next_u32() % 4 {
            0 => old.with(RegFlags::KILL).into(),
            1 => old.with(RegFlags::UNDEF).into(),
            _ => RegOperand::read(other.reg).part(other.sub).into(),
        },
        (Operand::Imm(old), _) => (old ^ 1 << (random.next_u32() % 6)).into(),
        _ => return,
    };
    function.set_operand(inst, index, changed);
}

#[test]
fn on_file_tests() {
    for subject in SUBJECTS {
        let inputs = file_test_inputs(subject);
        let changed = inputs.iter().filter(|(file, function)| check(subject.pass, file, function)).count();
        assert!(changed >= 5, "{} changes only {changed} functions of the file tests", subject.pass.name());
    }
}

#[test]
fn on_mutants_of_aarch64_file_tests() {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[1; 32]);
    for subject in SUBJECTS.iter().filter(|subject| subject.target.name() == AArch64.name()) {
        for (file, function) in file_test_inputs(subject) {
            for _ in 0..MUTANTS {
                let mut mutant = function.clone();
                (0..=random.next_u32() % 2).for_each(|_| mutate(&mut mutant, &mut random));
                check(subject.pass, &format!("a mutant of {file}:\n{}", mutant.display_body()), &mutant);
            }
        }
    }
}

#[test]
#[ignore = "needs clang and llc"]
fn on_compiled_programs() {
    for &Subject { pass, target, triple, cpu, stage, programs, clang_flags } in SUBJECTS {
        let mut changed = 0;
        for program in programs {
            let source = fs::read_to_string(workspace_root().join("tests/programs").join(program)).unwrap();
            let mut clang = llvm("clang");
            let cpu_flag = if triple == "avr" { "-mmcu" } else { "-mcpu" };
            clang.args([format!("--target={triple}"), format!("{cpu_flag}={cpu}")]).args(clang_flags);
            let ir = run(clang.args(["-O2", "-g", "-S", "-emit-llvm", "-x", "c", "-", "-o", "-"]), &source)
                .success();
            let mir = run(llvm("llc").arg(format!("-stop-before={stage}")), &ir).success();
            assert!(mir.contains("DBG_"), "{program} has no debug instructions");
            let module = Reader::new(target).triple(triple).cpu(cpu).read(&mir).unwrap();
            changed += module.functions.iter().filter(|function| check(pass, program, function)).count();
        }
        assert!(changed > 0, "{} changes nothing in {programs:?}", pass.name());
    }
}
