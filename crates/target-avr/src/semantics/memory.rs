//! Data memory, I/O, the stack and flash, for bytes and for words.

use mi_core::semantics::{Access, Machine, Value};

use super::cpu::Cpu;
use crate::isa::device::port::{RAMPZ, SPH, SPL, SREG};
use crate::isa::flag;
use crate::{feature, op, reg};

/// When a pointer moves: down before the access, or up after it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stepping {
    Before,
    After,
}

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    /// An atomic access is observed whatever its memory operand says.
    fn access(&self) -> Access {
        if (op::AtomicLoad16..=op::AtomicStore8).contains(&self.opcode) {
            Access::Device
        } else {
            Access::Data
        }
    }

    fn is_volatile(&self) -> bool {
        self.inst.is_some_and(|inst| self.function.has_volatile_access(inst))
    }

    /// Reads a byte or a word. A 16-bit I/O register latches its high byte when the low one is read.
    pub fn load(&mut self, address: V, width: u32) -> V {
        V::from_lanes(width / 8, |byte| self.machine.load(self.access(), offset(address, byte), 8))
    }

    /// Writes a byte or a word.
    pub fn store(&mut self, address: V, value: V) {
        for byte in self.write_order(value.width()) {
            self.machine.store(self.access(), offset(address, byte), value.lane(8, byte));
        }
    }

    /// A 16-bit I/O register changes when its low byte is written, or on newer cores its high byte.
    pub fn write_order(&self, width: u32) -> impl Iterator<Item = u32> + use<V, M> {
        // Nothing sees the order in an atomic store that is not volatile, so it is the one that suits `st Z+`.
        let is_free = self.opcode == op::AtomicStore16 && self.device().is_reduced() && !self.is_volatile();
        let order = if self.device().writes_low_byte_first() || is_free { [0, 1] } else { [1, 0] };
        order.into_iter().filter(move |byte| 8 * byte < width)
    }

    pub fn load_at(&mut self, index: usize, width: u32) -> Option<V> {
        let address = self.word(index)?;
        Some(self.load(address, width))
    }

    pub fn load_displaced(&mut self, width: u32) -> Option<V> {
        let address = self.word(1)? + self.word(2)?;
        Some(self.load(address, width))
    }

    pub fn store_at(&mut self, width: u32) -> Option<()> {
        let (address, value) = (self.word(0)?, self.input(1, width)?);
        self.store(address, value);
        Some(())
    }

    pub fn store_displaced(&mut self, base: V, width: u32) -> Option<()> {
        let (address, value) = (base + self.word(1)?, self.input(2, width)?);
        self.store(address, value);
        Some(())
    }

    pub fn load_stepping(&mut self, step: Stepping, width: u32) -> Option<V> {
        let address = self.step_pointer(2, 1, step, width)?;
        // LLVM selects `LDWRdPtrPd` without its memory operand. Then the order is that of two `ld -X`.
        let value = if self.opcode == op::LDWRdPtrPd && !self.is_volatile() {
            self.load(offset(address, 1), 8).concat(self.load(address, 8))
        } else {
            self.load(address, width)
        };
        Some(self.unless_in_pointer(0, 2, value))
    }

    pub fn store_stepping(&mut self, step: Stepping, width: u32) -> Option<()> {
        let value = self.input(2, width)?;
        let value = if width == 8 { self.unless_in_pointer(2, 1, value) } else { value };
        let address = self.step_pointer(1, 0, step, width)?;
        self.store(address, value);
        Some(())
    }

    /// Moves the pointer operand `input` into `output`, and gives the address to access.
    fn step_pointer(&mut self, input: usize, output: usize, step: Stepping, width: u32) -> Option<V> {
        let pointer = self.word(input)?;
        let size = pointer.like((width / 8).into());
        let moved = if step == Stepping::Before { pointer - size } else { pointer + size };
        self.set(output, moved)?;
        Some(if step == Stepping::Before { moved } else { pointer })
    }

    /// The manual leaves `ld r30, Z+` and its like undefined.
    pub fn unless_in_pointer(&mut self, data: usize, pointer: usize, value: V) -> V {
        let overlaps = self.register(data).zip(self.register(pointer)).is_some_and(|(data, pointer)| {
            data.reg.is_physical() && self.function.tables().overlap(data.reg, pointer.reg)
        });
        if overlaps { self.machine.undefined(value.width()) } else { value }
    }

    fn port_address(&mut self, port: i64) -> V {
        self.machine.constant(16, (self.device().io_base() + port) as u128)
    }

    pub fn read_port(&mut self, port: i64) -> V {
        match port {
            SREG => V::from_lanes(8, |flag| self.machine.flag(flag)),
            SPL => self.read(reg::SPL),
            SPH if self.chip().has_sph() => self.read(reg::SPH),
            _ => {
                let address = self.port_address(port);
                self.machine.load(Access::Device, address, 8)
            }
        }
    }

    /// The write that leaves SP half changed is an event, so that it is seen whether interrupts are on.
    pub fn write_port(&mut self, port: i64, value: V) {
        match port {
            SREG => {
                for flag in 0..8 {
                    self.machine.set_flag(flag, value.bit(flag));
                }
            }
            SPL => {
                if self.guards_stack_pointer() {
                    self.machine.event("a write of SPL", &[]);
                }
                self.write(reg::SPL, value);
            }
            SPH if self.chip().has_sph() => {
                self.machine.event("a write of SPH", &[]);
                self.write(reg::SPH, value);
            }
            _ => {
                let address = self.port_address(port);
                self.machine.store(Access::Device, address, value);
            }
        }
    }

    /// Whether a write of SPL holds off interrupts until SPH is written.
    fn guards_stack_pointer(&self) -> bool {
        self.device().writes_low_byte_first() && self.device().guards_stack_pointer()
    }

    /// Sets SP so that no interrupt sees half of the change.
    pub fn write_stack_pointer(&mut self, value: V) {
        let (low, high) = (value.lane(8, 0), value.lane(8, 1));
        self.write_port(SPL, low);
        if !self.chip().has_wide_stack() {
            return;
        }
        if self.guards_stack_pointer() {
            self.write_port(SPH, high);
        } else {
            self.uninterrupted(|cpu| cpu.write_port(SPH, high));
        }
    }

    pub fn stack_pointer(&mut self) -> V {
        if !self.chip().has_sph() { self.read(reg::SPL).zero_extend(16) } else { self.read(reg::SP) }
    }

    fn move_stack_pointer(&mut self, to: V) {
        if !self.chip().has_sph() { self.write(reg::SPL, to.lane(8, 0)) } else { self.write(reg::SP, to) }
    }

    pub fn push(&mut self, byte: V) {
        let top = self.stack_pointer();
        self.machine.store(Access::Stack, top, byte);
        self.move_stack_pointer(top - top.like(1));
    }

    pub fn pop(&mut self) -> V {
        let top = offset(self.stack_pointer(), 1);
        self.move_stack_pointer(top);
        let top = self.stack_pointer();
        self.machine.load(Access::Stack, top, 8)
    }

    pub fn uninterrupted<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (enabled, disabled) = (self.machine.flag(flag::I), self.bit(false));
        self.machine.set_flag(flag::I, disabled);
        let result = work(self);
        self.machine.set_flag(flag::I, enabled);
        result
    }

    pub fn control_register(&mut self, port: i64) -> V {
        let address = self.port_address(port);
        self.machine.load(Access::Quiet, address, 8)
    }

    pub fn load_flash(&mut self, pointer: V, is_extended: bool) -> V {
        let bank = if is_extended { self.control_register(RAMPZ) } else { pointer.constant(8, 0) };
        self.machine.load(Access::Program, bank.concat(pointer), 8)
    }

    /// The flash pointer after `pointer`. An extended one carries into RAMPZ, on cores that can step it.
    pub fn advance_flash(&mut self, pointer: V, is_extended: bool) -> V {
        let next = pointer.add_with_carry(pointer.like(1), self.bit(false));
        if is_extended && (self.has(feature::ELPMX) || self.opcode == op::ELPMRdZPi) {
            let (bank, address) = (self.control_register(RAMPZ), self.port_address(RAMPZ));
            self.machine.store(Access::Quiet, address, bank + next.carry.zero_extend(8));
        }
        next.value
    }
}

fn offset<V: Value>(address: V, bytes: u32) -> V {
    if bytes == 0 { address } else { address + address.like(bytes.into()) }
}
