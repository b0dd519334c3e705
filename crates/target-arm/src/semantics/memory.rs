//! Loads and stores: of one register, of a pair, and of a list.

use mi_core::desc::Opcode;
use mi_core::ir::{Operand, RegOperand};
use mi_core::semantics::{Access, Expr, Transfer, Value};

use super::step::Step;
use crate::op::*;
use crate::reg;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Load,
    LoadSigned,
    Store,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// A base plus a register, or plus a number in units of this many bytes.
    Offset(u32),
    /// A base plus a register that is shifted left.
    Indexed,
    /// A32's base plus or minus a register, with a number that packs the sign and the shift.
    Shifted,
    /// A32's base plus or minus a register, or else eight bits. The bit above those subtracts.
    Narrow,
    /// The base moves, then is used.
    Pre,
    /// The base is used, then moves.
    Post,
    /// A base plus eight bits in units of this many bytes, below a bit that subtracts them.
    Float(u32),
    /// An entry of the constant pool.
    Literal,
}

/// Where a list of registers lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    /// From the base up.
    Above,
    /// Up to the base.
    Below,
}

#[derive(Clone, Copy)]
pub(super) struct Form(Kind, Shape);

#[derive(Clone, Copy)]
enum Shape {
    /// So many registers, of which so many bits each are moved.
    Fixed {
        count: usize,
        width: u32,
        mode: Mode,
    },
    List {
        side: Side,
        moves_base: bool,
    },
}

impl Form {
    pub fn of(opcode: Opcode) -> Option<Self> {
        use Kind::*;
        use Mode::*;
        const MODES: [Mode; 5] = [Offset(1), Offset(1), Indexed, Pre, Post];
        const THUMB2: [(Kind, u32, [Opcode; 5]); 8] = [
            (Load, 32, [t2LDRi12, t2LDRi8, t2LDRs, t2LDR_PRE, t2LDR_POST]),
            (Load, 16, [t2LDRHi12, t2LDRHi8, t2LDRHs, t2LDRH_PRE, t2LDRH_POST]),
            (Load, 8, [t2LDRBi12, t2LDRBi8, t2LDRBs, t2LDRB_PRE, t2LDRB_POST]),
            (LoadSigned, 16, [t2LDRSHi12, t2LDRSHi8, t2LDRSHs, t2LDRSH_PRE, t2LDRSH_POST]),
            (LoadSigned, 8, [t2LDRSBi12, t2LDRSBi8, t2LDRSBs, t2LDRSB_PRE, t2LDRSB_POST]),
            (Store, 32, [t2STRi12, t2STRi8, t2STRs, t2STR_PRE, t2STR_POST]),
            (Store, 16, [t2STRHi12, t2STRHi8, t2STRHs, t2STRH_PRE, t2STRH_POST]),
            (Store, 8, [t2STRBi12, t2STRBi8, t2STRBs, t2STRB_PRE, t2STRB_POST]),
        ];
        let one = |kind, width, mode| Self(kind, Shape::Fixed { count: 1, width, mode });
        let two = |kind, mode| Self(kind, Shape::Fixed { count: 2, width: 32, mode });
        let list = |kind, side, moves_base| Self(kind, Shape::List { side, moves_base });
        Some(match opcode {
            LDRi12 | LDRcp | tLDRr => one(Load, 32, Offset(1)),
            STRi12 | tSTRr => one(Store, 32, Offset(1)),
            tLDRi | tLDRspi => one(Load, 32, Offset(4)),
            tSTRi | tSTRspi => one(Store, 32, Offset(4)),
            tLDRHi => one(Load, 16, Offset(2)),
            tSTRHi => one(Store, 16, Offset(2)),
            tLDRHr => one(Load, 16, Offset(1)),
            tSTRHr => one(Store, 16, Offset(1)),
            LDRBi12 | tLDRBi | tLDRBr => one(Load, 8, Offset(1)),
            STRBi12 | tSTRBi | tSTRBr => one(Store, 8, Offset(1)),
            tLDRSH => one(LoadSigned, 16, Offset(1)),
            tLDRSB => one(LoadSigned, 8, Offset(1)),
            LDRrs => one(Load, 32, Shifted),
            STRrs => one(Store, 32, Shifted),
            LDRBrs => one(Load, 8, Shifted),
            STRBrs => one(Store, 8, Shifted),
            LDRH => one(Load, 16, Narrow),
            STRH => one(Store, 16, Narrow),
            LDRSH => one(LoadSigned, 16, Narrow),
            LDRSB => one(LoadSigned, 8, Narrow),
            tLDRpci | t2LDRpci => one(Load, 32, Literal),
            VLDRH => one(Load, 16, Float(2)),
            VSTRH => one(Store, 16, Float(2)),
            VLDRS => one(Load, 32, Float(4)),
            VSTRS => one(Store, 32, Float(4)),
            VLDRD => one(Load, 64, Float(4)),
            VSTRD => one(Store, 64, Float(4)),

            t2LDRDi8 => two(Load, Offset(1)),
            t2LDRD_PRE => two(Load, Pre),
            t2LDRD_POST => two(Load, Post),
            t2STRDi8 => two(Store, Offset(1)),
            t2STRD_PRE => two(Store, Pre),
            t2STRD_POST => two(Store, Post),
            LDMIA | tLDMIA | t2LDMIA | VLDMSIA | VLDMDIA => list(Load, Side::Above, false),
            STMIA | t2STMIA | VSTMSIA | VSTMDIA => list(Store, Side::Above, false),
            LDMDB | t2LDMDB => list(Load, Side::Below, false),
            STMDB | t2STMDB => list(Store, Side::Below, false),
            LDMIA_UPD | tLDMIA_UPD | t2LDMIA_UPD | VLDMSIA_UPD | VLDMDIA_UPD | tPOP | LDMIA_RET
            | t2LDMIA_RET | tPOP_RET => list(Load, Side::Above, true),
            STMIA_UPD | tSTMIA_UPD | t2STMIA_UPD | VSTMSIA_UPD | VSTMDIA_UPD => {
                list(Store, Side::Above, true)
            }
            LDMDB_UPD | t2LDMDB_UPD | VLDMSDB_UPD | VLDMDDB_UPD => list(Load, Side::Below, true),
            STMDB_UPD | t2STMDB_UPD | VSTMSDB_UPD | VSTMDDB_UPD | tPUSH => list(Store, Side::Below, true),
            _ => {
                let opcode = match opcode {
                    t2STR_preidx => t2STR_PRE,
                    t2STRH_preidx => t2STRH_PRE,
                    t2STRB_preidx => t2STRB_PRE,
                    real => real,
                };
                return THUMB2.iter().find_map(|&(kind, width, opcodes)| {
                    Some(one(kind, width, MODES[opcodes.iter().position(|&listed| listed == opcode)?]))
                });
            }
        })
    }
}

