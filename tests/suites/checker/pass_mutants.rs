//! Changes one instruction of what each kind of LLVM's passes makes, on every target.
//!
//! Running the mutant alone says whether its result has changed. That shares the definitions with the checker,
//! and none of its reasoning.

use std::collections::BTreeMap;

use mi_check::{Checker, Effort, Ir, Translation, Verdict};
use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Function, Inst, Operand, Position};
use mi_core::text::Reader;
use mi_core::verify;
use mi_tests::{llvm, run, workspace_root};
use rstest::rstest;

use crate::Random;
use crate::rewrites::TARGETS;

/// The first and the last pass of each stage.
const STAGES: [(&str, &str); 5] = [
    ("machine-sink", "peephole-opt"),
    ("register-coalescer", "machine-scheduler"),
    ("greedy", "virtregrewriter"),
    ("prologepilog", "prologepilog"),
    ("branch-folder", "block-placement"),
];
const MUTANTS_PER_FUNCTION: usize = 8;
const INPUTS: usize = 12;

fn mutate(function: &mut Function, random: &mut Random) -> Option<String> {
    let all: Vec<Inst> = function
        .all_insts()
        .filter(|&inst| !function.has_trait(inst, Traits::META | Traits::RETURN))
        .collect();
    let inst = random.pick(&all);
    let (what, operands) =
        (function.display_inst(inst).to_string(), function.explicit_operands(inst).to_vec());
    let index = random.below(operands.len().max(1));
    match (random.below(6), *operands.get(index)?) {
        (0, _) if !function.has_trait(inst, Traits::TERMINATOR) => function.remove_inst(inst),
        (1, _) => {
            let next =
                function.next_inst(inst).filter(|&next| !function.has_trait(next, Traits::TERMINATOR))?;
            function.move_inst(inst, Position::After(next));
        }
        (_, Operand::Imm(value)) => function.set_operand(inst, index, value ^ 1 << random.below(3)),
        (_, Operand::Stack(_)) => {
            let slots: Vec<_> = function.stack_objects().map(|(slot, _)| slot).collect();
            function.set_operand(inst, index, Operand::Stack(random.pick(&slots)));
        }
        (_, Operand::Reg(old)) if old.is_use() && function.tied_operand(inst, index).is_none() => {
            let class = function.class(old.reg).or_else(|| function.desc(inst).operand(index)?.class())?;
            let earlier = function
                .insts_before(inst)
                .flat_map(|inst| function.reg_operands(inst))
                .map(|(_, it)| it.reg);
            let fits = |&other: &Reg| {
                other != old.reg
                    && (function.class(other) == Some(class)
                        || old.reg.is_physical() && other.is_physical() && function.fits_class(other, class))
            };
            let others: Vec<Reg> = earlier.filter(fits).collect();
            function.set_reg(inst, index, (!others.is_empty()).then(|| random.pick(&others))?);
        }
        _ => return None,
    }
    verify::structure(function).ok().map(|()| what)
}

/// What `function` returns for some arguments.
fn results(function: &Function, arguments: [&str; 2]) -> impl Iterator<Item = Option<String>> {
    let (mut random, tables) = (Random(7), function.tables());
    (0..INPUTS).map(move |_| {
        let inputs =
            arguments.map(|name| (tables.find_register(name).unwrap(), random.below(1 << 16) as u128));
        let is_argument = |&(reg, _): &(Reg, _)| {
            !function.reserved_registers().contains(reg) && tables.register_name(reg) != "lr"
        };
        Some(mi_check::run(function, &inputs).ok()?.into_iter().find(is_argument)?.1.to_string())
    })
}

/// Mutants of `function` that return something else, each with the instruction that was changed.
fn wrong_mutants(function: &Function, arguments: [&str; 2], random: &mut Random) -> Vec<(Function, String)> {
    let right: Vec<_> = results(function, arguments).collect();
    assert!(right.iter().all(|result| result.as_ref().is_some_and(|it| !it.contains('?'))), "{right:?}");
    let mutants = std::iter::repeat_with(|| {
        let mut mutant = function.clone();
        let what = mutate(&mut mutant, random)?;
        // A mutant that does not end is left to the tests of endless loops.
        let differs =
            results(&mutant, arguments).zip(&right).find(|(found, right)| found != *right)?.0.is_some();
        differs.then_some((mutant, what))
    });
    mutants.take(20 * MUTANTS_PER_FUNCTION).flatten().take(MUTANTS_PER_FUNCTION).collect()
}

