//! The JSON that the C++ dumper prints.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Dump {
    pub llvm_major: u32,
    pub generic_opcodes: usize,
    pub opcodes: Vec<Opcode>,
    pub registers: Vec<Register>,
    pub units: u16,
    pub classes: Vec<Class>,
    pub sub_registers: Vec<SubRegister>,
    pub masks: Vec<Mask>,
    pub banks: Vec<String>,
    pub features: Vec<Feature>,
    pub cpus: Vec<Cpu>,
    pub direct_flag_mask: u16,
    pub direct_flags: Vec<OperandFlag>,
    pub bitmask_flags: Vec<OperandFlag>,
    pub itineraries: Option<Vec<Itinerary>>,
    pub x86: Option<Hooks>,
}

#[derive(Deserialize)]
pub struct Opcode {
    pub name: String,
    pub defs: u8,
    pub size: u8,
    pub flags: u64,
    pub target_flags: u64,
    pub operands: Vec<Operand>,
    pub implicit_defs: Vec<u16>,
    pub implicit_uses: Vec<u16>,
}

#[derive(Deserialize)]
pub struct Operand {
    pub class: i16,
    pub kind: u8,
    pub predicate: bool,
    pub optional_def: bool,
    pub early_clobber: bool,
    pub tied_to: i8,
}

#[derive(Deserialize)]
pub struct Register {
    pub name: String,
    pub encoding: u16,
    pub units: Vec<u16>,
    pub subs: Vec<u16>,
    pub sub_indices: Vec<u16>,
    pub supers: Vec<u16>,
    pub reserved: bool,
    pub allocatable: bool,
    pub constant: bool,
}

#[derive(Deserialize)]
pub struct Class {
    pub name: String,
    pub members: Vec<u16>,
    pub subclasses: Vec<u16>,
    pub bits: u32,
    pub lanes: u64,
    pub allocatable: bool,
}

#[derive(Deserialize)]
pub struct SubRegister {
    pub name: String,
    pub offset: u16,
    pub bits: u16,
    pub lanes: u64,
    pub composed: Vec<u16>,
}

#[derive(Deserialize)]
pub struct Mask {
    pub name: String,
    pub words: Vec<u32>,
}

#[derive(Deserialize)]
pub struct Feature {
    pub name: String,
    pub implies: Vec<u16>,
}

#[derive(Deserialize)]
pub struct Cpu {
    pub name: String,
    pub implies: Vec<u16>,
    pub tuning: Vec<u16>,
}

#[derive(Deserialize)]
pub struct OperandFlag {
    pub name: String,
    pub value: u16,
}

#[derive(Deserialize)]
pub struct Itinerary {
    pub cpu: String,
    pub latencies: Vec<u8>,
}

#[derive(Deserialize)]
pub struct Hooks {
    pub commutes: Vec<Commute>,
    pub unfolds: Vec<Unfold>,
    pub blends: Vec<(u16, u16)>,
}

#[derive(Deserialize)]
pub struct Commute {
    pub opcode: usize,
    pub operands: Vec<u8>,
    pub swapped: Vec<u16>,
    pub plain: bool,
}

#[derive(Deserialize)]
pub struct Unfold {
    pub opcode: u16,
    pub operation: u16,
    pub index: u8,
    pub loads: [u16; 8],
}
