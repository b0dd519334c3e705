//! Two optional ways to need fewer copies for a `REG_SEQUENCE`: fusing lanes, and renaming inputs to lanes.

use std::cmp::Reverse;

use mi_core::desc::{Reg, RegClass, SubReg, Tables};
use mi_core::ir::{Inst, RegFlags, RegOperand, Use};
use mi_core::op;
use smallvec::SmallVec;

use super::Walk;
use super::sequence::{Lane, Lanes};
use crate::flags::{kills, remove_kill};

/// A lane whose value is a part of another register.
#[derive(Clone, Copy)]
struct Piece {
    lane: Lane,
    source: RegOperand,
    /// The copy that extracts the part, unless the sequence reads it directly.
    extraction: Option<Inst>,
}

/// A register that stands for its class, so that questions of layout can be put to the tables.
#[derive(Clone, Copy)]
struct Layout {
    tables: &'static Tables,
    class: RegClass,
    sample: Reg,
}

impl Layout {
    fn of(tables: &'static Tables, class: Option<RegClass>) -> Option<Self> {
        Some(Self { tables, class: class?, sample: tables.members(class?).next()? })
    }

    /// The whole and the parts that every register of the class has, widest first.
    fn parts(self) -> SmallVec<[(SubReg, Reg); 16]> {
        let Self { tables, class, sample } = self;
        let mut parts: SmallVec<[(SubReg, Reg); 16]> =
            std::iter::once((SubReg::NONE, sample)).chain(tables.parts(sample)).collect();
        parts
            .retain(|(index, _)| tables.members(class).all(|reg| tables.sub_register(reg, *index).is_some()));
        parts.sort_by_key(|&(_, part)| Reverse(tables.units(part).len()));
        parts
    }

    /// The name of the part `index` as seen from `outer`, another part, if it lies inside that.
    fn within(self, outer: Reg, index: SubReg) -> Option<SubReg> {
        let inner = self.tables.sub_register(self.sample, index)?;
        self.tables.parts(outer).find(|&(_, part)| part == inner).map(|(index, _)| index)
    }

    /// Whether the parts `indices` leave nothing of `outer` out.
    fn fill(self, outer: Reg, indices: impl Iterator<Item = SubReg> + Clone) -> bool {
        let parts = indices.filter_map(|index| self.tables.sub_register(self.sample, index));
        self.tables
            .units(outer)
            .all(|unit| parts.clone().flat_map(|part| self.tables.units(part)).any(|covered| covered == unit))
    }
}

impl Walk<'_, '_> {
    /// Replaces lanes that together make a part of the result, and come in the same order from a part of one
    /// source, by a single lane.
    pub(super) fn fuse_lanes(&mut self, sequence: Inst, result: Reg, lanes: &mut Lanes) {
        let tables = self.function.tables();
        let Some(to) = Layout::of(tables, self.function.class(result)) else { return };
        for (index, whole) in to.parts() {
            let is_inside = |lane: &Lane| to.within(whole, lane.index).is_some();
            let pieces: Option<Vec<Piece>> =
                lanes.iter().filter(|lane| is_inside(lane)).map(|&lane| self.piece(lane, sequence)).collect();
            let Some(pieces @ [first, _, ..]) = pieces.as_deref() else { continue };
            let source = first.source.reg;
            let Some(from) = Layout::of(tables, self.function.class(source)) else { continue };
            if pieces.iter().any(|piece| piece.source.reg != source)
                || !to.fill(whole, pieces.iter().map(|piece| piece.lane.index))
            {
                continue;
            }
            let is_twin = |&(_, part): &(SubReg, Reg)| {
                pieces
                    .iter()
                    .all(|piece| from.within(part, piece.source.sub) == to.within(whole, piece.lane.index))
                    && tables.classes().any(|class| {
                        tables.class_contains(class, part) && tables.class_contains(class, whole)
                    })
            };
            let Some((part, _)) = from.parts().into_iter().find(is_twin) else { continue };

            let value =
                RegOperand::read(source).part(part).with_if(RegFlags::KILL, self.prolong(source, sequence));
            lanes.retain(|lane| !is_inside(lane));
            lanes.push(Lane { value, index });
            for copy in pieces.iter().filter_map(|piece| piece.extraction) {
                self.function.discard(copy);
            }
            self.context.count("groups of lane copies fused");
            self.context
                .remark(sequence, || format!("fused {} lanes from one register into one copy", pieces.len()));
        }
    }