#[rstest]
#[case::aarch64("aarch64-linux-gnu", "-mcpu=generic", ["w0", "w1"])]
#[case::thumb2("thumbv7em-none-eabi", "-mcpu=cortex-m4", ["r0", "r1"])]
#[case::x86("x86_64-linux-gnu", "-march=x86-64", ["edi", "esi"])]
#[case::avr("avr", "-mmcu=atmega1284p", ["r25r24", "r23r22"])]
#[ignore = "needs clang, llc and z3"]
fn no_mutant_with_another_result_is_accepted(
    #[case] triple: &str,
    #[case] cpu: &str,
    #[case] arguments: [&str; 2],
) {
    let flags = format!("--target={triple} {cpu} -w -O1 -fno-stack-protector -S -emit-llvm -o -");
    let ir =
        run(llvm("clang").args(flags.split(' ')).arg(workspace_root().join("tests/programs/kernels.c")), "")
            .success();
    let (mut checker, mut random, mut counts) = (Checker::new(), Random(1), BTreeMap::new());
    for (first, last) in STAGES {
        let texts = [format!("-stop-before={first}"), format!("-stop-after={last}")].map(|stop| {
            run(llvm("llc").arg(stop).args((triple == "avr").then_some("-mcpu=atmega1284p")), &ir).success()
        });
        let reader = Reader::for_targets(&TARGETS).keep_numbers(true);
        let sources = texts.each_ref().map(|text| reader.open(text).unwrap());
        let irs = sources.each_ref().map(|source| Ir::new(source.ir_text()));
        for index in 0..sources[0].function_count() {
            let [before, after] = sources.each_ref().map(|source| source.function(index).unwrap());
            assert_eq!(
                checker.check_with_ir([&before, &after], irs.each_ref()),
                Verdict::Proved,
                "{first} on {}",
                before.name
            );
            for (mutant, what) in wrong_mutants(&after, arguments, &mut random) {
                let verdict = checker.check_with_ir([&before, &mutant], irs.each_ref());
                assert!(
                    matches!(verdict, Verdict::Differs(_) | Verdict::Unknown(_)),
                    "{first}: `{what}`: {verdict}\n{mutant}"
                );
                *counts.entry(verdict.name()).or_insert(0) += 1;
            }
        }
    }
    println!("{triple}: {counts:?}");
    let all: usize = counts.values().sum();
    assert!(all > 100 && counts["differs"] * 100 >= all * 85, "{counts:?}");
}

#[rstest]
#[case::aarch64("aarch64-linux-gnu", "-mcpu=generic", ["w0", "w1"])]
#[case::thumb2("thumbv7em-none-eabi", "-mcpu=cortex-m4", ["r0", "r1"])]
#[case::x86("x86_64-linux-gnu", "-march=x86-64-v3 -fno-pic", ["edi", "esi"])]
#[case::avr("avr", "-mmcu=atmega1284p -fno-jump-tables", ["r25r24", "r23r22"])]
#[ignore = "needs clang, llc and z3"]
fn no_selection_with_another_result_is_accepted(
    #[case] triple: &str,
    #[case] cpu: &str,
    #[case] arguments: [&str; 2],
) {
    let flags = format!("--target={triple} {cpu} -w -O1 -ffreestanding -S -emit-llvm -o -");
    let program = workspace_root().join("tests/programs/branching.c");
    let ir = run(llvm("clang").args(flags.split(' ')).arg(program), "").success();
    let llc_flags =
        ["-stop-before=finalize-isel"].into_iter().chain((triple == "avr").then_some("-mcpu=atmega1284p"));
    let text = run(llvm("llc").args(llc_flags), &ir).success();
    let source = Reader::for_targets(&TARGETS).keep_numbers(true).open(&text).unwrap();
    let (ir, mut checker, mut random) = (Ir::new(source.ir_text()), Checker::new(), Random(1));
    checker.limit(Effort::Quick, None);
    let mut check = |function: &Function| {
        let printed = function.to_string();
        let document = printed.trim_start_matches("---\n").trim_end().trim_end_matches("...");
        checker.check_selection(Translation { source: &source, ir: &ir, document }).unwrap().0
    };
    let mut counts = BTreeMap::new();
    for selected in (0..source.function_count()).map(|index| source.function(index).unwrap()) {
        let verdict = check(&selected);
        assert!(matches!(verdict, Verdict::Proved | Verdict::Tested), "{}: {verdict}", selected.name);
        let rounds = std::env::var("MI_MUTANTS")
            .map_or(1, |count| count.parse::<usize>().unwrap() / MUTANTS_PER_FUNCTION);
        for (mutant, what) in (0..rounds).flat_map(|_| wrong_mutants(&selected, arguments, &mut random)) {
            let verdict = check(&mutant);
            assert!(
                matches!(verdict, Verdict::Differs(_) | Verdict::Unknown(_)),
                "`{what}`: {verdict}\n{mutant}"
            );
            *counts.entry(verdict.name()).or_insert(0) += 1;
        }
    }
    println!("{triple}: {counts:?}");
    assert!(counts["differs"] >= 16, "{counts:?}");
}

