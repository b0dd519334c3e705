//! A pass from outside the workspace's crates, with the driver as a library.

use std::process::Command;

use mi_tests::{run, workspace_root};

const INPUT: &str = "name: f
body: |
  bb.0:
    %0:gpr32sp = COPY $w0
    %1:gpr32sp = ADDWri killed %0, 1, 0
    %2:gpr32sp = ADDWri %1, 2, 0
    $w0 = COPY %2
    RET_ReallyLR implicit $w0
";

fn program(flags: &str) -> mi_tests::Outcome {
    run(Command::new(env!("CARGO_BIN_EXE_join-adds")).args(flags.split(' ')).arg("-mtriple=aarch64"), INPUT)
}

#[test]
fn it_is_run_shown_and_checked() {
    let outcome = program("-run-pass=join-adds --check -print-changed -stats");
    assert!(
        outcome.err.contains("+    %2:gpr32sp = ADDWri %0, 3, 0") && !outcome.err.contains("warning"),
        "{}",
        outcome.err
    );
    assert!(outcome.err.contains("1 join-adds - additions joined"), "{}", outcome.err);
    assert!(outcome.success().contains("%1:gpr32sp = ADDWri %0, 1, 0"));
    assert!(
        program("view -run-pass=join-adds")
            .success()
            .contains(r#""title":"join-adds","verdict":{"name":"proved""#)
    );
}

#[test]
fn the_manual_shows_this_very_program() {
    let read = |path: &str| std::fs::read_to_string(workspace_root().join(path)).unwrap();
    assert!(
        read("docs/writing-a-pass.md")
            .contains(read("tests/examples/join_adds.rs").split_once("\n\n").unwrap().1)
    );
}
