//! The driver as a user runs it.

#![cfg(feature = "avr")]

use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use rstest::rstest;

const ADD: &str =
    "---\nname: f\nbody: |\n  bb.0:\n    $r25r24 = ADDWRdRr $r25r24, $r23r22, implicit-def $sreg\n...\n";
const EXPAND: &str = "-mtriple=avr -run-pass=avr-expand-pseudo";

fn start(flags: &str, input: &str) -> std::process::Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mi-driver"));
    command.args(flags.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // The driver may refuse its flags and exit before it reads.
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    child
}

fn run(flags: &str, input: &str) -> (Option<i32>, String, String) {
    let Output { status, stdout, stderr } = start(flags, input).wait_with_output().unwrap();
    (status.code(), String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap())
}

fn many_functions() -> String {
    (0..300).map(|number| ADD.replace("name: f", &format!("name: f{number}"))).collect()
}

#[rstest]
#[case("--mtriple avr --run-pass avr-expand-pseudo")]
#[case("-mtriple avr -run-pass none,avr-expand-pseudo -run-pass=avr-expand-pseudo -")]
#[case("-march=avr -passes=function(machine-function(avr-expand-pseudo,verify)) -x mir -o -")]
#[case("-mtriple=x86_64 -mtriple=avr -run-pass=avr-expand-pseudo --x=mir --o=- --O0 -O=3 -j2")]
#[case("-mtriple=avr -run-pass=avr-expand-pseudo -verify-machineinstrs --verify-each=1 -simplify-mir=false")]
fn spellings_agree(#[case] flags: &str) {
    let expected = run(EXPAND, ADD);
    assert!(expected.1.contains("$r25 = ADCRdRr $r25, $r23"), "{expected:?}");
    assert_eq!(run(flags, ADD), expected);
}

#[test]
fn a_feature_to_turn_off_may_follow_a_space() {
    let (status, out, _) = run(&format!("{EXPAND} -mcpu=atmega8 -mattr -movw"), ADD);
    assert!(status == Some(0) && out.contains(r#""target-features"="-movw""#), "{out}");
}

#[test]
fn the_output_names_its_target() {
    let (_, once, _) = run(&format!("{EXPAND} -mcpu=attiny85"), ADD);
    assert_eq!(run("-run-pass=none", &once), (Some(0), once, String::new()));
}

#[rstest]
#[case("-mtriple=avr -run-pass=avr-expand-psuedo", "did you mean `avr-expand-pseudo`?")]
#[case("-mtriple=avr -mcpu=atmega382p -run-pass=none", "did you mean `atmega328p`?")]
#[case("-mtriple=avr -mattr=+mvow -run-pass=none", "did you mean `movw`?")]
#[case("-mtriple=mips -run-pass=none", "no target for the architecture `mips`")]
#[case("-run-pass=none", "-mtriple")]
#[case("-mtriple=avr -run-pass=none -print-after=livevar", "did you mean `livevars`?")]
#[case("-mtriple=avr", "no passes to run")]
#[case("-mtriple=avr -run-pass=none no/such.mir", "cannot read no/such.mir")]
#[case("-mtriple=avr -run-pass=none -o no/such/out.mir", "cannot write no/such/out.mir")]
#[case("-mtriple=avr -run-pas=none", "--run-pass")]
#[cfg_attr(
    feature = "x86",
    case("-mtriple=x86_64 -run-pass=avr-expand-pseudo", "is a pass for avr, but the target is x86")
)]
fn mistakes_are_named(#[case] flags: &str, #[case] message: &str) {
    let (status, out, err) = run(flags, ADD);
    assert!(matches!(status, Some(1 | 2)) && out.is_empty() && err.contains(message), "{status:?} {err}");
}

#[rstest]
#[case::reader(EXPAND, ADD.replace("ADDWRdRr", "ADDWRdR"), "<stdin>:5:15", "$r25r24 = ADDWRdR $r25r24", "`ADDWRdRr`")]
#[case::stage(EXPAND, ADD.replace("$r23r22", "%0:dregs"), "<stdin>:5:5", "%0:dregs,", "after register allocation")]
#[case::verifier(&format!("{EXPAND} -verify-each"), ADD.replace("$r23r22", "$r22"), "<stdin>:5:5", "$r22,", "class `dregs`")]
fn errors_show_the_place(
    #[case] flags: &str,
    #[case] input: String,
    #[case] place: &str,
    #[case] line: &str,
    #[case] cause: &str,
) {
    let (status, _, err) = run(flags, &input);
    assert!(status == Some(1) && [place, line, cause].iter().all(|part| err.contains(part)), "{err}");
}

