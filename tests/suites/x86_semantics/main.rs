//! The definitions of x86 instructions against the CPU that runs the tests.
//!
//! Each case loads numbers into registers, flags and memory, runs one instruction, and returns all of that.

use std::fmt::Write;
use std::process::Command;

use mi_core::desc::{InstDesc, Reg, RegClass, Traits};
use mi_core::semantics::{Bits, Value};
use mi_core::target::Target;
use mi_core::text::Reader;
use mi_tests::{llvm, run};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use target_x86::{X86, reg};

const CASES_PER_OPCODE: usize = 10;
const GENERAL: [Reg; 7] = [reg::RAX, reg::RCX, reg::RDX, reg::RSI, reg::RDI, reg::R8, reg::R9];
/// What a case returns, in the order in which the harness prints it. R10 and R11 hold the memory.
const RESULTS: &str = "xmm0 xmm1 rax rcx rdx rsi rdi r8 r9 r10 r11 eflags";
/// Where CF, PF, ZF, SF and OF are in the register.
const FLAG_BITS: [u32; 5] = [0, 2, 6, 7, 11];
const MEMORY: &str = "$rsp, 1, $noreg, -32, $noreg";

/// Every opcode that is one of the operations, a width and one of the forms must have a definition.
const FAMILIES: [(&str, &str); 8] = [
    ("ADD ADC SUB SBB CMP AND OR XOR TEST MOV CMOV", "rr rm mr ri ri8 ri32 mi mi8 mi32"),
    ("INC DEC NEG NOT MUL IMUL DIV IDIV BSWAP", "r m"),
    ("IMUL", "rr rm rri rri8 rri32 rmi rmi8 rmi32"),
    ("SHL SHR SAR ROL ROR", "r1 m1 ri mi rCL mCL"),
    ("SHLD SHRD", "rri8 mri8"),
    ("MOVZX MOVSX", "rr8 rm8 rr16 rm16 rr32 rm32"),
    ("BT", "rr ri8"),
    ("LEA", "r _32r"),
];
const OTHERS: &str = "SETCCr SETCCm CBW CWDE CDQE CWD CDQ CQO MOV32r0 MOV32r1 MOV32r_1 MOV32ri64 SETB_C32r SETB_C64r
    V_SET0 V_SETALLONES MOVSSrm MOVSDrm MOVSSmr MOVSDmr MOVSSrm_alt MOVSDrm_alt MOVDI2PDIrr MOVDI2PDIrm MOV64toPQIrr
    MOVQI2PQIrm MOVZPQILo2PQIrr MOVPDI2DIrr MOVPDI2DImr MOVPQIto64rr MOVPQI2QImr MOVLPSmr MOVDI2SSrr MOVSS2DIrr
    MOV64toSDrr MOVSDto64rr MOVAPSrr MOVUPSrm MOVUPSmr MOVDQUrm PANDrr PANDNrr PORrr PXORrr ANDPSrr ANDNPDrr XORPSrr
    PADDBrr PADDWrr PADDDrr PADDQrr PMULLWrr PCMPEQDrr";

