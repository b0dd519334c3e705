//! Properties of liveness, PHI elimination and two-address lowering, on random functions.

mod machine;
mod programs;

use mi_core::ir::{Cursor, Function, Position};
use mi_core::pass::{Context, Error, Pass, PassOption, Report, Settings};
use mi_core::text::Reader;
use mi_core::{op, verify};
use mi_tests::file_test::Run;
use mi_tests::{driver, llvm, run};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use regalloc_prep::*;
use rstest::rstest;

const FULL: &[Pass] = &[LIVE_VARIABLES, MACHINE_LOOPS, PHI_ELIMINATION, TWO_ADDRESS];
const PIPELINES: [&[Pass]; 4] =
    [FULL, FULL, &[LIVE_INTERVALS, PHI_ELIMINATION, TWO_ADDRESS], &[PHI_ELIMINATION, TWO_ADDRESS]];
const SWITCHES: [PassOption; 7] = [
    SINK,
    REMAT,
    RENAME_SEQUENCE,
    COALESCE_SUBREGS,
    SCHEDULE_SOURCE,
    SPLIT_ALL_EDGES,
    NO_LIVE_OUT_EARLY_EXIT,
];
const THUMB: &str = "thumbv8.1m.main-none-eabi";

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

fn choices() -> impl Strategy<Value = Vec<u8>> {
    vec(any::<u8>(), 10..300)
}

/// The same `count` lists of choices on every run.
fn samples(count: usize) -> Vec<Vec<u8>> {
    vec(choices(), count).new_tree(&mut TestRunner::new(config())).unwrap().current()
}

fn program(is_arm: bool, name: &str, choices: &[u8]) -> String {
    if is_arm { programs::arm(name, choices) } else { programs::x86(name, choices) }
}

fn read(is_arm: bool, text: &str) -> Option<Function> {
    let reader = match is_arm {
        true => Reader::new(&target_arm::Arm).triple(THUMB).cpu("cortex-m55"),
        false => Reader::new(&target_x86::X86).triple("x86_64"),
    };
    reader.read(text).ok()?.functions.pop()
}

/// Runs `passes` with those of [`SWITCHES`] that have a bit in `switches`.
fn lower(function: &mut Function, passes: &[Pass], switches: u8) -> Result<Report, Error> {
    let mut settings = Settings::default();
    SWITCHES
        .iter()
        .enumerate()
        .for_each(|(bit, option)| settings.set(option.name, (switches >> bit & 1).into()));
    let mut context = Context::new(&settings);
    passes.iter().try_for_each(|pass| pass.run_in(function, &mut context))?;
    Ok(context.finish())
}

fn without_debug(text: &str) -> String {
    text.split_inclusive('\n').filter(|line| !line.contains("DBG_VALUE")).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn lowered_code_is_valid_and_computes_the_same(is_arm: bool, choices in choices(), pipeline in 0..4usize, switches: u8) {
        let text = program(is_arm, "f", &choices);
        let mut function = read(is_arm, &text).expect(&text);
        let expected = machine::run(&function);
        lower(&mut function, PIPELINES[pipeline], switches).unwrap();
        prop_assert_eq!(verify::function(&function), Ok(()), "{}{}", text, function.display_body());
        prop_assert_eq!(machine::run(&function), expected, "{}{}", text, function.display_body());
    }

    #[test]
    fn debug_values_change_no_code(is_arm: bool, choices in choices(), switches: u8) {
        let text = program(is_arm, "f", &choices);
        let [with, without] = [text.clone(), without_debug(&text)].map(|text| {
            let mut function = read(is_arm, &text).unwrap();
            lower(&mut function, FULL, switches).unwrap();
            without_debug(&function.display_body().to_string())
        });
        prop_assert_eq!(with, without);
    }

    /// Two-address lowering reads short use lists, and keeps an archive for the registers that have long ones.
    #[test]
    fn long_use_lists_change_no_code(is_arm: bool, choices in choices(), switches: u8) {
        let [long, short] = [20, 0].map(|count| {
            let mut function = read(is_arm, &without_debug(&program(is_arm, "f", &choices))).unwrap();
            let start = Position::Start(function.entry().unwrap());
            for reg in function.vregs().flat_map(|reg| std::iter::repeat_n(reg, count)) {
                Cursor::at(&mut function, start).build(op::DBG_VALUE).read(reg).finish();
            }
            lower(&mut function, FULL, switches).unwrap();
            without_debug(&function.display_body().to_string())
        });
        prop_assert_eq!(long, short);
    }

    /// Scrambled operands give reads before writes, cycles of copies, several writes and clashing classes.
    #[test]
    fn scrambled_code_is_lowered_or_refused(
        is_arm: bool, choices in choices(), edits in vec(any::<(u8, u8, u8)>(), 1..12), pipeline in 0..4usize, switches: u8,
    ) {
        let mut function = read(is_arm, &program(is_arm, "f", &choices)).unwrap();
        let (insts, regs): (Vec<_>, Vec<_>) = (function.all_insts().collect(), function.vregs().collect());
        for (inst, index, reg) in edits {
            let inst = insts[usize::from(inst) % insts.len()];
            function.set_reg(inst, usize::from(index % 3), regs[usize::from(reg) % regs.len()]);
        }
        if verify::structure(&function).is_err() {
            function.properties -= mi_core::ir::Properties::SSA;
        }
        if verify::structure(&function).is_ok() && lower(&mut function, PIPELINES[pipeline], switches).is_ok() {
            prop_assert_eq!(verify::structure(&function), Ok(()));
        }
    }
}

#[test]
fn the_random_functions_reach_every_rewrite() {
    let mut total = Report::default();
    for (index, choices) in samples(200).iter().enumerate() {
        let is_arm = index % 2 == 0;
        total
            .merge(lower(&mut read(is_arm, &program(is_arm, "f", choices)).unwrap(), FULL, 0b11111).unwrap());
    }
    for rewrite in [
        "critical edges split",
        "instructions commuted on a heuristic",
        "instructions moved below a kill",
        "kills moved above an instruction",
        "instructions converted to three addresses",
        "loads unfolded",
        "converted instructions sunk",
        "tied inputs recomputed",
        "REG_SEQUENCE inputs renamed",
        "groups of lane copies fused",
        "copies lifted out of a group",
    ] {
        assert!(total.count(rewrite) > 0, "{rewrite}");
    }
}

#[rstest]
#[case::x86(false, "-mtriple=x86_64")]
#[case::arm(true, "-mtriple=thumbv8.1m.main-none-eabi -mcpu=cortex-m55")]
#[ignore = "needs llc"]
fn the_result_equals_that_of_llc(#[case] is_arm: bool, #[case] target: &str) {
    let name = |index: usize| format!("f{index}");
    let text: String = samples(500)
        .iter()
        .enumerate()
        .map(|(index, choices)| program(is_arm, &name(index), choices))
        .collect();
    let passes = FULL.iter().map(Pass::name).collect::<Vec<_>>().join(",");
    let flags: Vec<String> =
        format!("{target} -run-pass={passes} -x mir -o -").split(' ').map(String::from).collect();
    let command = Run { line: String::new(), flags, like_llc: true, expected: String::new() };
    let [ours, theirs] =
        [driver(), llvm("llc")].map(|mut tool| command.digest(&run(tool.args(&command.flags), &text)));
    assert_eq!(theirs.matches("name:").count(), 500, "{theirs}");
    assert!(
        ours == theirs,
        "{}",
        similar::TextDiff::from_lines(&theirs, &ours).unified_diff().context_radius(8)
    );
}
