//! `mi-driver check` and `--check`, as users run them.

use std::fs;

use mi_tests::{Outcome, driver, run};
use rstest::rstest;
use serde_json::{Value, json};

use crate::document;

const SHIFT: &str = "liveins: $r25r24; $r25r24 = LSLWRd $r25r24 FLAGS; RET implicit $r25r24";
const RIGHT: &str = "$r24 = ADDRdRr $r24, $r24 FLAGS; $r25 = ADCRdRr $r25, $r25 CARRY; RET implicit $r25r24";
const WRONG: &str = "$r24 = ADDRdRr $r24, $r24 FLAGS; $r25 = ADDRdRr $r25, $r25 FLAGS; RET implicit $r25r24";

fn check(flags: &[&str], after: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("before.mir"), document(SHIFT)).unwrap();
    run(driver().current_dir(&folder).args(["check", "-mtriple=avr", "before.mir", "-"]).args(flags), after)
}

#[rstest]
#[case(&document(RIGHT), 0, "f: proved\n1 proved, 0 tested, 0 differs, 0 unknown\n")]
#[case(&document(RIGHT).replace('\n', "\r\n"), 0, "f: proved\n")]
#[case(&document(WRONG), 1, "f: differs in $r25r24 at the return\n  input:  $r25r24 = 0x")]
#[case(&document(RIGHT).replace("@f", "@e").replace("name: f", "name: e"), 3, "f: unknown: it is only in before.mir\ne: ")]
fn the_status_follows_the_verdicts(#[case] after: &str, #[case] status: i32, #[case] start: &str) {
    let outcome = check(&[], after);
    assert_eq!((outcome.status, outcome.err.as_str()), (Some(status), ""));
    assert!(outcome.out.starts_with(start), "{}", outcome.out);
}

#[rstest]
#[case(&[], "$r24 = NOSUCH", "<stdin>:10:")]
#[case(&[], "$r24 = ADDRdRr $r24 FLAGS", "<stdin>:10:")]
#[case(&["--function=g"], RIGHT, "neither file has a function `g`")]
#[case(&["--format=xml"], RIGHT, "xml")]
fn bad_input_has_status_2(#[case] flags: &[&str], #[case] after: &str, #[case] message: &str) {
    let outcome = check(flags, &document(after));
    assert_eq!((outcome.status, outcome.out.as_str()), (Some(2), ""));
    assert!(outcome.err.contains(message), "{}", outcome.err);
}

#[test]
fn json_names_the_input_and_the_instructions() {
    let row: Value =
        serde_json::from_str(&check(&["--format=json", "--no-solver"], &document(WRONG)).out).unwrap();
    assert_eq!((&row["function"], &row["verdict"]), (&json!("f"), &json!("differs")));
    assert_eq!(row["after"]["instruction"], "$r25 = ADDRdRr $r25, $r25, implicit-def $sreg");
    let number = |value: &Value| u16::from_str_radix(&value.as_str().unwrap()[2..], 16).unwrap();
    let input = number(&row["inputs"][0]["value"]);
    assert_eq!(
        (number(&row["before"]["value"]), number(&row["after"]["value"])),
        (input << 1, input << 1 & !0x100)
    );
}

/// The input lies: it reads a pointer that it has killed, and the expansion believes it.
#[rstest]
#[case("", Some(0), "")]
#[case("killed ", Some(1), "in `f`: after `avr-expand-pseudo`, it differs in $r31r30 at the return")]
fn checking_each_pass_stops_on_a_difference(
    #[case] flag: &str,
    #[case] status: Option<i32>,
    #[case] message: &str,
) {
    let body = format!(
        "liveins: $r31r30; $r25r24 = LDWRdPtr {flag}$r31r30 :: (load (s16)); RET implicit $r25r24, implicit $r31r30"
    );
    let flags = ["-mtriple=avr", "-mcpu=attiny10", "-run-pass=avr-expand-pseudo", "--check"];
    let outcome = run(driver().args(flags), &document(&body));
    assert_eq!((outcome.status, outcome.out.is_empty()), (status, !message.is_empty()), "{}", outcome.err);
    assert!(outcome.err.contains(message), "{}", outcome.err);
}
