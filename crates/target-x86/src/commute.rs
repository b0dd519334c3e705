//! Commuting. The generated table says which operands swap and into what opcode; immediates are adapted here.

use mi_core::desc::Opcode;
use mi_core::ir::{Function, Inst, Operand};
use mi_core::target::OperandList;

use crate::address::{MemoryReference, NO_REGISTER};
use crate::rewrites::COMMUTES;
use crate::rows::find_row;
use crate::{feature, op};

/// What swapping two inputs means for an instruction's immediate.
#[derive(Clone, Copy)]
pub enum Immediate {
    /// There is none, or it stays.
    Unaffected,
    /// It is a function of three inputs, bit by bit.
    TruthTable,
    /// It depends on the opcode.
    Other,
}

/// The immediate of `shufpd` that takes the low half of the first input and the high half of the second.
const SHUFFLE_LOW_HIGH: i64 = 0b10;

/// The last explicit operand, with its index, if it is a number.
fn immediate(function: &Function, inst: Inst) -> Option<(usize, i64)> {
    let operands = function.explicit_operands(inst);
    Some((operands.len().checked_sub(1)?, operands.last()?.as_imm()?))
}

/// Whether `opcode` compares floats by a `test` that is symmetric: equal, unordered or their opposites.
pub fn is_symmetric_compare(opcode: Opcode, test: Option<i64>) -> bool {
    matches!(opcode, op::CMPSSrri | op::CMPSDrri | op::CMPPSrri | op::CMPPDrri)
        && test.is_some_and(|test| matches!(test & 3, 0 | 3))
}

pub fn operands(function: &Function, inst: Inst) -> OperandList {
    let value = immediate(function, inst).map(|(_, value)| value);
    let commutes = match function.opcode(inst) {
        opcode @ (op::CMPSSrri | op::CMPSDrri | op::CMPPSrri | op::CMPPDrri) => {
            is_symmetric_compare(opcode, value)
        }
        op::SHUFPDrri => value == Some(SHUFFLE_LOW_HIGH),
        op::MOVSSrr => function.subtarget().has(feature::SSE4_1),
        _ => true,
    };
    let mask =
        find_row(COMMUTES, function.opcode(inst), |row| row.0).filter(|_| commutes).map_or(0, |row| row.1);
    (0..u8::BITS as usize).filter(|index| mask >> index & 1 != 0).collect()
}

/// Adapts `inst` to a swap of its first commutable operand with the one at `other`.
pub fn prepare(function: &mut Function, inst: Inst, other: usize) -> Option<()> {
    let opcode = function.opcode(inst);
    let &(_, _, swapped, kind) = find_row(COMMUTES, opcode, |row| row.0)?;
    let operands = operands(function, inst);
    let partner = operands.iter().skip(1).position(|&index| index == other)?;
    let mut new_opcode = Opcode::new(swapped[partner]);
    match (opcode, kind) {
        (_, Immediate::Unaffected) => {}
        // A move into the low lane is a blend, or a shuffle, of the same inputs in the other order.
        (op::MOVSSrr, _) => function.push_operand(inst, 0b1110),
        (op::MOVSDrr, _) => {
            new_opcode =
                if function.subtarget().has(feature::SSE4_1) { op::BLENDPDrri } else { op::SHUFPDrri };
            function.push_operand(inst, SHUFFLE_LOW_HIGH);
        }
        (op::SHUFPDrri, _) => function.remove_operand(inst, immediate(function, inst)?.0),
        (_, Immediate::TruthTable) => {
            let (index, table) = immediate(function, inst)?;
            function.set_operand(inst, index, swap_in_truth_table(table, partner + 1));
        }
        (_, Immediate::Other) => {
            let (index, value) = immediate(function, inst)?;
            function.set_operand(inst, index, swapped_immediate(opcode, value)?);
        }
    }
    function.set_opcode(inst, new_opcode);
    Some(())
}

fn swapped_immediate(opcode: Opcode, value: i64) -> Option<i64> {
    // Shifting in from the other side. A count of 0 has no counterpart, since counts wrap.
    let complement = |bits: i64| (1..bits).contains(&value).then(|| bits - value);
    match opcode {
        op::CMPSSrri | op::CMPSDrri | op::CMPPSrri | op::CMPPDrri => Some(value),
        op::CMOV16rr | op::CMOV32rr | op::CMOV64rr => Some(value ^ 1),
        op::SHLD16rri8 | op::SHRD16rri8 => complement(16),
        op::SHLD32rri8 | op::SHRD32rri8 => complement(32),
        op::SHLD64rri8 | op::SHRD64rri8 => complement(64),
        op::BLENDPDrri => Some(!value & 0b11),
        op::BLENDPSrri => Some(!value & 0b1111),
        op::PBLENDWrri => Some((!value as i8).into()),
        op::PCLMULQDQrri => Some((value & 1) << 4 | value >> 4 & 1),
        op::INSERTPSrri => {
            // If a lane keeps its place and just one other is not zeroed, that one can be inserted instead.
            let (from, to, zeroed) = (value >> 6 & 3, value >> 4 & 3, value & 0b1111);
            let kept = !(zeroed | 1 << to) & 0b1111;
            let lane = i64::from(kept.trailing_zeros());
            (from == to && zeroed.count_ones() == 2 && kept.count_ones() == 1)
                .then_some(lane << 6 | lane << 4 | zeroed)
        }
        _ => None,
    }
}