/// Every opcode that is one of these with `V` before it, perhaps `Y` after it, and any form, must have a definition.
const VECTORS: &str = "MOVUPS MOVDQU PAND PANDN ORPD XORPS PADDB PADDQ PSUBW PMULLD PMULHW PMULHUW PMULDQ PMULUDQ PMADDWD
    PCMPEQB PCMPGTD PMINSB PMINUW PMAXSD PMAXUB PADDSB PADDUSW PSUBSW PSUBUSB PABSW PSLLVD PSRLVQ PSRAVD PACKSSWB PACKSSDW
    PACKUSWB PACKUSDW PMOVSXBD PMOVZXWQ PMOVSXDQ PUNPCKLBW PUNPCKHWD PUNPCKLDQ PUNPCKHQDQ UNPCKLPS UNPCKHPD PSHUFB PSHUFD
    PSHUFLW PSHUFHW SHUFPS SHUFPD PERMQ PERMPD PERMD PERMPS PERM2F128 BLENDPS BLENDPD PBLENDD PBLENDW BLENDVPS PBLENDVB
    PSLLDQ PSRLDQ BROADCASTSS BROADCASTSD BROADCASTI128 PBROADCASTB PBROADCASTQ MOVDDUP MOVSLDUP MOVSHDUP MOVLHPS MOVHLPS
    MOVHPS MOVLPD MOVSS MOVSD INSERTF128 EXTRACTI128 INSERTPS EXTRACTPS PINSRB PINSRQ PEXTRB PEXTRW PEXTRQ MOVMSKPS
    PMOVMSKB PHMINPOSUW PHADDD PHADDW HADDPS HADDPD PAVGB PAVGW PSADBW MASKMOVPS PMASKMOVQ
    ADDSS SUBSD MULPS DIVPD SQRTSS SQRTPD MINSS MAXPD CMPPS CMPSD UCOMISS COMISD FMADD132SS FMSUB213PD FNMADD231PS
    FNMSUB213SD CVTSS2SD CVTSD2SS CVTPS2PD CVTPD2PS CVTSI2SS CVTSI642SD CVTDQ2PS CVTDQ2PD CVTTSS2SI CVTTSD2SI64 CVTTPD2DQ";
const WITH_IMMEDIATES: &str = "VPSLLWri VPSRLDYri VPSRAWYri VPSLLQri VPERMILPSYri VPERMILPDYri VPALIGNRYrri VZEROUPPER
    AVX_SET0 AVX2_SETALLONES RORX32ri MULX64rr MULX32rm BLSR32rr BLSI64rr BLSMSK64rm BZHI32rr BZHI64rm BEXTR32rr BEXTR64rm
    POPCNT32rr POPCNT64rm VPSLLDYrr VPSRAWrr VPSRLQrr SHLX64rr SARX32rr SHRX32rm ANDN64rr LZCNT32rr TZCNT64rr MOVBE32rm MOVBE64mr";

