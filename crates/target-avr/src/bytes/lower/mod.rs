//! From machine instructions with virtual registers, in SSA form or not, to a [`Graph`].

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

mod kept;

use hashbrown::HashMap;
use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Operand, Payload, RegOperand, StackSlot};
use mi_core::pass::Error;
use smallvec::{SmallVec, smallvec};

use super::builder::Builder;
use super::graph::{Addressing, DebugValue, Graph, Op, Port, Value, Word};
use super::nodes;
use super::variables::{Sources, Variable, Variables};
use crate::isa::chip::Chip;
use crate::isa::device::{Device, port};
use crate::isa::selector::{HIGH, LOW, NEGATED};
use crate::isa::{Abi, Regs, Z, byte, pair, symbol_name};
use crate::op::*;
use crate::{feature, frame, reg, sub};

/// Loads of this symbol read the function's return address, low byte first.
pub const RETURN_ADDRESS: &str = "mi.return_address";

pub fn lower(function: &mut Function) -> Result<Graph, Error> {
    let mut graph = Graph::default();
    let numbers;
    (graph.nodes, numbers) = nodes::nodes(function);
    let Some(origin) = function.all_insts().next() else { return Ok(graph) };
    let mut lowering = Lowering {
        abi: Abi::of(function),
        variables: Variables::new(function),
        function,
        out: Builder { graph: &mut graph, steps: Vec::new(), origin, order: 0 },
        numbers,
        node: 0,
        high_product: None,
        objects: HashMap::new(),
        described: HashMap::new(),
    };
    lowering.receive_arguments();
    for node in 0..lowering.out.graph.nodes.len() {
        lowering.lower_node(node)?;
    }
    lowering.variables.finish(&mut graph);
    Ok(graph)
}

struct Lowering<'f, 'g> {
    function: &'f mut Function,
    out: Builder<'g>,
    abi: Abi,
    variables: Variables,
    /// By block: its node.
    numbers: Vec<Option<usize>>,
    node: usize,
    /// What the zero register holds between a multiplication and its `clr`.
    high_product: Option<Value>,
    /// The words that are the address of a byte of a stack object.
    objects: HashMap<Word, (StackSlot, i64)>,
    /// The number of each variable of the source.
    described: HashMap<Option<Payload>, usize>,
}

type Bytes = SmallVec<[Value; 2]>;

/// Operands.
impl Lowering<'_, '_> {
    fn device(&self) -> Device<'_> {
        Device(self.function.subtarget())
    }

    fn operand(&self, index: usize) -> Operand {
        self.function.operands(self.out.origin)[index]
    }

    fn number(&self, index: usize) -> i64 {
        self.function.operands(self.out.origin).get(index).and_then(|operand| operand.as_imm()).unwrap_or(0)
    }

    fn variables_of(&self, operand: RegOperand) -> SmallVec<[Variable; 2]> {
        let RegOperand { reg, sub, .. } = operand;
        let Some(class) = reg.is_virtual().then(|| self.function.class(reg)).flatten() else {
            return Regs::of(reg).bytes().map(Variable::Physical).collect();
        };
        if sub.is_some() || self.function.tables().class_bits(class) == 8 {
            smallvec![Variable::Virtual(reg, (sub == sub::sub_hi).into())]
        } else {
            smallvec![Variable::Virtual(reg, 0), Variable::Virtual(reg, 1)]
        }
    }

    fn read(&mut self, operand: RegOperand) -> Bytes {
        let variables = self.variables_of(operand);
        let mut values = Bytes::new();
        for &variable in &variables {
            values.push(match variable {
                _ if operand.is_undef() => Value::UNDEFINED,
                Variable::Physical(number) if number == self.abi.zero => {
                    self.high_product.unwrap_or(Value::ZERO)
                }
                _ => self.variables.read(self.out.graph, self.node, variable),
            });
        }
        values
    }

    fn write(&mut self, operand: RegOperand, values: &[Value]) {
        if let &[low, high] = values {
            self.out.graph.words.push([low, high]);
        }
        for (variable, &value) in self.variables_of(operand).into_iter().zip(values) {
            self.variables.write(self.node, variable, value);
        }
    }

    fn byte(&mut self, index: usize) -> Value {
        match self.operand(index) {
            Operand::Reg(operand) => self.read(operand).first().copied().unwrap_or(Value::UNDEFINED),
            Operand::Address(address) => self.out.graph.intern(address),
            _ => Value::of(self.number(index) as u8),
        }
    }

    fn word(&mut self, index: usize) -> Word {
        // There is no addition of a constant, so an address in a subtraction stands for its negation.
        let sign =
            if [SUBIWRdK, SBCIWRdK].contains(&self.function.opcode(self.out.origin)) { NEGATED } else { 0 };
        match self.operand(index) {
            Operand::Reg(operand) => self.read(operand)[..].try_into().unwrap_or([Value::UNDEFINED; 2]),
            Operand::Address(address) => {
                [LOW, HIGH].map(|half| self.out.graph.intern(address.with_flags(half | sign)))
            }
            _ => (self.number(index) as u16).to_le_bytes().map(Value::of),
        }
    }

    fn set(&mut self, index: usize, values: &[Value]) {
        if let Operand::Reg(operand) = self.operand(index) {
            self.write(operand, values);
        }
    }
}

