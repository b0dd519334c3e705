//! Runs AVR functions straight from the definitions, with none of the checker's machinery.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use mi_core::desc::Reg;
use mi_core::ir::{AddressBase, Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Access, Bits, Machine, Transfer, Value};
use target_avr::reg;
use target_avr::semantics::{KnownBits, execute};

use crate::Random;

const STEPS: usize = 6000;

/// What the outside sees of a run, in order, and whether it came to an end.
pub struct Trace {
    pub seen: Vec<(&'static str, Vec<Bits>)>,
    pub has_ended: bool,
}

struct Interpreter<'f> {
    function: &'f Function,
    inst: Inst,
    seed: u64,
    state: KnownBits,
    data: BTreeMap<u128, Bits>,
    stack: BTreeMap<u128, Bits>,
    seen: Vec<(&'static str, Vec<Bits>)>,
    transfer: Option<Transfer<Bits>>,
}

fn byte_register(number: u32) -> Reg {
    Reg::from_bits(reg::R0.bits() + number)
}

pub fn trace(function: &Function, seed: u64) -> Trace {
    let mut code = function.all_insts().filter(|&inst| !function.opcode(inst).is_shared());
    let (state, data, stack, seen) = Default::default();
    let Some(inst) = code.next() else { return Trace { seen, has_ended: true } };
    let mut cpu = Interpreter { function, inst, seed, state, data, stack, seen, transfer: None };
    cpu.scramble(0..32);
    cpu.state.set(reg::SP, Bits::new(16, 0xc000));
    let from = |block| {
        std::iter::successors(Some(block), |&it| function.next_block(it))
            .find_map(|it| function.first_inst(it))
    };
    for _ in 0..STEPS {
        let inst = cpu.inst;
        assert!(function.opcode(inst).is_shared() || execute(&mut cpu, function, inst).is_some());
        let mut next =
            function.next_inst(inst).or_else(|| from(function.next_block(function.block_of(inst))?));
        match cpu.transfer.take() {
            Some(Transfer::Jump(block)) => next = from(block),
            Some(Transfer::Branch(taken, block)) if taken.ones() == 1 => next = from(block),
            Some(Transfer::Call(callee)) => {
                cpu.show("call", [callee]);
                cpu.scramble([0].into_iter().chain(18..28).chain(30..32));
            }
            Some(Transfer::Return) => {
                let kept: Vec<Bits> = (1..18)
                    .map(byte_register)
                    .chain([reg::R29R28, reg::SP])
                    .map(|reg| cpu.state.get(reg))
                    .collect();
                cpu.show("return", kept);
                return Trace { seen: cpu.seen, has_ended: true };
            }
            _ => {}
        }
        let Some(next) = next else { return Trace { seen: cpu.seen, has_ended: true } };
        cpu.inst = next;
    }
    Trace { seen: cpu.seen, has_ended: false }
}

impl Interpreter<'_> {
    fn random(&self, key: impl Hash) -> Bits {
        let mut hasher = DefaultHasher::new();
        (self.seed, key).hash(&mut hasher);
        Bits::new(8, Random(hasher.finish()).byte().into())
    }

    fn scramble(&mut self, numbers: impl Iterator<Item = u32>) {
        numbers
            .for_each(|number| self.state.set(byte_register(number), self.random((self.seen.len(), number))));
        (0..7).for_each(|flag| self.state.set_flag(flag, self.random(self.seen.len()).bit(flag)));
        self.state.set(reg::R1, Bits::new(8, 0));
    }

    /// Records the registers that the instruction reads, and the memory that has changed.
    fn show(&mut self, what: &'static str, more: impl IntoIterator<Item = Bits>) {
        let uses = self.function.reg_operands(self.inst).filter(|(_, it)| it.is_use() && it.reg != reg::SP);
        let mut values: Vec<Bits> =
            uses.map(|(_, operand)| self.state.get(operand.reg)).chain(more).collect();
        let changed = self.data.iter().filter(|&(&address, &value)| {
            value != self.random(address) && !(0xb000..0xd000).contains(&address)
        });
        values.extend(changed.map(|(&address, &value)| Bits::new(16, address).concat(value)));
        self.seen.push((what, values));
    }

    fn is_volatile(&self, access: Access) -> bool {
        access == Access::Device || access == Access::Data && self.function.has_ordered_access(self.inst)
    }
}

impl Machine for Interpreter<'_> {
    type Value = Bits;

    fn constant(&mut self, width: u32, bits: u128) -> Bits {
        Bits::new(width, bits)
    }

    fn undefined(&mut self, width: u32) -> Bits {
        Bits::unknown(width)
    }

    fn symbol(&mut self, operand: Operand, width: u32) -> Bits {
        let Operand::Address(address) = operand else { panic!("frames are laid out") };
        let (AddressBase::Global(name) | AddressBase::External(name)) = address.base() else {
            panic!("no tables")
        };
        let page: u128 = self.function.payload_text(name).bytes().map(u128::from).sum();
        Bits::new(
            width,
            (0x2000 + page * 32 + self.random(page).ones() % 16).wrapping_add_signed(address.offset.into()),
        )
    }

    fn uninterpreted(&mut self, _name: &'static str, _inputs: &[Bits], width: u32) -> Bits {
        Bits::unknown(width)
    }

    fn read(&mut self, operand: RegOperand) -> Bits {
        self.state.get(operand.reg)
    }

    fn write(&mut self, operand: RegOperand, value: Bits) {
        self.state.set(operand.reg, value);
    }

    fn flag(&mut self, flag: u32) -> Bits {
        self.state.flag(flag)
    }

    fn set_flag(&mut self, flag: u32, value: Bits) {
        self.state.set_flag(flag, value);
    }

    fn load(&mut self, access: Access, address: Bits, _width: u32) -> Bits {
        if self.is_volatile(access) {
            self.seen.push(("load", vec![address]));
            return self.random(self.seen.len());
        }
        let stored = if access == Access::Stack { &self.stack } else { &self.data };
        stored.get(&address.ones()).copied().unwrap_or_else(|| self.random(address.ones()))
    }

    fn store(&mut self, access: Access, address: Bits, value: Bits) {
        if self.is_volatile(access) {
            self.seen.push(("store", vec![address, value]));
        }
        if access == Access::Stack { &mut self.stack } else { &mut self.data }.insert(address.ones(), value);
    }

    fn event(&mut self, name: &'static str, inputs: &[Bits]) {
        self.seen.push((name, inputs.to_vec()));
    }

    fn transfer(&mut self, transfer: Transfer<Bits>) {
        self.transfer = Some(transfer);
    }
}
