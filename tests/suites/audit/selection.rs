//! Instruction selection: what is proved of it, and what must never be.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use mi_tests::{Outcome, llvm, workspace_root};
use rstest::rstest;
use tempfile::TempDir;

use crate::{audit, audit_source, audit_with, compiled, rows};

/// llc with a selector that emits one thing in place of another.
const FAULTY_SELECTOR: &str = "#!/bin/sh\nLLC \"$@\" 2> dump.$$ || exit\nsed 's/RIGHT/WRONG/' dump.$$ >&2\n";

fn audit_with_fault(folder: &TempDir, right: &str, wrong: &str, flags: &str) -> Outcome {
    let faulty = folder.path().join("faulty-llc");
    let script = FAULTY_SELECTOR.replace("LLC", llvm("llc").get_program().to_str().unwrap());
    fs::write(&faulty, script.replace("RIGHT", right).replace("WRONG", wrong)).unwrap();
    fs::set_permissions(&faulty, fs::Permissions::from_mode(0o755)).unwrap();
    audit_with(&faulty, folder, flags)
}

/// Each mutant of the selected code changes what the function does, and so must be refuted.
#[rstest]
#[case("--target=aarch64-linux-gnu", "", &[("EORWrr", "ORRWrr"), ("LDRSHWui", "LDRHHui"), ("FSUBSrr", "FADDSrr"), ("STRBBui", "STRHHui")])]
#[case("--target=thumbv7em-none-eabihf", "", &[("t2EORrr", "t2ORRrr"), ("t2LDRSHi12", "t2LDRHi12"), ("VSUBS", "VADDS"), ("t2STRBi12", "t2STRHi12")])]
#[case("--target=x86_64-linux-gnu", "", &[("XOR32rr", "OR32rr"), ("MOVSX32rm16", "MOVZX32rm16"), ("SUBSSrr", "ADDSSrr")])]
#[case("--target=avr -mmcu=atmega328p", "-mcpu=atmega328p", &[("EORWRdRr", "ORWRdRr"), ("STPtrRr %\\([0-9]*\\):\\([a-z]*\\),", "STDPtrQRr %\\1:\\2, 1,")])]
#[ignore = "needs clang, llc and z3"]
fn wrong_selection_is_never_accepted(
    #[case] clang: &str,
    #[case] flags: &str,
    #[case] faults: &[(&str, &str)],
) {
    let source = "int mix(short *p, int a) { return *p ^ a; } float less(float a, float b) { return a - b; }
        void put(char *p, char c) { *p = c; }";
    let folder = compiled(source, &format!("{clang} -O2"));
    let flags = format!("--stage=selection --strict -- {flags}");
    audit(&folder, &flags).success();
    for (right, wrong) in faults {
        let outcome = audit_with_fault(&folder, right, wrong, &flags);
        assert_eq!(outcome.status, Some(1), "{right}: {}{}", outcome.out, outcome.err);
    }
}

/// Each row has a function of `selection.c`, and a fault in its code.
#[rstest]
#[case::outlined("--target=aarch64-linux-gnu", "", &[
    ("take_away", "ldadd1_acq_rel", "ldadd1_acq"),
    ("fences", "DMB 11", "DMB 9"),
    ("down", "FRINTM", "FRINTP"),
])]
#[case::lse("--target=aarch64-linux-gnu -mcpu=neoverse-v2", "", &[
    ("load_ordered", "LDARB", "LDAPRB"),
    ("swap", "SWPAB", "SWPB"),
    ("keep_bits", "LDCLRLB", "LDSETLB"),
])]
#[case::x86("--target=x86_64-linux-gnu -march=x86-64-v3 -fno-pic", "", &[
    ("keep_bits", "LOCK_AND8mr", "AND8mr"),
    ("take_away", "LXADD8", "XCHG8rm"),
    ("ratio", "IDIV64r", "DIV64r"),
    ("greet", "@.str.1", "@.str"),
])]
#[case::barriers("--target=thumbv7em-none-eabihf -mcpu=cortex-m4", "", &[
    ("publish", "t2DMB", "t2ISB"),
    ("filter", "t2QADD16", "t2QSUB16"),
    ("forward", ", 77,", ", 78,"),
    ("ratio", "ldivmod", "uldivmod"),
])]
#[case::mve("--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55", "", &[
    ("swap", "t2LDAEXB", "t2LDREXB"),
    ("dot", "DAVas16", "DAVau16"),
    ("peak", "VMAXAs8", "VMINAs8"),
])]
#[case::avr("--target=avr -mmcu=atmega2560", "-mcpu=atmega2560", &[
    ("visit", "LDIWRdK 5", "LDIWRdK 6"),
    ("take_away", "LoadSub8", "LoadAdd8"),
    ("digit", "__divmodhi4", "__udivmodhi4"),
    ("order", "__ltsf2", "__lesf2"),
])]
#[ignore = "needs clang, llc and z3"]
fn atomics_and_intrinsics_are_proved_unless_wrong(
    #[case] clang: &str,
    #[case] llc: &str,
    #[case] faults: &[(&str, &str, &str)],
) {
    let source = fs::read_to_string(workspace_root().join("tests/programs/selection.c")).unwrap();
    let folder = compiled(&source, &format!("{clang} -O2 -ffreestanding -fno-math-errno"));
    audit(&folder, &format!("--stage=selection --strict -- {llc}")).success();
    for (function, right, wrong) in faults {
        let flags = format!("--stage=selection --strict --function={function} -- {llc}");
        let outcome = audit_with_fault(&folder, right, wrong, &flags);
        assert!(matches!(outcome.status, Some(1 | 3)), "{right}: {}{}", outcome.out, outcome.err);
    }
}

/// The code halves the vector, where the IR goes through its lanes.
#[rstest]
#[case::other_sign("smax", "VPMAXSDrr", "VPMAXUDrr")]
#[case::other_end("umin", "VPMINUDrr", "VPMAXUDrr")]
#[case::lane_left_out("smax", ", 85$", ", 0")]
#[ignore = "needs llc and z3"]
fn a_reduction_is_followed_in_any_order(#[case] operation: &str, #[case] right: &str, #[case] wrong: &str) {
    let ir = format!(
        "target triple = \"x86_64\"\ndefine i32 @f(ptr %p) {{\n  %v = load <8 x i32>, ptr %p
  %r = call i32 @llvm.vector.reduce.{operation}(<8 x i32> %v)\n  ret i32 %r\n}}"
    );
    let flags = "--stage=ir,selection --strict --format=json -- -mcpu=x86-64-v3";
    let (folder, sound) = audit_source("x.ll", &ir, flags);
    assert!(
        rows(&sound).iter().all(|row| row["verdict"] == "proved") && rows(&sound).len() == 2,
        "{sound:?}"
    );
    assert_eq!(audit_with_fault(&folder, right, wrong, flags).status, Some(1));
}

/// MVE takes subnormal numbers for zeros, and LLVM knows.
#[test]
#[ignore = "needs clang, llc and z3"]
fn a_vector_compare_on_arm_raises_no_alarm() {
    let source =
        "typedef float F __attribute__((vector_size(16))); void f(F *p) { p[2] = (F)(p[0] >= p[1]); }";
    let (_, outcome) = audit_source(
        "x.c",
        source,
        "--stage=selection -- -O2 --target=arm-none-eabi -mcpu=cortex-m55 -mfloat-abi=hard",
    );
    assert!(outcome.status == Some(0) && outcome.out.contains("subnormal"), "{outcome:?}");
}
