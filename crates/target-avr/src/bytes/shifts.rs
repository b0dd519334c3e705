//! LLVM's shifts by several bits, as steps.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use mi_core::desc::Opcode;

use super::builder::Builder;
use super::graph::{Op, Value, Word};
use crate::op::*;

const ZERO: Value = Value::ZERO;

impl Builder<'_> {
    /// Shifts or rotates a byte, if LLVM has `opcode` with that `amount`.
    pub fn shift_byte(&mut self, opcode: Opcode, a: Value, amount: i64) -> Option<Value> {
        Some(match (opcode, amount) {
            (LSLBNRd, 7) => {
                self.lsr(a);
                self.ror(ZERO)
            }
            (LSRBNRd, 7) => {
                self.lsl(a);
                self.rol(ZERO)
            }
            (ASRBNRd, 7) => self.sign(a),
            (ASRBNRd, 6) => {
                self.consume(Op::StoreBit(6), &[a]);
                let sign = self.sign(a);
                self.modify(Op::LoadBit(0), &[sign])
            }
            (ROLBRdR1 | ROLBRdR17, _) => {
                let doubled = self.lsl(a);
                self.adc(doubled, ZERO)
            }
            (RORBRd, _) => {
                self.consume(Op::StoreBit(0), &[a]);
                let halved = self.lsr(a);
                self.modify(Op::LoadBit(7), &[halved])
            }
            _ => return None,
        })
    }

    /// Shifts a word, if LLVM has `opcode` with that `amount`.
    pub fn shift_word(&mut self, opcode: Opcode, [low, high]: Word, amount: i64) -> Option<Word> {
        let swapped = |[high, low]: Word| [low, high];
        Some(match (opcode, amount) {
            (LSLWRd, _) => [self.lsl(low), self.rol(high)],
            (ROLWRd, _) => [self.rol(low), self.rol(high)],
            (LSRWRd, _) => swapped([self.lsr(high), self.ror(low)]),
            (ASRWRd, _) => swapped([self.asr(high), self.ror(low)]),
            (RORWRd, _) => swapped([self.ror(high), self.ror(low)]),
            (LSLWHiRd, _) => [low, self.lsl(high)],
            (LSRWLoRd, _) => [self.lsr(low), high],
            (ASRWLoRd, _) => [self.asr(low), high],
            (LSLWNRd, 4) => self.shift_nibbles(low, high, 0xf0),
            (LSRWNRd, 4) => swapped(self.shift_nibbles(high, low, 0x0f)),
            (LSLWNRd, 8) => [ZERO, low],
            (LSRWNRd, 8) => [high, ZERO],
            (LSLWNRd, 12) => [ZERO, self.nibble(low, 0xf0)],
            (LSRWNRd, 12) => [self.nibble(high, 0x0f), ZERO],
            (ASRWNRd, 7) => {
                self.lsl(low);
                [self.rol(high), self.borrow()]
            }
            (ASRWNRd, 8) => [high, self.sign(high)],
            (ASRWNRd, 14) => {
                let rest = self.lsl(high);
                let sign = self.borrow();
                self.lsl(rest);
                [self.rol(sign), sign]
            }
            (ASRWNRd, 15) => [self.sign(high); 2],
            _ => return None,
        })
    }

    /// Moves one half of `a` to the other, which `mask` selects.
    fn nibble(&mut self, a: Value, mask: u8) -> Value {
        let swapped = self.swap(a);
        self.andi(swapped, mask)
    }

    /// Shifts two bytes by four bits, so that `giving` hands a nibble to `taking`.
    fn shift_nibbles(&mut self, giving: Value, taking: Value, mask: u8) -> Word {
        let (taking, swapped) = (self.nibble(taking, mask), self.swap(giving));
        let mixed = self.eor(taking, swapped);
        let rest = self.andi(swapped, mask);
        [rest, self.eor(mixed, rest)]
    }
}
