//! The list of operands that name each register.
//!
//! The order is LLVM's, because some rewrites depend on it: a definition joins at the head and a use at
//! the tail, and an operand whose register changes joins anew. The head's `previous` is the tail.
//!
//! Code after register allocation seldom needs the lists, so they are built when they are first read or
//! reordered. Until then the order in which instructions were created tells all.

use super::{Function, Inst, Operand, Properties, RegOperand};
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

/// The place of one operand in its list.
#[derive(Clone, Copy)]
struct Link {
    inst: Inst,
    previous: u32,
    next: u32,
}

/// The link of an operand that is in no list.
const UNLISTED: Link = Link { inst: Inst(0), previous: END, next: END };

/// The start of one register's list.
#[derive(Clone, Copy)]
struct Head {
    first: u32,
    def_count: u32,
}

const EMPTY: Head = Head { first: END, def_count: 0 };

#[derive(Clone)]
pub(super) struct UseLists {
    /// Those past the function's `link_count`, and those of operands that are in no list, mean nothing.
    links: Vec<Link>,
    /// Physical registers, then virtual ones.
    heads: Vec<Head>,
    physical_count: usize,
    /// Whether an operand that has joined defines a part of a virtual register.
    has_defined_part: bool,
}

impl UseLists {
    fn new(function: &Function) -> Self {
        let physical_count = function.tables().register_count();
        let links = Vec::with_capacity(function.operands.capacity());
        // Room that stays unused costs nothing, unlike growing.
        let mut heads = Vec::with_capacity(physical_count + 2 * function.vregs().len());
        heads.resize(physical_count + function.vregs().len(), EMPTY);
        let mut lists = Self { links, heads, physical_count, has_defined_part: false };
        lists.links.resize(function.link_count as usize, UNLISTED);
        for (inst, data) in function.insts.iter().filter(|&(inst, _)| !function.is_removed(inst)) {
            for (link, &operand) in
                (data.first_link as usize..).zip(&function.operands[data.operands.range()])
            {
                lists.join(link, inst, operand);
            }
        }
        lists
    }

    /// Makes them the lists of an empty function.
    pub fn clear(&mut self) {
        self.heads.clear();
        self.heads.resize(self.physical_count, EMPTY);
        self.has_defined_part = false;
    }

    /// Makes room for so many operands in all.
    pub fn reserve(&mut self, operands: usize) {
        self.links.reserve(operands.saturating_sub(self.links.len()));
    }

    #[inline]
    pub fn add_virtual_registers(&mut self, count: usize) {
        self.heads.resize(self.heads.len() + count, EMPTY);
    }

    #[inline]
    fn head_index(&self, reg: Reg) -> usize {
        reg.index() + if reg.is_virtual() { self.physical_count } else { 0 }
    }

    /// Adds the links from `start` on, which are new and are for `operands`.
    #[inline(always)]
    pub fn extend(&mut self, start: usize, inst: Inst, operands: &[Operand]) {
        self.cover(start + operands.len());
        for (link, &operand) in (start..).zip(operands) {
            self.join(link, inst, operand);
        }
    }

    /// Makes sure that there are `count` links. They come many at a time.
    #[inline(always)]
    fn cover(&mut self, count: usize) {
        if self.links.len() < count {
            self.grow(count);
        }
    }

    #[cold]
    fn grow(&mut self, count: usize) {
        self.links.resize(self.links.capacity().min(count + 256).max(count), UNLISTED);
    }

    #[inline(always)]
    pub fn join(&mut self, link: usize, inst: Inst, operand: Operand) {
        let Some(operand) = listed(operand) else { return };
        let (list, joining) = (self.head_index(operand.reg), link as u32);
        let (head, links) = (&mut self.heads[list], self.links.as_mut_slice());
        let first = head.first;
        // No link has the index `END`.
        let last = links.get_mut(first as usize).map(|first| std::mem::replace(&mut first.previous, joining));
        if let (Some(previous), true) = (last, operand.is_use()) {
            links[previous as usize].next = joining;
            links[link] = Link { inst, previous, next: END };
            return;
        }
        links[link] = Link { inst, previous: last.unwrap_or(joining), next: first };
        head.first = joining;
        head.def_count += u32::from(operand.is_def());
        if operand.sub.is_some() {
            self.has_defined_part |= operand.is_def() && operand.reg.is_virtual();
        }
    }

