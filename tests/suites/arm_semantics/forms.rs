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
    ("t2*", "MOVr MVNr CLZ RBIT REV REV16 REVSH LSRs1 ASRs1 RRX", "r"),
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
    // No shift, `lsl #2`, `asr #1` and `lsr #1`, and then two that subtract.
    ("*rs", "LDR LDRB", "$r8 $r9 0|16386|8193|24577|4096|20483"),
    ("*rs", "STR STRB", "r $r8 $r9 0|16386|8193|24577|4096|20483"),
    ("*", "LDRH LDRSH LDRSB", "$r8 $r9 0|256"),
    ("*", "LDRH LDRSH LDRSB", "$r8 $noreg 0|6|260"),
    ("*", "STRH", "r $r8 $r9 0|256"),
    ("*", "STRH", "r $r8 $noreg 0|6|260"),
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

pub const MVE_LANES: &[Form] = &[
    ("MVE_V*", "QABSs8 QABSs32 QNEGs16", "r"),
    (
        "MVE_V*",
        "ABDs8 ABDu16 MAXAs8 MINAs32 QADDs8 QADDu16 QADD_qr_s32 QSUBs16 QSUBu32 MULHs32 MULHu8",
        "r r",
    ),
    ("MVE_V*", "SHL_by_vecs8 SHL_by_vecu32 SHL_qrs16 SHL_qru32 MULLBs8 MULLTu16 MULLTs32", "r r"),
    (
        "MVE_V*",
        "HADDs8 HADD_qr_u16 RHADDu8 RHADDs32 HSUBs16 HSUBu32 QMOVNs32bh QMOVNu16th QMOVUNs32th",
        "r r",
    ),
    ("MVE_VMOVNi*", "16bh 16th 32bh 32th", "r r"),
    ("MVE_V*", "MLA_qr_i8 MLA_qr_i32 MLAS_qr_i16", "r r r"),
    ("MVE_V*", "CLZs8 CLZs32 MOVLs8bh MOVLu16th SHLL_lws8th REV16_8 REV32_16 REV64_8 REV64_32", "r"),
    ("MVE_V*", "SHR_imms8 SHR_immu32 SHL_immi16 SHLL_imms8bh SHLL_immu16th", "r 1..7"),
    ("MVE_VSHRNi*", "16bh 32th", "r r 1..8"),
    ("MVE_V*", "IDUPu8 IDUPu32 DDUPu16", "r 1|2|4|8"),
    ("MVE_V*", "MOVimmi32 MVNimmi32", "18|546|1075|1604|3157|3430"),
    ("MVE_V*", "MOVimmi16 MVNimmi16", "2065|2594|1"),
    ("MVE_VMOVimm*", "i8", "3601|3839|1|255"),
    ("MVE_VMOVimm*", "i64", "7685|7904"),
    ("MVE_VMOVimm*", "f32", "0..255"),
    ("MVE_V*immi32", "BIC ORR", "r 274|802|1331|1860"),
    ("MVE_VADD*", "Vs8no_acc Vu16no_acc Vu32no_acc LVs32no_acc", "r"),
    ("MVE_V*", "ADDVs16acc MINVs8 MINVu16 MAXVs32 MAXVu8 MLADAVs16 MLADAVu8 MLALDAVs32", "r r"),
    ("MVE_V*", "MLADAVas8 MLADAVau32 ADDLVu32acc", "r r r"),
    ("MVE_VMLALDAVa*", "s16 u32", "r r r r"),
];

pub const MVE_MEMORY: &[Form] = &[
    ("MVE_VLDR*", "BU8 BS16 BU32 HU16 HS32 WU32 BU16_post HU32_pre WU32_post WU32_pre", "$r7 -16|0|4|12"),
    ("MVE_VSTR*", "BU8 B16 B32 HU16 H32 WU32 B16_pre H32_post WU32_post WU32_pre", "r $r7 -16|0|4|12"),
    ("MVE_VMOV_to_lane_*", "8 16 32", "r r 0..3"),
    ("MVE_VMOV_from_lane_*", "s8 u8 s16 u16 32", "r 0..3"),
];

pub const FLOAT: &[Form] = &[
    (
        "V*",
        "NEGS NEGD ABSS ABSD SQRTS SQRTD CVTDS CVTSD SITOS SITOD UITOS UITOD TOSIZS TOSIZD TOUIZS CMPZS",
        "r",
    ),
    (
        "V*",
        "ADDS ADDD SUBS SUBD MULS MULD DIVS DIVD NMULS CMPS CMPD CMPES SELEQS SELGED SELGTS SELVSD",
        "r r",
    ),
    ("V*", "MLAS MLSD FMAS FMAD FMSS FNMAS FNMSD", "r r r"),
    ("FCONST*", "S D", "0..255"),
    ("MVE_V*", "NEGf32 ABSf16 CVTf32s32n CVTf32u32n", "r"),
    ("MVE_VCVT*_fix", "f32s32 f32u32 s32f32 u32f32", "r 1..32"),
    ("MVE_V*f32", "ADD SUB MUL ADD_qr_ SUB_qr_ MUL_qr_", "r r"),
    ("MVE_V*f32", "FMA FMS FMA_qr_ FMA_qr_S", "r r r"),
];

pub const HALF: &[Form] = &[
    ("V*", "NEGH ABSH SQRTH SITOH UITOH TOSIZH TOUIZH CMPZH MOVH MOVHR MOVRH CVTBHS CVTTHS", "r"),
    ("V*", "ADDH SUBH MULH DIVH NMULH CMPH CMPEH SELEQH SELGTH INSH CVTBSH CVTTSH MOVHcc", "r r"),
    ("V*", "MLAH MLSH FMAH FMSH FNMAH FNMSH", "r r r"),
    ("FCONST*", "H", "0..255"),
    ("VLDR*", "H", "$r8 0|1|2|257|258"),
    ("VSTR*", "H", "r $r8 0|1|2|257|258"),
    ("MVE_V*", "CVTf16s16n CVTf16u16n", "r"),
    ("MVE_V*f16", "ADD SUB MUL ADD_qr_ SUB_qr_ MUL_qr_", "r r"),
    ("MVE_V*f16", "FMA FMS FMA_qr_ FMA_qr_S", "r r r"),
];

pub const DSP: &[Form] = &[
    ("t2SM*", "ULBB ULBT ULTB ULTT MUL", "r r"),
    ("t2SM*", "LABB LATB MLA", "r r r"),
    ("t2*", "UXTAB UXTAH SXTAB SXTAH", "r r 0..3"),
    ("t2*SAT", "S U", "1..31 r 0|3|33|47"),
    ("t2*", "UMAAL SMLALBB SMLALTB SMLALBT", "r r r r"),
    ("t2PKH*", "BT TB", "r r 1..31"),
    ("MVE_*", "ASRLi LSLLi LSRL", "r r 1..31"),
    ("MVE_*", "ASRLr LSLLr", "r r r"),
];
