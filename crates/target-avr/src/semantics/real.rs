//! The instructions that the hardware has.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::ir::{Operand, RegOperand};
use mi_core::semantics::{Access, Machine, Transfer, Value};

use super::cpu::Cpu;
use super::memory::Stepping;
use crate::isa::device::port::EIND;
use crate::isa::flag::{C, H, I, N, S, T, Z};
use crate::isa::{Abi, Regs, register};
use crate::op::*;
use crate::{feature, reg};

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    #[inline]
    pub fn real(&mut self) -> Option<()> {
        let opcode = self.opcode;
        let result = match opcode {
            // LLVM marks both moves of a pair `undef`, since one half may be.
            MOVRdRr
                if let Some(source) = self.register(1).filter(|it| it.is_undef() && it.reg.is_physical()) =>
            {
                self.read(source.reg)
            }
            MOVRdRr | LDIRdK => self.byte(1)?,
            MOVWRdRr => self.word(1)?,
            ADDRdRr | ADCRdRr => self.add(8, opcode == ADCRdRr)?,
            ADIWRdK => self.add(16, false)?,
            SUBRdRr | SUBIRdK | SBCRdRr | SBCIRdK => {
                let inputs = self.cancelling(1, 8)?;
                self.subtract(inputs, matches!(opcode, SBCRdRr | SBCIRdK))
            }
            SBIWRdK => {
                let inputs = (self.word(1)?, self.word(2)?);
                self.subtract(inputs, false)
            }
            CPRdRr | CPIRdK | CPCRdRr => {
                let inputs = self.cancelling(0, 8)?;
                self.subtract(inputs, opcode == CPCRdRr);
                return Some(());
            }
            NEGRd => {
                let value = self.byte(1)?;
                self.subtract((value.like(0), value), false)
            }
            INCRd | DECRd => {
                let value = self.byte(1)?;
                let step = value.like(if opcode == INCRd { 1 } else { 0xff });
                let sum = value.add_with_carry(step, self.bit(false));
                self.set_result_flags(sum.value, sum.overflow);
                sum.value
            }
            ANDRdRr | ANDIRdK | ORRdRr | ORIRdK => {
                let (a, b) = (self.byte(1)?, self.byte(2)?);
                self.logical(if matches!(opcode, ANDRdRr | ANDIRdK) { a & b } else { a | b })
            }
            EORRdRr => {
                let (a, b) = self.cancelling(1, 8)?;
                self.logical(a ^ b)
            }
            COMRd => {
                let value = self.byte(1)?;
                self.machine.set_flag(C, value.constant(1, 1));
                self.logical(!value)
            }
            LSRRd | ASRRd | RORRd => {
                let value = self.byte(1)?;
                let top = match opcode {
                    LSRRd => self.bit(false),
                    ASRRd => value.sign(),
                    _ => self.machine.flag(C),
                };
                self.shift_right(top, value)
            }
            SWAPRd => self.byte(1)?.rotate_right(4),
            BLD => self.byte(1)?.with_bits(self.small(2, 8)?, self.machine.flag(T)),
            _ => return self.real_load().or_else(|| self.real_store()).or_else(|| self.real_control()),
        };
        self.set(0, result)
    }

    fn real_load(&mut self) -> Option<()> {
        let value = match self.opcode {
            LDRdPtr | LDSRdK | LDSRdKTiny => self.load_at(1, 8)?,
            LDDRdPtrQ => self.load_displaced(8)?,
            LDRdPtrPi => self.load_stepping(Stepping::After, 8)?,
            LDRdPtrPd => self.load_stepping(Stepping::Before, 8)?,
            INRdA => self.read_port(self.port(1)?),
            POPRd => self.pop(),
            LPM | ELPM => {
                let pointer = self.read(reg::R31R30);
                let value = self.load_flash(pointer, self.opcode == ELPM);
                self.write(reg::R0, value);
                return Some(());
            }
            LPMRdZ | ELPMRdZ => {
                let pointer = self.word(1)?;
                self.load_flash(pointer, self.opcode == ELPMRdZ)
            }
            LPMRdZPi | ELPMRdZPi => {
                let (pointer, is_extended) = (self.word(1)?, self.opcode == ELPMRdZPi);
                let value = self.load_flash(pointer, is_extended);
                let next = self.advance_flash(pointer, is_extended);
                self.write(reg::R31R30, next);
                self.unless_in_pointer(0, 1, value)
            }
            XCHZRd | LASZRd | LACZRd | LATZRd => {
                let (value, address) = (self.byte(0)?, self.word(1)?);
                let old = self.machine.load(Access::Data, address, 8);
                let new = match self.opcode {
                    XCHZRd => value,
                    LASZRd => old | value,
                    LACZRd => old & !value,
                    _ => old ^ value,
                };
                self.machine.store(Access::Data, address, new);
                old
            }
            _ => return None,
        };
        self.set(0, value)
    }

    fn real_store(&mut self) -> Option<()> {
        match self.opcode {
            STPtrRr | STSKRr | STSKRrTiny => self.store_at(8)?,
            STDPtrQRr => {
                let base = self.word(0)?;
                self.store_displaced(base, 8)?;
            }
            STPtrPiRr => self.store_stepping(Stepping::After, 8)?,
            STPtrPdRr => self.store_stepping(Stepping::Before, 8)?,
            OUTARr => {
                let value = self.byte(1)?;
                self.write_port(self.port(0)?, value);
            }
            SBIAb | CBIAb => {
                let (port, bit) = (self.port(0)?, self.small(1, 8)?);
                let value = self.read_port(port).with_bits(bit, self.bit(self.opcode == SBIAb));
                self.write_port(port, value);
            }
            PUSHRr => {
                // A register that the caller relies on holds a value, although no list says that it is live.
                let is_kept = |it: &RegOperand| {
                    it.is_undef()
                        && it.reg.is_physical()
                        && Abi::of(self.function).preserved.intersects(Regs::of(it.reg))
                };
                let value = match self.register(0).filter(is_kept) {
                    Some(source) => self.read(source.reg),
                    None => self.byte(0)?,
                };
                self.push(value);
            }
            SPM | SPMZPi => {
                let (pointer, data) = (self.read(reg::R31R30), self.read(reg::R1R0));
                self.machine.event("spm", &[pointer, data]);
                if self.opcode == SPMZPi {
                    self.write(reg::R31R30, pointer + pointer.like(2));
                }
            }
            _ => return None,
        }
        Some(())
    }

    /// Flags, products, and whatever has no result operand.
    fn real_control(&mut self) -> Option<()> {
        match self.opcode {
            BST => {
                let bit = self.byte(0)?.bit(self.small(1, 8)?);
                self.machine.set_flag(T, bit);
            }
            BSETs | BCLRs => {
                let (flag, value) = (self.small(0, 8)?, self.bit(self.opcode == BSETs));
                self.machine.set_flag(flag, value);
            }
            MULRdRr | MULSRdRr | MULSURdRr | FMUL | FMULS | FMULSU => self.multiply()?,
            DESK => {
                let block = V::from_lanes(16, |number| self.read(register(number as u8)));
                let inputs = [block, self.byte(0)?, self.machine.flag(H)];
                let result = self.machine.uninterpreted("des", &inputs, 128);
                for number in 0..16 {
                    self.write(register(number as u8), result.lane(8, number));
                }
            }
            NOP => self.machine.event("nop", &[]),
            SLEEP => self.machine.event("sleep", &[]),
            WDR => self.machine.event("wdr", &[]),
            BREAK => self.machine.event("break", &[]),
            _ => {
                let transfer = self.transfer()?;
                self.machine.transfer(transfer);
            }
        }
        Some(())
    }

    fn multiply(&mut self) -> Option<()> {
        let (a, b) = (self.byte(0)?, self.byte(1)?);
        let product = match self.opcode {
            MULRdRr | FMUL => a.zero_extend(16) * b.zero_extend(16),
            MULSRdRr | FMULS => a.sign_extend(16) * b.sign_extend(16),
            _ => a.sign_extend(16) * b.zero_extend(16),
        };
        let result = product.shl(matches!(self.opcode, FMUL | FMULS | FMULSU).into());
        self.machine.set_flag(C, product.sign());
        self.machine.set_flag(Z, result.is_zero());
        self.write(reg::R1R0, result);
        Some(())
    }

    fn indirect_target(&mut self) -> V {
        let low = self.read(reg::R31R30);
        if matches!(self.opcode, EICALL | EIJMP) { self.control_register(EIND).concat(low) } else { low }
    }

    fn transfer(&mut self) -> Option<Transfer<V>> {
        let opcode = self.opcode;
        let mut branch = |flag: u32, if_set: bool, target: usize| {
            let value = self.machine.flag(flag);
            Some(Transfer::Branch(
                if if_set { value } else { !value },
                self.operands.get(target)?.as_block()?,
            ))
        };
        Some(match opcode {
            BREQk | BRNEk => branch(Z, opcode == BREQk, 0)?,
            BRLOk | BRSHk => branch(C, opcode == BRLOk, 0)?,
            BRLTk | BRGEk => branch(S, opcode == BRLTk, 0)?,
            BRMIk | BRPLk => branch(N, opcode == BRMIk, 0)?,
            BRBSsk | BRBCsk => {
                let value = self.machine.flag(self.small(0, 8)?);
                let taken = if opcode == BRBSsk { value } else { !value };
                Transfer::Branch(taken, self.operands.get(1)?.as_block()?)
            }
            RJMPk | JMPk => match *self.operands.first()? {
                Operand::Block(block) => Transfer::Jump(block),
                Operand::Address(_) => Transfer::TailCall(self.word(0)?),
                _ => return None,
            },
            CPSE => {
                let (a, b) = self.cancelling(0, 8)?;
                Transfer::Skip(a.equals(b))
            }
            SBRSRrB | SBRCRrB | SBISAb | SBICAb => {
                let is_port = matches!(opcode, SBISAb | SBICAb);
                let byte = if is_port { self.read_port(self.port(0)?) } else { self.byte(0)? };
                let bit = byte.bit(self.small(1, 8)?);
                Transfer::Skip(if matches!(opcode, SBRSRrB | SBISAb) { bit } else { !bit })
            }
            CALLk | RCALLk if matches!(self.operands.first()?, Operand::Address(_)) => {
                Transfer::Call(self.word(0)?)
            }
            ICALL | EICALL => Transfer::Call(self.indirect_target()),
            IJMP | EIJMP if self.operands.iter().any(|operand| matches!(operand, Operand::RegMask(_))) => {
                Transfer::TailCall(self.indirect_target())
            }
            RET => Transfer::Return,
            RETI => {
                self.machine.event("reti", &[]);
                // Newer cores leave I alone on the way in and out.
                if !self.has(feature::LOWBYTEFIRST) {
                    let enabled = self.bit(true);
                    self.machine.set_flag(I, enabled);
                }
                Transfer::Return
            }
            _ => return None,
        })
    }
}
