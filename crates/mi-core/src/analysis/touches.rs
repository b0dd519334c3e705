//! The operands that name virtual registers, as one flat list in the order in which they take effect.

use crate::desc::Reg;
use crate::ir::{Block, Function, Inst, InstFlags, Operand, RegFlags, RegOperand};
use crate::op;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// An input, or a result that another result of the instruction has written before.
    Plain,
    /// A result, before which the earlier value is dead unless the operand reads it.
    Ending,
    /// Its flags stay as they are, since the head of its bundle speaks for it.
    Unflagged,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub inst: Inst,
    pub reg: Reg,
    pub index: u16,
    /// Those of the operand, but that `UNDEF` is set exactly if it does not read.
    pub flags: RegFlags,
    pub kind: Kind,
}

impl Access {
    #[inline(always)]
    fn new(inst: Inst, index: usize, operand: RegOperand, kind: Kind) -> Self {
        let index = u16::try_from(index).expect("it is within the limit of operands");
        let flags = operand.with_if(RegFlags::UNDEF, !operand.reads()).flags;
        Self { inst, reg: operand.reg, index, flags, kind }
    }

    #[inline]
    pub fn is_def(&self) -> bool {
        self.flags.contains(RegFlags::DEF)
    }

    #[inline]
    pub fn reads(&self) -> bool {
        !self.flags.contains(RegFlags::UNDEF)
    }
}

pub(super) struct Accesses {
    /// For each instruction: its inputs from the last to the first, then its results.
    all: Vec<Access>,
    /// Each block, with where its part of `all` ends.
    ends: Vec<(Block, usize)>,
    /// The registers that PHIs read, each with the predecessor at whose end that happens.
    pub phi_inputs: Vec<(Reg, Block)>,
}

impl Accesses {
    /// Debug instructions have none.
    pub fn of(function: &Function) -> Self {
        // The same room for one function after another gets the same memory.
        let (all, ends) = (
            Vec::with_capacity(2 * function.operand_capacity() / 3),
            Vec::with_capacity(function.block_limit()),
        );
        let mut accesses = Self { all, ends, phi_inputs: Vec::with_capacity(function.block_limit()) };
        for block in function.blocks() {
            for inst in function.code(block) {
                accesses.add(function, inst);
            }
            accesses.ends.push((block, accesses.all.len()));
        }
        accesses
    }

    #[inline]
    fn add(&mut self, function: &Function, inst: Inst) {
        let (mut operands, start) = (function.operands(inst), self.all.len());
        if function.opcode(inst) == op::PHI {
            let inputs =
                function.phi_inputs(inst).filter(|(_, input, _)| input.reg.is_virtual() && input.reads());
            self.phi_inputs.extend(inputs.map(|(_, input, from)| (input.reg, from)));
            operands = &operands[..operands.len().min(1)];
        }
        // Results come first, so as a rule the reverse order is the right one.
        let (mut has_result, mut is_usual) =
            (false, !function.info(inst).flags.intersects(InstFlags::BUNDLED));
        for (index, operand) in operands.iter().enumerate().rev() {
            if operand.reg_or_none().is_virtual()
                && let &Operand::Reg(operand) = operand
            {
                is_usual &= !std::mem::replace(&mut has_result, operand.is_def());
                let kind = if has_result { Kind::Ending } else { Kind::Plain };
                self.all.push(Access::new(inst, index, operand, kind));
            }
        }
        if !is_usual {
            self.arrange(function, inst, start);
        }
    }

    /// Puts the accesses from `start` on in order, for a bundle or for results that are not alone or first.
    #[inline(never)]
    fn arrange(&mut self, function: &Function, inst: Inst, start: usize) {
        let mut latest = self.all.split_off(start);
        if function.is_inside_bundle(inst) {
            let results = latest.into_iter().filter(|access| access.is_def());
            return self.all.extend(results.map(|access| Access { kind: Kind::Unflagged, ..access }));
        }
        for inst in function.bundle(inst).skip(1).filter(|&inner| !function.is_debug(inner)) {
            let reads = function.reg_operands(inst).filter(|(_, read)| read.reg.is_virtual() && read.reads());
            self.all.extend(
                reads.map(|(index, read)| {
                    Access::new(inst, index, RegOperand::read(read.reg), Kind::Unflagged)
                }),
            );
        }
        latest.sort_by_key(|access| access.is_def().then_some(access.reg));
        for index in 1..latest.len() {
            if latest[index - 1].is_def() && latest[index - 1].reg == latest[index].reg {
                latest[index].kind = Kind::Plain;
            }
        }
        self.all.extend(latest);
    }

    pub fn by_block(&self) -> impl Iterator<Item = (Block, &[Access])> {
        let starts = std::iter::once(0).chain(self.ends.iter().map(|&(_, end)| end));
        self.ends.iter().zip(starts).map(|(&(block, end), start)| (block, &self.all[start..end]))
    }
}