struct Random(TestRng);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.next_u32() as usize % choices.len()]
    }

    fn word(&mut self) -> i64 {
        let edge =
            self.pick(&[0, 1i64 << 7, 1 << 15, 1 << 31, 1 << 32, i64::MIN]).wrapping_sub(self.pick(&[0, 1]));
        let (any, short) = (self.0.next_u64() as i64, (self.0.next_u64() >> (self.0.next_u32() % 64)) as i64);
        let moderate = (any % 2000) as f64 / 7.0;
        let singles =
            i64::from((moderate as f32).to_bits()) << 32 | i64::from((moderate as f32 / 3.0).to_bits());
        self.pick(&[edge, edge, any, short, short & 0x3f, moderate.to_bits().cast_signed(), singles])
    }

    fn register(&mut self, class: RegClass) -> String {
        let tables = X86.tables();
        let parts = GENERAL.into_iter().flat_map(|whole| tables.sub_registers(whole).chain([whole]));
        // The high bytes cannot be encoded along with the newer registers.
        let all = parts
            .chain([reg::XMM0, reg::XMM1, reg::YMM0, reg::YMM1])
            .filter(|&it| !matches!(it, reg::AH | reg::CH | reg::DH));
        let fitting: Vec<Reg> = all.filter(|&it| tables.class_contains(class, it)).collect();
        format!("${}", tables.register_name(self.pick(&fitting)))
    }

    fn number(&mut self, name: &str) -> i64 {
        let width = name.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let width: u32 =
            width[..width.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(0)].parse().unwrap_or(8);
        match &name[..3] {
            "CMO" | "SET" => self.word() & 15,
            "VCM" => self.word() & 31,
            "VPA" | "VPS" if !name.contains("SHUF") => self.word() & 15,
            _ if name.starts_with('V') || name.starts_with("RORX") => (self.0.next_u32() & 0xff).into(),
            "SHL" | "SHR" | "SAR" | "ROL" | "ROR" => 1 + self.word().rem_euclid(i64::from(width) - 1),
            _ if name == "MOV64ri" => self.word(),
            _ if name == "MOV32ri64" => self.word() & 0x7fff_ffff,
            _ if name.ends_with("i8") || width == 8 => (self.word() as i8).into(),
            _ if width == 16 => (self.word() as i16).into(),
            _ => (self.word() as i32).into(),
        }
    }

    fn instruction(&mut self, name: &str, desc: InstDesc) -> String {
        let (tables, mut operands) = (X86.tables(), Vec::<String>::new());
        while let Some(operand) = desc.operand(operands.len()) {
            if name.starts_with("LEA") && operands.len() == 1 {
                let [base, index] = [1, 3].map(|at| {
                    self.register(desc.operand(at).unwrap().class().unwrap_or(target_x86::class::GR64))
                });
                let parts =
                    format!("{base}, {}, {index}, {}, $noreg", self.pick(&[1, 2, 4, 8]), self.word() as i16);
                operands.extend(parts.split(", ").map(str::to_owned));
            } else if operand.llvm_type() == 3 {
                operands.extend(MEMORY.split(", ").map(str::to_owned));
            } else {
                let tied = operand.tied_to().map(|result| operands[result].clone());
                operands.push(
                    tied.or_else(|| Some(self.register(operand.class()?)))
                        .unwrap_or_else(|| self.number(name).to_string()),
                );
            }
        }
        operands.extend(desc.implicit_defs().map(|it| format!("implicit-def ${}", tables.register_name(it))));
        operands.extend(desc.implicit_uses().map(|it| format!("implicit ${}", tables.register_name(it))));
        let (result, inputs) = operands.split_at(desc.def_count());
        let name = if desc.is(Traits::MAY_RAISE_FP_EXCEPTION) { &format!("nofpexcept {name}") } else { name };
        let result = if result.is_empty() { String::new() } else { result.join(", ") + " = " };
        let access = match (desc.is(Traits::MAY_LOAD), desc.is(Traits::MAY_STORE)) {
            (true, _) => " :: (load (s8))",
            (_, true) => " :: (store (s8))",
            _ => "",
        };
        format!("{result}{name} {}{access}", inputs.join(", "))
    }

    fn case(&mut self, name: &str) -> String {
        let tables = X86.tables();
        let mut lines = Vec::new();
        for offset in [-32, -24, -16, -8] {
            lines.push(format!(
                "$rax = MOV64ri {}\nMOV64mr $rsp, 1, $noreg, {offset}, $noreg, $rax :: (store (s64))",
                self.word()
            ));
        }
        lines.push(format!("$ymm0 = VMOVUPSYrm {MEMORY} :: (load (s256))"));
        lines.push(format!("$ymm1 = VPERMQYri $ymm0, {}", self.0.next_u32() & 0xff));
        for register in GENERAL {
            let is_upper_half =
                name.contains("DIV") && (register == reg::RDX || register == reg::RAX && name.contains('8'));
            lines.push(format!(
                "${} = MOV64ri {}",
                tables.register_name(register),
                self.word() & if is_upper_half { 1 } else { -1 }
            ));
        }
        lines.push("CMP64rr $rsi, $rdi, implicit-def $eflags".to_owned());
        lines.push(
            self.instruction(
                name,
                tables.desc(tables.find_opcode(name).unwrap_or_else(|| panic!("no {name}"))),
            ),
        );
        if self.pick(&[true, false]) {
            lines.push("$xmm0 = VEXTRACTF128rri $ymm0, 1\n$xmm1 = VEXTRACTF128rri $ymm1, 1".to_owned());
        }
        lines.push(format!("$r10 = MOV64rm {MEMORY} :: (load (s64))\n$r11 = MOV64rm $rsp, 1, $noreg, -24, $noreg :: (load (s64))"));
        lines.push(format!("RET64 implicit ${}", RESULTS.replace(' ', ", implicit $")));
        format!("body: |\n  bb.0:\n    {}\n", lines.join("\n").replace('\n', "\n    "))
    }
}

