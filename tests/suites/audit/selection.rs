//! Instruction selection: what is proved of it, and what must never be.

use std::fs;

use mi_tests::workspace_root;
use rstest::rstest;

use crate::{audit, audit_source, audit_with_fault, compiled, compiled_from, rows};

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
    ("down", "FRINTM", "FRINTP"),
    ("assemble", "\\[sideeffect\\]", ""),
    ("assemble", "\\[imm\\], 5", "[imm], 6"),
    ("hand_on", "COPY $x7", "COPY $x6"),
    ("average", "SRHADD", "SHADD"),
    ("look_up", "qsub1", "qsub0"),
    ("widened", ", 300,", ", 301,"),
    ("distance", "ASRVXr\\|SBFMXri", "UBFMXri"),
    ("clear", "STURWi", "STURHHi"),
    ("rows", "\\$sp = COPY", "$x9 = COPY"),
    ("interpret", "ADDWri \\(.*\\), 41,", "ADDWri \\1, 42,"),
    ("interpret", "BR killed .*", "BR $x0"),
    ("leap", "\\[imm\\], %bb.1", "[imm], %bb.2"),
])]
#[case::lse("--target=aarch64-linux-gnu -mcpu=neoverse-v2", "", &[
    ("keep_bits", "LDCLRLB", "LDSETLB"),
    ("halves", "FSUBHrr", "FADDHrr"),
    ("halves", "COPY $h1", "COPY $h2"),
    ("from_half", "SCVTFUWHri", "UCVTFUWHri"),
])]
#[case::x86("--target=x86_64-linux-gnu -march=x86-64-v3 -fno-pic", "", &[
    ("by_value", "noreg, 16, ", "noreg, 8, "),
    ("pass_large", "noreg, 0, ", "noreg, 8, "),
    ("second", "COPY $rsi", "COPY $rdx"),
    ("when", ", 9,", ", 8,"),
    ("ratio", "IDIV64r", "DIV64r"),
    ("greet", "@.str.1", "@.str"),
    ("rows", ", 15,", ", 7,"),
    ("aligned", ", -64,", ", -32,"),
])]
#[case::barriers("--target=thumbv7em-none-eabihf -mcpu=cortex-m4", "", &[
    ("hand_on", "COPY $r3", "COPY $r2"),
    ("blend", "aeabi_dsub", "aeabi_dadd"),
    ("order", "dcmplt", "dcmple"),
    ("filter", "t2QADD16", "t2QSUB16"),
    ("forward", ", 77,", ", 78,"),
    ("ratio", "ldivmod", "uldivmod"),
    ("field", "COPY $r3", "COPY $r2"),
    ("rows", "t2SUBrr", "t2ADDrr"),
])]
#[case::mve("--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55", "", &[
    ("shifted", "VSHL_qrs32", "VSHL_qru32"),
    ("narrow", "VQMOVNs32th", "VQMOVNs32bh"),
    ("pairs", "VLD21_16", "VLD20_16"),
    ("quads", "VLD42_8", "VLD42_16"),
    ("zip", "VST21_32", "VST20_32"),
    ("spread", "VSTRW32_rq", "VSTRW32_rq_u"),
    ("dot", "DAVas16", "DAVau16"),
    ("peak", "VMAXAs8", "VMINAs8"),
    ("halves", "VSUBH", "VADDH"),
    ("halves", "VLDRH \\([^,]*\\), 2,", "VLDRH \\1, 4,"),
    ("from_half", "VCVTBHS", "VCVTTHS"),
])]
#[case::avr("--target=avr -mmcu=atmega2560", "-mcpu=atmega2560", &[
    ("visit", "LDIWRdK 5", "LDIWRdK 6"),
    ("take_away", "LoadSub8", "LoadAdd8"),
    ("digit", "__divmodhi4", "__udivmodhi4"),
    ("order", "__ltsf2", "__gesf2"),
    ("scale", "__mulsf3", "__divsf3"),
    ("guarded", "OUTARr 63", "OUTARr 62"),
    ("__vector_1", "-3,", "-4,"),
    ("from_flash", ", 2, implicit", ", 3, implicit"),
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

const EXCEPTIONS: &str = "struct Guard { Guard(int); ~Guard(); int held; }; int risky(int);
    int guarded(int a) { Guard g(a); return risky(a) + 1; }
    int caught(int a) { int k = 77; try { k = risky(a); k = risky(k); } catch (...) { return k; } return 0; }";

