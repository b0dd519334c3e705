//! What the reader says about input that it cannot take, and where it points.

use rstest::rstest;

use crate::{document, reader};

/// Asserts the message, and that the error points at the first `culprit` in the text.
#[track_caller]
fn assert_refused(text: &str, culprit: &str, message: &str) {
    let error = reader().triple("aarch64").read(text).err().expect("the text is refused");
    assert!(error.to_string().contains(message), "{error}");
    assert_eq!(error.span().map(|span| span.start), text.find(culprit), "{error}");
}

#[rstest]
#[case("$w0 = ADDWrrr $w1, $w2", "ADDWrrr", "unknown aarch64 opcode `ADDWrrr`; did you mean `ADDWrr`?")]
#[case("$w0 = COPY $wrz", "wrz", "unknown register `wrz`; did you mean `wzr`?")]
#[case("%0:gpr23 = COPY $w0", "gpr23", "did you mean `gpr32`?")]
#[case("$w0 = COPY %0.sub32:gpr64", "sub32", "did you mean `sub_32`?")]
#[case("$w0 = COPY kiled $w1", "kiled", "did you mean `killed`?")]
#[case("$x0 = ADRP target-flags(aarch64-pag) @g", "aarch64-pag", "did you mean `aarch64-page`?")]
#[case("$w0 = ADDWrr $w1", "ADDWrr", "takes 3 explicit operands, results included, but has 2")]
#[case("$w0 = ADDWrr $w1, 7", "ADDWrr", "needs a register as operand 2")]
#[case("$w0 = ADDSWrr $w1, $w2", "ADDSWrr", "needs `implicit-def $nzcv`")]
#[case("%0:gpr32 = PHI %0", "PHI", "must have the form")]
#[case("%0:gpr64 = REG_SEQUENCE %0, 9999", "REG_SEQUENCE", "must have the form")]
#[case("%0:gpr32 = COPY ...", "...", "expected an operand")]
#[case("$w0 = COPY $w1 $w2", "$w2", "expected `,` or the end of the line")]
#[case("$w0 COPY $w1", "COPY", "expected `=`")]
#[case("$w0 = COPY %3", "%3", "has no class")]
#[case("%0:gpr32 = COPY %0:gpr64", "gpr64", "already has the class `gpr32`")]
#[case("$w0 = COPY dead $w1", "$w1", "only a write can be `dead`")]
#[case("$w0 = KILL $w1(tied-def 9)", "tied-def", "not a definition")]
#[case("%0:gpr(i32) = COPY $w0", "i32", "such as `s32`")]
#[case("%0:_(s32) = COPY $w0 | $x0 = COPY %0(s64)", "s64", "already has the type `s32`")]
#[case("B %bb.7", "%bb.7", "no block has this number")]
#[case("bb.00:", "bb.00", "an earlier block is also `bb.0`")]
#[case("bb.1.: ; end", ": ; end", "expected the name of an IR block")]
#[case("bb.1.\"open:", "\"open", "expected the name of an IR block")]
#[case("bb.1 (landingpad):", "landingpad", "did you mean `landing-pad`?")]
#[case("HINT 0 | liveins: $w0", "liveins", "must come before")]
#[case("BUNDLE { | HINT 0", "{", "no closing `}`")]
#[case("$w0 = LDRWui %stack.2, 0", "%stack", "`stack:` has no entry")]
#[case("$w0 = LDRWui $x0, 0 :: (lod (s32))", "lod", "expected `load`")]
#[case("$w0 = LDRWui $x0, 0 :: (load (s32)", "(load", "not closed")]
#[case("$w0 = LDRWui $x0, 0 :: (load syncscope acquire (s32))", "acquire", "expected `(`")]
#[case("HINT 99999999999999999999", "9999", "does not fit 64 bits")]
#[case("%4000000000:gpr32 = COPY $w0", "4000", "above the limit")]
#[case("bb.4000000000:", "4000", "above the limit")]
#[case("HINT é", "é", "expected an operand")]
fn in_the_body(#[case] lines: &str, #[case] culprit: &str, #[case] message: &str) {
    assert_refused(&document("", &format!("bb.0: | {lines}")), culprit, message);
}

