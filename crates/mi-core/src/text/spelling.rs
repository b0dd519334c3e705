//! The conventions of body text that the reader and the printer share.

use crate::bit_set;
use crate::ir::{Block, BlockFlags, Function, InstFlags};

/// The flags of an instruction, by bit. The two bundle bits are written as braces.
pub const INST_FLAGS: [&str; 23] = [
    "frame-setup",
    "frame-destroy",
    "",
    "",
    "nnan",
    "ninf",
    "nsz",
    "arcp",
    "contract",
    "afn",
    "reassoc",
    "nuw",
    "nsw",
    "exact",
    "nofpexcept",
    "nomerge",
    "unpredictable",
    "noconvergent",
    "nneg",
    "disjoint",
    "nusw",
    "samesign",
    "inbounds",
];

pub fn inst_flags() -> impl Iterator<Item = (&'static str, InstFlags)> {
    let flags = (0..).map(|bit| InstFlags::from_bits_retain(1 << bit));
    INST_FLAGS.into_iter().zip(flags).filter(|(name, _)| !name.is_empty())
}

/// The names of `flags`, in the order in which llc prints them.
pub fn names_of(flags: InstFlags) -> impl Iterator<Item = &'static str> {
    bit_set::members([(flags - InstFlags::BUNDLED).bits()]).filter_map(|bit| INST_FLAGS.get(bit).copied())
}

/// The flags of a block, in the order in which llc prints them.
pub const BLOCK_FLAGS: [(&str, BlockFlags); 5] = [
    ("machine-block-address-taken", BlockFlags::MACHINE_ADDRESS_TAKEN),
    ("landing-pad", BlockFlags::LANDING_PAD),
    ("inlineasm-br-indirect-target", BlockFlags::ASM_GOTO_TARGET),
    ("ehfunclet-entry", BlockFlags::FUNCLET_ENTRY),
    ("ehscope-entry", BlockFlags::SCOPE_ENTRY),
];

/// Whether `byte` can be part of a name that needs no quotes.
#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'$');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

impl Function {
    /// The target flags of which an operand has at most one, with their values.
    pub(super) fn direct_flag_names(&self) -> impl Iterator<Item = (&'static str, u16)> {
        let (names, values) = self.tables().raw.direct_flags;
        names.iter().zip(values.iter().copied())
    }

    /// The target flags that are bits of their own, with their values.
    pub(super) fn bit_flag_names(&self) -> impl Iterator<Item = (&'static str, u16)> {
        let (names, values) = self.tables().raw.bitmask_flags;
        names.iter().zip(values.iter().copied()).chain(self.target().dialect().operand_flags.iter().copied())
    }

    /// The successors of a block whose text lists none: the blocks that it names, then the one after it.
    pub(super) fn guess_successors(&self, block: Block) -> Vec<Block> {
        let branches = self.insts(block).filter(|&inst| !self.is_phi(inst) && !self.is_inside_bundle(inst));
        let named = branches.flat_map(|inst| self.operands(inst)).filter_map(|operand| operand.as_block());
        let mut seen = hashbrown::HashSet::new();
        named
            .chain(self.next_block(block).filter(|_| self.may_fall_through(block)))
            .filter(|&to| seen.insert(to))
            .collect()
    }
}

impl InstFlags {
    /// Whether the flag that MIR spells `name`, such as `nsw`, is set.
    pub fn has_named(self, name: &str) -> bool {
        names_of(self).any(|flag| flag == name)
    }
}
