//! What an expansion must know about the code around it. Most never ask, so nothing is computed before.

use mi_core::analysis::LiveUnits;
use mi_core::ir::{Block, Function, Inst, Operand};
use smallvec::{SmallVec, smallvec};

use crate::body::liveness::{self, Flow};
use crate::isa::device::Device;
use crate::isa::{Byte, Regs};
use crate::semantics::Effects;

/// How many instructions a question may look at before liveness is worked out for the whole function. All questions
/// together may look at an eighth of the function besides.
const LOOKAHEAD: usize = 200;
/// The most blocks that it may enter.
const LOOKAHEAD_BLOCKS: usize = 64;

/// What is live after each instruction, by what operands declare. Live-in lists omit reserved registers.
struct Declared<'f> {
    function: &'f Function,
    /// By instruction.
    live_after: Vec<Regs>,
    by_family: Vec<Option<Effects>>,
    temporary: Byte,
}

impl Declared<'_> {
    fn live_after_each(function: &Function) -> Vec<Regs> {
        let (live_after, temporary) =
            (vec![Regs::NONE; function.inst_limit()], Device(function.subtarget()).temporary_byte());
        let mut flow = Declared { function, live_after, by_family: Vec::new(), temporary };
        let order: Vec<usize> = function.blocks().map(|block| block.as_u32() as usize).collect();
        liveness::solve(&mut flow, &order, function.block_limit());
        flow.live_after
    }

    fn effects(&mut self, inst: Inst) -> Effects {
        let effects = || Effects::declared(self.function, self.temporary, inst);
        let Some(family) = self.function.family(inst).map(|family| family.index()) else { return effects() };
        if family >= self.by_family.len() {
            self.by_family.resize(family + 1, None);
        }
        *self.by_family[family].get_or_insert_with(effects)
    }
}

impl Flow for Declared<'_> {
    fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.function.predecessors(Block::from_u32(block as u32)).iter().map(|from| from.as_u32() as usize)
    }

    fn step_back(&mut self, block: usize, live: Regs) -> Regs {
        self.function.code(Block::from_u32(block as u32)).rev().fold(live, |live, inst| {
            self.live_after[inst.as_u32() as usize] = live;
            self.effects(inst).live_before(live)
        })
    }
}

/// Whether any of `regs` is live after `inst`, if the next `budget` instructions tell. It counts them off.
fn look_ahead(function: &Function, inst: Inst, regs: Regs, budget: &mut usize) -> Option<bool> {
    let temporary = Device(function.subtarget()).temporary_byte();
    let mut paths: SmallVec<[(Block, Option<Inst>); 8]> =
        smallvec![(function.block_of(inst), function.next_inst(inst))];
    let mut entered: SmallVec<[Block; 16]> = SmallVec::new();
    'paths: while let Some((block, first)) = paths.pop() {
        for next in std::iter::successors(first, |&inst| function.next_inst(inst)) {
            *budget = budget.checked_sub(1)?;
            if function.is_debug(next) {
                continue;
            }
            let effects = Effects::declared(function, temporary, next);
            if effects.live_before(Regs::NONE).intersects(regs) {
                return Some(true);
            }
            // A copy of SREG is live if its destination is.
            if effects.live_before(!regs).intersects(regs) {
                return None;
            }
            if !effects.live_before(regs).intersects(regs) {
                continue 'paths;
            }
        }
        for successor in function.successors(block) {
            if entered.len() == LOOKAHEAD_BLOCKS {
                return None;
            }
            if !entered.contains(&successor) {
                entered.push(successor);
                paths.push((successor, function.first_inst(successor)));
            }
        }
    }
    Some(false)
}

/// The registers that hold a value after `last`, or on entry to `block` if there is no such instruction.
struct Defined {
    block: Block,
    last: Option<Inst>,
    units: LiveUnits,
}

impl Defined {
    fn advance_to(&mut self, function: &Function, end: Inst) {
        let first = self.last.map_or(function.first_inst(self.block), |last| function.next_inst(last));
        for inst in
            std::iter::successors(first, |&inst| function.next_inst(inst)).take_while(|&inst| inst != end)
        {
            self.last = Some(inst);
            for operand in function.operands(inst) {
                match *operand {
                    Operand::Reg(operand) if operand.is_kill() || operand.is_dead() => {
                        self.units.remove(function.tables(), operand.reg);
                    }
                    Operand::RegMask(mask) => self.units.remove_clobbered(function, mask),
                    _ => {}
                }
            }
            for (_, operand) in function.reg_operands(inst).filter(|(_, it)| it.is_def() && !it.is_dead()) {
                self.units.insert(function.tables(), operand.reg);
            }
        }
    }
}

/// Answers for the pseudos of one function, asked in layout order, in linear time overall.
#[derive(Default)]
pub(super) struct Surroundings {
    live_after: Option<Vec<Regs>>,
    defined: Option<Defined>,
    /// How many more instructions may be looked at.
    budget: Option<usize>,
}

impl Surroundings {
    /// Whether any of `regs` is live after `pseudo`.
    pub fn is_live_after(&mut self, function: &Function, pseudo: Inst, regs: Regs) -> bool {
        let budget = self.budget.get_or_insert(function.inst_limit() / 8);
        *budget += LOOKAHEAD;
        if self.live_after.is_none()
            && let Some(is_live) = look_ahead(function, pseudo, regs, budget)
        {
            return is_live;
        }
        let live_after = self.live_after.get_or_insert_with(|| Declared::live_after_each(function));
        live_after[pseudo.as_u32() as usize].intersects(regs)
    }

    /// The bytes that hold a value before `pseudo`, as the verifier sees it.
    pub fn defined_before(&mut self, function: &Function, pseudo: Inst) -> Regs {
        let block = function.block_of(pseudo);
        self.defined.take_if(|defined| defined.block != block);
        let on_entry = || Defined { block, last: None, units: LiveUnits::listed_on_entry(function, block) };
        let defined = self.defined.get_or_insert_with(on_entry);
        defined.advance_to(function, pseudo);
        let (tables, reserved) = (function.tables(), function.reserved_registers());
        let bytes = tables.registers().filter(|&reg| tables.units(reg).len() == 1);
        bytes
            .filter(|&byte| reserved.contains(byte) || defined.units.overlaps(tables, byte))
            .map(Regs::of)
            .collect()
    }
}
