//! MVE: predicates, and the lanes under them.
//!
//! A predicate has one bit for each byte of a vector, in the low half of its 32-bit register.

use mi_core::desc::Opcode;
use mi_core::semantics::{Expr, Value};

use super::float::{ordered, pick_size};
use super::step::Step;
use crate::condition::Condition;
use crate::op::*;
use crate::vector_predicate::{ALL_LANES, THEN, VectorPredicate};

const BYTES: u32 = 16;
const ALL_BYTES: u128 = 0xffff;

#[derive(Clone, Copy)]
enum Operation {
    /// VCTP.
    Count,
    Compare(Order),
    Add,
    Sub,
    Mul,
    Min(Order),
    Max(Order),
    /// Of the absolute values of floats.
    MinSize,
    MaxSize,
    Dup,
    Neg,
    Abs,
}

/// What the lanes of a compare hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    None,
    Unsigned,
    Signed,
    Float,
}

/// An operation on lanes, with their width.
fn lanewise(opcode: Opcode) -> Option<(Operation, u32)> {
    use Operation::*;
    /// Each row has its opcodes for lanes of 8, 16, 32 and 64 bits, as far as it goes.
    const ROWS: &[(Operation, &[Opcode])] = &[
        (Count, &[MVE_VCTP8, MVE_VCTP16, MVE_VCTP32, MVE_VCTP64]),
        (Compare(Order::None), &[MVE_VCMPi8, MVE_VCMPi16, MVE_VCMPi32]),
        (Compare(Order::None), &[MVE_VCMPi8r, MVE_VCMPi16r, MVE_VCMPi32r]),
        (Compare(Order::Unsigned), &[MVE_VCMPu8, MVE_VCMPu16, MVE_VCMPu32]),
        (Compare(Order::Unsigned), &[MVE_VCMPu8r, MVE_VCMPu16r, MVE_VCMPu32r]),
        (Compare(Order::Signed), &[MVE_VCMPs8, MVE_VCMPs16, MVE_VCMPs32]),
        (Compare(Order::Signed), &[MVE_VCMPs8r, MVE_VCMPs16r, MVE_VCMPs32r]),
        (Add, &[MVE_VADDi8, MVE_VADDi16, MVE_VADDi32]),
        (Add, &[MVE_VADD_qr_i8, MVE_VADD_qr_i16, MVE_VADD_qr_i32]),
        (Sub, &[MVE_VSUBi8, MVE_VSUBi16, MVE_VSUBi32]),
        (Sub, &[MVE_VSUB_qr_i8, MVE_VSUB_qr_i16, MVE_VSUB_qr_i32]),
        (Mul, &[MVE_VMULi8, MVE_VMULi16, MVE_VMULi32]),
        (Mul, &[MVE_VMUL_qr_i8, MVE_VMUL_qr_i16, MVE_VMUL_qr_i32]),
        (Min(Order::Unsigned), &[MVE_VMINu8, MVE_VMINu16, MVE_VMINu32]),
        (Min(Order::Signed), &[MVE_VMINs8, MVE_VMINs16, MVE_VMINs32]),
        (Max(Order::Unsigned), &[MVE_VMAXu8, MVE_VMAXu16, MVE_VMAXu32]),
        (Max(Order::Signed), &[MVE_VMAXs8, MVE_VMAXs16, MVE_VMAXs32]),
        (Dup, &[MVE_VDUP8, MVE_VDUP16, MVE_VDUP32]),
        (Neg, &[MVE_VNEGs8, MVE_VNEGs16, MVE_VNEGs32]),
        (Abs, &[MVE_VABSs8, MVE_VABSs16, MVE_VABSs32]),
    ];
    match opcode {
        MVE_VCMPf16 | MVE_VCMPf16r => Some((Compare(Order::Float), 16)),
        MVE_VCMPf32 | MVE_VCMPf32r => Some((Compare(Order::Float), 32)),
        MVE_VMINNMAf16 => Some((MinSize, 16)),
        MVE_VMINNMAf32 => Some((MinSize, 32)),
        MVE_VMAXNMAf16 => Some((MaxSize, 16)),
        MVE_VMAXNMAf32 => Some((MaxSize, 32)),
        _ => ROWS.iter().find_map(|&(operation, opcodes)| {
            Some((operation, 8 << opcodes.iter().position(|&own| own == opcode)?))
        }),
    }
}

