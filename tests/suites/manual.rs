//! Runs each command of the manual's `console` blocks, and finds the lines that follow it in its output.
//!
//! A line of `...` stands for any lines. `cargo run -p mi-driver --` is run as the driver under test.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use mi_tests::{driver, run, workspace_root};
use rstest::rstest;

/// Whether `actual` is `expected`, with any lines in place of each `...`.
fn matches(expected: &[&str], actual: &[&str]) -> bool {
    match expected.split_first() {
        None => actual.is_empty(),
        Some((&"...", rest)) => (0..=actual.len()).any(|skipped| matches(rest, &actual[skipped..])),
        Some((line, rest)) => actual.first() == Some(line) && matches(rest, &actual[1..]),
    }
}

fn pages() -> Vec<PathBuf> {
    let pages = fs::read_dir(workspace_root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    pages
        .filter(|path| path.extension().is_some_and(|kind| kind == "md"))
        .chain([workspace_root().join("README.md")])
        .collect()
}

#[test]
fn commands_print_what_is_shown() {
    let (scratch, driver) = (tempfile::tempdir().unwrap(), PathBuf::from(driver().get_program()));
    let path = format!("{}:{}", driver.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```console").skip(1).map(|block| block.split("```").next().unwrap());
        for session in blocks.flat_map(|block| block.split("\n$ ").skip(1)) {
            let lines: Vec<&str> = session.lines().map(str::trim_end).collect();
            let command =
                format!("exec 2>&1; {}", lines[0].replace("cargo run -q -p mi-driver --", "mi-driver"));
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &command])
                .current_dir(workspace_root())
                .env("PATH", &path)
                .env("TMPDIR", scratch.path());
            let output = run(&mut shell, "").out;
            let actual: Vec<&str> = output.lines().map(str::trim_end).collect();
            assert!(matches(&lines[1..], &actual), "{}: `{}` prints:\n{output}", page.display(), lines[0]);
            count += 1;
        }
    }
    assert!(count >= 5, "only {count} commands were found");
}

#[test]
fn links_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let prose = text.split("```").step_by(2).flat_map(|prose| prose.split('`').step_by(2));
        let targets = prose
            .flat_map(|prose| prose.split("](").skip(1))
            .map(|link| link.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                page.parent().unwrap_or(Path::new(".")).join(target).exists(),
                "{}: {target}",
                page.display()
            );
        }
    }
}

#[rstest]
#[case(&["a", "...", "d"], true)]
#[case(&["...", "c", "..."], true)]
#[case(&["a", "c", "..."], false)]
#[case(&["a", "b"], false)]
fn dots_stand_for_any_lines(#[case] expected: &[&str], #[case] holds: bool) {
    assert_eq!(matches(expected, &["a", "b", "c", "d"]), holds);
}