#[test]
fn the_output_file_is_replaced_only_by_a_whole_result() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.mir");
    let flags = format!("{EXPAND} -o {}", path.display());
    fs::write(&path, "before").unwrap();
    assert_eq!(run(&flags, &(many_functions() + "---\nname: broken\nbody: x\n")).0, Some(1));
    assert_eq!(fs::read_to_string(&path).unwrap(), "before");
    assert_eq!(run(&flags, ADD).0, Some(0));
    assert_eq!(fs::read_to_string(&path).unwrap(), run(EXPAND, ADD).1);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[rstest]
#[case::result(many_functions())]
#[case::first_error(many_functions().replace("0\nbody: |\n  bb.0", "0\nbody: |\n  bb.x"))]
fn threads_change_nothing(#[case] input: String, #[values("-j 4", "-stats")] jobs: &str) {
    // Without `-j`, the threads join in the middle of the run.
    assert_eq!(run(&format!("{EXPAND} -stats {jobs}"), &input), run(&format!("{EXPAND} -stats -j1"), &input));
}

#[test]
fn a_large_file_gives_what_standard_input_gives() {
    let (file, input) =
        (tempfile::NamedTempFile::new().unwrap(), many_functions() + &"# more\n".repeat(20_000));
    let flags = format!("{EXPAND} {}", file.path().display());
    fs::write(&file, &input).unwrap();
    assert_eq!(run(&flags, ""), run(EXPAND, &input));
    fs::write(&file, [input.as_bytes(), &[0xff]].concat()).unwrap();
    let (status, out, err) = run(&flags, "");
    assert!(status == Some(1) && out.is_empty() && err.contains("cannot read"), "{err}");
}

/// With an IR section, each function is written as soon as it is done.
#[rstest]
fn a_late_failure_leaves_no_output(#[values("-j1", "-j2")] jobs: &str, #[values("g", "f")] last: &str) {
    let function = |name: &str, code: &str| format!("---\nname: {name}\nbody: |\n  bb.0:\n    {code}\n...\n");
    let ir = "--- |\n  declare void @f()\n  declare void @g()\n...\n".to_owned();
    let input = ir + &function("f", "RET") + &function(last, if last == "f" { "RET" } else { "NONSENSE" });
    let folder = tempfile::tempdir().unwrap();
    for output in ["-".into(), folder.path().join("out.mir")] {
        let (status, out, _) = run(&format!("{EXPAND} {jobs} -o {}", output.display()), &input);
        assert_eq!((status, out.len(), fs::read_dir(&folder).unwrap().count()), (Some(1), 0, 0));
    }
}

