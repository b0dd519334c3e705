//! The state that an instruction's definition acts on.

use super::{Float, Value, lanes};
use crate::ir::{Block, Operand, RegOperand};

/// The kind of a memory access. Values of several bytes are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// Data memory. The access is an event if the instruction may be volatile or atomic.
    Data,
    /// Data memory, always as an event: an I/O register.
    Device,
    /// Data memory, never as an event: a control register that the instruction consults on the side.
    Quiet,
    /// The bytes that pushes and pops move, which no other access reaches.
    Stack,
    /// Program memory, which does not change.
    Program,
}

/// A change in the flow of control. It happens once the rest of the instruction is done.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Transfer<V> {
    /// Go to a block.
    Jump(Block),
    /// Go to a block if the condition holds.
    Branch(V, Block),
    /// Go round a hardware loop once more if the condition holds, and only then set its counter.
    Repeat {
        /// Whether to go round.
        condition: V,
        /// The start of the loop.
        target: Block,
        /// The register that counts.
        counter: RegOperand,
        /// Its next value.
        next: V,
    },
    /// Skip the next instruction if the condition holds.
    Skip(V),
    /// Call an address. The instruction's register operands and mask say what is passed and clobbered.
    Call(V),
    /// Call an address, then return.
    TailCall(V),
    /// Leave the function.
    Return,
}

/// Registers, flags, memory and the outside world. Effects happen in the order of the calls.
pub trait Machine {
    /// What it computes with.
    type Value: Value;

    /// The low `width` bits of `bits`.
    fn constant(&mut self, width: u32, bits: u128) -> Self::Value;

    /// A value that nothing may rely on.
    fn undefined(&mut self, width: u32) -> Self::Value;

    /// The same, where later passes are expected to make it `likely`.
    fn unspecified(&mut self, likely: Self::Value) -> Self::Value {
        self.undefined(likely.width())
    }

    /// The value of an [`Operand::Address`] with its offset, or of an [`Operand::Stack`]. Target flags are
    /// the definition's to interpret: a symbol with other flags is another symbol.
    ///
    /// By default nothing is known of it.
    fn symbol(&mut self, _operand: Operand, width: u32) -> Self::Value {
        self.undefined(width)
    }

    /// Some function of `inputs`, of which only the name is known. By default nothing is known of its value.
    fn uninterpreted(&mut self, _name: &'static str, _inputs: &[Self::Value], width: u32) -> Self::Value {
        self.undefined(width)
    }

    /// Floating-point arithmetic with a result of `width` bits. By default nothing is known of that.
    fn float(&mut self, _operation: Float, _inputs: &[Self::Value], width: u32) -> Self::Value {
        self.undefined(width)
    }

    /// The lesser of two values without signs. With their `xor`, it identifies a pair whatever its order.
    fn lesser(&mut self, a: Self::Value, b: Self::Value) -> Self::Value {
        a.is_below(b).select(a, b)
    }

    /// The value of a register or of its part, as wide as that is. A constant register reads as zero.
    fn read(&mut self, operand: RegOperand) -> Self::Value;

    /// Sets a register or its part to a value of its width. A constant register ignores it.
    fn write(&mut self, operand: RegOperand, value: Self::Value);

    /// A register of any width, in pieces of [`MAX_WIDTH`](super::MAX_WIDTH) bits, lowest first.
    fn read_wide(&mut self, operand: RegOperand) -> Vec<Self::Value> {
        vec![self.read(operand)]
    }

    /// Sets a register from such pieces. By default only the first counts.
    fn write_wide(&mut self, operand: RegOperand, pieces: &[Self::Value]) {
        self.write(operand, pieces[0]);
    }

    /// A counter of 32 bits that the CPU does not have, and that definitions keep for the sake of proofs.
    fn ghost(&mut self) -> Self::Value {
        self.undefined(32)
    }

    /// Sets that counter.
    fn set_ghost(&mut self, _value: Self::Value) {}

    /// States what holds of that counter in every run, by the way that it is kept.
    fn invariant(&mut self, _condition: Self::Value) {}

    /// A flag, by its position in [`Convention::flags`](super::Convention::flags).
    fn flag(&mut self, flag: u32) -> Self::Value;

    /// Sets a flag.
    fn set_flag(&mut self, flag: u32, value: Self::Value);

    /// Reads `width` bits, a whole number of bytes.
    fn load(&mut self, access: Access, address: Self::Value, width: u32) -> Self::Value;

    /// Writes a whole number of bytes.
    fn store(&mut self, access: Access, address: Self::Value, value: Self::Value);

    /// Reads a byte of data for each bit of `mask` that is set. The others are zero, and cannot fault.
    fn load_masked(&mut self, address: Self::Value, mask: Self::Value) -> Self::Value {
        let all = self.load(Access::Quiet, address, 8 * mask.width());
        lanes::blend(mask, all, all.like(0))
    }

    /// Writes the bytes of `value` whose bits are set in `mask`.
    fn store_masked(&mut self, address: Self::Value, mask: Self::Value, value: Self::Value) {
        let old = self.load(Access::Quiet, address, value.width());
        self.store(Access::Quiet, address, lanes::blend(mask, value, old));
    }

    /// Does something that the outside world sees, in order with all other events.
    fn event(&mut self, name: &'static str, inputs: &[Self::Value]);

    /// Notes that whoever made the instruction has promised `condition`. A run that breaks it shows nothing.
    fn assume(&mut self, _condition: Self::Value) {}

    /// Changes the flow of control.
    fn transfer(&mut self, transfer: Transfer<Self::Value>);
}
