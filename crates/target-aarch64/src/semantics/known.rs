//! The known bits of a value in SSA form, from the definitions of the instructions that make it.

use mi_core::desc::Reg;
use mi_core::ir::{Function, RegOperand};
use mi_core::semantics::{Access, Bits, MAX_WIDTH, Machine, Transfer, Value};

use crate::views::Widen;
use crate::{class, op, sub};

/// How many instructions deep the search goes.
const DEPTH: u32 = 3;

/// What is known of the register, or the part of one, that `read` names.
pub(crate) fn known_bits(function: &Function, read: RegOperand) -> Bits {
    Tracer { function, depth: DEPTH, wanted: Reg::NONE, found: None }.read(read)
}

/// A machine that knows nothing but what the definitions of its registers give away.
struct Tracer<'f> {
    function: &'f Function,
    depth: u32,
    wanted: Reg,
    found: Option<Bits>,
}

impl Tracer<'_> {
    fn trace(&self, reg: Reg) -> Option<Bits> {
        let (function, inst) = (self.function, self.function.unique_def(reg)?);
        let mut inner = Tracer { function, depth: self.depth.checked_sub(1)?, wanted: reg, found: None };
        if function.opcode(inst) != op::SUBREG_TO_REG {
            super::execute(&mut inner, function, inst)?;
            return inner.found;
        }
        // Some users of `SUBREG_TO_REG` do not care about the upper half, so its promise alone is not trusted.
        let Widen { part, index, .. } = Widen::of(function, inst)?;
        let is_cleared = !part.sub.is_some() && !function.opcode(function.unique_def(part.reg)?).is_shared();
        (index == sub::sub_32 && is_cleared).then(|| inner.read(part).zero_extend(64))
    }
}

impl Machine for Tracer<'_> {
    type Value = Bits;

    fn constant(&mut self, width: u32, bits: u128) -> Bits {
        Bits::new(width, bits)
    }

    fn undefined(&mut self, width: u32) -> Bits {
        Bits::unknown(width)
    }

    fn read(&mut self, operand: RegOperand) -> Bits {
        let tables = self.function.tables();
        let class = self.function.class(operand.reg).or_else(|| {
            [class::GPR32all, class::GPR64all]
                .into_iter()
                .find(|&class| tables.class_contains(class, operand.reg))
        });
        let width = class.map_or(MAX_WIDTH, |class| tables.class_bits(class).clamp(1, MAX_WIDTH));
        if tables.is_constant(operand.reg) {
            return Bits::new(width, 0);
        }
        let traced = self.trace(operand.reg).filter(|value| value.width() == width && !operand.is_undef());
        match (traced, operand.sub) {
            (Some(value), sub::sub_32) if width == 64 => value.bits(0, 32),
            (Some(value), index) if !index.is_some() => value,
            (_, index) => Bits::unknown(
                tables.bit_range(index).map_or(width, |part| (part.len() as u32).clamp(1, MAX_WIDTH)),
            ),
        }
    }

    fn write(&mut self, operand: RegOperand, value: Bits) {
        if operand.reg == self.wanted && !operand.sub.is_some() {
            self.found = Some(value);
        }
    }

    fn flag(&mut self, _flag: u32) -> Bits {
        Bits::unknown(1)
    }

    fn set_flag(&mut self, _flag: u32, _value: Bits) {}

    fn load(&mut self, _access: Access, _address: Bits, width: u32) -> Bits {
        Bits::unknown(width)
    }

    fn store(&mut self, _access: Access, _address: Bits, _value: Bits) {}

    fn event(&mut self, _name: &'static str, _inputs: &[Bits]) {}

    fn transfer(&mut self, _transfer: Transfer<Bits>) {}
}
