//! Guesses at the physical registers that values come from and go to.
//!
//! A value that dies in a copy or at a tie will probably share its register with the result. Such steps
//! form chains, and a chain that starts or ends in a physical register passes it on to all its links.

use cranelift_entity::SecondaryMap;
use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Function, Inst, Operand};
use mi_core::op;

use super::reg_map::RegMap;
use super::ties;
use super::trail::Trail;

/// The result and the source of an instruction that moves a value into a register or a part of one.
#[inline]
pub fn as_copy(function: &Function, inst: Inst) -> Option<(Reg, Reg)> {
    let source = match function.opcode(inst) {
        op::COPY => 1,
        op::INSERT_SUBREG | op::SUBREG_TO_REG => 2,
        _ => return None,
    };
    let operands = function.operands(inst);
    Some((operands.first()?.as_reg()?.reg, operands.get(source)?.as_reg()?.reg))
}

/// What is known of one register.
#[derive(Clone, Copy, Default)]
struct Links {
    /// Its neighbours in its chain, or `$noreg`.
    comes_from: Reg,
    goes_to: Reg,
    /// When it was linked to the physical register that it comes from.
    linked_at: u32,
    /// Whether its chain was followed before it met any copy.
    is_explored: bool,
}

pub struct Hints {
    links: RegMap<Links>,
    /// The physical registers that hold a value that was copied out, each with the time since when.
    intact: Vec<(Reg, u32)>,
    time: u32,
    /// The instructions that a chain has entered at or after a copy. No second chain does.
    claimed: SecondaryMap<Inst, bool>,
}

impl Hints {
    pub fn new(function: &Function) -> Self {
        Self { links: RegMap::new(function), intact: Vec::new(), time: 0, claimed: SecondaryMap::new() }
    }

    /// Forgets the chains of the last block.
    pub fn enter(&mut self, function: &Function) {
        if self.claimed.is_empty() {
            self.claimed.resize(2 * function.inst_limit());
        }
        self.links.clear();
        self.intact.clear();
    }

    /// What is known of the last virtual register of the chain from `start`, in the direction that `link`
    /// picks. Links are shortened to lead straight there.
    #[inline]
    fn end(&mut self, start: Reg, link: impl Fn(&mut Links) -> &mut Reg) -> Links {
        let next = |&reg: &Reg| Some(*link(&mut self.links.get(reg))).filter(|next| next.is_virtual());
        // Code that is not in SSA form can close a cycle.
        let end =
            std::iter::successors(Some(start), next).take(self.links.capacity() + 1).last().unwrap_or(start);
        let mut reg = start;
        while reg != end {
            reg = std::mem::replace(link(self.links.get_mut(reg)), end);
        }
        self.links.get(end)
    }

    /// The physical register that `reg` came from, if nothing has overwritten it since.
    pub fn origin(&mut self, reg: Reg) -> Option<Reg> {
        if !reg.is_virtual() {
            return reg.is_some().then_some(reg);
        }
        let Links { comes_from: origin, linked_at: time, .. } = self.end(reg, |links| &mut links.comes_from);
        self.intact.iter().any(|&(physical, since)| physical == origin && since <= time).then_some(origin)
    }

    /// The physical register that `reg` ends up in.
    pub fn destination(&mut self, reg: Reg) -> Option<Reg> {
        if !reg.is_virtual() {
            return reg.is_some().then_some(reg);
        }
        Some(self.end(reg, |links| &mut links.goes_to).goes_to)
            .filter(|destination| destination.is_physical())
    }

    #[inline]
    pub fn set_origin(&mut self, reg: Reg, source: Reg) {
        let links = self.links.get_mut(reg);
        links.comes_from = source;
        if source.is_physical() {
            self.time += 1;
            links.linked_at = self.time;
            if !self.intact.iter().any(|&(physical, _)| physical == source) {
                self.intact.push((source, self.time));
            }
        }
    }

    pub fn forget_origin(&mut self, reg: Reg) {
        self.set_origin(reg, Reg::NONE);
    }

