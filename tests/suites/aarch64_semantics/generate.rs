//! Random states and instructions.
//!
//! Nothing here knows an instruction's format: operands are drawn until the definition accepts them. So a
//! new definition is tested without a change here, and so is any immediate that a definition wrongly accepts.

use mi_core::desc::{Opcode, OperandDesc, Reg, Traits};
use mi_core::ir::{Address, AddressBase, Cursor, Function, Inst, Operand, Position, RegOperand};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use target_aarch64::{class, op, reg};

use crate::machine::{ADDRESS, FLAGS, INDEX, INDICES, MEMORY, PREDICATES, State, Step, VECTORS, step};

/// LLVM's operand type for the target of a branch.
const PC_RELATIVE: u8 = 4;
/// LLVM's target flags for the page of a symbol, and for the offset in it.
const PAGE: u16 = 1;
const PAGE_OFFSET: u16 = 0x22;

/// Only loads and stores use X8 and X9: as base and index.
#[rustfmt::skip]
const REGISTERS: [Reg; 52] = [
    reg::X0, reg::X1, reg::X2, reg::X3, reg::X4, reg::X5, reg::X6, reg::X7, reg::XZR,
    reg::W0, reg::W1, reg::W2, reg::W3, reg::W4, reg::W5, reg::W6, reg::W7, reg::WZR,
    reg::B0, reg::B1, reg::B2, reg::B3, reg::H0, reg::H1, reg::H2, reg::H3, reg::S0, reg::S1, reg::S2, reg::S3,
    reg::D0, reg::D1, reg::D2, reg::D3, reg::Q0, reg::Q1, reg::Q2, reg::Q3,
    reg::D0_D1, reg::D1_D2_D3, reg::D0_D1_D2_D3, reg::Q2_Q3, reg::Q0_Q1_Q2, reg::Q0_Q1_Q2_Q3,
    reg::Z0, reg::Z1, reg::Z2, reg::Z3, reg::P0, reg::P1, reg::P2, reg::P3,
];

pub struct Random(TestRng);

