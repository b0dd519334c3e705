//! Turning `REG_SEQUENCE` into one copy for each lane.

use mi_core::desc::{LaneMask, Reg, SubReg};
use mi_core::ir::{Cursor, Function, Inst, RegFlags, RegOperand, Use};
use mi_core::op;
use mi_core::pass::Error;
use smallvec::SmallVec;

use super::Walk;

/// One input of a sequence, and the part of the result that it fills.
#[derive(Clone, Copy)]
pub struct Lane {
    pub value: RegOperand,
    pub index: SubReg,
}

pub type Lanes = SmallVec<[Lane; 8]>;

/// The sub-register index that is the operand of `inst` at `position`.
pub fn lane_index(function: &Function, inst: Inst, position: usize) -> Result<SubReg, Error> {
    let number = function.operands(inst).get(position).and_then(|operand| operand.as_imm());
    number
        .filter(|number| (1..=function.tables().sub_register_indices().len() as i64).contains(number))
        .map(|number| SubReg::new(number as u16))
        .ok_or_else(|| Error::at(inst, format!("operand {position} must be a sub-register index")))
}

/// The result of a sequence, and its inputs that have a value.
fn parse(function: &Function, inst: Inst) -> Result<(Reg, Lanes), Error> {
    let register = |position: usize| {
        let operand = function.reg_operand(inst, position);
        operand.ok_or_else(|| Error::at(inst, format!("operand {position} must be a register")))
    };
    let mut lanes = Lanes::new();
    for position in (1..function.explicit_operands(inst).len()).step_by(2) {
        lanes.push(Lane { value: register(position)?, index: lane_index(function, inst, position + 1)? });
    }
    lanes.retain(|lane| !lane.value.is_undef());
    let result = register(0)?.reg;
    if !result.is_virtual() || lanes.iter().any(|lane| lane.value.reg == result) {
        return Err(Error::at(inst, "the result must be a virtual register that is not also an input"));
    }
    Ok((result, lanes))
}

impl Walk<'_, '_> {
    /// Expands the sequence `inst`. Returns the first instruction that stands in its place, if any does.
    pub(super) fn expand_sequence(&mut self, inst: Inst) -> Result<Option<Inst>, Error> {
        let (result, mut lanes) = parse(self.function, inst)?;
        self.context.count("REG_SEQUENCEs lowered");
        if lanes.is_empty() {
            for index in (1..self.function.operands(inst).len()).rev() {
                self.function.remove_operand(inst, index);
            }
            self.function.set_opcode(inst, op::IMPLICIT_DEF);
            return Ok(Some(inst));
        }
        if 2 * lanes.len() + 1 < self.function.operands(inst).len() {
            self.mark_undefined_reads(result, &lanes);
        }
        if self.options.fuses_lanes {
            self.fuse_lanes(inst, result, &mut lanes);
        }
        let is_started = self.options.renames_lanes && self.rename_lanes(inst, result, &mut lanes);

        let mut copies: SmallVec<[Inst; 8]> = SmallVec::new();
        for (position, lane) in lanes.iter().enumerate() {
            let is_same = |other: &Lane| other.value.reg == lane.value.reg;
            let is_last_read = lanes.iter().any(|other| is_same(other) && other.value.is_kill())
                && !lanes[position + 1..].iter().any(is_same);
            let is_fresh = position == 0 && !is_started && lane.index.is_some();
            let part = RegOperand::def(result).part(lane.index).with_if(RegFlags::UNDEF, is_fresh);
            copies.push(
                Cursor::before(self.function, inst)
                    .copy(part, lane.value.with_if(RegFlags::KILL, is_last_read)),
            );
        }
        self.function.remove_inst(inst);
        for &copy in copies.iter() {
            self.trail.skip(copy);
        }
        Ok(copies.first().copied())
    }

    /// Marks the reads of parts that get no copy, where LLVM would look for their definition.
    fn mark_undefined_reads(&mut self, result: Reg, lanes: &[Lane]) {
        if !self.hooks.tracks_lanes(self.function.subtarget()) || self.function.unique_def(result).is_none() {
            return;
        }
        let tables = self.function.tables();
        let defined: LaneMask = lanes.iter().fold(0, |mask, lane| mask | tables.lanes(lane.index));
        let reads = self.function.uses(result).filter(|read| tables.lanes(read.operand.sub) & defined == 0);
        for Use { inst, index, .. } in reads.collect::<Vec<Use>>() {
            self.function.set_reg_flags(inst, index, RegFlags::UNDEF, true);
        }
    }
}