/// Each target has the registers of the exception and of its selector.
#[rstest]
#[case("aarch64-linux-gnu", ["$x0", "$x1"])]
#[case("thumbv7em-none-eabi", ["$r0", "$r1"])]
#[case("x86_64-linux-gnu", ["$rax", "$rdx"])]
#[ignore = "needs clang, llc and z3"]
fn exceptions_are_proved_unless_wrong(#[case] triple: &str, #[case] registers: [&str; 2]) {
    let folder = compiled_from("c++", EXCEPTIONS, &format!("--target={triple} -O2 -fno-pic"));
    let sound = audit(&folder, "--stage=ir,selection --strict --format=json");
    assert!(sound.status == Some(0) && sound.out.contains("dwarf-eh-prepare"), "{sound:?}");
    let [exception, selector] = registers.map(|name| format!("COPY killed {name}"));
    for (right, wrong) in
        [(&*exception, &*selector), (" 77", " 78"), ("EH_LABEL .*", ""), (", landing-pad", "")]
    {
        let outcome = audit_with_fault(&folder, right, wrong, "--stage=selection --strict");
        assert!(matches!(outcome.status, Some(1 | 3)), "{right}: {}{}", outcome.out, outcome.err);
    }
}

/// Selection folds a power of two into the conversion.
#[rstest]
#[case("aarch64", "", [(", 15", ", 14"), ("FCVTZSv", "FCVTZUv"), ("FCVTZSU", "FCVTZUU")])]
#[case("thumbv8.1m.main-none-eabi", "-mcpu=cortex-m55", [(", 15", ", 14"), ("s32f32", "u32f32"), ("VTOSIZ", "VTOUIZ")])]
#[ignore = "needs llc and z3"]
fn scaled_and_saturating_conversions_are_proved_unless_wrong(
    #[case] triple: &str,
    #[case] llc: &str,
    #[case] faults: [(&str, &str); 3],
) {
    let ir = format!(
        "target triple = \"{triple}\"\ndefine i32 @f(ptr %p, float %x) {{\n  %v = load <4 x float>, ptr %p
  %s = fmul <4 x float> %v, splat (float 32768.0)\n  %q = fptosi <4 x float> %s to <4 x i32>
  store <4 x i32> %q, ptr %p\n  %r = call i32 @llvm.fptosi.sat(float %x)\n  ret i32 %r\n}}"
    );
    let flags = format!("--stage=selection --strict -- {llc}");
    let (folder, sound) = audit_source("x.ll", &ir, &flags);
    assert_eq!(sound.status, Some(0), "{sound:?}");
    for (right, wrong) in faults {
        let outcome = audit_with_fault(&folder, right, wrong, &flags);
        assert!(matches!(outcome.status, Some(1 | 3)), "{right}: {outcome:?}");
    }
}

#[rstest]
#[case::splat_without_its_mode(
    "thumbv8.1m.main-none-eabi",
    "-mattr=+mve",
    "%v = load <16 x i8>, ptr %p\n  %c = icmp sgt <16 x i8> %v, zeroinitializer
  %z = zext <16 x i1> %c to <16 x i8>\n  store <16 x i8> %z, ptr %p"
)]
#[case::table_of_virtual_functions(
    "aarch64",
    "",
    "store ptr getelementptr inbounds inrange(-16, 8) (i8, ptr @g, i64 16), ptr %p"
)]
#[ignore = "needs llc and z3"]
fn an_unusual_function_is_proved(#[case] triple: &str, #[case] llc: &str, #[case] body: &str) {
    let ir = format!(
        "target triple = \"{triple}\"\n@g = external dso_local global [24 x i8]
define void @f(ptr %p) {{\n  {body}\n  ret void\n}}"
    );
    let (_, outcome) = audit_source("x.ll", &ir, &format!("--strict -- {llc}"));
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
}

#[rstest]
#[case("thumbv7em-unknown-none-eabihf", "")]
#[case("thumbv7em-unknown-none-eabihf", "-float-abi=soft")]
#[case("thumbv7em-unknown-none-eabi", "--float-abi hard")]
#[case("thumbv7em-none-eabihf", "")]
#[case("thumbv7em-none-eabi", "-mtriple=thumbv7em-none-eabihf")]
#[ignore = "needs llc and z3"]
fn floats_are_passed_as_llc_is_told(#[case] triple: &str, #[case] llc: &str) {
    let ir =
        format!("target triple = \"{triple}\"\ndefine float @f(float %a, float %b) {{\n  ret float %b\n}}");
    let (_, outcome) =
        audit_source("x.ll", &ir, &format!("--stage=selection --strict -- -mcpu=cortex-m4 {llc}"));
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
}

