//! Thumb-2 loads and stores of one register.

use mi_core::desc::Opcode;
use mi_core::semantics::{Access, Value};

use super::step::Step;
use crate::condition::Condition;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    LoadSigned,
    Store,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// A base plus a number.
    Offset,
    /// A base plus a register that is shifted left.
    Indexed,
    /// The base moves, then is used.
    Pre,
    /// The base is used, then moves.
    Post,
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    kind: Kind,
    width: u32,
    mode: Mode,
}

impl Transfer {
    pub fn of(opcode: Opcode) -> Option<Self> {
        use crate::op::*;
        const MODES: [Mode; 5] = [Mode::Offset, Mode::Offset, Mode::Indexed, Mode::Pre, Mode::Post];
        const FAMILIES: [(Kind, u32, [Opcode; 5]); 8] = [
            (Kind::Load, 32, [t2LDRi12, t2LDRi8, t2LDRs, t2LDR_PRE, t2LDR_POST]),
            (Kind::Load, 16, [t2LDRHi12, t2LDRHi8, t2LDRHs, t2LDRH_PRE, t2LDRH_POST]),
            (Kind::Load, 8, [t2LDRBi12, t2LDRBi8, t2LDRBs, t2LDRB_PRE, t2LDRB_POST]),
            (Kind::LoadSigned, 16, [t2LDRSHi12, t2LDRSHi8, t2LDRSHs, t2LDRSH_PRE, t2LDRSH_POST]),
            (Kind::LoadSigned, 8, [t2LDRSBi12, t2LDRSBi8, t2LDRSBs, t2LDRSB_PRE, t2LDRSB_POST]),
            (Kind::Store, 32, [t2STRi12, t2STRi8, t2STRs, t2STR_PRE, t2STR_POST]),
            (Kind::Store, 16, [t2STRHi12, t2STRHi8, t2STRHs, t2STRH_PRE, t2STRH_POST]),
            (Kind::Store, 8, [t2STRBi12, t2STRBi8, t2STRBs, t2STRB_PRE, t2STRB_POST]),
        ];
        FAMILIES.iter().find_map(|&(kind, width, opcodes)| {
            Some(Self { kind, width, mode: MODES[opcodes.iter().position(|&own| own == opcode)?] })
        })
    }
}

/// Conditional and big-endian accesses have no definition.
pub(super) fn execute(step: &mut Step, Transfer { kind, width, mode }: Transfer) -> Option<()> {
    if step.condition != Condition::Always || step.function.subtarget().architecture().contains("eb") {
        return None;
    }
    let stored = match kind {
        Kind::Store => step.inputs.split_off_first().copied(),
        Kind::Load | Kind::LoadSigned => None,
    };
    let [base, offset] = step.values()?;
    let moved = base + if mode == Mode::Indexed { offset.shl(step.number(2, 3)?) } else { offset };
    let (address, moves) =
        (if mode == Mode::Post { base } else { moved }, matches!(mode, Mode::Pre | Mode::Post));
    if let Some(stored) = stored {
        let value = step.read(stored)?.bits(0, width);
        step.machine.store(Access::Data, address, value);
        return if moves { step.write([moved]) } else { Some(()) };
    }
    let loaded = step.machine.load(Access::Data, address, width);
    let value = if kind == Kind::LoadSigned { loaded.sign_extend(32) } else { loaded.zero_extend(32) };
    if moves { step.write([value, moved]) } else { step.write([value]) }
}
