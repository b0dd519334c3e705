//! What the functions of one unit promise each other.
//!
//! A function gets its registers after its callees, and may keep values in those that they do not change.
//! Such a promise is then written into the code: the call's mask keeps the register, and the callee's returns
//! read it. So later passes keep it without knowing of it. A register that no caller relies on stays free.

use hashbrown::HashMap;
use mi_core::analysis::UnitLiveness;
use mi_core::ir::{Function, Inst, Operand, RegFlags, RegOperand};
use mi_core::pass::{Member, Unit};

use super::frame;
use super::registers::{Regs, Roles, X, Y, Z, both, byte, members, range};
use super::routines::set_mask;
use super::walk::with_liveness;
use crate::isa::{Template, is_handler};
use crate::op;

/// A prologue that saves so many registers may be shared, which takes X and Z.
const SHARED_SAVES: u32 = 5;

/// So many of the saved registers, from r17 down, may be left changed. The others are for the callers.
const MOST_WAIVED: u8 = 8;

/// The attribute of a function that only direct calls in its own module reach.
pub const PRIVATE: &str = "avr-private";

pub struct Calls {
    /// By function: its calls of functions whose code is certain, each with the callee.
    sites: Vec<Vec<(Inst, usize)>>,
    /// Callees come before their callers, except round a recursion.
    pub order: Vec<usize>,
    /// By function: whether no caller would have to save a register that this one leaves changed.
    may_waive: Vec<bool>,
    /// By function, once it has registers: those that a call of it changes.
    clobbers: Vec<Option<Regs>>,
}

impl Calls {
    pub fn new(unit: &Unit) -> Self {
        let members = unit.members();
        let certain = members.iter().enumerate().filter(|(_, member)| is_certain(member));
        let indices: HashMap<&str, usize> =
            certain.map(|(index, own)| (own.function.name.as_str(), index)).collect();
        let sites_in = |Member { function, .. }: &Member| {
            let site = |inst: Inst| match (function.opcode(inst), function.operands(inst)) {
                (op::CALLk | op::RCALLk, &[Operand::Address(callee), ..]) if callee.offset == 0 => {
                    Some((inst, *indices.get(super::symbol_name(function, callee)?)?))
                }
                _ => None,
            };
            function.all_insts().filter_map(site).collect()
        };
        let sites: Vec<Vec<(Inst, usize)>> = members.iter().map(sites_in).collect();

        let (mut order, mut is_seen) = (Vec::new(), vec![false; sites.len()]);
        let mut stack: Vec<(usize, bool)> = (0..sites.len()).rev().map(|index| (index, false)).collect();
        while let Some((index, is_done)) = stack.pop() {
            if is_done {
                order.push(index);
            } else if !std::mem::replace(&mut is_seen[index], true) {
                stack.push((index, true));
                stack.extend(sites[index].iter().map(|&(_, callee)| (callee, false)));
            }
        }
        let mut callers = vec![Vec::new(); sites.len()];
        for &caller in &order {
            sites[caller].iter().for_each(|&(_, callee)| callers[callee].push(caller));
        }
        callers.iter_mut().for_each(Vec::dedup);
        // Callers come first here, so one that has not been seen is part of a recursion.
        let (mut is_seen, mut may_waive) = (vec![false; sites.len()], vec![false; sites.len()]);
        for &index in order.iter().rev() {
            let saves_nothing =
                |&caller: &usize| may_waive[caller] || has_no_caller_to_serve(&members[caller].function);
            may_waive[index] = members[index].function.attributes.has(PRIVATE)
                && is_certain(&members[index])
                && callers[index].iter().all(|&caller| is_seen[caller])
                && callers[index].iter().all(saves_nothing);
            is_seen[index] = true;
        }
        Self { clobbers: vec![None; sites.len()], sites, order, may_waive }
    }

    /// Gives the calls of a function the masks of the callees that have their registers.
    pub fn inform(&mut self, index: usize, function: &mut Function) {
        self.sites[index].retain(|&(call, callee)| {
            self.clobbers[callee].map(|own| set_mask(function, call, own)).is_some()
        });
    }

    /// Notes what a function changes, now that it has registers.
    pub fn learn(&mut self, index: usize, function: &mut Function) {
        let roles = Roles::of(function);
        let written = frame::written(function) | if frame::has_frame(function) { both(Y) } else { 0 };
        // Callers avoid what is waived, so those are taken from one end, and a frame pointer is left alone.
        let waived =
            if self.may_waive[index] { written & roles.saved & range(18 - MOST_WAIVED, 17) } else { 0 };
        for ret in function.all_insts().filter(|&inst| function.opcode(inst) == op::RET).collect::<Vec<_>>() {
            members(waived).for_each(|number| {
                function.push_operand(ret, RegOperand::def(byte(number)).with(RegFlags::IMPLICIT))
            });
        }
        let owed = frame::owed(function);
        let shares = frame::has_frame(function) || (written & owed).count_ones() >= SHARED_SAVES;
        self.clobbers[index] =
            Some(written & !roles.saved | waived | if shares { both(X) | both(Z) } else { 0 });
    }

    /// Writes the promises that are relied on into the code, and takes the others back.
    pub fn settle(&self, unit: &mut Unit) {
        let mut relied: Vec<Regs> = vec![0; self.sites.len()];
        for &index in self.order.iter().rev() {
            let function = unit.function_mut(index);
            let scratch = Roles::of(function).scratch();
            for ret in
                function.all_insts().filter(|&inst| function.opcode(inst) == op::RET).collect::<Vec<_>>()
            {
                for number in members(relied[index]) {
                    function.push_operand(ret, RegOperand::read(byte(number)).with(RegFlags::IMPLICIT));
                }
            }
            let callees: HashMap<Inst, usize> = self.sites[index].iter().copied().collect();
            let (liveness, keeps_all) = (UnitLiveness::new(function), is_handler(function));
            for block in function.blocks().filter(|_| !callees.is_empty()).collect::<Vec<_>>() {
                for (inst, _, after) in with_liveness(function, &liveness, block) {
                    let Some((&callee, Some(clobbers))) =
                        callees.get(&inst).map(|own| (own, self.clobbers[*own]))
                    else {
                        continue;
                    };
                    let is_live = |&number: &u8| keeps_all || after.overlaps(function.tables(), byte(number));
                    let kept =
                        members(scratch & !clobbers).filter(is_live).fold(0, |all, number| all | 1 << number);
                    relied[callee] |= kept;
                    set_mask(function, inst, clobbers | scratch & !kept);
                }
            }
        }
    }
}

/// Whether a call of the member's name runs just the instructions that we see.
fn is_certain(Member { function, linkage, .. }: &Member) -> bool {
    // avr-gcc assumes the worst of every call, so assembly in a function may never have had to declare its own.
    let hides_clobbers =
        |inst: Inst| Template::of(function, inst).is_some_and(|text| text.may_change_others());
    let is_special =
        ["naked", "OS_main", "OS_task", "optnone"].iter().any(|name| function.attributes.has(name));
    !(linkage.is_replaceable
        || linkage.in_comdat
        || is_special
        || is_handler(function)
        || function.all_insts().any(hides_clobbers))
}

/// Whether nobody gets the saved registers back from `function`.
///
/// A naked function saves none itself, but its assembly may return, and counts on its callees to keep them.
fn has_no_caller_to_serve(function: &Function) -> bool {
    let may_return = |inst: Inst| Template::of(function, inst).is_some_and(|text| text.may_return());
    frame::owed(function) == 0 && !function.attributes.has("naked") && !function.all_insts().any(may_return)
}
