//! A file as people save it gives the same result as a clean one.

use rstest::rstest;

use crate::reader;

const CLEAN: &str = r#"--- |
  target triple = "aarch64"
  define i32 @f(i32 %x) {
  entry:
    ret i32 %x
  }
...
---
name: f
tracksRegLiveness: true
registers:
  - { id: 0, class: gpr32 }
stack:
  - { id: 0, size: 4 }
body: |
  bb.0.entry:
    successors: %bb.1
    liveins: $w0
    %0 = COPY $w0
    STRWui %0, %stack.0, 0 :: (store (s32) into %stack.0)
    CFI_INSTRUCTION offset $w30, -16
  bb.1:
    RET_ReallyLR implicit $w0
...
"#;

fn in_function(edit: impl Fn(&str) -> String) -> String {
    let (ir, function) = CLEAN.split_once("...\n").unwrap();
    format!("{ir}...\n{}", function.lines().map(|line| edit(line) + "\n").collect::<String>())
}

fn indented(unit: &str) -> String {
    let lines = CLEAN
        .lines()
        .map(|line| line.strip_prefix("  ").map_or(line.to_owned(), |rest| format!("{unit}{rest}")));
    lines.map(|line| line + "\n").collect()
}

#[rstest]
#[case::crlf(CLEAN.replace('\n', "\r\n"))]
#[case::byte_order_mark(format!("\u{feff}{CLEAN}"))]
#[case::no_last_line_end(CLEAN.trim_end().to_owned())]
#[case::no_end_markers(CLEAN.replace("...\n", ""))]
#[case::comments_between_documents(format!("# one\n\n{}# three", CLEAN.replace("...\n", "# two\n\n...\n# two\n")))]
#[case::blank_lines(in_function(|line| format!("{line}\n")))]
#[case::trailing_spaces(in_function(|line| format!("{line} \t")))]
#[case::trailing_comments(in_function(|line| format!("{line} # note")))]
#[case::comment_lines(in_function(|line| format!("{line}\n# note")))]
#[case::wide_gaps(in_function(|line| line.replace(", ", " ,  ")))]
#[case::four_spaces(indented("    "))]
#[case::one_space(indented(" "))]
#[case::tabs(indented("\t"))]
fn same_result(#[case] saved: String) {
    assert_eq!(reader().read(&saved).unwrap().to_string(), reader().read(CLEAN).unwrap().to_string());
}

#[test]
fn a_function_in_flow_style() {
    let flow = r#"{ name: f, body: "bb.0:\n  RET_ReallyLR" }"#;
    let read = |text: &str| reader().triple("aarch64").read(text).unwrap().to_string();
    assert_eq!(read(flow), read("name: f\nbody: |\n  bb.0:\n    RET_ReallyLR\n"));
}