fn opcodes() -> Vec<String> {
    let mut names: Vec<String> = OTHERS.split_whitespace().map(str::to_owned).collect();
    for (operations, forms) in FAMILIES {
        for (operation, width) in
            operations.split(' ').flat_map(|operation| [8, 16, 32, 64].map(|width| (operation, width)))
        {
            names.extend(
                forms
                    .split(' ')
                    .map(|form| format!("{operation}{width}{form}"))
                    .filter(|it| X86.tables().find_opcode(it).is_some()),
            );
        }
    }
    names.extend(WITH_IMMEDIATES.split_whitespace().map(str::to_owned));
    for name in X86.tables().opcodes().map(|opcode| X86.tables().opcode_name(opcode)) {
        let operation =
            name.trim_end_matches("_Int").trim_end_matches(char::is_lowercase).trim_end_matches('Y');
        if VECTORS.split_whitespace().any(|listed| operation.strip_prefix('V') == Some(listed)) {
            names.push(name.to_owned());
        }
    }
    // These only exist for the disassembler, or for 32-bit code.
    names.retain(|name| {
        !["8ri8", "8mi8", "BSWAP16", "LEA16r", "LEA32r", "16rr32", "16rm32"]
            .iter()
            .any(|part| name.contains(part))
    });
    names
}

fn run_natively(mir: &str, count: usize) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let inside = |program: &str, flags: &str, input: &str| {
        run(llvm(program).current_dir(&folder).args(flags.split(' ')), input).success()
    };
    inside(
        "llc",
        "-mtriple=x86_64-linux-gnu -mcpu=x86-64-v3 -x86-use-vzeroupper=0 -O0 -x mir -start-before=postrapseudos -filetype=obj -o code.o",
        mir,
    );
    let table: String = (0..count).map(|number| format!(".quad f{number}\n")).collect();
    inside(
        "llvm-mc",
        "-triple=x86_64-linux-gnu -filetype=obj -o harness.o",
        &format!("{}{table}.quad 0\n", include_str!("harness.s")),
    );
    inside("ld.lld", "harness.o code.o -o program", "");
    let output = Command::new(folder.path().join("program")).output().unwrap();
    assert!(output.status.success(), "{} after {} cases", output.status, output.stdout.len() / 112);
    output.stdout
}

#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and an x86-64 CPU with AVX2"]
fn instructions_do_what_the_cpu_does() {
    let (mut random, names) = (Random(TestRng::from_seed(RngAlgorithm::ChaCha, &[86; 32])), opcodes());
    assert!(names.len() > 500, "{}", names.len());
    let (mut mir, mut cases) = (String::new(), Vec::new());
    for name in &names {
        // A division that would trap does not return, and floating point on a NaN has no result.
        let runs = (0..50 * CASES_PER_OPCODE).filter_map(|_| {
            let body = random.case(name);
            let module = Reader::new(&X86)
                .cpu("x86-64-v3")
                .read(&format!("name: f\n{body}"))
                .unwrap_or_else(|error| panic!("{error}\n{body}"));
            Some((mi_check::run(&module.functions[0], &[]).ok()?, body))
        });
        let earlier = cases.len();
        for (results, body) in runs.take(CASES_PER_OPCODE) {
            write!(mir, "---\nname: f{}\n{body}...\n", cases.len()).unwrap();
            cases.push((results, body));
        }
        assert_eq!(cases.len() - earlier, CASES_PER_OPCODE, "{name}");
    }
    let printed = run_natively(&mir, cases.len());
    let mut rest = printed.as_slice();
    for (results, body) in &cases {
        for &(register, defined) in results {
            let bytes = rest.split_off(..(defined.width() as usize / 8).max(8)).unwrap();
            let mut actual = Bits::new(
                8 * bytes.len() as u32,
                bytes.iter().rfold(0, |value, &byte| value << 8 | u128::from(byte)),
            );
            if register == reg::EFLAGS {
                actual = Bits::from_lanes(5, |flag| actual.bit(FLAG_BITS[flag as usize]));
            }
            let name = X86.tables().register_name(register);
            assert!(defined.admits(actual), "in ${name}, we have {defined} and the CPU {actual}\n{body}");
            assert!(
                defined.value().is_some() || !GENERAL.contains(&register),
                "${name} is undefined\n{body}"
            );
        }
    }
    println!("{} opcodes, {} cases", names.len(), cases.len());
}