/// Instructions.
impl Lowering<'_, '_> {
    fn receive_arguments(&mut self) {
        let live_ins = &self.function.block(self.out.graph.nodes[0].block).live_ins;
        let arguments: Regs = live_ins.iter().map(|live_in| Regs::of(live_in.reg)).collect();
        let mut outputs = Vec::new();
        for number in ((arguments & self.abi.registers) - self.abi.reserved()).bytes() {
            let value = self.out.graph.fresh();
            self.variables.write(0, Variable::Physical(number), value);
            outputs.push(Port::new(&[value], byte(number)));
        }
        self.out.step(Op::Entry, &[], &outputs);
    }

    fn lower_node(&mut self, node: usize) -> Result<(), Error> {
        self.node = node;
        let insts: Vec<Inst> = self.function.insts(self.out.graph.nodes[node].block).collect();
        // Copies make no step, and most of the others make two.
        self.out.steps.reserve(insts.len() + insts.len() / 4);
        for (order, inst) in (0..).zip(insts) {
            (self.out.origin, self.out.order) = (inst, order);
            if self.function.is_debug(inst) {
                self.debug_value();
            } else if nodes::branch_target(self.function, inst).is_none() {
                let opcode = self.function.opcode(inst);
                let lowered =
                    self.moves(opcode).or_else(|| self.arithmetic(opcode)).or_else(|| self.memory(opcode));
                if lowered.is_none() && [PHI, REG_SEQUENCE, INSERT_SUBREG].contains(&opcode) {
                    return Err(Error::at(inst, "an input is not a general register of the right width"));
                } else if lowered.is_none() {
                    self.keep()?;
                }
            }
        }
        self.out.graph.nodes[node].steps = std::mem::take(&mut self.out.steps);
        Ok(())
    }

    fn debug_value(&mut self) {
        let Builder { origin: inst, order, .. } = self.out;
        let operands: Vec<(usize, RegOperand)> = self.function.reg_operands(inst).collect();
        let port = |(index, operand): (usize, RegOperand)| {
            let values = self.read(operand);
            (!values.is_empty())
                .then(|| Port { operand: Some(index as u16), ..Port::new(&values, Regs::BYTES) })
        };
        let ports = operands.into_iter().filter_map(port).collect();
        let (graph, count) = (&mut *self.out.graph, self.described.len());
        let name = self.function.operands(inst).iter().find_map(|operand| match *operand {
            Operand::Opaque(name) => Some(name),
            _ => None,
        });
        let variable = *self.described.entry(name).or_insert(count);
        graph.last_described.resize(self.described.len(), 0);
        graph.last_described[variable] = self.node;
        graph.nodes[self.node].debug_values.push(DebugValue { inst, order, variable, ports });
    }

    fn moves(&mut self, opcode: Opcode) -> Option<()> {
        let is_stack_pointer = |operand: Operand| operand.reg_or_none() == reg::SP;
        let result: Bytes = match opcode {
            COPY | SPREAD if is_stack_pointer(self.operand(1)) => {
                let word = self.out.fresh_word();
                self.out.step(Op::ReadStack, &[], &[Port::new(&word, Regs::EVEN)]);
                word.into()
            }
            COPY | SPWRITE if is_stack_pointer(self.operand(0)) => {
                let word = self.word(1);
                self.out.step(Op::WriteStack, &[Port::new(&word, Regs::EVEN)], &[]);
                return Some(());
            }
            COPY | KILL | MOVRdRr | MOVWRdRr => self.read(self.operand(1).as_reg()?),
            PHI => self.phi()?,
            REG_SEQUENCE => self.insert_bytes([Value::UNDEFINED; 2], 1)?.into(),
            INSERT_SUBREG => {
                let word = self.word(1);
                self.insert_bytes(word, 2)?.into()
            }
            IMPLICIT_DEF => [Value::UNDEFINED; 2].into(),
            LDIRdK => smallvec![self.byte(1)],
            LDIWRdK => self.word(1).into(),
            ZEXT => [self.byte(1), Value::ZERO].into(),
            FRMIDX => {
                let Operand::Stack(slot) = self.operand(1) else { return None };
                self.object_address(slot, self.number(2)).into()
            }
            ADJCALLSTACKUP if self.number(0) != 0 => {
                // Pops would leave Z alone, but liveness goes by the operands, which list it.
                self.out.step(Op::Release(self.number(0)), &[], &[]).clobbers = pair(Z);
                return Some(());
            }
            ADJCALLSTACKDOWN | ADJCALLSTACKUP | FAKE_USE | LIFETIME_START | LIFETIME_END => return Some(()),
            _ => return None,
        };
        self.set(0, &result);
        Some(())
    }

