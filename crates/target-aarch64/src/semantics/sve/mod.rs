//! SVE. Names have the operation, the kinds of operands and the size of lanes, as in `ADD_ZPmZ_S`.
//!
//! A vector is a list of granules of 128 bits, and a predicate has a bit for each byte of a vector. Where the function
//! is [taken at one length](Function::vector_scale), those are all the granules. Otherwise there are two: the one that
//! NEON shares, and one that stands for any other. Then only what stays within granules has a definition.

mod arithmetic;
mod frame;
mod memory;
mod permutations;
mod predicates;

use mi_core::desc::Reg;
use mi_core::ir::{Function, Operand};
use mi_core::semantics::{MAX_WIDTH, Machine, Value, lanes};

pub(super) use self::frame::{at_scale, is_scalable};
use super::cpu::{Cpu, registers};
use crate::{class, reg};

/// The bits of a predicate for one granule.
const GRANULE_BYTES: u32 = 16;

/// An opcode's name, cut at its first two underscores.
#[derive(Clone, Copy)]
struct Name {
    whole: &'static str,
    operation: &'static str,
    form: &'static str,
    /// The size of lanes, and any variant.
    rest: &'static str,
}

impl Name {
    fn of(whole: &'static str) -> Self {
        let mut parts = whole.splitn(3, '_');
        let [operation, form, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
        Self { whole, operation, form, rest }
    }

    fn size(self) -> &'static str {
        self.rest.split('_').next().unwrap_or_default()
    }

    /// The bits of a lane. Those of a conversion such as `StoD` hold the wider type.
    fn width(self) -> Option<u32> {
        let (from, to) = self.size().split_once("to").unwrap_or((self.size(), self.size()));
        Some(width_of(from)?.max(width_of(to)?))
    }
}

fn width_of(letter: &str) -> Option<u32> {
    match letter {
        "B" => Some(8),
        "H" => Some(16),
        "S" | "W" => Some(32),
        "D" => Some(64),
        _ => None,
    }
}

fn granules(function: &Function) -> u32 {
    function.vector_scale().unwrap_or(2)
}

/// The widths of the predicates, and of the parts of vectors that lie above NEON's.
pub(super) fn register_widths(function: &Function) -> Vec<(Reg, u32)> {
    let tops = registers(reg::Q0_HI, reg::Q31_HI).map(|top| (top, MAX_WIDTH * (granules(function) - 1)));
    let predicates = registers(reg::PN0, reg::PN15).map(|bits| (bits, GRANULE_BYTES * granules(function)));
    tops.chain(predicates).collect()
}

pub(super) fn execute<V: Value, M: Machine<Value = V> + ?Sized>(
    cpu: &mut Cpu<'_, M>,
    name: &'static str,
    operands: &[Operand],
) -> Option<()> {
    let name = Name::of(name);
    memory::execute(cpu, name, operands)
        .or_else(|| predicates::execute(cpu, name, operands))
        .or_else(|| permutations::execute(cpu, name, operands))
        .or_else(|| arithmetic::execute(cpu, name, operands))
}

impl<V: Value, M: Machine<Value = V> + ?Sized> Cpu<'_, M> {
    /// How many lanes of `width` bits the granules have.
    fn lane_count(&self, width: u32) -> u32 {
        granules(self.function) * MAX_WIDTH / width
    }

    /// The same, where it matters that those are all.
    fn exact_lane_count(&self, width: u32) -> Option<u32> {
        Some(self.function.vector_scale()? * MAX_WIDTH / width)
    }

    fn is_predicate(&self, operand: Operand) -> bool {
        let (tables, reg) = (self.function.tables(), operand.reg_or_none());
        let member = match reg.is_virtual() {
            true => self.function.class(reg).and_then(|class| tables.members(class).next()),
            false => Some(reg),
        };
        member.is_some_and(|member| tables.class_contains(class::PPRorPNR, member))
    }

    fn predicate(&mut self, operand: Operand) -> Option<V> {
        self.get(operand, self.lane_count(8))
    }

    /// A bit for each lane of `width` bits.
    fn active(&mut self, predicate: Operand, width: u32) -> Option<Vec<V>> {
        Some(lanes::split(self.predicate(predicate)?, width / 8).map(|bits| bits.bit(0)).collect())
    }

    fn vector(&mut self, operand: Operand, width: u32) -> Option<Vec<V>> {
        let granules = self.machine.read_wide(operand.as_reg()?);
        let all: Vec<V> = granules.iter().flat_map(|&granule| lanes::split(granule, width)).collect();
        (all.len() as u32 == self.lane_count(width)).then_some(all)
    }

    fn set_vector(&mut self, result: Operand, all: &[V]) -> Option<()> {
        let per_granule = (MAX_WIDTH / all.first()?.width()) as usize;
        let granules: Vec<V> = all.chunks(per_granule).filter_map(|it| lanes::join(it.to_vec())).collect();
        self.machine.write_wide(result.as_reg()?, &granules);
        Some(())
    }

    /// A vector that has `value` in its first lane, and zeros in the others.
    fn set_first_lane(&mut self, result: Operand, value: V) -> Option<()> {
        let mut all = vec![value.like(0); self.lane_count(value.width()) as usize];
        all[0] = value;
        self.set_vector(result, &all)
    }
}