/// The array must start above the stack pointer, which is at the first free byte.
#[test]
#[ignore = "needs clang, llc and z3"]
fn an_array_of_variable_size_is_not_accepted_on_avr() {
    let source = "void use(char *); void f(int count) { char row[count]; use(row); }";
    let (_, outcome) = audit_source("x.c", source, "-- --target=avr -mmcu=atmega328p -Os");
    assert!(outcome.status == Some(3) && outcome.out.contains("the next push overwrites"), "{outcome:?}");
}

/// x86 takes bytes out of a vector through the frame, where no callee can see it.
#[test]
#[ignore = "needs llc and z3"]
fn a_temporary_of_selection_is_not_shown_to_callees() {
    let ir = "target triple = \"x86_64\"\ndeclare void @g(i8 zeroext)\ndefine void @f(<16 x i8> %v) {
  %a = extractelement <16 x i8> %v, i64 9\n  %b = extractelement <16 x i8> %v, i64 5\n  %sum = add i8 %a, %b
  call void @g(i8 zeroext %sum)\n  ret void\n}";
    let flags = "--stage=selection --strict";
    let (folder, sound) = audit_source("x.ll", ir, flags);
    sound.success();
    let outcome = audit_with_fault(&folder, "noreg, 9, ", "noreg, 8, ", flags);
    assert_eq!(outcome.status, Some(1), "{outcome:?}");
}

/// No run shows that an atomic operation is too weak, or that its bytes can be torn.
#[rstest]
#[case::outlined("--target=aarch64-linux-gnu", &[
    ("take_away", "ldadd1_acq_rel", "ldadd1_acq"),
    ("fences", "DMB 11", "DMB 9"),
])]
#[case::lse("--target=aarch64-linux-gnu -mcpu=neoverse-v2", &[
    ("load_ordered", "LDARB", "LDAPRB"),
    ("swap", "SWPAB", "SWPB"),
    ("store_ordered", "STLRB \\(.*\\) ::", "STRBBui \\1, 0 ::"),
])]
#[case::x86("--target=x86_64-linux-gnu -fno-pic", &[
    ("keep_bits", "LOCK_AND8mr", "AND8mr"),
    ("take_away", "LXADD8", "XCHG8rm"),
])]
#[case::barriers("--target=thumbv7em-none-eabihf -mcpu=cortex-m4", &[("publish", "t2DMB", "t2ISB")])]
#[case::exclusive("--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55", &[("swap", "t2LDAEXB", "t2LDREXB")])]
#[ignore = "needs clang, llc and z3"]
fn a_wrong_atomic_differs(#[case] clang: &str, #[case] faults: &[(&str, &str, &str)]) {
    let source = fs::read_to_string(workspace_root().join("tests/programs/selection.c")).unwrap();
    let folder = compiled(&source, &format!("{clang} -O2 -ffreestanding"));
    for (function, right, wrong) in faults {
        let outcome =
            audit_with_fault(&folder, right, wrong, &format!("--stage=selection --function={function}"));
        assert_eq!(outcome.status, Some(1), "{right}: {}{}", outcome.out, outcome.err);
    }
}

/// A branch may count on the flags of what it tests, unless that is frozen or goes unused.
#[rstest]
#[case::poison("%d = sub nsw i32 %a, %b\n  %c = icmp slt i32 %d, 1", 0)]
#[case::wrapping("%d = sub i32 %a, %b\n  %c = icmp slt i32 %d, 1", 1)]
#[case::frozen("%p = sub nsw i32 %a, %b\n  %d = freeze i32 %p\n  %c = icmp slt i32 %d, 1", 3)]
#[ignore = "needs llc and z3"]
fn a_branch_counts_on_its_own_promises(#[case] test: &str, #[case] status: i32) {
    let ir = format!(
        "target triple = \"aarch64\"\ndefine void @f(i32 %a, i32 %b, ptr %q) {{\n  {test}\n  br i1 %c, label %yes, label %no
yes:\n  store volatile i32 %d, ptr %q\n  br label %no\nno:\n  ret void\n}}"
    );
    let flags = "--stage=selection --strict";
    let (folder, sound) = audit_source("x.ll", &ir, flags);
    sound.success();
    // Only without an overflow does the sign of a difference say which number is greater.
    let outcome = audit_with_fault(&folder, "SUBSWri .*, 0, 0,", "SUBSWrr %1:gpr32, %2:gpr32,", flags);
    assert_eq!(outcome.status, Some(status), "{}{}", outcome.out, outcome.err);
}

