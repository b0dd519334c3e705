//! What an expansion must know about the code around it. Most never ask, so nothing is computed before.

use mi_core::analysis::LiveUnits;
use mi_core::ir::{Block, Function, Inst, Operand};

use crate::device::{Device, Units, port, units};
use crate::{op, reg};

/// The things that expansions overwrite without the pseudo saying so, where they are still needed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Needed {
    /// The flags in SREG.
    pub flags: bool,
    /// The temporary register.
    pub temporary: bool,
    /// The copy of SREG in the temporary register. Frame code saves and restores SREG through I/O
    /// space, with no operand that shows it.
    saved_flags: bool,
}

impl Needed {
    fn union(self, other: Self) -> Self {
        Self {
            flags: self.flags | other.flags,
            temporary: self.temporary | other.temporary,
            saved_flags: self.saved_flags | other.saved_flags,
        }
    }

    /// Turns what is needed behind an instruction into what is needed in front of it.
    fn step_backward(&mut self, step: Step) {
        if step.restores_flags {
            self.saved_flags |= std::mem::take(&mut self.flags);
        } else if step.saves_flags {
            self.flags |= std::mem::take(&mut self.saved_flags);
        }
        self.flags = step.reads_flags | self.flags & !step.writes_flags;
        self.temporary = step.reads_temporary | self.temporary & !step.writes_temporary;
    }
}

/// What one instruction does to the things in [`Needed`].
#[derive(Clone, Copy, Default)]
struct Step {
    saves_flags: bool,
    restores_flags: bool,
    reads_flags: bool,
    writes_flags: bool,
    reads_temporary: bool,
    writes_temporary: bool,
}

impl Step {
    fn of(function: &Function, inst: Inst) -> Self {
        if function.is_debug(inst) {
            return Self::default();
        }
        let temporary = Device(function.subtarget()).temporary();
        let (mut written, mut read) = (0, 0);
        for operand in function.operands(inst) {
            match *operand {
                Operand::Reg(operand) if operand.is_def() => written |= units(operand.reg),
                Operand::Reg(operand) if operand.reads() => read |= units(operand.reg),
                Operand::RegMask(mask) => {
                    let clobbered =
                        [reg::SREG, temporary].into_iter().filter(|&reg| function.clobbers(mask, reg));
                    written = clobbered.fold(written, |written, reg| written | units(reg));
                }
                _ => {}
            }
        }
        let form = (function.opcode(inst), function.operands(inst));
        Self {
            saves_flags: matches!(form, (op::INRdA, [Operand::Reg(copy), Operand::Imm(port::SREG), ..]) if copy.reg == temporary),
            restores_flags: matches!(form, (op::OUTARr, [Operand::Imm(port::SREG), Operand::Reg(copy), ..]) if copy.reg == temporary),
            reads_flags: read & units(reg::SREG) != 0,
            writes_flags: written & units(reg::SREG) != 0,
            reads_temporary: read & units(temporary) != 0,
            writes_temporary: written & units(temporary) != 0,
        }
    }
}

/// What is needed behind each instruction. Live-in lists are no help, as they omit reserved registers.
fn needed_after_each(function: &Function) -> Vec<Needed> {
    let mut after = vec![Needed::default(); function.inst_limit()];
    let mut on_exit = vec![Needed::default(); function.block_limit()];
    let mut queued = vec![true; function.block_limit()];
    let mut work: Vec<Block> = function.blocks().collect();
    let mut by_family: Vec<Option<Step>> = Vec::new();
    let mut step_of = |inst: Inst| {
        let Some(family) = function.family(inst).map(|family| family.index()) else {
            return Step::of(function, inst);
        };
        if family >= by_family.len() {
            by_family.resize(family + 1, None);
        }
        *by_family[family].get_or_insert_with(|| Step::of(function, inst))
    };
    while let Some(block) = work.pop() {
        queued[block.as_u32() as usize] = false;
        let mut needed = on_exit[block.as_u32() as usize];
        for inst in function.insts(block).rev() {
            after[inst.as_u32() as usize] = needed;
            needed.step_backward(step_of(inst));
        }
        for &predecessor in function.predecessors(block) {
            let index = predecessor.as_u32() as usize;
            let grown = on_exit[index].union(needed);
            if std::mem::replace(&mut on_exit[index], grown) != grown
                && !std::mem::replace(&mut queued[index], true)
            {
                work.push(predecessor);
            }
        }
    }
    after
}

/// The registers that hold a value behind `last`, or on entry to `block` if there is no such instruction.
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
pub(super) struct Liveness {
    needed: Option<Vec<Needed>>,
    defined: Option<Defined>,
    was_asked: bool,
}

impl Liveness {
    /// Whether there was a question since the last call.
    pub fn take_was_asked(&mut self) -> bool {
        std::mem::take(&mut self.was_asked)
    }

    /// What is needed behind `pseudo`.
    pub fn needed_after(&mut self, function: &Function, pseudo: Inst) -> Needed {
        self.was_asked = true;
        self.needed.get_or_insert_with(|| needed_after_each(function))[pseudo.as_u32() as usize]
    }

    /// The bytes that hold a value in front of `pseudo`, as the verifier sees it.
    pub fn defined_before(&mut self, function: &Function, pseudo: Inst) -> Units {
        self.was_asked = true;
        let block = function.block_of(pseudo);
        self.defined.take_if(|defined| defined.block != block);
        let on_entry = || Defined { block, last: None, units: LiveUnits::listed_on_entry(function, block) };
        let defined = self.defined.get_or_insert_with(on_entry);
        defined.advance_to(function, pseudo);
        let (tables, reserved) = (function.tables(), function.reserved_registers());
        let bytes = tables.registers().filter(|&reg| tables.units(reg).len() == 1);
        bytes
            .filter(|&byte| reserved.contains(byte) || defined.units.overlaps(tables, byte))
            .fold(0, |set, byte| set | units(byte))
    }
}
