//! Every step of the AVR dataflow passes, held against the checker: on random code and on compiled C.

mod allocation;
mod helpers;
mod random;
mod virtual_code;
mod windows;

use std::cell::Cell;

use mi_check::{Checker, Verdict};
use mi_core::ir::Function;
use mi_core::pass::{Context, Pass, Sequence, Settings};
use mi_core::text::Reader;
use mi_core::verify;
use mi_tests::board::Board;
use mi_tests::{llvm, run, workspace_root};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rstest::rstest;
use target_avr::{Avr, COMBINE, EXPAND_PSEUDO, REASSIGN, SHARE_ADDRESSES, SIMPLIFY};

/// The plug-in's order, of the passes that add no byte.
const PIPELINE: [Pass; 4] = [SIMPLIFY, REASSIGN, COMBINE, SHARE_ADDRESSES];

fn expanded(mir: &str, cpu: &str) -> Vec<Function> {
    let mut module =
        Reader::new(&Avr).triple("avr").cpu(cpu).read(mir).unwrap_or_else(|error| panic!("{error}\n{mir}"));
    module.functions.iter_mut().for_each(|function| _ = EXPAND_PSEUDO.run(function).unwrap());
    module.functions
}

fn bytes(function: &Function) -> u64 {
    function.all_insts().map(|inst| function.desc(inst).size() as u64).sum()
}

/// Runs the pipeline, and gives the bytes saved and the number of steps that the checker could not decide.
fn optimize(mut function: Function) -> (u64, usize) {
    let (mut saved, mut undecided, settings) = (0, 0, Settings::default());
    let mut sequence = Sequence::new(&mut function);
    for pass in PIPELINE {
        let (before, mut context) = (sequence.current().clone(), Context::new(&settings));
        sequence.run(&pass, &mut context).unwrap();
        let (function, counted) = (sequence.current(), context.finish().count("bytes saved"));
        let place = || {
            format!("{pass:?} on `{}`:\n{}\n{}", before.name, before.display_body(), function.display_body())
        };
        assert_eq!(bytes(function) + counted, bytes(&before), "{}", place());
        if let (Ok(()), Err(error)) = (verify::function(&before), verify::function(function)) {
            panic!("{error} after {}", place());
        }
        let verdict = Checker::without_solver().check(&before, function);
        assert!(!matches!(verdict, Verdict::Differs(_)), "{}\n{verdict}", place());
        saved += counted;
        undecided += usize::from(matches!(verdict, Verdict::Unknown(_)));
    }
    (saved, undecided)
}

#[test]
fn random_code_keeps_its_meaning() {
    const CASES: u32 = 256;
    let config = ProptestConfig {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let inputs = (random::function(), prop::sample::select(vec!["atmega328p", "atxmega128a1"]));
    let in_doubt = Cell::new(0);
    let outcome = TestRunner::new(config).run(&inputs, |(mir, cpu)| {
        let (_, undecided) = optimize(expanded(&mir, cpu).remove(0));
        in_doubt.update(|count| count + u32::from(undecided > 0));
        Ok(())
    });
    outcome.unwrap();
    assert!(in_doubt.get() * 5 <= CASES, "the checker left {} of {CASES} functions in doubt", in_doubt.get());
}

#[rstest]
#[case("motor.c", "atmega328p", "-O2")]
#[case("motor.c", "atmega2560", "-Oz")]
#[case("motor.c", "atxmega128a1", "-Os")]
#[case("motor.c", "at90s8515", "-Os")]
#[case("abi/loops.c", "attiny40", "-Os")]
#[case("interrupts.c", "atmega1284p", "-Oz")]
#[case("abi/byval.c", "atmega328p", "-Os")]
#[case("abi/loops.c", "atmega328p", "-O2")]
#[case("abi/stack_arguments.c", "atmega328p", "-Oz")]
#[case("abi/varargs.c", "atmega328p", "-Os")]
#[ignore = "needs clang, llc and avr-libc"]
fn compiled_code_keeps_its_meaning(#[case] program: &str, #[case] cpu: &str, #[case] level: &str) {
    let mut clang = Board::Avr.clang();
    clang.args([&format!("-mmcu={cpu}"), level, "-S", "-emit-llvm", "-o", "-"]);
    let ir = run(clang.arg(workspace_root().join("tests/programs").join(program)), "").success();
    let mir =
        run(llvm("llc").args([&format!("-mcpu={cpu}"), "-stop-before=avr-expand-pseudo"]), &ir).success();
    let (saved, undecided): (Vec<_>, Vec<_>) = expanded(&mir, cpu).into_iter().map(optimize).unzip();
    assert!(saved.iter().sum::<u64>() > 0, "nothing was saved");
    assert_eq!(undecided.iter().sum::<usize>(), 0);
}