    fn phi(&mut self) -> Option<Bytes> {
        let (node, operands) = (&self.out.graph.nodes[self.node], self.function.operands(self.out.origin));
        let width = self.variables_of(operands[0].as_reg()?).len();
        let mut bytes: SmallVec<[Sources; 2]> = smallvec![smallvec![None; node.predecessors.len()]; width];
        for incoming in operands[1..].chunks_exact(2) {
            let (input, from) = (incoming[0].as_reg()?, incoming[1].as_block()?);
            if let Some(from) = self.numbers[from.as_u32() as usize].filter(|_| !input.is_undef())
                && let Ok(position) = node.predecessors.binary_search(&from)
            {
                for (sources, variable) in bytes.iter_mut().zip(self.variables_of(input)) {
                    sources[position] = Some(variable);
                }
            }
        }
        Some(
            bytes
                .into_iter()
                .map(|sources| self.variables.merge(self.out.graph, self.node, sources))
                .collect(),
        )
    }

    /// `word` with the bytes that the operands from `first` on name, each before the half that it goes to.
    fn insert_bytes(&mut self, mut word: Word, first: usize) -> Option<Word> {
        for index in (first..self.function.operands(self.out.origin).len()).step_by(2) {
            let is_high = self.number(index + 1) == sub::sub_hi.index() as i64;
            let [byte] = self.read(self.operand(index).as_reg()?)[..] else { return None };
            word[usize::from(is_high)] = byte;
        }
        Some(word)
    }

    fn object_address(&mut self, slot: StackSlot, offset: i64) -> Word {
        let word = self.out.fresh_word();
        self.out.step(Op::Address(slot, offset), &[], &[Port::new(&word, Regs::EVEN & Regs::UPPER)]);
        self.objects.insert(word, (slot, offset));
        word
    }

    fn arithmetic(&mut self, opcode: Opcode) -> Option<()> {
        match opcode {
            CPRdRr | CPIRdK | CPCRdRr => {
                let inputs = [self.byte(0), self.byte(1)];
                self.out.consume(Op::Compare(if opcode == CPCRdRr { CPCRdRr } else { CPRdRr }), &inputs);
            }
            CPWRdRr | CPCWRdRr => {
                let (a, b) = (self.word(0), self.word(1));
                self.out
                    .consume(Op::Compare(if opcode == CPWRdRr { CPRdRr } else { CPCRdRr }), &[a[0], b[0]]);
                self.out.consume(Op::Compare(CPCRdRr), &[a[1], b[1]]);
            }
            MULRdRr | MULSRdRr | MULSURdRr => {
                let (a, b) = (self.byte(0), self.byte(1));
                let [low, high] = self.out.multiply(opcode, a, b);
                self.variables.write(self.node, Variable::Physical(0), low);
                self.high_product = Some(high);
            }
            EORRdRr if self.operand(0).reg_or_none() == self.device().zero() => self.high_product = None,
            BST => {
                let value = self.byte(0);
                self.out.consume(Op::StoreBit(self.number(1) as u8), &[value]);
            }
            _ => {
                let result = self.byte_result(opcode).map(|value| smallvec![value]);
                let result: Bytes = result.or_else(|| self.word_result(opcode).map(Bytes::from))?;
                self.set(0, &result);
            }
        }
        Some(())
    }

