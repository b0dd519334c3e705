//! The layout of the generated tables, which changes together with their generator.
//!
//! Rows hold offsets into shared pools and no pointers, so they compile quickly and cost nothing at
//! start-up. Rows are tuples to keep the generated source short.

#![allow(missing_docs)]

/// A run of a pool: the start above the low ten bits, which hold the length.
pub type List = u32;

#[inline]
pub(crate) fn slice<T>(pool: &[T], list: List) -> &[T] {
    &pool[(list >> 10) as usize..][..length(list)]
}

#[inline]
pub(crate) fn length(list: List) -> usize {
    (list & 1023) as usize
}

/// Traits, target flags, operands, implicit definitions, implicit uses, definition count, size; the index of
/// the first predicate operand or -1, and whether any operand is tied or early-clobber.
pub struct OpcodeRow(pub u64, pub u64, pub List, pub List, pub List, pub u8, pub u8, pub i8, pub bool);

/// Class or -1; LLVM's operand type; predicate, optional-def and early-clobber bits; tie or -1.
pub struct OperandRow(pub i16, pub u8, pub u8, pub i8);

/// Units, sub-registers, their indices, super-registers, encoding; reserved, allocatable and constant bits.
pub struct RegisterRow(pub List, pub List, pub List, pub List, pub u16, pub u8);

/// Lanes, members in order, members as a set, subclasses as a set, size in bits, allocatable.
pub struct ClassRow(pub u64, pub List, pub List, pub List, pub u32, pub bool);

/// Lanes, compositions with each index, offset in bits, size in bits.
pub struct SubRegRow(pub u64, pub List, pub u16, pub u16);

/// Names laid end to end and followed by 32 spare bytes, with an open-addressed index whose slots hold a position plus one.
#[derive(Clone, Copy)]
pub struct Names {
    pub text: &'static str,
    pub bounds: &'static [u32],
    pub slots: &'static [u16],
}

pub struct RawTables {
    pub opcode_names: Names,
    pub opcodes: &'static [OpcodeRow],
    pub operands: &'static [OperandRow],
    pub register_names: Names,
    pub registers: &'static [RegisterRow],
    pub units: u16,
    pub class_names: Names,
    /// Class names with their capitals, as the comments on inline assembly show them.
    pub class_source_names: Names,
    pub classes: &'static [ClassRow],
    pub sub_register_names: Names,
    pub sub_registers: &'static [SubRegRow],
    pub mask_names: Names,
    /// The registers that each mask preserves.
    pub masks: &'static [List],
    pub bank_names: Names,
    pub feature_names: Names,
    /// Each feature with all that it implies, as a set.
    pub features: &'static [List],
    pub cpu_names: Names,
    /// The features and the tuning features of each CPU, as sets.
    pub cpus: &'static [(List, List)],
    pub direct_flag_mask: u16,
    pub direct_flags: (Names, &'static [u16]),
    pub bitmask_flags: (Names, &'static [u16]),
    pub numbers: &'static [u16],
    pub words: &'static [u32],
}
