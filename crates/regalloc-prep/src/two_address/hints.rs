//! Guesses at the physical registers that values come from and go to.
//!
//! A value that dies in a copy or at a tie will probably share its register with the result. Such steps
//! form chains, and a chain that starts or ends in a physical register passes it on to all its links.

use cranelift_entity::EntitySet;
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
    Some((function.reg_operand(inst, 0)?.reg, function.reg_operand(inst, source)?.reg))
}

/// Each register's link to the next one of its chain, or `$noreg`.
struct Chains(RegMap<Reg>);

impl Chains {
    /// The last virtual register of the chain from `start`. Links are shortened to lead straight there.
    fn end(&mut self, start: Reg) -> Reg {
        let links =
            std::iter::successors(Some(start), |&reg| Some(self.0.get(reg)).filter(|next| next.is_virtual()));
        // Code that is not in SSA form can close a cycle.
        let end = links.take(self.0.capacity() + 1).last().unwrap_or(start);
        let mut reg = start;
        while reg != end {
            reg = std::mem::replace(self.0.get_mut(reg), end);
        }
        end
    }
}

pub struct Hints {
    comes_from: Chains,
    goes_to: Chains,
    /// The physical registers that hold a value that was copied out, each with the time since when.
    intact: Vec<(Reg, u32)>,
    /// When each virtual register was linked to a physical one.
    linked_at: RegMap<u32>,
    time: u32,
    /// The instructions that a chain has entered at or after a copy. No second chain does.
    claimed: EntitySet<Inst>,
    /// The registers whose chain was followed before it met any copy.
    explored: RegMap<bool>,
}

impl Hints {
    pub fn new(function: &Function) -> Self {
        Self {
            comes_from: Chains(RegMap::new(function)),
            goes_to: Chains(RegMap::new(function)),
            intact: Vec::new(),
            linked_at: RegMap::new(function),
            time: 0,
            claimed: EntitySet::new(),
            explored: RegMap::new(function),
        }
    }

    pub fn clear(&mut self) {
        self.comes_from.0.clear();
        self.goes_to.0.clear();
        self.explored.clear();
        self.intact.clear();
    }

    /// The physical register that `reg` came from, if nothing has overwritten it since.
    pub fn origin(&mut self, reg: Reg) -> Option<Reg> {
        if !reg.is_virtual() {
            return reg.is_some().then_some(reg);
        }
        let first = self.comes_from.end(reg);
        let (origin, time) = (self.comes_from.0.get(first), self.linked_at.get(first));
        self.intact.iter().any(|&(physical, since)| physical == origin && since <= time).then_some(origin)
    }

    /// The physical register that `reg` ends up in.
    pub fn destination(&mut self, reg: Reg) -> Option<Reg> {
        let last =
            if reg.is_virtual() { self.goes_to.end(reg) } else { return reg.is_some().then_some(reg) };
        Some(self.goes_to.0.get(last)).filter(|destination| destination.is_physical())
    }

    pub fn set_origin(&mut self, reg: Reg, source: Reg) {
        *self.comes_from.0.get_mut(reg) = source;
        if source.is_physical() {
            self.time += 1;
            *self.linked_at.get_mut(reg) = self.time;
            if !self.intact.iter().any(|&(physical, _)| physical == source) {
                self.intact.push((source, self.time));
            }
        }
    }

    pub fn forget_origin(&mut self, reg: Reg) {
        self.set_origin(reg, Reg::NONE);
    }

    /// Starts a chain, if `inst` copies from a physical register.
    pub fn note_copy(&mut self, function: &Function, trail: &Trail, inst: Inst) {
        let Some((result, source)) = as_copy(function, inst) else { return };
        if self.claimed.insert(inst) && result.is_virtual() && source.is_physical() {
            self.set_origin(result, source);
            self.follow(function, trail, result);
        }
    }

    /// Ends the chains that start in a register that `inst` overwrites.
    pub fn note_writes(&mut self, function: &Function, inst: Inst) {
        if self.intact.is_empty() {
            return;
        }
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
            && let Some((inst, next)) = next_link(function, trail, reg)
        {
            met_copy |= as_copy(function, inst).is_some();
            if met_copy && !self.claimed.insert(inst) || trail.number(inst).is_some() {
                break;
            }
            if !self.goes_to.0.get(reg).is_some() {
                *self.goes_to.0.get_mut(reg) = next;
            }
            if next.is_virtual() {
                self.set_origin(next, reg);
            }
            if !met_copy {
                // The rest is linked already, and the walk renews each link when it gets there.
                *self.explored.get_mut(reg) = true;
                if self.explored.get(next) {
                    break;
                }
            }
            reg = next;
        }
    }
}

/// The instruction in which `reg` dies and the result that could take over its register, if all reads of
/// `reg` are in the current block.
fn next_link(function: &Function, trail: &Trail, reg: Reg) -> Option<(Inst, Reg)> {
    let mut last: Option<(Inst, usize)> = None;
    for read in function.uses(reg).filter(|read| !read.operand.is_undef()) {
        if Some(function.block_of(read.inst)) != trail.block() {
            return None;
        }
        if read.operand.is_kill() {
            last = Some((read.inst, read.index));
        }
    }
    let (inst, index) = last?;
    let result = as_copy(function, inst)
        .map(|(result, _)| result)
        .or_else(|| ties::result_tied_to(function, inst, reg))
        .or_else(|| ties::result_tied_to(function, inst, commute_partner(function, inst, index, reg)?))?;
    Some((inst, result))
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