    fn byte_result(&mut self, opcode: Opcode) -> Option<Value> {
        let binary = match opcode {
            SBCRdRr if self.operand(1).reg_or_none() == self.operand(2).reg_or_none() => {
                return Some(self.out.borrow());
            }
            ADDRdRr | ADCRdRr | SUBRdRr | SBCRdRr | ANDRdRr | ORRdRr | EORRdRr => opcode,
            SUBIRdK => SUBRdRr,
            SBCIRdK => SBCRdRr,
            ANDIRdK => ANDRdRr,
            ORIRdK => ORRdRr,
            COMRd | NEGRd | LSRRd | ASRRd | RORRd | SWAPRd | INCRd | DECRd | BLD => {
                let op = if opcode == BLD { Op::LoadBit(self.number(2) as u8) } else { Op::Unary(opcode) };
                let value = self.byte(1);
                return Some(self.out.modify(op, &[value]));
            }
            LSLBNRd | LSRBNRd | ASRBNRd | ROLBRdR1 | ROLBRdR17 | RORBRd => {
                let value = self.byte(1);
                return self.out.shift_byte(opcode, value, self.number(2));
            }
            _ => return None,
        };
        let inputs = [self.byte(1), self.byte(2)];
        Some(self.out.modify(Op::Binary(binary), &inputs))
    }

    fn word_result(&mut self, opcode: Opcode) -> Option<Word> {
        let [first, second] = match opcode {
            ADIWRdK | SBIWRdK | SUBIWRdK if self.leaves_no_flags() && self.operand(2).as_imm().is_some() => {
                let (word, amount) =
                    (self.word(1), if opcode == ADIWRdK { self.number(2) } else { -self.number(2) });
                if let Some(&(slot, offset)) = self.objects.get(&word) {
                    return Some(self.object_address(slot, offset + i64::from(amount as i16)));
                }
                let [low, high] = (-amount as u16).to_le_bytes().map(Value::of);
                return Some([self.out.sub(word[0], low), self.out.sbc(word[1], high)]);
            }
            ADDWRdRr | ADIWRdK => [ADDRdRr, ADCRdRr],
            ADCWRdRr => [ADCRdRr; 2],
            SUBWRdRr | SUBIWRdK | SBIWRdK => [SUBRdRr, SBCRdRr],
            SBCWRdRr | SBCIWRdK => [SBCRdRr; 2],
            ANDWRdRr | ANDIWRdK => [ANDRdRr; 2],
            ORWRdRr | ORIWRdK => [ORRdRr; 2],
            EORWRdRr => [EORRdRr; 2],
            COMWRd => return Some(self.word(1).map(|half| self.out.com(half))),
            NEGWRd => {
                let [low, high] = self.word(1);
                let (high, low) = (self.out.neg(high), self.out.neg(low));
                return Some([low, self.out.sbc(high, Value::ZERO)]);
            }
            SEXT => {
                let value = self.byte(1);
                return Some([value, self.out.sign(value)]);
            }
            LSLWRd | LSRWRd | ASRWRd | ROLWRd | RORWRd | LSLWHiRd | LSRWLoRd | ASRWLoRd | LSLWNRd
            | LSRWNRd | ASRWNRd => {
                let word = self.word(1);
                return self.out.shift_word(opcode, word, self.number(2));
            }
            _ => return None,
        };
        let (a, b) = (self.word(1), self.word(2));
        Some([
            self.out.modify(Op::Binary(first), &[a[0], b[0]]),
            self.out.modify(Op::Binary(second), &[a[1], b[1]]),
        ])
    }

    fn leaves_no_flags(&self) -> bool {
        self.function
            .reg_operands(self.out.origin)
            .all(|(_, operand)| operand.reg != reg::SREG || operand.is_dead())
    }

