//! Which virtual registers are live at the edges of blocks, in SSA form or out of it.
//!
//! One scan finds what each block does to each register. Each register is then followed upwards from the
//! blocks that need it, so the time is in proportion to the size of the answer. A PHI reads its input at the
//! end of the matching predecessor. Parts are not told apart.

use cranelift_entity::EntityRef;

use super::accesses::{Accesses, Kind};
use crate::desc::Reg;
use crate::ir::{Block, Function, RegFlags};

/// The virtual registers that are live into and out of each block.
#[derive(Clone, Default)]
pub struct VirtualLiveness {
    live_in: Lists,
    live_out: Lists,
}

impl VirtualLiveness {
    /// The liveness in `function`. Debug instructions keep nothing alive.
    pub fn new(function: &Function) -> Self {
        Self::of(function, &Accesses::of(function))
    }

    /// The same, after setting and clearing the kill and dead flags of all virtual registers to match.
    pub fn with_flags(function: &mut Function) -> Self {
        let accesses = Accesses::of(function);
        let liveness = Self::of(function, &accesses);
        // A register is live while its entry names the block being walked, so nothing needs clearing.
        let mut live: Vec<Option<Block>> = vec![None; function.vregs().len()];
        for (block, accesses) in accesses.by_block() {
            liveness.live_out(block).iter().for_each(|reg| live[reg.index()] = Some(block));
            for access in accesses.iter().rev() {
                let (operand, state) = (access.operand, &mut live[access.operand.reg.index()]);
                let was_live = *state == Some(block);
                if operand.reads() || access.kind == Kind::Ending {
                    *state = operand.reads().then_some(block);
                }
                let flag = if operand.is_def() { RegFlags::DEAD } else { RegFlags::KILL };
                let is_last = !was_live && (operand.is_def() || operand.reads());
                if operand.flags.contains(flag) != is_last && access.kind != Kind::Unflagged {
                    function.set_reg_flags(access.inst, access.index as usize, flag, is_last);
                }
            }
        }
        liveness
    }

    fn of(function: &Function, accesses: &Accesses) -> Self {
        let events = Events::of(function, accesses);
        // For each block: the last register that it was found to write, to have live in and to have live out.
        let mut marks: Vec<[Reg; 3]> = vec![[Reg::NONE; 3]; function.block_limit()];
        let (mut live_in, mut live_out) = (Findings::new(function), Findings::new(function));
        let mut leaving: Vec<Block> = Vec::new();
        for reg in function.vregs().filter(|&reg| events.crosses_edges(reg)) {
            for (block, role) in events.about(reg) {
                let [written, entered, _] = &mut marks[block.index()];
                match role {
                    Role::Writes => *written = reg,
                    Role::PassesToPhi => leaving.push(block),
                    Role::Needs => {
                        *entered = reg;
                        live_in.add(block);
                        leaving.extend(function.predecessors(block).iter().copied());
                    }
                }
            }
            let mut next = leaving.pop();
            while let Some(block) = next.take() {
                let [written, entered, left] = &mut marks[block.index()];
                if std::mem::replace(left, reg) != reg {
                    live_out.add(block);
                    if *written != reg && std::mem::replace(entered, reg) != reg {
                        live_in.add(block);
                        for &from in function.predecessors(block) {
                            leaving.extend(next.replace(from));
                        }
                    }
                }
                next = next.or_else(|| leaving.pop());
            }
            live_in.conclude(reg);
            live_out.conclude(reg);
        }
        Self { live_in: live_in.by_block(), live_out: live_out.by_block() }
    }

    /// The registers that are live on entry to `block`, in rising order. Its PHIs' results are not.
    pub fn live_in(&self, block: Block) -> &[Reg] {
        self.live_in.of(block)
    }

    /// The registers that are live at the end of `block`, in rising order.
    pub fn live_out(&self, block: Block) -> &[Reg] {
        self.live_out.of(block)
    }

    /// Whether `reg` is live on entry to `block`.
    pub fn is_live_in(&self, reg: Reg, block: Block) -> bool {
        self.live_in(block).binary_search(&reg).is_ok()
    }

    /// Whether `reg` is live at the end of `block`.
    pub fn is_live_out(&self, reg: Reg, block: Block) -> bool {
        self.live_out(block).binary_search(&reg).is_ok()
    }
}