    fn piece(&self, lane: Lane, sequence: Inst) -> Option<Piece> {
        if lane.value.sub.is_some() {
            return Some(Piece { lane, source: lane.value, extraction: None });
        }
        let function = &*self.function;
        let copy = function.unique_def(lane.value.reg).filter(|&def| function.opcode(def) == op::COPY)?;
        let source =
            function.reg_operand(copy, 1).filter(|source| source.sub.is_some() && !source.is_undef())?;
        let is_still_there = function.block_of(copy) == function.block_of(sequence)
            && self.trail.accesses(self.function, source.reg).last_write() < self.trail.number(copy);
        let is_private =
            function.single_use(lane.value.reg).is_some() && !function.reg_operand(copy, 0)?.sub.is_some();
        (is_still_there && is_private).then_some(Piece { lane, source, extraction: Some(copy) })
    }

    /// Makes `reg` live down to `sequence`. Returns whether it dies there.
    fn prolong(&mut self, reg: Reg, sequence: Inst) -> bool {
        let block = self.function.block_of(sequence);
        let is_above = |inst: Inst| self.function.block_of(inst) == block && self.trail.is_passed(inst);
        let killers = self.function.uses(reg).filter(|read| read.operand.is_kill() && is_above(read.inst));
        let killers: Vec<Inst> = killers.map(|read| read.inst).collect();
        for &killer in killers.iter() {
            remove_kill(self.function, killer, reg);
        }
        !killers.is_empty() || kills(self.function, sequence, reg)
    }

    /// Makes the instructions that compute inputs write their lanes directly, and drops those lanes. Returns
    /// whether any was renamed.
    pub(super) fn rename_lanes(&mut self, sequence: Inst, result: Reg, lanes: &mut Lanes) -> bool {
        if self.function.unique_def(result).is_none() {
            return false;
        }
        let (all, tables) = (lanes.clone(), self.function.tables());
        let mut writes: SmallVec<[Use; 8]> = SmallVec::new();
        lanes.retain(|&mut Lane { value, index }| {
            let is_repeated = all.iter().filter(|other| other.value.reg == value.reg).count() > 1;
            let Some(write) =
                self.renamable_write(value, sequence).filter(|_| !is_repeated && index.is_some())
            else {
                return true;
            };
            let classes = self.function.class(result).zip(self.function.class(value.reg));
            let Some(class) =
                classes.and_then(|(whole, part)| tables.subclass_with_part_in(whole, index, part))
            else {
                return true;
            };
            self.function.set_class(result, class);
            for Use { inst, index: position, operand, .. } in
                self.function.references(value.reg).collect::<Vec<Use>>()
            {
                let sub = if operand.sub.is_some() { tables.compose(index, operand.sub) } else { index };
                self.function.set_operand(
                    inst,
                    position,
                    RegOperand { reg: result, sub, ..operand.without(RegFlags::KILL) },
                );
            }
            writes.push(write);
            self.context.count("REG_SEQUENCE inputs renamed");
            self.context.remark(write.inst, || "now writes its lane of a REG_SEQUENCE directly".into());
            false
        });
        // The first write has no other lanes to keep.
        let first = writes.iter().map(|write| self.trail.number(write.inst)).min();
        for write in writes.iter().filter(|write| Some(self.trail.number(write.inst)) == first) {
            self.function.set_reg_flags(write.inst, write.index, RegFlags::UNDEF, true);
        }
        !writes.is_empty()
    }

    /// The only write of `value`, if its whole life is in this block and ends at `sequence`.
    fn renamable_write(&self, value: RegOperand, sequence: Inst) -> Option<Use> {
        let function = &*self.function;
        let write = function.unique_def(value.reg).and_then(|_| function.defs(value.reg).next())?;
        let can_name_lane = |reference: Use| {
            let inst = reference.inst;
            function.block_of(inst) == function.block_of(sequence)
                && (inst == sequence || self.trail.is_passed(inst))
                && function.tied_operand(inst, reference.index).is_none()
                && (function.opcode(inst) == op::COPY
                    || inst == sequence
                    || !function.opcode(inst).is_shared())
        };
        let is_plain =
            !value.sub.is_some() && !write.operand.sub.is_some() && !write.operand.is_early_clobber();
        (is_plain && value.is_kill() && can_name_lane(write) && function.uses(value.reg).all(can_name_lane))
            .then_some(write)
    }
}
