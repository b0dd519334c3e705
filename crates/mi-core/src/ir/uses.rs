//! The list of operands that name each register.
//!
//! The order is LLVM's, because some rewrites depend on it: a definition joins at the head and a use at
//! the tail, and an operand whose register changes joins anew. The head's `previous` is the tail.
//!
//! Code after register allocation seldom needs the lists, so they are built when they are first read or
//! reordered. Until then the order in which instructions were created tells all.

use super::{Function, Inst, Operand, RegOperand};
use crate::desc::Reg;

const END: u32 = u32::MAX;

/// One operand that names a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Use {
    /// The instruction.
    pub inst: Inst,
    /// The operand's index in it.
    pub index: usize,
    /// The operand.
    pub operand: RegOperand,
}

/// What goes with the operand in the same slot of the function's pool.
#[derive(Clone, Copy)]
struct Link {
    inst: Inst,
    previous: u32,
    next: u32,
}

#[derive(Clone)]
pub(super) struct UseLists {
    links: Vec<Link>,
    /// Physical registers, then virtual ones.
    heads: Vec<u32>,
    physical_count: usize,
}

impl UseLists {
    fn new(function: &Function) -> Self {
        let physical_count = function.tables().register_count();
        let mut links = Vec::with_capacity(function.operands.capacity());
        links.resize(function.operands.len(), Link { inst: Inst::from_u32(0), previous: END, next: END });
        let mut lists =
            Self { links, heads: vec![END; physical_count + function.vregs().len()], physical_count };
        for (inst, data) in function.insts.iter().filter(|(_, data)| !data.removed) {
            for slot in data.operands.range() {
                lists.links[slot].inst = inst;
                lists.join(slot, function.operands[slot]);
            }
        }
        lists
    }

    pub fn add_virtual_register(&mut self) {
        self.heads.push(END);
    }

    #[inline]
    fn head_index(&self, reg: Reg) -> usize {
        reg.index() + if reg.is_virtual() { self.physical_count } else { 0 }
    }

    /// Adds the next slots of the pool, which hold `operands`.
    #[inline(always)]
    pub fn extend(&mut self, inst: Inst, operands: &[Operand]) {
        let start = self.links.len();
        self.links.extend(operands.iter().map(|_| Link { inst, previous: END, next: END }));
        for (slot, &operand) in (start..).zip(operands) {
            self.join(slot, operand);
        }
    }

    #[inline(always)]
    pub fn join(&mut self, slot: usize, operand: Operand) {
        let Some(operand) = listed(operand) else { return };
        let (list, own) = (self.head_index(operand.reg), slot as u32);
        let head = self.heads[list];
        let (previous, next) = if head == END {
            self.heads[list] = own;
            (own, END)
        } else {
            let tail = std::mem::replace(&mut self.links[head as usize].previous, own);
            if operand.is_def() {
                self.heads[list] = own;
                (tail, head)
            } else {
                self.links[tail as usize].next = own;
                (tail, END)
            }
        };
        self.links[slot] = Link { previous, next, ..self.links[slot] };
    }

    #[inline]
    pub fn leave(&mut self, slot: usize, operand: Operand) {
        let Some(operand) = listed(operand) else { return };
        let (list, Link { previous, next, .. }) = (self.head_index(operand.reg), self.links[slot]);
        let head = self.heads[list];
        if head as usize == slot {
            self.heads[list] = next;
        } else {
            self.links[previous as usize].next = next;
        }
        self.links[if next == END { head } else { next } as usize].previous = previous;
    }

    /// Gives the slot `to` the place that `from` has in its list. `to` may be the next slot of the pool.
    pub fn relocate(&mut self, from: usize, to: usize, operand: Operand) {
        let link = self.links[from];
        if to == self.links.len() {
            self.links.push(link)
        } else {
            self.links[to] = link
        }
        let Some(operand) = listed(operand) else { return };
        let list = self.head_index(operand.reg);
        if self.heads[list] as usize == from {
            self.heads[list] = to as u32;
        } else {
            self.links[link.previous as usize].next = to as u32;
        }
        let behind = if link.next == END { self.heads[list] } else { link.next };
        self.links[behind as usize].previous = to as u32;
    }
}

/// `$noreg` has no list.
#[inline]
fn listed(operand: Operand) -> Option<RegOperand> {
    operand.as_reg().filter(|operand| operand.reg.is_some())
}

impl Function {
    #[inline]
    fn lists(&self) -> &UseLists {
        self.use_lists.get_or_init(|| UseLists::new(self))
    }

    /// The lists, for an edit that changes their order.
    #[inline]
    pub(super) fn lists_mut(&mut self) -> &mut UseLists {
        self.lists();
        self.use_lists.get_mut().expect("the lists were just built")
    }

    /// Every operand that names exactly `reg`: the definitions, then the uses, debug uses included.
    #[inline]
    pub fn references(&self, reg: Reg) -> impl Iterator<Item = Use> + Clone {
        let lists = self.lists();
        let slot = |slot: u32| (slot != END).then_some(slot as usize);
        std::iter::successors(slot(lists.heads[lists.head_index(reg)]), move |&at| slot(lists.links[at].next))
            .filter_map(move |slot| {
                let inst = lists.links[slot].inst;
                let index = slot - self.insts[inst].operands.start as usize;
                Some(Use { inst, index, operand: self.operands[slot].as_reg()? })
            })
    }

    /// The operands that write `reg`, newest first.
    #[inline]
    pub fn defs(&self, reg: Reg) -> impl Iterator<Item = Use> + Clone {
        self.references(reg).take_while(|reference| reference.operand.is_def())
    }

    /// The operands that read `reg`, oldest first. Debug instructions do not count.
    #[inline]
    pub fn uses(&self, reg: Reg) -> impl Iterator<Item = Use> + Clone {
        self.references(reg).filter(|reference| reference.operand.is_use() && !self.is_debug(reference.inst))
    }

    /// The operands of debug instructions that name `reg`.
    pub fn debug_uses(&self, reg: Reg) -> impl Iterator<Item = Use> + Clone {
        self.references(reg).filter(|reference| self.is_debug(reference.inst))
    }

    /// Whether any operand writes `reg`.
    #[inline]
    pub fn has_def(&self, reg: Reg) -> bool {
        let lists = self.lists();
        let head = lists.heads[lists.head_index(reg)];
        matches!(self.operands.get(head as usize), Some(Operand::Reg(operand)) if operand.is_def())
    }

    /// Whether no virtual register has two definitions, or one of a part.
    pub(crate) fn defines_each_vreg_once(&self) -> bool {
        let lists = self.lists();
        let def = |slot: u32| self.operands.get(slot as usize)?.as_reg().filter(|operand| operand.is_def());
        lists.heads[lists.physical_count..].iter().all(|&head| {
            def(head)
                .is_none_or(|first| !first.sub.is_some() && def(lists.links[head as usize].next).is_none())
        })
    }

    /// The instruction that writes the virtual register `reg`, if exactly one does.
    #[inline]
    pub fn unique_def(&self, reg: Reg) -> Option<Inst> {
        let mut defs = self.defs(reg).map(|def| def.inst);
        defs.next().filter(|&first| reg.is_virtual() && defs.all(|other| other == first))
    }

    /// The operand that reads `reg`, if exactly one does. Debug instructions do not count.
    #[inline]
    pub fn single_use(&self, reg: Reg) -> Option<Use> {
        let mut uses = self.uses(reg);
        uses.next().filter(|_| uses.next().is_none())
    }
}
