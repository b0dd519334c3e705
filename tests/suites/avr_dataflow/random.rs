//! Random functions after register allocation, with few registers and constants, so that values often meet.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::sample::select;

const FLAGS: &str = "implicit-def $sreg";
const CARRY: &str = "implicit-def $sreg, implicit $sreg";
const STACK: &str = "implicit-def $sp, implicit $sp";
const BLOCKS: usize = 5;

/// The low bytes of the pairs in use.
const PAIRS: &[u8] = &[14, 16, 18, 22, 24, 26, 30];

fn pair(low: u8) -> String {
    format!("$r{}r{low}", low + 1)
}

/// A few instructions, such as LLVM would put together. Y is only touched if it is the frame pointer.
fn snippet(has_frame: bool) -> impl Strategy<Value = String> {
    let registers = (select(PAIRS), select(PAIRS), 0..2u8, 0..2u8);
    let constant = select(vec![0, 0, 0, 1, 1, 2, 15, 63, 128, 240, 255]);
    (0..44, registers, constant, 0..4u8, 0..12usize).prop_map(move |(kind, (p, q, i, j), k, near, choice)| {
        let (d, r, upper) = (format!("$r{}", p + i), format!("$r{}", q + j), format!("$r{}", p.max(18) + i));
        let (dw, rw, upper_word, word) = (pair(p), pair(q), pair(p.max(16)), pair(p.max(24)));
        let (data, pointer) = (format!("$r{}", p.min(24) + i), pair(if has_frame && j == 0 { 28 } else { 30 }));
        let pick = |names: &[&'static str]| names[choice % names.len()];
        let volatile = if choice == 0 { "volatile " } else { "" };
        let (load, store) = (format!(":: ({volatile}load (s8))"), format!(":: ({volatile}store (s8))"));
        match kind {
            0..=2 => format!("{d} = MOVRdRr {r}"),
            3..=8 => format!("{dw} = MOVWRdRr {rw}"),
            9 => format!("{upper} = LDIRdK {k}"),
            10 => format!("{upper_word} = LDIWRdK {}", pick(&["0", "1", "256", "@g", "@g + 1"])),
            11 => format!("{d} = MOVRdRr $r1"),
            12 => format!("{dw} = {} {r}, {FLAGS}", pick(&["ZEXT", "ZEXT", "SEXT"])),
            13 | 14 => format!("{d} = {}RdRr {d}, {r}, {FLAGS}", pick(&["ADD", "SUB", "AND", "OR", "EOR"])),
            15 => format!("{d} = {}RdRr {d}, {r}, {CARRY}", pick(&["ADC", "SBC"])),
            16 => format!("{dw} = {}WRdRr {dw}, {rw}, {FLAGS}", pick(&["ADD", "SUB", "AND", "OR"])),
            17 => format!("{upper} = {}IRdK {upper}, {k}, {FLAGS}", pick(&["SUB", "AND", "OR"])),
            18 => format!("{upper_word} = SUBIWRdK {upper_word}, {}, {FLAGS}", pick(&["1", "-1", "-2", "70", "512"])),
            19 | 20 => format!("{word} = {}WRdK {word}, {}, {FLAGS}", pick(&["ADI", "SBI"]), near + 1),
            21 => format!("{d} = {}Rd {d}, {FLAGS}", pick(&["COM", "NEG", "INC", "DEC", "LSR", "ASR"])),
            22 => format!("{d} = RORRd {d}, {CARRY}"),
            23 => format!("CPRdRr {d}, {}, {FLAGS}", if j == 0 { "$r1" } else { &r }),
            24 => format!("CPCRdRr {d}, {}, {CARRY}", if j == 0 { "$r1" } else { &r }),
            25 => format!("CPIRdK {upper}, {k}, {FLAGS}"),
            26..=28 => format!("{data} = LDDRdPtrQ {pointer}, {near} {load}"),
            29..=31 => format!("STDPtrQRr {pointer}, {near}, {d} {store}"),
            32 => format!("{data} = LDRdPtr $r27r26 {load}"),
            33 => format!("{data}, $r27r26 = LDRdPtrPi $r27r26 {load}"),
            34 => format!("$r31r30 = STPtrPiRr $r31r30, {data}, 1 {store}"),
            35 => format!("{d} = LDSRdK @g + {near} {load}"),
            36 => format!("STSWKRr @g + {near}, {dw} {store}\nSTSKRr @g, {r} {store}"),
            37 => format!(
                "MULRdRr {d}, {r}, implicit-def $r1, implicit-def $r0, {FLAGS}\n{data} = MOVRdRr $r{j}\n\
                 $r1 = EORRdRr $r1, $r1, {FLAGS}"
            ),
            38 => format!(
                "CALLk @callee, csr_normal, implicit $r25r24, implicit $r1, {STACK}, {}\nCPRdRr $r24, $r22, {FLAGS}",
                [18, 22, 24, 26, 30].map(|low| format!("implicit-def {}", pair(low))).join(", ")
            ),
            39 => format!("$r31r30 = MOVWRdRr {rw}\n{} = LDDWRdPtrQ $r31r30, 0 {load}", pair(p.min(24))),
            40 => format!("{word} = MOVWRdRr {rw}\n{word} = ADIWRdK {word}, 2, {FLAGS}\n{rw} = MOVWRdRr {word}"),
            41 => format!("{} 7, {FLAGS}", pick(&["BSETs", "BCLRs"])),
            _ if has_frame => format!(
                "$r0 = INRdA 63\n$r29r28 = ADIWRdK $r29r28, {step}, {FLAGS}\n{}\n\
                 $r29r28 = SBIWRdK $r29r28, {step}, {FLAGS}\nOUTARr 63, killed $r0",
                if j == 0 { format!("{d} = LDDRdPtrQ $r29r28, 63 {load}") } else { format!("STDPtrQRr $r29r28, 62, {d} {store}") },
                step = 1 + 20 * near,
            ),
            _ => format!("{d} = ANDRdRr {d}, {d}, {FLAGS}"),
        }
    })
}

/// What comes before a branch: nothing, or a comparison of a pair.
fn test() -> impl Strategy<Value = String> {
    (0..4, select(PAIRS)).prop_map(|(kind, low)| match kind {
        0 => String::new(),
        1 => format!("CPIRdK $r{0}, 3, {FLAGS}\nCPCRdRr $r{1}, $r1, {CARRY}", low.max(16), low.max(16) + 1),
        _ => format!("CPRdRr $r{low}, $r1, {FLAGS}\nCPCRdRr $r{}, $r1, {CARRY}", low + 1),
    })
}

/// The MIR of a function that saves r14 to r17, and whose blocks branch anywhere.
pub fn function() -> impl Strategy<Value = String> {
    let block = |has_frame| {
        let branch = (test(), select(vec!["EQ", "NE", "LT", "GE", "LO", "MI"]), 1..=BLOCKS + 1);
        (prop::collection::vec(snippet(has_frame), 0..10), branch)
    };
    let blocks =
        any::<bool>().prop_flat_map(move |has_frame| prop::collection::vec(block(has_frame), BLOCKS));
    (blocks, select(vec!["", "minsize"])).prop_map(|(blocks, attribute)| {
        let mut body = "bb.0:\nsuccessors: %bb.1\n".to_owned();
        (14..18).for_each(|saved| _ = writeln!(body, "frame-setup PUSHRr $r{saved}, {STACK}"));
        _ = writeln!(body, "$r15r14 = MOVWRdRr $r23r22\n$r17r16 = MOVWRdRr $r25r24\nCPRdRr $r24, $r22, {FLAGS}");
        for (number, (snippets, (test, condition, target))) in (1..).zip(blocks) {
            _ = writeln!(body, "bb.{number}:\n{}", snippets.join("\n"));
            if target != number + 1 {
                _ = writeln!(body, "{test}\nBR{condition}k %bb.{target}, implicit $sreg");
            }
        }
        _ = writeln!(body, "bb.{}:", BLOCKS + 1);
        (14..18).rev().for_each(|saved| _ = writeln!(body, "$r{saved} = POPRd {STACK}"));
        body += "RET implicit $r25r24, implicit $r23r22";
        let live = format!(":\nliveins: $sreg, $r29r28, {}\n", PAIRS.iter().map(|&low| pair(low)).collect::<Vec<_>>().join(", "));
        format!(
            "--- |\n  @g = global [8 x i8] zeroinitializer\n  declare void @callee()\n  \
             define void @f() {attribute} {{ ret void }}\n...\n---\nname: f\ntracksRegLiveness: true\nbody: |\n  {}\n",
            body.replace(":\n", &live).replace('\n', "\n  ")
        )
    })
}