impl Random {
    pub fn seeded() -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[64; 32]))
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.0.next_u64() % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Often a value at the edge of some signed or unsigned range.
    fn word(&mut self) -> u64 {
        let edge = self.pick(&[0, 1u64 << 7, 1 << 15, 1 << 31, 1 << 32, 1 << 63]).wrapping_sub(self.below(2));
        let (any, short) = (self.0.next_u64(), self.0.next_u64() >> self.below(64));
        let [double, singles] = self.floats();
        self.pick(&[edge, edge, any, any, short, double, singles])
    }

    /// A double and two singles, near enough to each other, and to integers, for every bit to count.
    fn floats(&mut self) -> [u64; 2] {
        let moderate = self.below(2000) as f64 / 7.0 - self.pick(&[50.0, 0.0]);
        let single = moderate as f32;
        [moderate.to_bits(), u64::from(single.to_bits()) << 32 | u64::from((single / 3.0).to_bits())]
    }

    pub fn state(&mut self) -> State {
        let mut words: [u64; 128] = std::array::from_fn(|_| self.word());
        // Equal inputs would be rare otherwise.
        words[self.below(8) as usize] = words[self.below(8) as usize];
        words[8] = ADDRESS + MEMORY as u64 + 256;
        if let kind @ (0 | 1) = self.below(4) as usize {
            words[VECTORS / 8..MEMORY / 8].fill_with(|| self.floats()[kind]);
        }
        words[PREDICATES / 8] = self.pick(&[u64::MAX, 0, words[PREDICATES / 8]]);
        let (indices, base) = (&mut words[INDICES.start / 8..INDICES.end / 8], ADDRESS + MEMORY as u64);
        match self.below(6) {
            0 => indices.fill_with(|| self.below(32)),
            1 => indices.fill_with(|| self.below(32) << 32 | self.below(32)),
            2 => indices.fill_with(|| base + self.below(32)),
            3 => indices.fill_with(|| (base + self.below(32)) << 32 | (base + self.below(32))),
            _ => {}
        }
        words[INDEX / 8] = self.below(16).wrapping_sub(8) ^ self.pick(&[0, 0, 0x1234 << 32]);
        words[FLAGS / 8] = self.below(16);
        words.map(u64::to_le_bytes).as_flattened().try_into().unwrap()
    }

    fn number(&mut self) -> i64 {
        let bits = self.pick(&[1, 1, 2, 3, 4, 5, 6, 6, 8, 8, 13, 17]);
        let (number, shift) = (self.below(1 << bits) as i64, self.pick(&[0, 0, 12, 16, 32, 48]));
        self.pick(&[number, number, number, number, -number, shift])
    }

    fn symbol(&mut self, function: &mut Function, flags: u16) -> Operand {
        let symbol = Address::new(AddressBase::External(function.intern("&state", 0)));
        symbol.with_flags(flags).plus(16 * self.below(4) as i64).into()
    }

    fn operand(
        &mut self,
        function: &mut Function,
        opcode: Opcode,
        desc: OperandDesc,
        earlier: &[Operand],
    ) -> Option<Operand> {
        let (tables, is_access) =
            (function.tables(), function.tables().desc(opcode).is(Traits::MAY_LOAD | Traits::MAY_STORE));
        let follows_base = earlier.last() == Some(&RegOperand::read(reg::X8).into());
        let Some(class) = desc.class() else {
            return Some(match opcode {
                op::ADRP | op::MOVaddr => {
                    self.symbol(function, if earlier.len() == 1 { PAGE } else { PAGE_OFFSET })
                }
                op::MOVi32imm => i64::from(self.word() as i32).into(),
                op::MOVi64imm => self.word().cast_signed().into(),
                _ if desc.llvm_type() == PC_RELATIVE => function.blocks().next_back()?.into(),
                _ if self.below(16) == 0 => self.symbol(function, PAGE_OFFSET),
                _ => self.number().into(),
            });
        };
        let choices: &[Reg] = match class {
            class::GPR64sp if is_access => &[reg::X8],
            class::GPR64 if follows_base && tables.opcode_name(opcode).ends_with("_POST") => &[reg::XZR],
            _ if follows_base => &[reg::X9, reg::W9, reg::Z3],
            _ => &REGISTERS,
        };
        let fitting: Vec<Reg> =
            choices.iter().copied().filter(|&reg| tables.class_contains(class, reg)).collect();
        let tied = desc.tied_to().and_then(|result| Some(earlier.get(result)?.as_reg()?.reg));
        let reg = tied.or_else(|| (!fitting.is_empty()).then(|| self.pick(&fitting)))?;
        let is_result = earlier.len() < tables.desc(opcode).def_count();
        Some(if is_result { RegOperand::def(reg) } else { RegOperand::read(reg) }.into())
    }

    /// Adds an instruction with `opcode` to the entry block, and runs it. It jumps, if at all, to the last block.
    pub fn instruction(
        &mut self,
        function: &mut Function,
        opcode: Opcode,
        state: State,
    ) -> Option<(Inst, Step)> {
        // Other operands seldom help where the state has NaNs.
        let mut patience = 6;
        let has_numbers = function.tables().desc(opcode).operands().any(|operand| operand.class().is_none());
        for _ in 0..if has_numbers { 400 } else { 40 } {
            let mut operands = Vec::new();
            for desc in function.tables().desc(opcode).operands() {
                operands.push(self.operand(function, opcode, desc, &operands)?);
            }
            let inst = Cursor::at(function, Position::End(function.entry()?))
                .build(opcode)
                .operands(operands)
                .finish();
            match step(function, inst, state) {
                Some(step) if !step.is_open => return Some((inst, step)),
                Some(_) => patience -= 1,
                None => {}
            }
            function.remove_inst(inst);
            if patience == 0 {
                break;
            }
        }
        None
    }
}
