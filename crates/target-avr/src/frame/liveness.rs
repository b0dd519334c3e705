//! What is live in code that may still have pseudos, by what its operands and masks declare.
//!
//! Reserved registers, and callee-saved ones at a return, are needed without any operand saying so.

use mi_core::analysis::postorder;
use mi_core::ir::{Block, Function, Inst};

use crate::body::liveness::{Flow, solve};
use crate::isa::Regs;
use crate::semantics::Effects;

/// What a block does to liveness, and what is live at its borders.
#[derive(Clone, Copy, Default)]
struct Summary {
    /// What it reads before it writes that.
    reads: Regs,
    writes: Regs,
    live_out: Regs,
}

impl Summary {
    fn live_in(self) -> Regs {
        (self.live_out - self.writes) | self.reads
    }
}

pub struct Liveness {
    /// By block.
    summaries: Vec<Summary>,
}

impl Flow for (&Function, &mut [Summary]) {
    fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.0.predecessors(Block::from_u32(block as u32)).iter().map(|&from| index(from))
    }

    fn step_back(&mut self, block: usize, live: Regs) -> Regs {
        self.1[block].live_out = live;
        self.1[block].live_in()
    }
}

fn index(block: Block) -> usize {
    block.as_u32() as usize
}

impl Liveness {
    pub fn new(function: &Function) -> Self {
        let mut summaries = vec![Summary::default(); function.block_limit()];
        for block in function.blocks() {
            let summary = &mut summaries[index(block)];
            for inst in function.code(block) {
                let Effects { reads, writes, .. } = Effects::listed(function, inst);
                summary.reads |= reads - summary.writes;
                summary.writes |= writes;
            }
        }
        // The first list is for the blocks that cannot be reached.
        let order: Vec<usize> =
            function.blocks().chain(postorder(function).into_iter().rev()).map(index).collect();
        solve(&mut (function, &mut summaries[..]), &order, function.block_limit());
        Self { summaries }
    }

    pub fn live_in(&self, block: Block) -> Regs {
        self.summaries[index(block)].live_in()
    }

    /// The instructions of `block`, each with what is live before and after it.
    pub fn along(&self, function: &Function, block: Block) -> Vec<(Inst, Regs, Regs)> {
        let (mut live, mut all) = (self.summaries[index(block)].live_out, Vec::new());
        for inst in function.code(block).rev() {
            let (Effects { reads, writes, .. }, after) = (Effects::listed(function, inst), live);
            live = (live - writes) | reads;
            all.push((inst, live, after));
        }
        all.reverse();
        all
    }
}

#[cfg(test)]
mod tests {
    use mi_core::analysis::UnitLiveness;
    use mi_core::ir::{Cursor, Operand, Position, Probability, RegOperand};
    use mi_core::target::Subtarget;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::isa::{mask_keeping, pair_register, register};
    use crate::{Avr, op};

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_the_liveness_of_units(
            code in vec((0..6_usize, 0..4_u8, 16..24_u8, 16..24_u8), 0..24),
            edges in vec((0..6_usize, 0..6_usize), 0..9),
        ) {
            let mut function = Function::new("f", Subtarget::new(&Avr, "avr", "avr5", "").unwrap());
            let blocks = [(); 6].map(|()| function.append_block());
            for (from, to) in edges {
                function.add_edge(blocks[from], blocks[to], Probability::UNKNOWN);
            }
            for (block, kind, a, b) in code {
                let mask = Operand::RegMask(mask_keeping(&mut function, Regs::range(2..=a)));
                let mut out = Cursor::at(&mut function, Position::End(blocks[block]));
                match kind {
                    0 => out.build(op::MOVRdRr).def(register(a)).read(register(b)),
                    1 => out.build(op::MOVWRdRr).def(pair_register(a & !1)).read(pair_register(b & !1)),
                    2 => out.build(op::ADCRdRr).def(register(a)).read(register(a)).read(register(b)),
                    _ => out.build(op::ICALL).operands([mask, RegOperand::read(register(b)).into()]),
                }
                .finish();
            }
            let (ours, shared) = (Liveness::new(&function), UnitLiveness::new(&function));
            for block in blocks {
                let first = ours.along(&function, block).first().map(|&(_, before, _)| before);
                for reg in (Regs::BYTES | Regs::FLAGS).registers() {
                    let is_live = shared.live_in(block).overlaps(function.tables(), reg);
                    for live in first.into_iter().chain([ours.live_in(block)]) {
                        prop_assert_eq!(live.registers().any(|other| other == reg), is_live, "{:?}", reg);
                    }
                }
            }
        }
    }
}