    #[inline]
    pub fn leave(&mut self, link: usize, operand: Operand) {
        let Some(operand) = listed(operand) else { return };
        let (list, Link { previous, next, .. }) = (self.head_index(operand.reg), self.links[link]);
        let head = &mut self.heads[list];
        head.def_count -= u32::from(operand.is_def());
        self.links[if next == END { head.first } else { next } as usize].previous = previous;
        if head.first as usize == link {
            head.first = next;
        } else {
            self.links[previous as usize].next = next;
        }
    }

    /// Gives the link `to` the place that `from` has in its list. `to` may be the next new link.
    pub fn relocate(&mut self, from: usize, to: usize, operand: Operand) {
        let link = self.links[from];
        self.cover(to + 1);
        self.links[to] = link;
        let Some(operand) = listed(operand) else { return };
        let list = self.head_index(operand.reg);
        let head = &mut self.heads[list];
        if head.first as usize == from {
            head.first = to as u32;
        } else {
            self.links[link.previous as usize].next = to as u32;
        }
        let after = if link.next == END { head.first } else { link.next };
        self.links[after as usize].previous = to as u32;
    }
}

/// `$noreg` has no list.
#[inline]
fn listed(operand: Operand) -> Option<RegOperand> {
    match operand {
        Operand::Reg(operand) if operand.reg.is_some() => Some(operand),
        _ => None,
    }
}

impl Function {
    #[inline]
    fn lists(&self) -> &UseLists {
        self.use_lists.get_or_init(|| UseLists::new(self))
    }

    /// Builds the lists now, so that each operand to come joins its own while it is in the cache.
    pub(crate) fn start_use_lists(&mut self) {
        self.lists();
    }

    /// The lists, for an edit that changes their order, unless there is no need to build them.
    #[inline]
    pub(super) fn lists_mut(&mut self) -> Option<&mut UseLists> {
        if self.keeps_use_order {
            self.lists();
        }
        self.use_lists.get_mut()
    }

    /// Drops the use lists, which makes edits cheaper until they are next read. Their order is then no longer LLVM's.
    pub fn forget_use_order(&mut self) {
        self.use_lists.take();
        self.keeps_use_order = false;
    }

    /// Every operand that names exactly `reg`: the definitions, then the uses, debug uses included.
    #[inline]
    pub fn references(&self, reg: Reg) -> impl Iterator<Item = Use> + Clone {
        let lists = self.lists();
        let link = |link: u32| (link != END).then_some(link as usize);
        let first = link(lists.heads[lists.head_index(reg)].first);
        std::iter::successors(first, move |&at| link(lists.links[at].next)).filter_map(move |link| {
            let inst = lists.links[link].inst;
            let (data, index) = (&self.insts[inst], link - self.insts[inst].first_link as usize);
            Some(Use { inst, index, operand: self.operands[data.operands.start as usize + index].as_reg()? })
        })
    }

    /// An instruction that names a virtual register. After allocation there is none, though some may be declared.
    pub fn virtual_register_user(&self) -> Option<Inst> {
        let mut vregs = self.vregs().take_while(|_| !self.is(Properties::NO_VREGS));
        vregs.find_map(|vreg| Some(self.references(vreg).next()?.inst))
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
        lists.heads[lists.head_index(reg)].def_count > 0
    }

    /// [`Function::has_def`] for each virtual register in turn.
    pub(crate) fn defined_vregs(&self) -> impl ExactSizeIterator<Item = bool> {
        self.virtual_heads().iter().map(|head| head.def_count > 0)
    }

    fn virtual_heads(&self) -> &[Head] {
        // Without virtual registers the lists may never be needed.
        if self.vregs().len() == 0 {
            return &[];
        }
        let lists = self.lists();
        &lists.heads[lists.physical_count..]
    }

    /// Whether no virtual register has two definitions, or one of a part. Removed parts count too.
    pub(crate) fn defines_each_vreg_once(&self) -> bool {
        let heads = self.virtual_heads();
        heads.is_empty() || heads.iter().all(|head| head.def_count <= 1) && !self.lists().has_defined_part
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
