//! The AVR control-flow passes on random functions: the checker finds no difference, and every branch reaches.

use std::cell::Cell;
use std::fmt::Write;

use mi_check::{Checker, Verdict};
use mi_core::ir::Function;
use mi_core::pass::{Context, Sequence, Settings};
use mi_core::text::Reader;
use mi_core::verify;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use target_avr::{Avr, LAYOUT, MERGE_TAILS, RELAX_BRANCHES, TAIL_CALLS, THREAD_JUMPS, op};

/// Few and alike, so that blocks have much in common.
const INSTS: &[&str] = &[
    "$r18 = LDIRdK 1",
    "$r18 = MOVRdRr $r1",
    "$r18 = MOVRdRr $r24",
    "$r24 = LDIRdK 4",
    "$r22 = MOVRdRr $r24",
    "$r24 = ADDRdRr $r24, $r22, implicit-def $sreg",
    "$r22 = ADCRdRr $r22, $r18, implicit-def $sreg, implicit $sreg",
    "$r22 = INCRd $r22, implicit-def $sreg",
    "$r18 = INRdA 16",
    "OUTARr 5, $r22",
    "STSKRr 256, $r24 :: (store (s8))",
    "$r22 = LDSRdK 256 :: (load (s8))",
    "MULRdRr $r24, $r22, implicit-def $r1, implicit-def $r0, implicit-def $sreg\n    $r18 = MOVRdRr $r1
    $r1 = EORRdRr $r1, $r1, implicit-def $sreg",
];

const COMPARES: &[&str] = &[
    "CPIRdK $r18, 0, implicit-def $sreg",
    "CPIRdK $r18, 128, implicit-def $sreg",
    "CPRdRr $r24, $r22, implicit-def $sreg",
    "CPRdRr $r18, $r1, implicit-def $sreg",
    "$r18 = ANDIRdK $r18, 1, implicit-def $sreg",
    "$r24 = ANDRdRr $r24, $r24, implicit-def $sreg",
    "",
];

const BRANCHES: &[&str] = &["BREQk", "BRNEk", "BREQk", "BRNEk", "BRLOk", "BRGEk", "BRMIk"];

/// A block: its instructions, a number of fillers, its kind of exit, and its compare, branch and target.
type Shape = (Vec<usize>, usize, u8, (usize, usize, usize));

fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    let fillers = prop_oneof![7 => Just(0), 1 => 20..70usize];
    let exit = (0..COMPARES.len(), 0..BRANCHES.len(), 0..4usize);
    prop::collection::vec((prop::collection::vec(0..INSTS.len(), 0..4), fillers, 0..10u8, exit), 2..12)
}

/// An edge that leads back is taken until a counter of its own runs out, so that the function ends.
fn function(shapes: &[Shape], attributes: &str) -> Function {
    let mut text =
        format!("--- |\n  define void @f() {attributes} {{ ret void }}\n...\n---\nname: f\nbody: |\n");
    let mut line = |line: &str| writeln!(text, "  {line}").unwrap();
    for (number, (insts, fillers, exit, (compare, branch, ahead))) in shapes.iter().enumerate() {
        let target = shapes.len().min(number + 1 + ahead);
        line(&format!("bb.{number}:"));
        (0..*fillers).for_each(|_| line("  $r20 = SWAPRd $r20"));
        insts.iter().for_each(|&inst| line(&format!("  {}", INSTS[inst])));
        match exit {
            0 => line("  RET implicit $r24, implicit $r22"),
            1 | 2 => line(&format!("  RJMPk %bb.{target}")),
            3 => {}
            4 | 5 => line(&format!(
                "  $r{0} = LSRRd $r{0}, implicit-def $sreg\n    BRNEk %bb.{1}, implicit $sreg",
                26 + exit % 2,
                number.saturating_sub(*ahead)
            )),
            _ => line(&format!(
                "  {}\n    {} %bb.{target}, implicit $sreg",
                COMPARES[*compare], BRANCHES[*branch]
            )),
        }
    }
    line(&format!("bb.{}:\n    RET implicit $r24, implicit $r22", shapes.len()));
    Reader::new(&Avr).triple("avr").cpu("atmega328p").read(&text).unwrap().functions.remove(0)
}

fn assert_branches_reach(function: &Function) {
    let (mut starts, mut ends, mut offset) = (vec![0; function.block_limit()], Vec::new(), 0);
    for block in function.blocks() {
        starts[block.as_u32() as usize] = offset;
        for inst in function.insts(block) {
            offset += function.desc(inst).size() as i64;
            ends.push((inst, offset));
        }
    }
    for (inst, end) in ends.into_iter().filter(|&(inst, _)| function.opcode(inst) != op::RJMPk) {
        for target in function.operands(inst).iter().filter_map(|operand| operand.as_block()) {
            assert!((-128..128).contains(&(starts[target.as_u32() as usize] - end)), "{function:?}");
        }
    }
}

fn runner() -> TestRunner {
    TestRunner::new(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })
}

#[test]
fn branches_of_unoptimised_functions_reach() {
    let lengthened = Cell::new(0);
    let outcome = runner().run(&shapes(), |mut shapes| {
        for (_, fillers, ..) in &mut shapes {
            *fillers += 15;
        }
        let before = function(&shapes, "noinline optnone");
        let mut after = before.clone();
        lengthened
            .set(lengthened.get() + RELAX_BRANCHES.run(&mut after).unwrap().count("branches lengthened"));
        verify::function(&after).unwrap_or_else(|error| panic!("{error}\n{after:?}"));
        assert_branches_reach(&after);
        let verdict = Checker::without_solver().check(&before, &after);
        prop_assert!(!matches!(verdict, Verdict::Differs(_)), "{verdict}\n{before:?}\n{after:?}");
        Ok(())
    });
    outcome.unwrap();
    assert!(lengthened.get() >= 50, "{lengthened:?}");
}

#[test]
fn passes_keep_the_meaning() {
    let (changed, decided) = (Cell::new(0), Cell::new(0));
    let inputs = (shapes(), prop::sample::select(&["", "optsize", "minsize"][..]));
    let outcome = runner().run(&inputs, |(shapes, attributes)| {
        let (mut function, mut checker, settings) =
            (function(&shapes, attributes), Checker::without_solver(), Settings::default());
        // The second round reads the skips and the long branches that the first one wrote.
        for passes in [&[THREAD_JUMPS, MERGE_TAILS, TAIL_CALLS, LAYOUT][..], &[THREAD_JUMPS, LAYOUT]] {
            let mut sequence = Sequence::new(&mut function);
            for pass in passes {
                let before = sequence.current().clone();
                sequence.run(pass, &mut Context::new(&settings)).unwrap();
                let after = sequence.current();
                verify::function(after).unwrap_or_else(|error| panic!("{pass:?}: {error}\n{after:?}"));
                let verdict = checker.check(&before, after);
                prop_assert!(
                    !matches!(verdict, Verdict::Differs(_)),
                    "{pass:?}: {verdict}\n{before:?}\n{after:?}"
                );
                if before.to_string() != after.to_string() {
                    changed.update(|count| count + 1);
                    decided.update(|count| count + usize::from(!matches!(verdict, Verdict::Unknown(_))));
                }
            }
            assert_branches_reach(sequence.current());
        }
        Ok(())
    });
    outcome.unwrap();
    let (changed, decided) = (changed.get(), decided.get());
    assert!(
        changed >= 200 && decided * 10 >= changed * 9,
        "the checker decided {decided} of {changed} changes"
    );
}
