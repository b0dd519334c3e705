//! The arithmetic that selection leaves to the routines of libgcc or of Arm's run-time ABI.
//!
//! Selection moves, merges and drops such calls like the operations that they stand for, so they are no events.

use mi_core::desc::Reg;
use mi_core::ir::{AddressBase, Function, Inst, Operand, RegOperand};
use mi_core::semantics::{Expr, Float, Machine, Value, float, lanes};

use super::Lifter;
use crate::lower::integer_registers;

#[derive(Clone, Copy)]
enum Operation {
    Arithmetic(Float),
    /// With the width of the result.
    Conversion(Float, u32),
    /// Gives a number with the sign of the difference, or this one for a NaN.
    Order(i8),
    /// Gives one if the floats are less, equal, greater or unordered, as these four say.
    Test([bool; 4]),
    Product,
    Shift(&'static str),
    Division {
        is_signed: bool,
        gives_quotient: bool,
        gives_remainder: bool,
    },
}

/// What a routine does, to inputs of some width.
#[derive(Clone, Copy)]
pub struct Routine(Operation, u32);

/// libgcc's names for types, the letters that Arm has for them, and their widths.
const FLOATS: [(&str, &str, u32); 2] = [("sf", "f", 32), ("df", "d", 64)];
const INTEGERS: [(&str, &str, u32); 4] = [("qi", "b", 8), ("hi", "s", 16), ("si", "i", 32), ("di", "l", 64)];

/// Each routine under its names in libgcc and on Arm, without `__` and `__aeabi_`.
fn routines() -> Vec<(String, String, Routine)> {
    use Float::{FromSigned, FromUnsigned, ToSigned, ToUnsigned};
    use Operation::*;
    let mut all = Vec::new();
    let mut add = |gnu: String, arm: String, operation: Operation, width: u32| {
        all.push((gnu, arm, Routine(operation, width)));
    };
    for (mode, letter, width) in FLOATS {
        for (name, operation) in
            [("add", Float::Add), ("sub", Float::Sub), ("mul", Float::Mul), ("div", Float::Div)]
        {
            add(format!("{name}{mode}3"), format!("{letter}{name}"), Arithmetic(operation), width);
        }
        for (name, unordered) in [("eq", 1), ("ne", 1), ("lt", 1), ("le", 1), ("gt", -1), ("ge", -1)] {
            add(format!("{name}{mode}2"), String::new(), Order(unordered), width);
        }
        for name in ["eq", "lt", "le", "gt", "ge"] {
            let outcomes = [name.contains('l'), name.contains('e'), name.contains('g'), false];
            add(String::new(), format!("{letter}cmp{name}"), Test(outcomes), width);
        }
        add(format!("unord{mode}2"), format!("{letter}cmpun"), Test([false, false, false, true]), width);
        for (integer, size, bits) in INTEGERS {
            for (gnu, arm, operation, [from, to]) in [
                (format!("float{integer}{mode}"), format!("{size}2{letter}"), FromSigned, [bits, width]),
                (format!("floatun{integer}{mode}"), format!("u{size}2{letter}"), FromUnsigned, [bits, width]),
                (format!("fix{mode}{integer}"), format!("{letter}2{size}z"), ToSigned, [width, bits]),
                (format!("fixuns{mode}{integer}"), format!("{letter}2u{size}z"), ToUnsigned, [width, bits]),
            ] {
                add(gnu, arm, Conversion(operation, to), from);
            }
        }
    }
    add("extendsfdf2".to_owned(), "f2d".to_owned(), Conversion(Float::Convert, 64), 32);
    add("truncdfsf2".to_owned(), "d2f".to_owned(), Conversion(Float::Convert, 32), 64);
    for (mode, size, width) in INTEGERS {
        add(format!("mul{mode}3"), format!("{size}mul"), Product, width);
        for (sign, is_signed) in [("", true), ("u", false)] {
            let division =
                |gives_quotient, gives_remainder| Division { is_signed, gives_quotient, gives_remainder };
            add(format!("{sign}div{mode}3"), format!("{sign}{size}div"), division(true, false), width);
            add(format!("{sign}mod{mode}3"), String::new(), division(false, true), width);
            add(format!("{sign}divmod{mode}4"), format!("{sign}{size}divmod"), division(true, true), width);
        }
    }
    for name in ["llsl", "llsr", "lasr"] {
        add(String::new(), name.to_owned(), Shift(name), 64);
    }
    all
}

impl Routine {
    /// The routine that the back end calls with `inst`. A call that the IR has is no such thing, whatever its name.
    pub fn called_by(function: &Function, inst: Inst) -> Option<Self> {
        static ROUTINES: std::sync::LazyLock<Vec<(String, String, Routine)>> =
            std::sync::LazyLock::new(routines);
        let name = function.operands(inst).iter().find_map(|operand| match operand {
            Operand::Address(address) if let AddressBase::External(name) = address.base() => {
                function.payload_text(name).strip_prefix("&__").filter(|name| !name.is_empty())
            }
            _ => None,
        })?;
        let on_arm = name.strip_prefix("aeabi_").filter(|name| !name.is_empty());
        ROUTINES.iter().find(|(gnu, arm, _)| gnu == name || on_arm == Some(arm)).map(|row| row.2)
    }