/// Big-endian accesses have no definition, and neither has one whose condition is still open.
pub(super) fn execute(step: &mut Step, Form(kind, shape): Form) -> Option<()> {
    if step.is_conditional() || step.is_big_endian() {
        return None;
    }
    match shape {
        Shape::Fixed { count, width, mode } => move_fixed(step, kind, count, width, mode),
        Shape::List { side, moves_base } => move_list(step, kind, side, moves_base),
    }
}

/// The pseudo that copies some words, and gives both pointers past them.
pub(super) fn copy(step: &mut Step) -> Option<()> {
    if step.opcode() != MEMCPY || step.is_big_endian() {
        return None;
    }
    let ([to, from], count) = (step.values()?, step.number(2, 16)?);
    let words: Vec<Expr> = (0..count)
        .map(|index| step.machine.load(Access::Data, from + from.like((4 * index).into()), 32))
        .collect();
    for (index, word) in (0..).zip(words) {
        step.machine.store(Access::Data, to + to.like(4 * index), word);
    }
    step.write([to, from].map(|start| start + start.like((4 * count).into())))
}

fn move_fixed(step: &mut Step, kind: Kind, count: usize, width: u32, mode: Mode) -> Option<()> {
    let stored = step.inputs.split_off(..if kind == Kind::Store { count } else { 0 })?;
    let [base] = step.values()?;
    let moved = match mode {
        Mode::Literal => base,
        Mode::Float(unit) => {
            let packed = step.number(1, 0x1ff)?;
            let distance = base.like((unit * (packed & 0xff)).into());
            if packed > 0xff { base - distance } else { base + distance }
        }
        Mode::Shifted => {
            let (index, packed) = (step.values::<2>()?[1], step.number(2, 0xffff)?);
            let distance = match (packed >> 13, packed & 0xfff) {
                (0, 0) => index,
                (2, count @ 0..32) => index.shl(count),
                (1, count @ 1..32) => index.ashr(count),
                (3, count @ 1..32) => index.lshr(count),
                _ => return None,
            };
            if packed & 0x1000 == 0 { base + distance } else { base - distance }
        }
        Mode::Narrow => {
            let packed = step.number(2, 0x1ff)?;
            let distance = step.read(step.inputs[1]).unwrap_or(base.like((packed & 0xff).into()));
            if packed > 0xff { base - distance } else { base + distance }
        }
        Mode::Indexed => base + step.values::<2>()?[1].shl(step.number(2, 3)?),
        Mode::Offset(unit) => base + step.values::<2>()?[1].shl(unit.ilog2()),
        Mode::Pre | Mode::Post => base + step.values::<2>()?[1],
    };
    let start = if mode == Mode::Post { base } else { moved };
    let mut results = Vec::new();
    for index in 0..count {
        let address = start + start.like(4 * index as u128);
        if let Some(&source) = stored.get(index) {
            let value = step.read(source)?.bits(0, width);
            step.machine.store(Access::Data, address, value);
        } else {
            let extend = if kind == Kind::LoadSigned { Expr::sign_extend } else { Expr::zero_extend };
            results.push(extend(step.machine.load(Access::Data, address, width), width.max(32)));
        }
    }
    results.extend(matches!(mode, Mode::Pre | Mode::Post).then_some(moved));
    for (index, value) in results.into_iter().enumerate() {
        step.machine.write(step.function.reg_operand(step.inst, index)?, value);
    }
    Some(())
}

