//! The accesses whose operands cannot be drawn one by one: tuples of vectors, vectors of addresses, and `MEMCPY`.

use crate::forms::Form;
use crate::generate::{Random, opcodes};
use crate::{M55, SEQUENCES_PER_OPCODE, compare, compare_from};

/// Each tuple, with the number of its vectors.
const TUPLES: [(&str, usize); 3] = [("$q0_q1", 2), ("$q2_q3", 2), ("$q0_q1_q2_q3", 4)];

/// Their offsets or addresses are in Q1.
const SCATTERED: &[Form] = &[
    ("MVE_VLDR*_rq", "BU8 BS16 BU16 BS32 BU32 HU16 HS32 HU32 WU32", "$r8 $q1"),
    ("MVE_VLDR*_rq_u", "HU16 HS32 HU32 WU32", "$r8 $q1"),
    ("MVE_VSTR*_rq", "B8 B16 B32 H16 H32 W32", "r $r8 $q1"),
    ("MVE_VSTR*_rq_u", "H16 H32 W32", "r $r8 $q1"),
    ("MVE_VLDRWU32_*", "qi qi_pre", "$q1 -16|0|4|12"),
    ("MVE_VSTRW32_*", "qi qi_pre", "r $q1 -16|0|4|12"),
];

fn alone(code: String) -> [String; 3] {
    [String::new(), String::new(), code]
}

/// Each stage runs alone, so that it is held to its own lanes and bytes.
#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn interleaving_accesses_do_what_qemu_does() {
    let mut code = Vec::new();
    for (tuple, count) in TUPLES {
        for (stage, width) in (0..count).flat_map(|stage| [8, 16, 32].map(|width| (stage, width))) {
            let form = format!("{count}{stage}_{width}");
            code.extend([
                format!("{tuple} = MVE_VLD{form} {tuple}, $r8"),
                format!("{tuple}, $r8 = MVE_VLD{form}_wb {tuple}, $r8"),
                format!("MVE_VST{form} {tuple}, $r8"),
                format!("$r8 = MVE_VST{form}_wb {tuple}, $r8"),
            ]);
        }
    }
    compare(&M55, &mut Random::new(4), code.into_iter().map(alone).collect());
}

#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn spills_do_what_qemu_does() {
    let mut code = vec![
        "$vpr = VLDR_P0_off $r8, 8, 14, $noreg\n$r0 = VMRS_P0 $vpr, 14, $noreg".to_owned(),
        "VSTR_P0_off $vpr, $r8, -4, 14, $noreg".to_owned(),
    ];
    for (tuple, count) in TUPLES {
        let class = format!("M{}PR", "Q".repeat(count));
        code.extend([format!("{tuple} = {class}Load $r8"), format!("{class}Store {tuple}, $r8")]);
    }
    // P0 has 16 bits, which are all that a spill of it can have left.
    let narrow = "$r0 = t2UXTH $r0, 0, 14, $noreg\nt2STRi12 $r0, $r8, 8, 14, $noreg";
    let sequences = code.into_iter().map(|spill| alone(format!("{narrow}\n{spill}")));
    compare(&M55, &mut Random::new(5), sequences.collect());
}

/// The offsets are small multiples of four, so lanes often meet at one address.
#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn gathers_and_scatters_do_what_qemu_does() {
    let (mut random, mut sequences) = (Random::new(6), Vec::new());
    let unmasked = "0, $noreg, $noreg, $q1";
    for opcode in opcodes(SCATTERED).iter().flat_map(|opcode| [opcode; SEQUENCES_PER_OPCODE]) {
        let width: u32 = opcode.0.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap();
        let mut code = vec![
            format!("$q1 = MVE_VSHR_immu{width} $q1, {}, {unmasked}", width - 2),
            format!("$q1 = MVE_VSHL_immi{width} $q1, 2, {unmasked}"),
        ];
        if opcode.0.contains("_qi") {
            code.push(format!("$q1 = MVE_VADD_qr_i32 $q1, $r8, {unmasked}"));
        }
        code.push(random.instruction(opcode));
        sequences.push(alone(code.join("\n")));
    }
    compare(&M55, &mut random, sequences);
}

/// llc makes an `ldm` and an `stm` of it, which may overlap. What they leave in the scratch registers is open.
#[test]
#[ignore = "needs llc, llvm-mc, ld.lld and QEMU"]
fn memcpy_does_what_qemu_does() {
    let mut sequences = Vec::new();
    for (words, distance) in (2..=6).flat_map(|words| [4, 8, 32].map(|distance| (words, distance))) {
        let scratch = || (2..2 + words).map(|number| format!("$r{number}"));
        let operands: String = scratch().map(|name| format!(", def dead {name}")).collect();
        let clear: String =
            scratch().map(|name| format!("\n{name} = t2MOVi 0, 14, $noreg, $noreg")).collect();
        for [to, from] in [["$r0", "$r8"], ["$r8", "$r0"]] {
            sequences.push(alone(format!(
                "$r0 = t2SUBri $r8, {distance}, 14, $noreg, $noreg\n{to}, {from} = MEMCPY {to}, {from}, {words}{operands}{clear}"
            )));
        }
    }
    compare_from("postrapseudos", &M55, &mut Random::new(7), sequences);
}