    /// Starts a chain, if `inst` copies from a physical register.
    #[inline]
    pub fn note_copy(&mut self, function: &Function, trail: &Trail, inst: Inst) {
        let Some((result, source)) = as_copy(function, inst) else { return };
        if !std::mem::replace(&mut self.claimed[inst], true) && result.is_virtual() && source.is_physical() {
            self.set_origin(result, source);
            self.follow(function, trail, result);
        }
    }

    /// Ends the chains that start in a register that `inst` overwrites.
    #[inline]
    pub fn note_writes(&mut self, function: &Function, inst: Inst) {
        if !self.intact.is_empty() {
            self.forget_overwritten(function, inst);
        }
    }

    fn forget_overwritten(&mut self, function: &Function, inst: Inst) {
        let tables = function.tables();
        if function.opcode(inst) == op::COPY
            && let Some((result, source)) = as_copy(function, inst)
            // Copying a value back to where it came from destroys nothing.
            && (!result.is_physical() || self.origin(source).is_some_and(|origin| tables.overlap(origin, result)))
        {
            return;
        }
        for operand in function.operands(inst) {
            match *operand {
                Operand::RegMask(mask) => self.intact.retain(|&(reg, _)| !function.clobbers(mask, reg)),
                Operand::Reg(def) if def.is_def() && def.reg.is_physical() => {
                    self.intact.retain(|&(reg, _)| !tables.overlap(reg, def.reg));
                }
                _ => {}
            }
        }
    }

    /// Links `start` to the registers that its value will flow through.
    pub fn follow(&mut self, function: &Function, trail: &Trail, start: Reg) {
        let (mut reg, mut met_copy) = (start, false);
        while reg.is_virtual()
            && let Some(Step { inst, next, is_copy }) = next_step(function, trail, reg)
        {
            met_copy |= is_copy;
            if met_copy && std::mem::replace(&mut self.claimed[inst], true) || trail.number(inst).is_some() {
                break;
            }
            let links = self.links.get_mut(reg);
            if !links.goes_to.is_some() {
                links.goes_to = next;
            }
            links.is_explored |= !met_copy;
            if next.is_virtual() {
                self.set_origin(next, reg);
            }
            // The rest is linked already, and the walk renews each link when it gets there.
            if !met_copy && self.links.get(next).is_explored {
                break;
            }
            reg = next;
        }
    }
}

/// One step of a chain.
struct Step {
    /// The instruction in which a register dies.
    inst: Inst,
    /// The result that could take over its register.
    next: Reg,
    is_copy: bool,
}

/// The step after `reg`, if all reads of `reg` are in the current block.
#[inline]
fn next_step(function: &Function, trail: &Trail, reg: Reg) -> Option<Step> {
    let mut last: Option<(Inst, usize)> = None;
    for read in function.uses(reg).filter(|read| !read.operand.is_undef()) {
        if function.block_of(read.inst) != trail.block() {
            return None;
        }
        if read.operand.is_kill() {
            last = Some((read.inst, read.index));
        }
    }
    let (inst, index) = last?;
    if let Some((next, _)) = as_copy(function, inst) {
        return Some(Step { inst, next, is_copy: true });
    }
    if !function.has_ties(inst) {
        return None;
    }
    let next = ties::result_tied_to(function, inst, reg)
        .or_else(|| ties::result_tied_to(function, inst, commute_partner(function, inst, index, reg)?))?;
    Some(Step { inst, next, is_copy: false })
}

/// The last other register that `reg`, the operand at `index`, could change places with.
fn commute_partner(function: &Function, inst: Inst, index: usize, reg: Reg) -> Option<Reg> {
    if !function.has_trait(inst, Traits::COMMUTABLE) {
        return None;
    }
    let operands = function.target().hooks().commutable_operands(function, inst);
    let mut partners =
        operands.iter().rev().filter_map(|&other| Some(function.reg_operand(inst, other)?.reg));
    partners.find(|&partner| partner != reg).filter(|_| operands.contains(&index))
}
