//! What the functions of one unit promise each other.
//!
//! A function gets its registers after its callees, and may keep values in those that they do not change.
//! Such a promise is then written into the code: the call's mask keeps the register, and the callee's returns
//! read it. So later passes keep it without knowing of it. A register that no caller relies on stays free.

use hashbrown::HashMap;
use mi_core::ir::{Block, Function, Inst, Operand, RegFlags, RegOperand};
use mi_core::pass::{Member, Unit};

use crate::frame::{self, Liveness};
use crate::isa::{
    Abi, PRIVATE, Regs, Template, X, Y, Z, is_handler, is_task, pair, register, set_clobbers, symbol_name,
};
use crate::op;

/// A prologue that saves so many registers may be shared, which takes X and Z.
const SHARED_SAVES: u32 = 5;

/// The callee-saved registers that a function may leave changed. The others are for its callers.
const WAIVABLE: Regs = Regs::range(10..=17);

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
            certain.map(|(index, member)| (member.function.name.as_str(), index)).collect();
        let sites_in = |Member { function, .. }: &Member| {
            let site = |inst: Inst| match (function.opcode(inst), function.operands(inst)) {
                (op::CALLk | op::RCALLk, &[Operand::Address(callee), ..]) if callee.offset == 0 => {
                    Some((inst, *indices.get(symbol_name(function, callee)?)?))
                }
                _ => None,
            };
            function.all_insts().filter_map(site).collect()
        };
        let sites: Vec<Vec<(Inst, usize)>> = members.iter().map(sites_in).collect();
        let order = postorder(&sites);

        // A function has its turn after its callers, except round a recursion.
        let mut may_waive: Vec<bool> = members
            .iter()
            .map(|Member { function, .. }| {
                function.attributes.has(PRIVATE) && indices.contains_key(function.name.as_str())
            })
            .collect();
        let mut ranks = vec![0; sites.len()];
        for (rank, &index) in order.iter().enumerate() {
            ranks[index] = rank;
        }
        for (caller, sites) in sites.iter().enumerate() {
            for &(_, callee) in sites {
                may_waive[callee] &= ranks[callee] < ranks[caller];
            }
        }
        for &caller in order.iter().rev() {
            if !may_waive[caller] && !has_no_caller_to_serve(&members[caller].function) {
                for &(_, callee) in &sites[caller] {
                    may_waive[callee] = false;
                }
            }
        }
        Self { clobbers: vec![None; sites.len()], sites, order, may_waive }
    }

    /// Gives the calls of a function the masks of the callees that have their registers, and forgets the others.
    pub fn inform(&mut self, index: usize, function: &mut Function) {
        let abi = Abi::of(function);
        self.sites[index].retain(|&(_, callee)| self.clobbers[callee].is_some());
        for &(call, callee) in &self.sites[index] {
            set_clobbers(function, &abi, call, self.clobbers[callee].unwrap_or_default());
        }
    }

    /// Notes what a function changes, now that it has registers.
    pub fn learn(&mut self, index: usize, function: &mut Function) {
        let (abi, has_frame) = (Abi::of(function), frame::has_frame(function));
        let written = frame::written(function, &abi) | pair(Y).only_if(has_frame);
        let waived = (written & abi.callee_saved & WAIVABLE).only_if(self.may_waive[index]);
        add_to_returns(function, waived, RegOperand::def);
        let may_share_prologue = has_frame || (written & frame::owed(function, &abi)).count() >= SHARED_SAVES;
        self.clobbers[index] =
            Some((written - abi.callee_saved) | waived | (pair(X) | pair(Z)).only_if(may_share_prologue));
    }

    /// Writes the promises that are relied on into the code, and takes the others back.
    pub fn settle(&self, unit: &mut Unit) {
        let mut relied = vec![Regs::NONE; self.sites.len()];
        for &index in self.order.iter().rev() {
            let function = unit.function_mut(index);
            add_to_returns(function, relied[index], RegOperand::read);
            if self.sites[index].is_empty() {
                continue;
            }
            let callees: HashMap<Inst, usize> = self.sites[index].iter().copied().collect();
            let (abi, liveness) = (Abi::of(function), Liveness::new(function));
            let mut blocks: Vec<Block> =
                self.sites[index].iter().map(|&(call, _)| function.block_of(call)).collect();
            blocks.sort_unstable();
            blocks.dedup();
            for block in blocks {
                for (inst, _, after) in liveness.along(function, block) {
                    let Some(&callee) = callees.get(&inst) else { continue };
                    let clobbers = self.clobbers[callee].unwrap_or_default();
                    let kept =
                        (abi.caller_saved() - clobbers) & if abi.is_handler { Regs::BYTES } else { after };
                    relied[callee] |= kept;
                    set_clobbers(function, &abi, inst, clobbers | (abi.caller_saved() - kept));
                }
            }
        }
    }
}

/// The functions in an order that has callees first, except round a recursion.
fn postorder(sites: &[Vec<(Inst, usize)>]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; sites.len()]);
    let mut stack: Vec<(usize, bool)> = (0..sites.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_done)) = stack.pop() {
        if is_done {
            order.push(index);
        } else if !is_seen[index] {
            is_seen[index] = true;
            stack.push((index, true));
            stack.extend(sites[index].iter().map(|&(_, callee)| (callee, false)));
        }
    }
    order
}

/// Gives each `ret` of `function` an implicit `operand` for each of `regs`.
fn add_to_returns(function: &mut Function, regs: Regs, operand: fn(mi_core::desc::Reg) -> RegOperand) {
    for ret in function.all_insts().filter(|&inst| function.opcode(inst) == op::RET).collect::<Vec<_>>() {
        for number in regs.bytes() {
            function.push_operand(ret, operand(register(number)).with(RegFlags::IMPLICIT));
        }
    }
}

/// Whether a call of the member's name runs just the instructions that we see.
fn is_certain(Member { function, linkage, .. }: &Member) -> bool {
    // avr-gcc assumes the worst of every call, so assembly in a function may never have had to declare its clobbers.
    let hides_clobbers =
        |inst: Inst| Template::of(function, inst).is_some_and(|text| text.may_change_others());
    let is_special = function.attributes.has("naked")
        || function.attributes.has("optnone")
        || is_task(function)
        || is_handler(function);
    !(linkage.is_replaceable || linkage.in_comdat || is_special || function.all_insts().any(hides_clobbers))
}

/// Whether nobody gets the saved registers back from `function`.
///
/// A naked function saves none itself, but its assembly may return, and counts on its callees to keep them.
fn has_no_caller_to_serve(function: &Function) -> bool {
    let may_return = |inst: Inst| Template::of(function, inst).is_some_and(|text| text.may_return());
    frame::owed(function, &Abi::of(function)).is_empty()
        && !function.attributes.has("naked")
        && !function.all_insts().any(may_return)
}
