//! LLVM's pseudo-instructions, by what each is for.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::ir::{Function, Inst, Operand};
use mi_core::semantics::{Machine, Value};

use super::cpu::Cpu;
use super::memory::Stepping;
use crate::isa::device::port::RAMPZ;
use crate::isa::flag::{self, C, H, N, S, T, Z};
use crate::op::*;
use crate::reg;

const ARITHMETIC: [u32; 6] = [C, Z, N, flag::V, S, H];

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    pub fn pseudo(&mut self) -> Option<()> {
        self.word_arithmetic()
            .or_else(|| self.single_shift())
            .or_else(|| self.flagless())
            .or_else(|| self.pseudo_load())
            .or_else(|| self.pseudo_store())
            .or_else(|| self.wide_shift())
    }

    /// N, V and S describe the whole word. So does C after a sum or a difference, and Z after a difference.
    fn word_arithmetic(&mut self) -> Option<()> {
        let opcode = self.opcode;
        let (result, undefined): (V, &[u32]) = match opcode {
            ADDWRdRr | ADCWRdRr => (self.add(16, opcode == ADCWRdRr)?, &[Z, H]),
            SUBWRdRr | SBCWRdRr | SUBIWRdK | SBCIWRdK => {
                let (a, b) = self.cancelling(1, 16)?;
                // The AVR has no addition of a constant, so an address here stands for its negation.
                let is_address = opcode == SUBIWRdK && matches!(self.operands[2], Operand::Address(_));
                let inputs = (a, if is_address { -b } else { b });
                (self.subtract(inputs, matches!(opcode, SBCWRdRr | SBCIWRdK)), &[H])
            }
            CPWRdRr | CPCWRdRr => {
                let inputs = self.cancelling(0, 16)?;
                self.subtract(inputs, opcode == CPCWRdRr);
                self.forget(&[H]);
                return Some(());
            }
            ANDWRdRr | ANDIWRdK | ORWRdRr | ORIWRdK | EORWRdRr | COMWRd => {
                let result = match opcode {
                    ANDWRdRr | ANDIWRdK => self.word(1)? & self.word(2)?,
                    ORWRdRr | ORIWRdK => self.word(1)? | self.word(2)?,
                    EORWRdRr => self.cancelling(1, 16).map(|(a, b)| a ^ b)?,
                    _ => !self.word(1)?,
                };
                (self.logical(result), &[C, Z, H])
            }
            _ => return None,
        };
        self.forget(undefined);
        self.set(0, result)
    }

    /// Shifts of a word by one bit, which falls into C.
    fn single_shift(&mut self) -> Option<()> {
        let incoming = match self.opcode {
            LSLWRd | LSRWRd => self.bit(false),
            ASRWRd => self.word(1)?.sign(),
            ROLWRd | RORWRd => self.machine.flag(C),
            _ => return None,
        };
        let value = self.word(1)?;
        let (result, carry) = match self.opcode {
            LSLWRd | ROLWRd => (value.bits(0, 15).concat(incoming), value.sign()),
            _ => (incoming.concat(value.bits(1, 15)), value.bit(0)),
        };
        self.forget(&ARITHMETIC);
        self.machine.set_flag(C, carry);
        self.set(0, result)
    }

    /// Operations that leave no arithmetic flag defined.
    fn flagless(&mut self) -> Option<()> {
        let result = match self.opcode {
            // Its last operand is the zero register; anything else there comes off the high byte.
            NEGWRd => {
                let negated = -self.word(1)?;
                negated.with_bits(8, negated.lane(8, 1) - self.byte(2)?)
            }
            SEXT => self.byte(1)?.sign_extend(16),
            ZEXT => self.byte(1)?.zero_extend(16),
            LSLBNRd => self.byte(1)?.shl(self.small(2, 8)?),
            LSRBNRd => self.byte(1)?.lshr(self.small(2, 8)?),
            ASRBNRd => {
                let count = self.small(2, 8)?;
                self.forget(if count == 7 { &[] } else { &[T] });
                self.byte(1)?.ashr(count)
            }
            LSLWNRd => self.word(1)?.shl(self.small(2, 16)?),
            LSRWNRd => self.word(1)?.lshr(self.small(2, 16)?),
            ASRWNRd => self.word(1)?.ashr(self.small(2, 16)?),
            LSLWHiRd => self.word(1).map(|word| word.with_bits(8, word.lane(8, 1).shl(1)))?,
            LSRWLoRd => self.word(1).map(|word| word.with_bits(0, word.lane(8, 0).lshr(1)))?,
            ASRWLoRd => self.word(1).map(|word| word.with_bits(0, word.lane(8, 0).ashr(1)))?,
            ROLBRdR1 => self.byte(1)?.rotate_right(7) + self.read(reg::R1),
            ROLBRdR17 => self.byte(1)?.rotate_right(7) + self.read(reg::R17),
            RORBRd => {
                self.forget(&[T]);
                self.byte(1)?.rotate_right(1)
            }
            Lsl8 | Lsr8 | Asr8 | Rol8 | Ror8 => self.variable_shift(8)?,
            Lsl16 | Lsr16 | Asr16 | Rol16 | Ror16 => self.variable_shift(16)?,
            FRMIDX => self.word(1)? + self.word(2)?,
            AtomicLoadAdd8 | AtomicLoadSub8 | AtomicLoadAnd8 | AtomicLoadOr8 | AtomicLoadXor8 => {
                self.update(8)?
            }
            AtomicLoadAdd16 | AtomicLoadSub16 | AtomicLoadAnd16 | AtomicLoadOr16 | AtomicLoadXor16 => {
                self.update(16)?
            }
            _ => return None,
        };
        self.forget(&ARITHMETIC);
        self.set(0, result)
    }

    fn variable_shift(&mut self, width: u32) -> Option<V> {
        let (value, count) = (self.input(1, width)?, self.byte(2)?.zero_extend(width));
        let turn = count & count.like((width - 1).into());
        let rest = count.like(width.into()) - turn;
        let result = match self.opcode {
            Lsl8 | Lsl16 => value.shl_by(count),
            Lsr8 | Lsr16 => value.lshr_by(count),
            Asr8 | Asr16 => value.ashr_by(count),
            Rol8 | Rol16 => value.shl_by(turn) | value.lshr_by(rest),
            _ => value.lshr_by(turn) | value.shl_by(rest),
        };
        // The loop that this becomes takes its count for signed.
        Some(count.lane(1, 7).select(self.machine.undefined(width), result))
    }

    /// Shifts of two words, low word first.
    fn wide_shift(&mut self) -> Option<()> {
        let shift: fn(V, u32) -> V = match self.opcode {
            Lsl32 => V::shl,
            Lsr32 => V::lshr,
            Asr32 => V::ashr,
            _ => return None,
        };
        let result = shift(self.word(3)?.concat(self.word(2)?), self.small(4, 32)?);
        self.forget(&ARITHMETIC);
        self.set(0, result.lane(16, 0))?;
        self.set(1, result.lane(16, 1))
    }

    /// Changes memory atomically, and gives the old value.
    fn update(&mut self, width: u32) -> Option<V> {
        let (address, operand) = (self.word(1)?, self.input(2, width)?);
        Some(self.uninterrupted(|cpu| {
            let old = cpu.load(address, width);
            let new = match cpu.opcode {
                AtomicLoadAdd8 | AtomicLoadAdd16 => old + operand,
                AtomicLoadSub8 | AtomicLoadSub16 => old - operand,
                AtomicLoadAnd8 | AtomicLoadAnd16 => old & operand,
                AtomicLoadOr8 | AtomicLoadOr16 => old | operand,
                _ => old ^ operand,
            };
            cpu.store(address, new);
            old
        }))
    }

    /// Whatever fetches a value and keeps the flags.
    fn pseudo_load(&mut self) -> Option<()> {
        let value = match self.opcode {
            LDIWRdK => self.word(1)?,
            CopyZero => self.machine.constant(8, 0),
            Select8 => self.selected()?.select(self.byte(1)?, self.byte(2)?),
            Select16 => self.selected()?.select(self.word(1)?, self.word(2)?),
            LDWRdPtr | LDSWRdK => self.load_at(1, 16)?,
            LDDWRdPtrQ | LDDWRdYQ => self.load_displaced(16)?,
            LDWRdPtrPi => self.load_stepping(Stepping::After, 16)?,
            LDWRdPtrPd => self.load_stepping(Stepping::Before, 16)?,
            AtomicLoad8 => self.uninterrupted(|cpu| cpu.load_at(1, 8))?,
            AtomicLoad16 => self.uninterrupted(|cpu| cpu.load_at(1, 16))?,
            INWRdA => {
                let port = self.port(1)?;
                V::from_lanes(2, |byte| self.read_port(port + i64::from(byte)))
            }
            POPWRd => {
                let high = self.pop();
                high.concat(self.pop())
            }
            SPREAD => self.stack_pointer(),
            LPMBRdZ | ELPMBRdZ | ELPMBRdZPi => self.flash(8)?,
            LPMWRdZ | ELPMWRdZ | LPMWRdZPi | ELPMWRdZPi => self.flash(16)?,
            _ => return None,
        };
        self.set(0, value)
    }

    /// The condition of a select. LLVM numbers them EQ, NE, GE, LT, SH, LO, MI, PL.
    fn selected(&mut self) -> Option<V> {
        let code = self.small(3, 8)?;
        let value = self.machine.flag([Z, S, C, N][code as usize / 2]);
        Some(if matches!(code, 0 | 3 | 5 | 6) { value } else { !value })
    }

    fn flash(&mut self, width: u32) -> Option<V> {
        let is_extended = !matches!(self.opcode, LPMBRdZ | LPMWRdZ | LPMWRdZPi);
        let advances = matches!(self.opcode, LPMWRdZPi | ELPMBRdZPi | ELPMWRdZPi);
        let mut pointer = self.word(1)?;
        if is_extended {
            let bank = self.byte(2)?;
            self.write_port(RAMPZ, bank);
        }
        let value = V::from_lanes(width / 8, |byte| {
            let value = self.load_flash(pointer, is_extended);
            if advances || 8 * (byte + 1) < width {
                pointer = self.advance_flash(pointer, is_extended);
            }
            value
        });
        if is_extended && self.chip().has_rampd() {
            self.write_port(RAMPZ, value.constant(8, 0));
        }
        if !advances {
            let scratch = self.machine.undefined(8);
            self.write(reg::R0, scratch);
            return Some(value);
        }
        self.write(reg::R31R30, pointer);
        Some(self.unless_in_pointer(0, 1, value))
    }

    fn pseudo_store(&mut self) -> Option<()> {
        match self.opcode {
            STWPtrRr | STSWKRr => self.store_at(16)?,
            STDWPtrQRr => {
                let base = self.word(0)?;
                self.store_displaced(base, 16)?;
            }
            // These pass arguments in a frame that was set aside on entry, where Y is the stack pointer.
            STDSPQRr | STDWSPQRr => {
                let base = match self.operands.first()?.reg_or_none() {
                    reg::SP if is_laid_out(self.function, self.inst?) => self.read(reg::R29R28),
                    reg::SP => self.stack_pointer(),
                    // The reduced core has these for any pointer.
                    _ => self.word(0)?,
                };
                self.store_displaced(base, if self.opcode == STDSPQRr { 8 } else { 16 })?;
            }
            STWPtrPiRr => self.store_stepping(Stepping::After, 16)?,
            STWPtrPdRr => self.store_stepping(Stepping::Before, 16)?,
            AtomicStore8 => self.uninterrupted(|cpu| cpu.store_at(8))?,
            AtomicStore16 => self.uninterrupted(|cpu| cpu.store_at(16))?,
            // There is one core, and it runs in order.
            AtomicFence => {}
            OUTWARr => {
                let (port, value) = (self.port(0)?, self.word(1)?);
                for byte in self.write_order(16) {
                    self.write_port(port + i64::from(byte), value.lane(8, byte));
                }
            }
            PUSHWRr => {
                let value = self.word(0)?;
                for byte in 0..2 {
                    self.push(value.lane(8, byte));
                }
            }
            SPWRITE => {
                let value = self.word(1)?;
                self.write_stack_pointer(value);
            }
            _ => return None,
        }
        Some(())
    }
}

/// Whether the frames of calls are part of the frame of `function`, so that no marker opens one for `store`.
fn is_laid_out(function: &Function, store: Inst) -> bool {
    // A select among the arguments leaves the marker in an earlier block.
    let mut insts = function.insts_before(store).chain(function.all_insts());
    // Whatever lays a frame out records that, so only a function that was written by hand is searched to its end.
    function.frame_info("isCalleeSavedInfoValid") == Some(1)
        || !insts.any(|inst| function.opcode(inst) == ADJCALLSTACKDOWN)
}
