//! Runs the generated functions, in SSA form or out of it.

use std::collections::{BTreeMap, HashMap};

use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{Block, Function, Inst, Operand, RegOperand};

/// What a function returned, and what it stored.
pub type Behaviour = (Vec<u128>, BTreeMap<u64, u64>);

/// Stands for bits that nothing has written, and seeds arguments and memory.
fn noise(key: u64) -> u128 {
    u128::from(key + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
}

struct Machine<'f> {
    function: &'f Function,
    registers: HashMap<Reg, u128>,
    memory: BTreeMap<u64, u64>,
    carry: bool,
    zero: bool,
}

pub fn run(function: &Function) -> Behaviour {
    let mut machine =
        Machine { function, registers: HashMap::new(), memory: BTreeMap::new(), carry: false, zero: false };
    let (mut previous, mut block): (Option<Block>, Block) = (None, function.entry().unwrap());
    for live_in in &function.block(block).live_ins {
        machine.registers.insert(live_in.reg, noise(live_in.reg.bits().into()));
    }
    for _ in 0..100_000 {
        let input = |phi: Inst| function.phi_inputs(phi).find(|input| Some(input.2) == previous).unwrap().0;
        let merged: Vec<(Inst, u128)> =
            function.phis(block).map(|phi| (phi, machine.read(phi, input(phi)))).collect();
        merged.iter().for_each(|&(phi, value)| machine.write(phi, value));
        let mut next = function.next_block(block);
        for inst in function.code(block).skip(merged.len()) {
            match function.tables().opcode_name(function.opcode(inst)) {
                "RET" | "tBX_RET" => {
                    let results =
                        function.reg_operands(inst).map(|(index, _)| machine.read(inst, index)).collect();
                    return (results, machine.memory);
                }
                "JCC_1" if !machine.holds_on_x86(machine.read(inst, 1)) => {}
                "JCC_1" | "JMP_1" => {
                    next = function.operands(inst)[0].as_block();
                    break;
                }
                name => machine.step(inst, name),
            }
        }
        (previous, block) = (Some(block), next.unwrap());
    }
    panic!("the function does not end");
}

impl Machine<'_> {
    /// The lowest bit of a part, and the mask of its bits once it is shifted down.
    fn field(&self, reg: Reg, part: SubReg) -> (u32, u128) {
        let tables = self.function.tables();
        let whole = 0..self.function.class(reg).map_or(128, |class| tables.class_bits(class));
        let bits = tables.bit_range(part).unwrap_or(whole);
        (bits.start, u128::MAX >> (128 - bits.len()))
    }

    fn read(&self, inst: Inst, index: usize) -> u128 {
        match self.function.operands(inst)[index] {
            Operand::Imm(value) => value as u128,
            Operand::Reg(RegOperand { reg: Reg::NONE, .. }) => 0,
            Operand::Reg(RegOperand { reg, sub, .. }) => {
                let (start, mask) = self.field(reg, sub);
                self.registers[&reg] >> start & mask
            }
            other => panic!("{other:?} has no value"),
        }
    }

    fn insert(&self, whole: u128, reg: Reg, part: SubReg, value: u128) -> u128 {
        let (start, mask) = self.field(reg, part);
        whole & !(mask << start) | (value & mask) << start
    }

    fn write(&mut self, inst: Inst, value: u128) {
        let result = self.function.reg_operand(inst, 0).unwrap();
        let old = if result.reads() { self.registers[&result.reg] } else { noise(0) };
        let new = self.insert(old, result.reg, result.sub, value) & self.field(result.reg, SubReg::NONE).1;
        self.registers.insert(result.reg, new);
    }

    fn holds_on_x86(&self, condition: u128) -> bool {
        (if condition < 4 { self.carry } else { self.zero }) ^ (condition & 1 != 0)
    }

    fn address(&self, inst: Inst, first: usize) -> u64 {
        let [base, scale, index, offset] = [0, 1, 2, 3].map(|field| self.read(inst, first + field) as u64);
        base.wrapping_add(scale.wrapping_mul(index)).wrapping_add(offset)
    }

    /// Memory has a few cells, so that loads often meet stores.
    fn cell(&self, inst: Inst, first: usize) -> u64 {
        self.address(inst, first) % 5
    }

    fn load(&self, inst: Inst, first: usize) -> u128 {
        let cell = self.cell(inst, first);
        self.memory.get(&cell).copied().unwrap_or(noise(cell) as u64).into()
    }

    fn step(&mut self, inst: Inst, name: &str) {
        let at = |index: usize| self.read(inst, index);
        let with_lane = |whole: u128, value: usize| {
            let result = self.function.reg_operand(inst, 0).unwrap().reg;
            self.insert(whole, result, SubReg::new(at(value + 1) as u16), at(value))
        };
        let value = match name {
            "IMPLICIT_DEF" => noise(1),
            "COPY" | "MOV64ri32" | "MOV32ri" | "t2MOVi" => at(1),
            "INSERT_SUBREG" => with_lane(at(1), 2),
            "REG_SEQUENCE" => [1, 3, 5, 7].into_iter().fold(0, with_lane),
            "NOT64r" => !at(1),
            "VNEGS" => at(1) ^ 1 << 31,
            "LEA64r" | "LEA64_32r" => self.address(inst, 1).into(),
            "MOV64rm" => self.load(inst, 1),
            "CMOV64rr" => at(1 + usize::from(self.holds_on_x86(at(3)))),
            "t2MOVCCr" => {
                at(1 + usize::from([self.zero, !self.zero, !self.carry, self.carry][at(3) as usize]))
            }
            "CMP64rr" | "t2CMPrr" => return (self.carry, self.zero) = (at(0) < at(1), at(0) == at(1)),
            "MOV64mr" => {
                self.memory.insert(self.cell(inst, 0), at(5) as u64);
                return;
            }
            _ => self.arithmetic(inst, name),
        };
        self.write(inst, value);
    }

    fn arithmetic(&mut self, inst: Inst, name: &str) -> u128 {
        let (_, mask) = self.field(self.function.reg_operand(inst, 0).unwrap().reg, SubReg::NONE);
        let (a, b) =
            (self.read(inst, 1), if name.ends_with("rm") { self.load(inst, 2) } else { self.read(inst, 2) });
        let value = match &name[..3] {
            "ADD" => a + b,
            "ADC" => a + b + u128::from(self.carry),
            "SUB" => a.wrapping_sub(b),
            "AND" => a & b,
            "XOR" => a ^ b,
            "IMU" => a * b,
            "SHL" => a << b,
            _ => panic!("{name} is not modelled"),
        };
        (self.carry, self.zero) = (value > mask, value & mask == 0);
        value
    }
}
