//! Instructions that stay as they are, and only get registers: calls, returns and assembly above all.

use mi_core::desc::Reg;
use mi_core::ir::{RegOperand, inline_asm};
use mi_core::pass::Error;
use smallvec::smallvec;

use super::{Bytes, Lowering};
use crate::bytes::graph::{Op, Port, Ports, Value};
use crate::bytes::variables::Variable;
use crate::isa::{Regs, Template, byte, kept_by};
use crate::op::ADJCALLSTACKUP;
use crate::{frame, sub};

impl Lowering<'_, '_> {
    /// Pushes the stack arguments of the call that is being lowered.
    fn push_arguments(&mut self) -> Result<(), Error> {
        let mut following = self.function.insts_after(self.out.origin);
        let end = following.find(|&inst| self.function.opcode(inst) == ADJCALLSTACKUP);
        let count = end.and_then(|end| self.function.operands(end)[0].as_imm()).unwrap_or(0);
        if count > frame::MOST_BYTES {
            return Err(Error::at(self.out.origin, "the arguments of a call take more than 32,767 bytes"));
        }
        for offset in (1..=count).rev() {
            let value = self.variables.read(self.out.graph, self.node, Variable::Argument(offset));
            self.out.consume(Op::Push, &[value]);
        }
        Ok(())
    }

    /// Makes a step of the instruction as it is.
    pub(super) fn keep(&mut self) -> Result<(), Error> {
        let inst = self.out.origin;
        let mut clobbers = Regs::NONE;
        if let Some(kept) = kept_by(self.function, inst) {
            self.push_arguments()?;
            clobbers = self.abi.allocatable - kept;
        }
        let operands: Vec<(usize, RegOperand)> = self.function.reg_operands(inst).collect();
        let (mut inputs, mut outputs) = (Vec::<Port>::with_capacity(2 * operands.len()), Ports::new());
        // By operand: its first port among the inputs.
        let mut sources = vec![None; self.function.operands(inst).len()];
        for &(index, operand) in
            operands.iter().filter(|(_, operand)| operand.is_use() && operand.reg != Reg::NONE)
        {
            let values = self.read(operand);
            let operand = self.satisfy_tie(index, operand);
            sources[index] = Some(inputs.len() as u8);
            for port in self.ports(index, operand, &values)? {
                let is_repeated =
                    port.fixed().is_some() && inputs.iter().any(|earlier| earlier.regs == port.regs);
                if !is_repeated && port.fixed() != Some(self.abi.zero) {
                    inputs.push(port);
                }
            }
        }
        for &(index, operand) in operands.iter().filter(|(_, operand)| operand.is_def()) {
            if operand.reg.is_physical() && operand.is_dead() {
                clobbers |= Regs::of(operand.reg) & (self.abi.allocatable | Regs::PRODUCT);
                continue;
            }
            let values: Bytes = self.variables_of(operand).iter().map(|_| self.out.graph.fresh()).collect();
            let tied = self.function.tied_operand(inst, index).filter(|_| operand.reg.is_virtual());
            let (tie, is_early) = (tied.and_then(|input| sources[input]), operand.is_early_clobber());
            for port in self.ports(index, operand, &values)? {
                outputs.push(Port { tie, is_early, ..port });
            }
            self.write(operand, &values);
        }
        if let Some(text) = Template::of(self.function, inst) {
            self.mark_overwritten(&text, &mut inputs, &sources, clobbers);
        }
        self.out.step(Op::Kept, &inputs, &outputs).clobbers = clobbers;
        Ok(())
    }

    /// Lets the input at `index` name the register of the result that it is tied to, if there is one.
    fn satisfy_tie(&mut self, index: usize, input: RegOperand) -> RegOperand {
        let inst = self.out.origin;
        let result = self
            .function
            .tied_operand(inst, index)
            .and_then(|result| self.function.reg_operand(inst, result));
        let Some(RegOperand { reg, sub, .. }) = result else { return input };
        let tied = RegOperand { reg, sub, ..input };
        self.function.set_operand(inst, index, tied);
        tied
    }

    /// Marks the `inputs` that assembly may change. `sources` has the first of them for each operand.
    ///
    /// That breaks the statement's promise, but is harmless with avr-gcc wherever that has no use for the value.
    fn mark_overwritten(&self, text: &Template, inputs: &mut [Port], sources: &[Option<u8>], clobbers: Regs) {
        let overwritten = text.overwritten();
        let named = (overwritten.registers & self.abi.allocatable) - clobbers;
        for port in inputs.iter_mut() {
            port.is_overwritten = port.regs.bytes().any(|first| port.span(first).intersects(named));
        }
        for (number, group) in inline_asm::groups(self.function.operands(self.out.origin)).enumerate() {
            for index in group.operands().filter(|_| overwritten.has_operand(number)) {
                let Some(&Some(first)) = sources.get(index) else { continue };
                // A physical pair has a port for each byte.
                let physical = Regs::of(self.operand(index).reg_or_none());
                for (position, port) in inputs.iter_mut().enumerate() {
                    port.is_overwritten |= port.fixed_span().intersects(physical)
                        || physical.is_empty() && position == usize::from(first);
                }
            }
        }
    }

    fn ports(&self, index: usize, operand: RegOperand, values: &[Value]) -> Result<Ports, Error> {
        if !operand.reg.is_virtual() {
            let fixed = Regs::of(operand.reg).bytes().zip(values);
            return Ok(fixed.map(|(number, &value)| Port::new(&[value], byte(number))).collect());
        }
        match self.demanded_registers(index, operand) {
            Regs::NONE => Err(Error::at(self.out.origin, "an operand cannot be in a general register")),
            regs => Ok(smallvec![Port { operand: Some(index as u16), ..Port::new(values, regs) }]),
        }
    }

    /// What the instruction demands of a virtual register, whose class may be narrower for others' sake.
    fn demanded_registers(&self, index: usize, operand: RegOperand) -> Regs {
        let inst = self.out.origin;
        let stated = if self.function.is_inline_asm(inst) {
            let groups = inline_asm::groups(self.function.operands(inst));
            let group = groups.clone().find(|group| group.operands().contains(&index));
            group.and_then(|group| {
                group.tied_to().map_or(Some(group), |output| groups.clone().nth(output))?.class()
            })
        } else {
            self.function.desc(inst).operand(index).and_then(|desc| desc.class())
        };
        let whole = self.function.class(operand.reg).map_or(Regs::NONE, Regs::starts_of);
        stated.map_or(whole.shifted_up((operand.sub == sub::sub_hi).into()), Regs::starts_of)
    }
}
