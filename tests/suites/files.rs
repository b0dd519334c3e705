//! Runs the file tests under `tests/mir`. The ignored half checks that llc still prints the expectations.
//!
//! With `BLESS=1` the expectations are written instead: by llc, or by `mi-driver` where a run says why
//! it is unlike llc.

use std::process::Command;

use libtest_mimic::{Arguments, Failed, Trial};
use mi_tests::file_test::{FileTest, Run};
use mi_tests::{driver, llvm, run};
use similar::TextDiff;

fn output(mut tool: Command, input: &str, command: &Run) -> String {
    command.digest(&run(tool.args(&command.flags).args(["-x", "mir", "-o", "-"]), input))
}

fn compare(test: &FileTest, command: &Run, tool: Command) -> Result<(), Failed> {
    let actual = output(tool, &test.input, command);
    let diff = || {
        TextDiff::from_lines(&command.expected, &actual)
            .unified_diff()
            .header("expected", "actual")
            .to_string()
    };
    if actual == command.expected { Ok(()) } else { Err(format!("{}\n{}", command.line, diff()).into()) }
}

fn check_driver(mut test: FileTest) -> Result<(), Failed> {
    if std::env::var_os("BLESS").is_some() {
        for command in &mut test.runs {
            command.expected =
                output(if command.like_llc { llvm("llc") } else { driver() }, &test.input, command);
        }
        test.save();
    }
    if test.runs.is_empty() || test.runs.iter().any(|command| command.expected.is_empty()) {
        return Err("a file test needs a run, and each run an expectation".into());
    }
    test.runs.iter().try_for_each(|command| compare(&test, command, driver()))
}

fn check_llc(test: FileTest) -> Result<(), Failed> {
    test.runs
        .iter()
        .filter(|command| command.like_llc)
        .try_for_each(|command| compare(&test, command, llvm("llc")))
}

fn main() {
    let ours = FileTest::all().into_iter().map(|test| Trial::test(test.name(), || check_driver(test)));
    let from_llc =
        FileTest::all().into_iter().filter(|test| test.runs.iter().any(|command| command.like_llc));
    let theirs = from_llc
        .map(|test| Trial::test(format!("llc: {}", test.name()), || check_llc(test)).with_ignored_flag(true));
    libtest_mimic::run(&Arguments::from_args(), ours.chain(theirs).collect()).exit();
}
