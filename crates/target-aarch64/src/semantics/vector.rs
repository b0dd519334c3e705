//! Moves into, out of and within the vector registers.

use mi_core::desc::Opcode;
use mi_core::ir::Operand;
use mi_core::semantics::{Machine, Value};

use super::cpu::{Cpu, field};
use crate::op;

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    opcode: Opcode,
    operands: &[Operand],
) -> Option<()> {
    let (&result, inputs) = operands.split_first()?;
    let value = match (opcode, inputs) {
        (op::FMOVHr, &[source]) => cpu.get(source, 16)?,
        (op::FMOVHWr, &[source]) => cpu.get(source, 16)?.zero_extend(32),
        (op::FMOVWHr, &[source]) => cpu.get(source, 32)?.bits(0, 16),
        (op::FMOVSr | op::FMOVSWr | op::FMOVWSr, &[source]) => cpu.get(source, 32)?,
        (op::FMOVDr | op::FMOVDXr | op::FMOVXDr, &[source]) => cpu.get(source, 64)?,
        (op::ORRv16i8, &[a, b]) => cpu.get(a, 128)? | cpu.get(b, 128)?,
        (op::ORRv8i8, &[a, b]) => cpu.get(a, 64)? | cpu.get(b, 64)?,
        (op::FMOVH0, []) => cpu.number(16, 0),
        (op::FMOVS0, []) => cpu.number(32, 0),
        (op::FMOVD0, []) => cpu.number(64, 0),
        (op::MOVID, &[bytes]) => cpu.byte_mask(bytes, 64)?,
        (op::MOVIv2d_ns, &[bytes]) => cpu.byte_mask(bytes, 128)?,
        (op::INSvi8gpr | op::INSvi8lane, _) => cpu.insert(8, inputs)?,
        (op::INSvi16gpr | op::INSvi16lane, _) => cpu.insert(16, inputs)?,
        (op::INSvi32gpr | op::INSvi32lane, _) => cpu.insert(32, inputs)?,
        (op::INSvi64gpr | op::INSvi64lane, _) => cpu.insert(64, inputs)?,
        (op::UMOVvi8, &[vector, lane]) | (op::UMOVvi8_idx0, &[vector, lane @ Operand::Imm(0)]) => {
            cpu.lane(8, vector, lane)?.zero_extend(32)
        }
        (op::UMOVvi16, &[vector, lane]) | (op::UMOVvi16_idx0, &[vector, lane @ Operand::Imm(0)]) => {
            cpu.lane(16, vector, lane)?.zero_extend(32)
        }
        (op::SMOVvi8to32, &[vector, lane]) => cpu.lane(8, vector, lane)?.sign_extend(32),
        (op::SMOVvi16to32, &[vector, lane]) => cpu.lane(16, vector, lane)?.sign_extend(32),
        (op::SMOVvi8to64, &[vector, lane]) => cpu.lane(8, vector, lane)?.sign_extend(64),
        (op::SMOVvi16to64, &[vector, lane]) => cpu.lane(16, vector, lane)?.sign_extend(64),
        (op::SMOVvi32to64, &[vector, lane]) => cpu.lane(32, vector, lane)?.sign_extend(64),
        (op::DUPi16, &[vector, lane]) => cpu.lane(16, vector, lane)?,
        (op::UMOVvi32 | op::DUPi32, &[vector, lane]) => cpu.lane(32, vector, lane)?,
        (op::UMOVvi64 | op::DUPi64, &[vector, lane]) => cpu.lane(64, vector, lane)?,
        _ => return None,
    };
    cpu.set(result, value)
}

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    fn lane(&mut self, bits: u32, vector: Operand, lane: Operand) -> Option<V> {
        Some(self.get(vector, 128)?.lane(bits, field(lane, 0..128 / bits)?))
    }

    fn insert(&mut self, bits: u32, inputs: &[Operand]) -> Option<V> {
        let (vector, lane, value) = match *inputs {
            [vector, lane, general] => (vector, lane, self.get(general, bits.max(32))?.bits(0, bits)),
            [vector, lane, source, source_lane] => (vector, lane, self.lane(bits, source, source_lane)?),
            _ => return None,
        };
        Some(self.get(vector, 128)?.with_bits(bits * field(lane, 0..128 / bits)?, value))
    }

    /// Each bit of the immediate fills a byte of every 64-bit lane.
    fn byte_mask(&mut self, bytes: Operand, bits: u32) -> Option<V> {
        let bytes = field(bytes, 0..256)?;
        let mask =
            u128::from_le_bytes(std::array::from_fn(
                |byte| if bytes >> (byte % 8) & 1 == 1 { 0xff } else { 0 },
            ));
        Some(self.machine.constant(bits, mask))
    }
}