/// What a wrong pass on IR might write in place of what.
const SLIPS: [(&str, &str); 12] = [
    (" add ", " sub "),
    (" sub ", " add "),
    (" xor ", " or "),
    (" and ", " xor "),
    (" mul ", " add "),
    (" lshr ", " shl "),
    (" eq ", " ne "),
    (" ugt ", " ult "),
    (" ult ", " ugt "),
    (" zext ", " sext "),
    (", 1", ", 2"),
    (", 3", ", 2"),
];

/// llc compiles each mutant, so what says that it is wrong owes nothing to the meaning that we give IR.
#[rstest]
#[case::aarch64("aarch64-linux-gnu", ["w0", "w1"])]
#[case::thumb2("thumbv7em-none-eabi", ["r0", "r1"])]
#[ignore = "needs clang, llc and z3"]
fn no_change_of_ir_with_another_result_is_accepted(#[case] triple: &str, #[case] arguments: [&str; 2]) {
    let flags = format!("--target={triple} -w -O1 -ffreestanding -fno-jump-tables -S -emit-llvm -o -");
    let program = workspace_root().join("tests/programs/branching.c");
    let module = run(llvm("clang").args(flags.split(' ')).arg(program), "").success();
    let select = |module: &str| run(llvm("llc").arg("-stop-before=finalize-isel"), module).success();
    let (reader, text) = (Reader::for_targets(&TARGETS).keep_numbers(true), select(&module));
    let (source, ir, mut checker) = (reader.open(&text).unwrap(), Ir::new(&module), Checker::new());
    checker.limit(Effort::Quick, None);
    let mut counts = BTreeMap::new();
    for index in 0..source.function_count() {
        let selected = source.function(index).unwrap();
        let (before, right) =
            (ir.function_text(&selected.name).unwrap(), Vec::from_iter(results(&selected, arguments)));
        let start = module.find(before.lines().next().unwrap()).unwrap();
        let body = &module[start..start + module[start..].find("\n}").unwrap()];
        for (old, new) in SLIPS {
            // The other opcode may not take these flags.
            let fits = |&(at, _): &(usize, &str)| {
                !["nuw", "nsw", "nneg"].iter().any(|flag| body[at + old.len()..].starts_with(flag))
            };
            let Some((at, _)) = body.match_indices(old).find(fits) else { continue };
            let mut mutant = module.clone();
            mutant.replace_range(start + at..start + at + old.len(), new);
            let compiled = reader.open(&select(&mutant)).unwrap().function(index).unwrap();
            if results(&compiled, arguments).eq(right.iter().cloned()) {
                continue;
            }
            let after = Ir::new(&mutant).function_text(&selected.name).unwrap();
            let translation = Translation { source: &source, ir: &ir, document: &text[source.span(index)] };
            let verdict = checker.check_ir_pass(translation, [&before, &after]).unwrap().0;
            assert!(matches!(verdict, Verdict::Differs(_) | Verdict::Unknown(_)), "{verdict}\n{after}");
            *counts.entry(verdict.name()).or_insert(0) += 1;
        }
    }
    println!("{triple}: {counts:?}");
    assert!(counts["differs"] >= 16, "{counts:?}");
}

#[rstest]
#[case("add", "add nsw", "unknown")]
#[case("add nsw", "add", "proved")]
#[ignore = "needs llc"]
fn a_flag_that_makes_poison_may_go_but_not_come(#[case] old: &str, #[case] new: &str, #[case] verdict: &str) {
    let [before, after] = [old, new].map(|sum| {
        format!("target triple = \"aarch64\"\ndefine i32 @f(i32 %x) {{\n  %y = {sum} i32 %x, 1\n  ret i32 %y\n}}\n")
    });
    let text = run(llvm("llc").arg("-stop-before=finalize-isel"), &before).success();
    let (source, ir) =
        (Reader::for_targets(&TARGETS).keep_numbers(true).open(&text).unwrap(), Ir::new(&before));
    let translation = Translation { source: &source, ir: &ir, document: &text[source.span(0)] };
    let [first, second] = [&ir, &Ir::new(&after)].map(|ir| ir.function_text("f").unwrap());
    assert_eq!(Checker::new().check_ir_pass(translation, [&first, &second]).unwrap().0.name(), verdict);
}