#[rstest]
#[case("tracksRegLivenes: true", "tracks", "did you mean `tracksRegLiveness`?")]
#[case("isSSA: maybe", "maybe", "expected `true` or `false`")]
#[case("alignment: 2|alignment: 4", "alignment: 4", "given twice")]
#[case(
    "alignment: 2|exposesReturnsTwice: false|exposesReturnsTwice: true",
    "exposesReturnsTwice: true",
    "given twice"
)]
#[case("stack:|  - { id: 0, name: '', name: x }", "name: x", "given twice")]
#[case("liveins:|  - { reg: '$w0', virtual-ref: '%0' }", "virtual-ref", "did you mean `virtual-reg`?")]
#[case("registers: [{ id: 0 }]", "{ id", "needs the key `class`")]
#[case("registers:|  - { id: 0, class: gpr33 }", "gpr33", "unknown register class")]
#[case("registers: [{ id: 0, class: gpr32 }, { id: 0, class: gpr64 }]", "gpr64", "also has the id 0")]
#[case("noVRegs: true|registers: [{ id: 0, class: gpr32 }]", "true", "not true of this function")]
#[case("liveins: [{ reg: '$w99' }]", "$w99", "unknown register")]
#[case("stack: [{ id: 0, type: spill }]", "spill", "unknown type")]
#[case("stack: 3", "3", "expected a list")]
#[case("callSites: [{ bb: 0, offset: 5 }]", "{ bb", "no instruction at")]
#[case(
    "jumpTable: { kind: inline, entries: [{ id: 0, blocks: ['%bb.9'] }] }",
    "%bb.9",
    "no block has this number"
)]
#[case("hasEHCatchret: false|registers: [{ id: 0, class: gone }]", "gone", "from an older LLVM")]
fn in_the_header(#[case] header: &str, #[case] culprit: &str, #[case] message: &str) {
    assert_refused(&document(header, "bb.0: | RET_ReallyLR"), culprit, message);
}

#[rstest]
#[case("--- |\n  define void @main() { ret void }\n...\n---\nname: mian\n", "mian", "did you mean `main`?")]
#[case("name: f\n---\nname:  f\n", "name:  f", "an earlier function is also called `f`")]
#[case("# a\rname: f\r", "\r", "not with CR alone")]
#[case("name:\u{a0}f\n", "name", "no-break space")]
#[case("name: f\n\tisSSA: true\n", "isSSA", "indent with spaces")]
#[case("alignment: 4\n", "alignment", "needs the key `name`")]
#[case("define void @f()\n", "define", "LLVM IR with `--- |`")]
#[case(
    "--- |\n  define void @f() \"target-cpu\"=\"cortex-a533\" {}\n---\nname: f",
    "cortex",
    "did you mean `cortex-a53`?"
)]
fn in_the_file(#[case] text: &str, #[case] culprit: &str, #[case] message: &str) {
    assert_refused(text, culprit, message);
}

#[test]
fn only_a_phi_has_more_operands_than_the_limit() {
    let kill = |count: usize, last: &str| format!("bb.0: | $w0 = KILL {}{last}", "0, ".repeat(count - 2));
    let longest = crate::aarch64(&kill(65_535, "$w0(tied-def 0)"));
    assert_eq!(longest.tied_operand(longest.all_insts().next().unwrap(), 0), Some(65_534));
    assert_refused(&document("", &kill(65_536, "0")), "KILL", "more operands than the limit of 65535");
    assert_refused(&document("", &kill(65_536, "$w0(tied-def 0)")), "tied-def", "past the limit of 65535");
    let phi = crate::aarch64(&format!("bb.0: | %0:gpr32 = PHI {}", ["%0, %bb.0"; 40_000].join(", ")));
    assert_eq!(phi.phi_inputs(phi.all_insts().next().unwrap()).count(), 40_000);
}

#[test]
fn large_numbers_are_only_names() {
    let text = document("", "bb.2000000000: | %2000000000:gpr32 = COPY $w0 | B %bb.2000000000");
    let printed = reader().triple("aarch64").read(&text).unwrap().to_string();
    assert!(printed.contains("%0:gpr32 = COPY $w0\n    B %bb.0\n"), "{printed}");
}