#[rstest]
#[case::copy_in_another_order(
    "aarch64",
    "",
    "%q = load ptr, ptr %p\n  call void @llvm.memcpy(ptr align 8 %p, ptr align 8 %q, i64 88, i1 false)\n  %r = add i32 0, 0"
)]
#[case::needless_store_before_interrupts_are_off(
    "avr",
    "-mcpu=atmega2560",
    "%v = load <2 x i16>, ptr %p\n  %w = shufflevector <2 x i16> %v, <2 x i16> poison, <2 x i32> <i32 1, i32 1>
  store <2 x i16> %w, ptr %p\n  store atomic i16 0, ptr inttoptr (i16 512 to ptr) seq_cst, align 2\n  %r = add i32 0, 0"
)]
#[case::outlined_update_that_extends(
    "aarch64-linux-gnu",
    "-mattr=+outline-atomics",
    "%o = atomicrmw add ptr %p, i8 3 monotonic\n  %r = zext i8 %o to i32"
)]
#[case::update_that_changes_nothing(
    "x86_64",
    "",
    "%o = atomicrmw or ptr %p, i32 0 release\n  %r = add i32 0, 0"
)]
#[case::plain_access_to_a_port("avr", "-mcpu=atmega328p", "%r = load i32, ptr inttoptr (i16 40 to ptr)")]
#[case::vector_without_a_register(
    "thumbv8.1m.main-unknown-none-eabihf",
    "-mattr=+mve",
    "%v = load <8 x i8>, ptr %p\n  call void %p(<8 x i8> %v)\n  %r = add i32 0, 0"
)]
#[ignore = "needs llc and z3"]
fn an_unusual_selection_raises_no_alarm(#[case] triple: &str, #[case] llc: &str, #[case] body: &str) {
    let ir = format!("target triple = \"{triple}\"\ndefine i32 @f(ptr %p) {{\n  {body}\n  ret i32 %r\n}}");
    audit_source("x.ll", &ir, &format!("--stage=selection -- {llc}")).1.success();
}

/// x86 works on 16 bits in registers whose upper halves are undefined.
#[test]
#[ignore = "needs llc and z3"]
fn a_narrow_product_raises_no_alarm() {
    let ir = "target triple = \"x86_64\"\ndefine i16 @f(ptr %p, i16 %b) {\n  %a = load volatile i16, ptr %p
  %s = add i16 %a, %b\n  %m = mul i16 %s, %s\n  %n = mul i16 %m, %a\n  ret i16 %n\n}";
    assert_eq!(audit_source("x.ll", ir, "--no-solver").1.status, Some(0));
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

/// x86 finds only the least of eight words without signs, so the code flips bits before and after.
#[rstest]
#[case::words("smax", "<8 x i16>", "i16", "32767", "32766")]
#[case::bytes("umax", "<16 x i8>", "i8", "VPMINUBrr", "VPMINSBrr")]
#[ignore = "needs llc and z3"]
fn a_reduction_is_followed_through_flipped_bits(
    #[case] operation: &str,
    #[case] vector: &str,
    #[case] lane: &str,
    #[case] right: &str,
    #[case] wrong: &str,
) {
    let ir = format!(
        "target triple = \"x86_64\"\ndefine void @f(ptr %p) {{\n  %v = load {vector}, ptr %p
  %r = call {lane} @llvm.vector.reduce.{operation}({vector} %v)\n  store {lane} %r, ptr %p\n  ret void\n}}"
    );
    assert_proved_and_refuted(&ir, right, wrong);
}

#[test]
#[ignore = "needs llc and z3"]
fn a_long_chain_of_choices_is_proved_link_by_link() {
    let link = |n: u32| {
        let last = n - 1;
        format!(
            "%p{n} = getelementptr i16, ptr %p, i64 {n}\n%v{n} = load i16, ptr %p{n}\n%c{n} = icmp slt i16 %m{last}, %v{n}
             %m{n} = call i16 @llvm.smax(i16 %m{last}, i16 %v{n})\n%i{n} = select i1 %c{n}, i32 {n}, i32 %i{last}\n"
        )
    };
    let links: String = (1..=12).map(link).collect();
    let ir = format!(
        "target triple = \"x86_64\"\ndefine i32 @f(ptr %p, i16 %m0, i32 %i0) {{\n{links}store i16 %m12, ptr %p\nret i32 %i12\n}}"
    );
    assert_proved_and_refuted(&ir, ", 15, implicit", ", 7, implicit");
}

/// Selection with AVX2 is proved for `ir`, and refuted once `right` has become `wrong` in its code.
fn assert_proved_and_refuted(ir: &str, right: &str, wrong: &str) {
    let flags = "--stage=selection --strict --format=json -- -mcpu=x86-64-v3";
    let (folder, sound) = audit_source("x.ll", ir, flags);
    assert!(rows(&sound).len() == 1 && rows(&sound)[0]["verdict"] == "proved", "{sound:?}");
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
