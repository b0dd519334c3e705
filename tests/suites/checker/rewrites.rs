//! The rewrites under `tests/rewrites`, in which `{{a|b}}` is `a` before and `b` after.

use std::fs;

use mi_check::{Checker, Ir};
use mi_core::target::Target;
use mi_core::text::Reader;
use mi_tests::workspace_root;

pub static TARGETS: [&dyn Target; 4] =
    [&target_aarch64::AArch64, &target_arm::Arm, &target_avr::Avr, &target_x86::X86];

fn side(text: &str, side: usize) -> String {
    let mut pieces = text.split("{{");
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        let (choices, rest) = piece.split_once("}}").unwrap();
        text + choices.split('|').nth(side).unwrap() + rest
    })
}

/// Each file says which verdict it gets with z3.
fn check_all(mut checker: Checker, accepts: impl Fn(&str, &str, bool) -> bool) {
    let mut faults = Vec::new();
    let paths: Vec<_> = fs::read_dir(workspace_root().join("tests/rewrites"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    for path in &paths {
        let text = fs::read_to_string(path).unwrap();
        let header = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        let (triple, cpu) = header("# triple: ").split_once(' ').unwrap_or((header("# triple: "), ""));
        let (reader, texts) = (
            Reader::for_targets(&TARGETS).triple(triple).cpu(cpu).keep_numbers(true),
            [0, 1].map(|it| side(&text, it)),
        );
        let sources = texts.each_ref().map(|text| reader.open(text).unwrap());
        let functions = sources
            .each_ref()
            .map(|source| source.function(0).unwrap_or_else(|error| panic!("{path:?}: {error}")));
        let verdict = checker.check_with_ir(
            functions.each_ref(),
            sources.each_ref().map(|it| Ir::new(it.ir_text())).each_ref(),
        );
        if !accepts(header("# verdict: "), verdict.name(), text.contains("# needs: z3")) {
            faults.push(format!("{}: {verdict}", path.display()));
        }
    }
    assert!(paths.len() > 60 && faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs z3"]
fn each_rewrite_gets_its_verdict() {
    check_all(Checker::new(), |wanted, got, _| wanted == got);
}

/// Only what hangs on a rare input, or on the conditions of a path, may come out weaker.
#[test]
fn no_verdict_is_turned_round_without_a_solver() {
    check_all(Checker::without_solver(), |wanted, got, needs_solver| {
        wanted == got || needs_solver && got == "unknown" || wanted == "differs" && got != "proved"
    });
}
