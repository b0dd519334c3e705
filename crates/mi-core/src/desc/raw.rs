//! The layout of the generated tables, which changes together with their generator.
//!
//! Rows hold offsets into shared pools and no pointers, so they compile quickly and cost nothing at
//! start-up. Rows are tuples to keep the generated source short.

use super::hash::name_hash;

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
/// the first predicate operand or -1, and its [`constraints`].
#[derive(Clone, Copy)]
pub struct OpcodeRow(pub u64, pub u64, pub List, pub List, pub List, pub u8, pub u8, pub i8, pub u8);

/// The value of [`constraints`] for all but the usual cases.
pub(crate) const OTHER_CONSTRAINTS: u8 = u8::MAX;

/// Sums up operands, of which each comes with whether it is early-clobber and what it is tied to.
///
/// This is 0 if there are no constraints. If the only one ties an input to the first operand, it is the index of that input.
pub fn constraints(operands: impl Iterator<Item = (bool, Option<usize>)>) -> u8 {
    let mut constrained = operands.enumerate().filter(|&(_, constraint)| constraint != (false, None));
    match (constrained.next(), constrained.next()) {
        (None, _) => 0,
        (Some((input @ 1..255, (false, Some(0)))), None) => input as u8,
        _ => OTHER_CONSTRAINTS,
    }
}

/// Class or -1; LLVM's operand type; predicate, optional-def and early-clobber bits; tie or -1.
#[derive(Clone, Copy)]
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
    /// All names, end to end.
    pub text: &'static str,
    /// Where each name starts, and where the last one ends.
    pub bounds: &'static [u32],
    /// The index, by the hashes of the names.
    pub slots: &'static [u16],
}

/// The text, the bounds and the slots of [`Names`].
pub fn index_names<T: AsRef<str>>(names: &[T]) -> (String, Vec<u32>, Vec<u16>) {
    let mut slots = vec![0; (2 * names.len() + 1).next_power_of_two()];
    let (mut text, mut bounds) = (String::new(), vec![0]);
    for (index, name) in names.iter().map(T::as_ref).enumerate() {
        text += name;
        bounds.push(text.len() as u32);
        let mut slot = name_hash(name.as_bytes()) % slots.len();
        while slots[slot] != 0 {
            slot = (slot + 1) % slots.len();
        }
        slots[slot] = index as u16 + 1;
    }
    // So that every name can be read as part of a chunk of fixed size.
    (text + &"_".repeat(32), bounds, slots)
}

/// All tables of one target. A row and its name have the same position.
pub struct RawTables {
    /// The names of the opcodes.
    pub opcode_names: Names,
    /// A row for each opcode.
    pub opcodes: &'static [OpcodeRow],
    /// The pool of operand lists.
    pub operands: &'static [OperandRow],
    /// The names of the registers.
    pub register_names: Names,
    /// A row for each register.
    pub registers: &'static [RegisterRow],
    /// How many register units there are.
    pub units: u16,
    /// The names of the classes, as MIR spells them.
    pub class_names: Names,
    /// Class names with their capitals, as the comments on inline assembly show them.
    pub class_source_names: Names,
    /// A row for each class.
    pub classes: &'static [ClassRow],
    /// The names of the sub-register indices.
    pub sub_register_names: Names,
    /// A row for each sub-register index.
    pub sub_registers: &'static [SubRegRow],
    /// The names of the register masks.
    pub mask_names: Names,
    /// The registers that each mask preserves.
    pub masks: &'static [List],
    /// The names of GlobalISel's register banks.
    pub bank_names: Names,
    /// The names of the features.
    pub feature_names: Names,
    /// Each feature with all that it implies, as a set.
    pub features: &'static [List],
    /// The names of the CPUs.
    pub cpu_names: Names,
    /// The features and the tuning features of each CPU, as sets.
    pub cpus: &'static [(List, List)],
    /// The bits of an operand's target flags that form one number.
    pub direct_flag_mask: u16,
    /// The names and values of that number.
    pub direct_flags: (Names, &'static [u16]),
    /// The names and values of the other bits.
    pub bitmask_flags: (Names, &'static [u16]),
    /// The pool of lists of registers, units and indices.
    pub numbers: &'static [u16],
    /// The pool of bit sets.
    pub words: &'static [u32],
}