    fn input_widths(self) -> Vec<u32> {
        match self {
            Self(Operation::Conversion(..), width) => vec![width],
            Self(Operation::Shift(_), width) => vec![width, 32],
            Self(_, width) => vec![width; 2],
        }
    }
}

impl<'t> Lifter<'_, 't> {
    /// What `routine` leaves in each register, if it is passed all its inputs in `inst`.
    pub(super) fn routine_results(&mut self, inst: Inst, routine: Routine) -> Option<Vec<(Reg, Expr<'t>)>> {
        let (function, mut inputs) = (self.function, Vec::new());
        for registers in integer_registers(function, &routine.input_widths(), false)? {
            if !registers.iter().all(|&reg| function.reads_reg(inst, reg)) {
                return None;
            }
            inputs.push(lanes::join(registers.into_iter().map(|reg| self.read(RegOperand::read(reg))))?);
        }
        let mut results = self.run_routine(routine, &inputs);
        // On AVR a quotient and a remainder come as one number.
        if self.shared.slots.pointer_bits() == 16 {
            results = vec![lanes::join(results)?];
        }
        let widths: Vec<u32> = results.iter().map(|result| result.width()).collect();
        let mut placed = Vec::new();
        for (registers, result) in integer_registers(function, &widths, true)?.into_iter().zip(results) {
            let pieces = lanes::split(result, result.width() / registers.len() as u32);
            placed.extend(registers.into_iter().zip(pieces));
        }
        Some(placed)
    }

    fn run_routine(&mut self, Routine(operation, width): Routine, inputs: &[Expr<'t>]) -> Vec<Expr<'t>> {
        let (a, b) = (inputs[0], inputs[inputs.len() - 1]);
        let test_width = if self.shared.slots.pointer_bits() == 16 { 8 } else { 32 };
        vec![match operation {
            Operation::Arithmetic(operation) => self.float(operation, inputs, width),
            Operation::Conversion(operation, width) => self.float(operation, inputs, width),
            Operation::Order(unordered) => {
                let order = float::compare(a, b);
                let is_negative =
                    if unordered < 0 { order.is_less | order.is_unordered } else { order.is_less };
                is_negative.fill(test_width - 1).concat(!order.is_equal)
            }
            Operation::Test(outcomes) => {
                let float::Comparison { is_less, is_equal, is_greater, is_unordered } = float::compare(a, b);
                let cases = [is_less, is_equal, is_greater, is_unordered].into_iter().zip(outcomes);
                let holds = cases.filter(|case| case.1).fold(a.constant(1, 0), |any, case| any | case.0);
                holds.zero_extend(test_width)
            }
            Operation::Product => a * b,
            Operation::Shift("llsl") => a.shl_by(b.zero_extend(width)),
            Operation::Shift("llsr") => a.lshr_by(b.zero_extend(width)),
            Operation::Shift(_) => a.ashr_by(b.zero_extend(width)),
            Operation::Division { is_signed, gives_quotient, gives_remainder } => {
                let quotient = if is_signed { a.divide_signed_or_zero(b) } else { a.divide_or_zero(b) };
                let results =
                    [gives_quotient.then_some(quotient), gives_remainder.then_some(a - quotient * b)];
                return results.into_iter().flatten().collect();
            }
        }]
    }
}