pub(super) fn execute(step: &mut Step, predicate: VectorPredicate) -> Option<()> {
    let value = match step.opcode() {
        // Flipping just these bits makes two VPNOTs give back whatever a COPY put in the register.
        MVE_VPNOT => step.values().map(|[mask]| mask ^ mask.like(ALL_BYTES))?,
        MVE_VPSEL if predicate.code == ALL_LANES => {
            let ([active, inactive], mask) = (step.values()?, step.read(predicate.mask.into())?);
            blend(mask, active, inactive)
        }
        MVE_VAND => step.values().map(|[a, b]| a & b)?,
        MVE_VBIC => step.values().map(|[a, b]| a & !b)?,
        MVE_VORR => step.values().map(|[a, b]| a | b)?,
        MVE_VORN => step.values().map(|[a, b]| a | !b)?,
        MVE_VEOR => step.values().map(|[a, b]| a ^ b)?,
        MVE_VMVN => step.values().map(|[a]| !a)?,
        opcode => lanewise(opcode).and_then(|(operation, width)| on_lanes(step, operation, width))?,
    };
    let value = match predicate.code {
        ALL_LANES => value,
        THEN if value.width() == 8 * BYTES => {
            blend(step.read(predicate.mask.into())?, value, step.previous(0, value.width())?)
        }
        THEN => value & step.read(predicate.mask.into())? & value.like(ALL_BYTES),
        _ => return None,
    };
    step.write([value])
}

fn on_lanes<'b>(step: &mut Step<'_, 'b>, operation: Operation, width: u32) -> Option<Expr<'b>> {
    let count = 8 * BYTES / width;
    let unary = |[a]: [Expr<'b>; 1], apply: fn(Expr<'b>) -> Expr<'b>| {
        Value::from_lanes(count, |index| apply(lane(a, width, index)))
    };
    let binary = |[a, b]: [Expr<'b>; 2], apply: &dyn Fn(Expr<'b>, Expr<'b>) -> Expr<'b>| {
        Value::from_lanes(count, |index| apply(lane(a, width, index), lane(b, width, index)))
    };
    Some(match operation {
        Operation::Count => {
            let [elements] = step.values()?;
            let is_active = |index: u32| elements.like(index.into()).is_below(elements);
            Expr::from_lanes(count, |index| is_active(index).fill(width / 8)).zero_extend(32)
        }
        Operation::Compare(order) => {
            let (test, is_inverted) = test(order, Condition::of(*step.inputs.get(2)?)?)?;
            let mask = binary(step.values()?, &|a, b| test(a, b).fill(width / 8)).zero_extend(32);
            if is_inverted { mask ^ mask.like(ALL_BYTES) } else { mask }
        }
        Operation::Add => binary(step.values()?, &|a, b| a + b),
        Operation::Sub => binary(step.values()?, &|a, b| a - b),
        Operation::Mul => binary(step.values()?, &|a, b| a * b),
        Operation::Min(order) => binary(step.values()?, &|a, b| is_less(order, a, b).select(a, b)),
        Operation::Max(order) => binary(step.values()?, &|a, b| is_less(order, a, b).select(b, a)),
        Operation::MinSize => binary(step.values()?, &|a, b| pick_size(a, b, |a, b| a.is_below(b))),
        Operation::MaxSize => binary(step.values()?, &|a, b| pick_size(a, b, |a, b| b.is_below(a))),
        Operation::Dup => unary(step.values()?, |a| a),
        Operation::Neg => unary(step.values()?, |a| -a),
        Operation::Abs => unary(step.values()?, |a| a.sign().select(-a, a)),
    })
}

/// A lane of a vector. A scalar has its low bits in every lane.
fn lane<V: Value>(value: V, width: u32, index: u32) -> V {
    value.lane(width, if value.width() == 8 * BYTES { index } else { 0 })
}

fn blend<V: Value>(mask: V, active: V, inactive: V) -> V {
    V::from_lanes(BYTES, |byte| mask.bit(byte).select(active.lane(8, byte), inactive.lane(8, byte)))
}

fn is_less<V: Value>(order: Order, a: V, b: V) -> V {
    if order == Order::Signed { a.is_less(b) } else { a.is_below(b) }
}

type Test<V> = fn(V, V) -> V;

/// The test of a compare, and whether its mask is inverted. Opposite conditions share their test.
fn test<V: Value>(order: Order, condition: Condition) -> Option<(Test<V>, bool)> {
    use Condition::*;
    Some(match (order, condition) {
        (Order::None, Eq | Ne) => (V::equals, condition == Ne),
        (Order::Unsigned, Hs) => (V::is_below, true),
        (Order::Unsigned, Hi) => (|a, b| b.is_below(a), false),
        (Order::Signed, Lt | Ge) => (V::is_less, condition == Ge),
        (Order::Signed, Gt | Le) => (|a, b| b.is_less(a), condition == Le),
        (Order::Float, Eq | Ne) => (|a, b| ordered(a, b, V::equals), condition == Ne),
        (Order::Float, Ge | Lt) => (|a, b| ordered(a, b, |a, b| !a.is_less(b)), condition == Lt),
        (Order::Float, Gt | Le) => (|a, b| ordered(a, b, |a, b| b.is_less(a)), condition == Le),
        _ => return None,
    })
}