/// What a block does to a register.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It reads it before any write.
    Needs,
    Writes,
    PassesToPhi,
}

/// The roles of all blocks, chained by register.
struct Events {
    /// For each register: its latest event, and the latest that is about the block being scanned.
    latest: Vec<(u32, Option<(Block, Role)>)>,
    /// Each event, with the index of the one before it for the same register.
    all: Vec<(Block, Role, u32)>,
    /// For each register: whether any event is more than a write.
    is_needed: Vec<bool>,
}

impl Events {
    const NONE: u32 = u32::MAX;

    fn of(function: &Function, accesses: &Accesses) -> Self {
        let count = function.vregs().len();
        let (latest, is_needed) = (vec![(Self::NONE, None); count], vec![false; count]);
        let mut events = Self { latest, all: Vec::with_capacity(accesses.len()), is_needed };
        for (block, accesses) in accesses.by_block() {
            for operand in accesses.iter().map(|access| access.operand) {
                if operand.reads() {
                    events.note(operand.reg, block, Role::Needs);
                }
                if operand.is_def() {
                    events.note(operand.reg, block, Role::Writes);
                }
            }
        }
        accesses.phi_inputs.iter().for_each(|&(reg, from)| events.push(reg, from, Role::PassesToPhi));
        events
    }

    /// Adds an event, unless the block's earlier ones make it pointless.
    #[inline]
    fn note(&mut self, reg: Reg, block: Block, role: Role) {
        let seen = &mut self.latest[reg.index()].1;
        if seen.is_none_or(|(at, earlier)| at != block || (earlier, role) == (Role::Needs, Role::Writes)) {
            *seen = Some((block, role));
            self.push(reg, block, role);
        }
    }

    #[inline]
    fn push(&mut self, reg: Reg, block: Block, role: Role) {
        let previous = std::mem::replace(&mut self.latest[reg.index()].0, self.all.len() as u32);
        self.all.push((block, role, previous));
        self.is_needed[reg.index()] |= role != Role::Writes;
    }

    fn crosses_edges(&self, reg: Reg) -> bool {
        self.is_needed[reg.index()]
    }

    fn about(&self, reg: Reg) -> impl Iterator<Item = (Block, Role)> {
        let event = |index: u32| self.all.get(index as usize);
        std::iter::successors(event(self.latest[reg.index()].0), move |latest| event(latest.2))
            .map(|event| (event.0, event.1))
    }
}

/// The blocks that were found for each register, one register after another.
struct Findings {
    blocks: Vec<Block>,
    /// Each register, with where its blocks end.
    ends: Vec<(Reg, usize)>,
    /// By block: how often it was found. One more entry stays 0.
    counts: Vec<usize>,
}

impl Findings {
    fn new(function: &Function) -> Self {
        let blocks = Vec::with_capacity(16 * function.vregs().len());
        Self { blocks, ends: Vec::new(), counts: vec![0; function.block_limit() + 1] }
    }

    #[inline]
    fn add(&mut self, block: Block) {
        self.blocks.push(block);
        self.counts[block.index()] += 1;
    }

    /// Ends the blocks of `reg`.
    fn conclude(&mut self, reg: Reg) {
        self.ends.push((reg, self.blocks.len()));
    }

    fn by_block(self) -> Lists {
        let Self { blocks, ends, counts: mut starts } = self;
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut regs = vec![Reg::NONE; blocks.len()];
        for (index, &(reg, end)) in ends.iter().enumerate().rev() {
            let start = index.checked_sub(1).map_or(0, |previous| ends[previous].1);
            for block in &blocks[start..end] {
                starts[block.index()] -= 1;
                regs[starts[block.index()]] = reg;
            }
        }
        Lists { starts, regs }
    }
}

/// A list of registers for each block, end to end.
#[derive(Clone, Default)]
struct Lists {
    /// Where each block's list starts, and then where the last one ends.
    starts: Vec<usize>,
    regs: Vec<Reg>,
}

impl Lists {
    /// A block that is newer than the analysis has an empty list.
    fn of(&self, block: Block) -> &[Reg] {
        self.starts
            .get(block.index()..block.index() + 2)
            .map_or(&[], |bounds| &self.regs[bounds[0]..bounds[1]])
    }
}
