//! The instructions to try: opcodes, with `*` standing for each word of a list, and the kinds of their inputs.

/// A pattern, the words that fill it, and the inputs. `r` is any register that suits the opcode.
pub type Form = (&'static str, &'static str, &'static str);

pub const THUMB1: &[Form] = &[
    ("t*", "AND BIC ORR EOR ADC SBC ADDrr SUBrr ADDhirr MUL TST CMNz CMPr LSLrr LSRrr ASRrr ROR", "r r"),
    ("t*", "MOVr MVN RSB UXTB UXTH SXTB SXTH REV REV16 REVSH", "r"),
    ("t*", "ADDi3 SUBi3", "r 0..7"),
    ("t*", "ADDi8 SUBi8 CMPi8", "r 0..255"),
    ("t*", "MOVi8", "0..255"),
    ("t*", "LSLri", "r 1..31"),
    ("t*", "LSRri ASRri", "r 1..32"),
];

const THUMB2_BINARY: &str = "AND BIC ORR ORN EOR ADD ADC SUB SBC RSB TST TEQ CMP";

pub const THUMB2: &[Form] = &[
    ("t2*ri", THUMB2_BINARY, "r modified"),
    ("t2*rr", THUMB2_BINARY, "r r"),
    ("t2*rs", THUMB2_BINARY, "r r shift"),
    ("t2*", "CMNri MOVCCi MVNCCi", "r modified"),
    ("t2*", "CMNzrr LSLrr LSRrr ASRrr RORrr MOVCCr MUL UDIV SDIV UMULL SMULL", "r r"),
    ("t2*", "CMNzrs", "r r shift"),
    ("t2*", "MOVi MVNi", "modified"),
    ("t2*", "MVNs", "r shift"),
    ("t2*", "MOVi16", "0..65535"),
    ("t2*", "MOVi32imm", "word"),
    ("t2*", "MOVTi16 MOVCCi16", "r 0..65535"),
    ("t2*", "MOVCCi32imm", "r word"),
    ("t2*ri12", "ADD SUB", "r 0..4095"),
    ("t2*ri", "LSL ROR", "r 1..31"),
    ("t2*ri", "LSR ASR", "r 1..32"),
    ("t2MOVCC*", "lsl lsr asr ror", "r r 1..31"),
    ("t2*", "MOVr MVNr CLZ RBIT REV REV16 REVSH", "r"),
    ("t2*", "MLA MLS", "r r r"),
    ("t2*", "UMLAL SMLAL", "r r r r"),
    ("t2*", "UXTB UXTH SXTB SXTH", "r 0..3"),
    ("t2*", "UBFX SBFX", "r 0..16 0..15"),
    ("t2*", "BFC", "r hole"),
    ("t2*", "BFI", "r r hole"),
    ("t2*", "CSEL CSINC CSINV CSNEG", "r r 0..13"),
    ("VMOV*cc", "S D", "r r"),
];

const LOADS: &str = "LDR LDRH LDRB LDRSH LDRSB";
const STORES: &str = "STR STRH STRB";

pub const MEMORY: &[Form] = &[
    ("t2*i12", LOADS, "$r8 0..16"),
    ("t2*i8", LOADS, "$r8 -16..-1"),
    ("t2*s", LOADS, "$r8 $r9 0..3"),
    ("t2*_PRE", LOADS, "$r8 -4..4"),
    ("t2*_POST", LOADS, "$r8 -4..4"),
    ("t2*i12", STORES, "r $r8 0..16"),
    ("t2*i8", STORES, "r $r8 -16..-1"),
    ("t2*s", STORES, "r $r8 $r9 0..3"),
    ("t2*_PRE", STORES, "r $r8 -4..4"),
    ("t2*_POST", STORES, "r $r8 -4..4"),
];

/// These need an aligned address, so the base only moves by whole words.
pub const MULTIPLE: &[Form] = &[
    ("t2LDRD*", "i8 _PRE _POST", "$r8 -8|4|8"),
    ("t2STRD*", "i8 _PRE _POST", "r r $r8 -8|4|8"),
    ("t2LDM*", "IA DB IA_UPD DB_UPD", "$r8 list:=$r"),
    ("t2STM*", "IA DB IA_UPD DB_UPD", "$r8 list:$r"),
    ("VLDMS*", "IA IA_UPD DB_UPD", "$r8 list:=$s"),
    ("VSTMS*", "IA IA_UPD DB_UPD", "$r8 list:$s"),
    ("VLDMD*", "IA IA_UPD DB_UPD", "$r8 list:=$d"),
    ("VSTMD*", "IA IA_UPD DB_UPD", "$r8 list:$d"),
    ("VLDR*", "S D", "$r8 0|1|2|257|258"),
    ("VSTR*", "S D", "r $r8 0|1|2|257|258"),
    ("MVE_V*", "LDRWU32", "$r8 -4|0|4"),
    ("MVE_V*", "STRWU32", "r $r8 -4|0|4"),
    ("VMOV*", "S D RS SR RRD", "r"),
    ("VMOV*", "DRR", "r r"),
];

pub const THUMB1_MEMORY: &[Form] = &[
    ("t*i", "LDR LDRH LDRB", "$r7 0..7"),
    ("t*i", "STR STRH STRB", "r $r7 0..7"),
    ("t*", "LDRr LDRHr LDRBr LDRSH LDRSB", "$r7 $r6"),
    ("t*", "STRr STRHr STRBr", "r $r7 $r6"),
];

pub const A32_MEMORY: &[Form] = &[
    ("*i12", "LDR LDRB", "$r8 -8|0|4"),
    ("*i12", "STR STRB", "r $r8 -8|0|4"),
    ("LDM*", "IA DB IA_UPD DB_UPD", "$r8 list:=$r"),
    ("STM*", "IA DB IA_UPD DB_UPD", "$r8 list:$r"),
];

const A32_BINARY: &str = "AND BIC ORR EOR ADD ADC SUB SBC RSB RSC TST TEQ CMP";

pub const A32: &[Form] = &[
    ("*ri", A32_BINARY, "r rotated"),
    ("*rr", A32_BINARY, "r r"),
    ("*rsi", A32_BINARY, "r r shift"),
    ("*rsr", A32_BINARY, "r r r 1..4"),
    ("*", "CMNri MOVCCi MVNCCi", "r rotated"),
    ("*", "CMNzrr MOVCCr MUL UDIV SDIV UMULL SMULL", "r r"),
    ("*", "CMNzrsi MOVCCsi", "r r shift"),
    ("*", "CMNzrsr MOVCCsr", "r r r 1..4"),
    ("*i", "MOV MVN", "rotated"),
    ("*si", "MOV MVN", "r shift"),
    ("*sr", "MOV MVN", "r r 1..4"),
    ("*", "MOVi16", "0..65535"),
    ("*", "MOVi32imm", "word"),
    ("*", "MOVTi16 MOVCCi16", "r 0..65535"),
    ("*", "MOVCCi32imm", "r word"),
    ("*", "MOVr MVNr CLZ RBIT REV REV16 REVSH", "r"),
    ("*", "MLA MLS", "r r r"),
    ("*", "UMLAL SMLAL", "r r r r"),
    ("*", "UXTB UXTH SXTB SXTH", "r 0..3"),
    ("*", "UBFX SBFX", "r 0..16 0..15"),
    ("*", "BFC", "r hole"),
    ("*", "BFI", "r r hole"),
];

const LANES: &str = "8 16 32";

pub const MVE: &[Form] = &[
    ("MVE_VCTP*", "8 16 32 64", "r"),
    ("MVE_VCMPi*", "8 16 32 8r 16r 32r", "r r 0..1"),
    ("MVE_VCMPu*", "8 16 32 8r 16r 32r", "r r 2|8"),
    ("MVE_VCMPs*", "8 16 32 8r 16r 32r", "r r 10..13"),
    ("MVE_VCMPf*", "16 32 16r 32r", "r r 0|1|10|11|12|13"),
    ("MVE_V*", "PSEL AND BIC ORR ORN EOR", "r r"),
    ("MVE_V*", "PNOT MVN", "r"),
    ("MVE_V*8", "ADDi SUBi MULi ADD_qr_i SUB_qr_i MUL_qr_i MINu MINs MAXu MAXs", "r r"),
    ("MVE_V*16", "ADDi SUBi MULi ADD_qr_i SUB_qr_i MUL_qr_i MINu MINs MAXu MAXs", "r r"),
    ("MVE_V*32", "ADDi SUBi MULi ADD_qr_i SUB_qr_i MUL_qr_i MINu MINs MAXu MAXs", "r r"),
    ("MVE_V*", "MINNMAf16 MINNMAf32 MAXNMAf16 MAXNMAf32", "r r"),
    ("MVE_VDUP*", LANES, "r"),
    ("MVE_VNEGs*", LANES, "r"),
    ("MVE_VABSs*", LANES, "r"),
    ("*_P0", "VMSR VMRS", "r"),
];