#[test]
fn a_closed_pipe_is_quiet() {
    let mut child = start(EXPAND, &many_functions());
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[rstest]
#[case("-stats", "300 avr-expand-pseudo - ")]
#[case("-time-passes", "ms  avr-expand-pseudo")]
fn reports_go_to_standard_error(#[case] flag: &str, #[case] line: &str) {
    let (_, out, err) = run(&format!("{EXPAND} {flag}"), &many_functions());
    assert!(err.contains(line), "{err}");
    assert_eq!(out, run(EXPAND, &many_functions()).1);
}

#[test]
fn passes_are_listed() {
    assert!(
        run("--list-passes", "")
            .1
            .lines()
            .any(|line| line.starts_with("avr-expand-pseudo") && line.contains(" avr "))
    );
}

#[rstest]
#[case("-print-before=avr-expand-pseudo", "IR Dump Before avr-expand-pseudo", "ADDWRdRr", "ADCRdRr")]
#[case("-print-after-all", "IR Dump After avr-expand-pseudo", "ADCRdRr", "ADDWRdRr")]
#[case("-print-changed", "\n-    $r25r24 = ADDWRdRr", "\n+    $r24 = ADDRdRr", "\x1b[")]
#[case("-print-changed=cdiff", "\x1b[31m-    $r25r24", "\x1b[32m+    $r24", "omitted")]
#[case("-print-changed -run-pass=verify", "After machineverifier on f omitted", "+    $r24", "\x1b[")]
#[case("-print-changed=quiet -run-pass=verify", "After avr-expand-pseudo on f", "+    $r24", "omitted")]
fn passes_can_be_watched(
    #[case] flags: &str,
    #[case] first: &str,
    #[case] second: &str,
    #[case] absent: &str,
) {
    let (_, out, err) = run(&format!("{EXPAND} {flags}"), ADD);
    assert!(err.contains(first) && err.contains(second) && !err.contains(absent), "{err}");
    assert_eq!(out, run(EXPAND, ADD).1);
}

#[test]
fn watching_can_be_limited_to_some_functions() {
    let (_, _, err) = run(&format!("{EXPAND} -print-after-all -filter-print-funcs=f9,f7"), &many_functions());
    let names: Vec<&str> =
        err.lines().filter_map(|line| line.strip_prefix("# Machine code for function ")).collect();
    assert_eq!(names, ["f7:", "f9:"]);
}

#[rstest]
#[case("-pass-remarks-missed", true)]
#[case("-pass-remarks-missed=^avr-.*pseudo$", true)]
#[case("-pass-remarks-missed=arm", false)]
#[case("-pass-remarks", false)]
fn remarks_point_at_their_instruction(#[case] flag: &str, #[case] is_shown: bool) {
    let input = ADD.replace("ADDWRdRr $r25r24, $r23r22", "FRMIDX $r29r28, 0");
    let remark =
        "<stdin>:5:5: missed: in `f`: left alone: an earlier stage lowers this pseudo [avr-expand-pseudo]\n";
    assert_eq!(run(&format!("{EXPAND} {flag}"), &input).2, if is_shown { remark } else { "" });
}

#[test]
fn completions_know_the_options() {
    let (status, out, _) = run("--completions bash", "");
    assert!(status == Some(0) && out.contains("--run-pass") && out.contains("--twoaddr-sink"), "{out}");
}

#[test]
fn a_repeated_pseudo_is_expanded_for_its_own_place() {
    let store = "    STDWPtrQRr $r31r30, 63, $r25r24\n";
    let (add, carry) = (
        "    $r25r24 = ADDWRdRr $r25r24, $r23r22, implicit-def $sreg\n",
        "    $r20 = RORRd $r20, implicit-def $sreg, implicit $sreg\n",
    );
    // Only the second store of each round has to keep the flags.
    let expand = |rounds: usize| {
        let input =
            format!("name: f\nbody: |\n  bb.0:\n{}", [store, add, store, carry].concat().repeat(rounds));
        run(EXPAND, &input).1.split_once("bb.0:\n").unwrap().1.trim_end_matches("...\n").to_owned()
    };
    assert_eq!(expand(1).matches("INRdA 63").count(), 1);
    assert_eq!(expand(100), expand(1).repeat(100));
}

#[rstest]
#[case("x.c", "int f(void) { return 1; }\n", "x.c is source code, not MIR")]
#[case("x.ll", "define void @f() {\n  ret void\n}\n", "llc-22 -stop-before")]
#[case("x", "; ModuleID = 'x.c'\n", "x is LLVM IR, not MIR")]
#[case("x.mir", "--- |\n  define void @f() {\n    ret vo", "the file ends inside its IR section")]
fn a_file_that_is_no_mir_is_named(#[case] name: &str, #[case] text: &str, #[case] message: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, text).unwrap();
    let (status, out, err) = run(&format!("{EXPAND} {}", path.display()), "");
    assert!(status == Some(1) && out.is_empty() && err.contains(message), "{status:?} {err}");
}

#[test]
fn a_read_only_file_is_not_replaced() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut permissions = file.path().metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&file, permissions).unwrap();
    let (status, _, err) = run(&format!("{EXPAND} -o {}", file.path().display()), ADD);
    assert!(status == Some(1) && err.contains("it is read-only"), "{err}");
    assert_eq!(fs::read_to_string(&file).unwrap(), "");
}

#[test]
fn a_filter_that_matches_nothing_says_so() {
    let (_, _, err) = run(&format!("{EXPAND} -print-after-all -filter-print-funcs=g"), ADD);
    assert!(err.contains("no function `g`"), "{err}");
}

#[test]
fn escapes_in_a_name_are_kept() {
    let name = r#""a\L\P\N\_\x9Fb""#;
    let (_, out, err) = run(EXPAND, &ADD.replace("name: f", &format!("name: {name}")));
    assert!(out.contains(name), "{out}{err}");
}