    fn memory(&mut self, opcode: Opcode) -> Option<()> {
        let is_word = matches!(
            opcode,
            LDWRdPtr | LDDWRdPtrQ | LDDWRdYQ | LDSWRdK | INWRdA | LDWRdPtrPi | LDWRdPtrPd | LPMWRdZ
        ) || matches!(
            opcode,
            STWPtrRr | STDWPtrQRr | STSWKRr | OUTWARr | STWPtrPiRr | STWPtrPdRr | STDWSPQRr
        );
        let halves: &[usize] = match opcode {
            _ if !is_word => &[0],
            LDWRdPtrPd | STWPtrPdRr => &[1, 0],
            // A 16-bit device register latches its high byte.
            STWPtrRr | STDWPtrQRr | STDWSPQRr | STSWKRr | OUTWARr
                if (opcode == OUTWARr || self.function.has_ordered_access(self.out.origin))
                    && !self.device().writes_low_byte_first() =>
            {
                &[1, 0]
            }
            _ => &[0, 1],
        };
        let reads_flash = self.device().0.has(feature::LPMX);
        // The operands that hold the address, the stored value and the moved pointer.
        let (address, stored, moved) = match opcode {
            LDRdPtr | LDWRdPtr | LDDRdPtrQ | LDDWRdPtrQ | LDDWRdYQ => (1, None, None),
            LDSRdK | LDSRdKTiny | LDSWRdK | INRdA | INWRdA => (1, None, None),
            LPMRdZ | LPMWRdZ if reads_flash => (1, None, None),
            LDRdPtrPi | LDWRdPtrPi | LDRdPtrPd | LDWRdPtrPd => (2, None, Some(1)),
            STPtrRr | STWPtrRr | STSKRr | STSKRrTiny | STSWKRr | OUTARr | OUTWARr => (0, Some(1), None),
            STDPtrQRr | STDWPtrQRr | STDSPQRr | STDWSPQRr => (0, Some(2), None),
            STPtrPiRr | STWPtrPiRr | STPtrPdRr | STWPtrPdRr => (1, Some(2), Some(0)),
            _ => return None,
        };
        let mut values = match stored {
            Some(index) if is_word => self.word(index),
            Some(index) => [self.byte(index); 2],
            None => [Value::UNDEFINED; 2],
        };
        // The reduced core has these for any pointer.
        if matches!(opcode, STDSPQRr | STDWSPQRr) && self.operand(0).reg_or_none() == reg::SP {
            for &half in halves {
                self.variables.write(
                    self.node,
                    Variable::Argument(self.number(1) + half as i64),
                    values[half],
                );
            }
            return Some(());
        }
        let is_direct = matches!(opcode, LDSRdK | LDSRdKTiny | LDSWRdK | STSKRr | STSKRrTiny | STSWKRr);
        let is_far = is_direct && !self.addresses_directly(self.operand(address), halves.len() as i64);
        let mut pointer = (is_far || self.operand(address).as_reg().is_some()).then(|| self.word(address));
        for &half in halves {
            let addressing = if is_far {
                Addressing::Pointer(half as i64)
            } else {
                self.addressing(opcode, address, pointer, half as i64)
            };
            let pointer = pointer.as_mut().filter(|_| !matches!(addressing, Addressing::Frame(..)));
            match stored {
                Some(_) => self.out.store(addressing, pointer, values[half]),
                None => values[half] = self.out.load(addressing, pointer),
            }
        }
        if let Some((index, pointer)) = moved.zip(pointer) {
            self.set(index, &pointer);
        }
        if stored.is_none() {
            self.set(0, &values[..halves.len()]);
        }
        Some(())
    }

    /// Whether `lds` and `sts` reach so many `bytes` at `address`.
    fn addresses_directly(&self, address: Operand, bytes: i64) -> bool {
        match address {
            Operand::Imm(first) => {
                (first..first + bytes).all(|number| self.device().addresses_directly(number))
            }
            Operand::Address(address) => {
                let name = symbol_name(self.function, address).unwrap_or_default();
                name == RETURN_ADDRESS || Chip(self.function).addresses_directly(name)
            }
            _ => true,
        }
    }

    /// What an access whose address is in operand `index` does with its byte number `half`.
    fn addressing(&mut self, opcode: Opcode, index: usize, pointer: Option<Word>, half: i64) -> Addressing {
        let offset = half + self.number(index + 1);
        match (opcode, self.operand(index)) {
            (LDRdPtrPi | LDWRdPtrPi | STPtrPiRr | STWPtrPiRr, _) => Addressing::Ascending,
            (LDRdPtrPd | LDWRdPtrPd | STPtrPdRr | STWPtrPdRr, _) => Addressing::Descending,
            (LPMWRdZ, _) if half == 0 => Addressing::FlashAscending,
            (LPMRdZ | LPMWRdZ, _) => Addressing::Flash,
            (INRdA | INWRdA | OUTARr | OUTWARr, _) => match self.number(index) + half {
                address @ ..=port::LAST => Addressing::Io(address),
                beyond => Addressing::Absolute((beyond + self.device().io_base()).into()),
            },
            (_, Operand::Stack(slot)) => Addressing::Frame(slot, offset),
            (_, Operand::Address(address)) if symbol_name(self.function, address) == Some(RETURN_ADDRESS) => {
                Addressing::Frame(frame::return_address(self.function), 1 - address.offset - half)
            }
            (_, Operand::Address(address)) => Addressing::Absolute(address.plus(half).into()),
            (_, Operand::Imm(address)) => Addressing::Absolute((address + half).into()),
            _ => match pointer.and_then(|word| self.objects.get(&word)) {
                Some(&(slot, start)) => Addressing::Frame(slot, start + offset),
                None => Addressing::Pointer(offset),
            },
        }
    }
}