fn move_list(step: &mut Step, kind: Kind, side: Side, moves_base: bool) -> Option<()> {
    let (function, inst, tables) = (step.function, step.inst, step.function.tables());
    let listed = function.explicit_operands(inst).get(function.desc(inst).predicate_index()? + 2..)?;
    let mut list: Vec<RegOperand> = listed.iter().map(|operand| operand.as_reg()).collect::<Option<_>>()?;
    // The encoding is a set of registers, which the core takes in the order of their numbers.
    if list.iter().all(|operand| operand.reg.is_physical()) {
        list.sort_by_key(|operand| tables.encoding(operand.reg));
    }
    let is_push_or_pop = matches!(step.opcode(), tPUSH | tPOP | tPOP_RET);
    let base = if is_push_or_pop { RegOperand::read(reg::SP).into() } else { *step.inputs.first()? };
    let access = if base.reg_or_none() == reg::SP && function.memory(inst).is_empty() {
        Access::Quiet
    } else {
        Access::Data
    };
    let first = list.first().map(|first| if first.reg == reg::PC { reg::LR } else { first.reg })?;
    let width = step.read(Operand::Reg(RegOperand::read(first)))?.width();
    let (base, size) = (step.read(base)?, u128::from(width / 8));
    let length = base.like(size * list.len() as u128);
    let (start, moved) =
        if side == Side::Above { (base, base + length) } else { (base - length, base - length) };
    for (index, &operand) in list.iter().enumerate() {
        let address = start + start.like(size * index as u128);
        if kind == Kind::Store {
            let value = step.read(operand.into()).filter(|_| operand.reg != reg::PC)?;
            step.machine.store(access, address, value);
            continue;
        }
        let value = step.machine.load(access, address, width);
        if operand.reg != reg::PC {
            step.machine.write(operand, value);
        } else if matches!(step.opcode(), LDMIA_RET | t2LDMIA_RET | tPOP_RET) {
            // The caller goes on at this address, as it would at the one in LR.
            step.machine.write(RegOperand::def(reg::LR), value);
            step.machine.transfer(Transfer::Return);
        } else {
            return None;
        }
    }
    if moves_base {
        let result = if is_push_or_pop { RegOperand::def(reg::SP) } else { function.reg_operand(inst, 0)? };
        step.machine.write(result, moved);
    }
    Some(())
}