/// The table of `vpternlog` after its first input, which selects the highest bit, swaps with `input`.
fn swap_in_truth_table(table: i64, input: usize) -> i64 {
    let both = 0b100 | 0b100 >> input;
    let swapped_row = |row: i64| if (row & both).count_ones() == 1 { row ^ both } else { row };
    (0..8).map(|row| (table >> swapped_row(row) & 1) << row).sum()
}

/// An `add` should not tie the result of a `lea` that only adds, so that both can become `add`s later.
pub fn preference(function: &Function, inst: Inst) -> Option<bool> {
    let is_plain_sum = |index: usize| {
        let def = function.reg_operand(inst, index).and_then(|input| function.unique_def(input.reg));
        def.filter(|&def| matches!(function.opcode(def), op::LEA32r | op::LEA64r | op::LEA64_32r))
            .filter(|&def| function.block_of(def) == function.block_of(inst))
            .and_then(|def| MemoryReference::at(function, def, 1))
            .is_some_and(|sum| {
                (sum.scale, sum.displacement, sum.segment) == (Operand::Imm(1), Operand::Imm(0), NO_REGISTER)
            })
    };
    match function.opcode(inst) {
        op::ADD32rr | op::ADD64rr if is_plain_sum(1) => Some(true),
        op::ADD32rr | op::ADD64rr if is_plain_sum(2) => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each bit position holds one row of a truth table.
    const INPUTS: [i64; 3] = [0xf0, 0xcc, 0xaa];

    fn ternary_logic(table: i64, [a, b, c]: [i64; 3]) -> i64 {
        (0..8)
            .map(|bit| (table >> ((a >> bit & 1) << 2 | (b >> bit & 1) << 1 | c >> bit & 1) & 1) << bit)
            .sum()
    }

    fn insertps(control: i64, mut first: [i64; 4], second: [i64; 4]) -> [i64; 4] {
        first[(control >> 4 & 3) as usize] = second[(control >> 6 & 3) as usize];
        std::array::from_fn(|lane| if control >> lane & 1 != 0 { 0 } else { first[lane] })
    }

    #[test]
    fn every_swapped_truth_table_computes_the_same() {
        for (table, input) in (0..256).flat_map(|table| [(table, 1), (table, 2)]) {
            let mut swapped = INPUTS;
            swapped.swap(0, input);
            assert_eq!(
                ternary_logic(swap_in_truth_table(table, input), swapped),
                ternary_logic(table, INPUTS)
            );
        }
    }

    #[test]
    fn every_swapped_insertps_computes_the_same() {
        let (a, b) = ([1, 2, 3, 4], [5, 6, 7, 8]);
        let swaps: Vec<_> =
            (0..256).filter_map(|old| Some((old, swapped_immediate(op::INSERTPSrri, old)?))).collect();
        assert_eq!(swaps.len(), 12);
        for (old, new) in swaps {
            assert_eq!(insertps(new, b, a), insertps(old, a, b));
        }
    }

    #[test]
    fn only_like_registers_commute_and_a_tied_one_comes_first() {
        for &(opcode, mask, ..) in COMMUTES {
            let desc = crate::tables::TABLES.desc(Opcode::new(opcode));
            let commuting: Vec<_> = desc
                .operands()
                .enumerate()
                .filter(|&(index, _)| index < 8 && mask >> index & 1 != 0)
                .collect();
            let name = crate::tables::TABLES.opcode_name(Opcode::new(opcode));
            assert!(commuting.iter().all(|(_, operand)| operand.class() == commuting[0].1.class()), "{name}");
            assert!(commuting[1..].iter().all(|(_, operand)| operand.tied_to().is_none()), "{name}");
        }
    }

    #[test]
    fn a_double_shift_by_nothing_does_not_commute() {
        assert_eq!(swapped_immediate(op::SHLD32rri8, 0), None);
        assert_eq!(swapped_immediate(op::SHLD32rri8, 5), Some(27));
    }

    #[test]
    fn every_opcode_with_a_dependent_immediate_has_a_rule() {
        for &(opcode, ..) in COMMUTES.iter().filter(|row| matches!(row.3, Immediate::Other)) {
            let opcode = Opcode::new(opcode);
            let changes_form = matches!(opcode, op::MOVSSrr | op::MOVSDrr | op::SHUFPDrri);
            assert!(
                changes_form || swapped_immediate(opcode, 6).is_some(),
                "{}",
                crate::tables::TABLES.opcode_name(opcode)
            );
        }
    }
}
