//! libgcc's arithmetic routines that do not follow the calling convention, or that change less than it allows.
//!
//! The registers are those under "Exceptions to the Calling Convention" in GCC's wiki page on avr-gcc.

use mi_core::ir::{AddressBase, Function, Inst, Operand};

use super::calls::symbol_name;
use super::regs::{Byte, Regs, X, pair};
use crate::op;

/// The general product of 32-bit numbers.
pub const MULSI3: &str = "__mulsi3";
/// The lowest byte of the first factor of `__mulsi3`, and of every product.
pub const LEFT: Byte = 22;
/// The lowest byte of the second factor.
pub const RIGHT: Byte = 18;

/// Where a multiplication takes a factor.
#[derive(Clone, Copy, Debug)]
pub struct Factor {
    pub first: Byte,
    pub bytes: u8,
    pub is_signed: bool,
}

/// One routine.
#[derive(Debug)]
pub struct Routine {
    pub name: &'static str,
    /// The general registers that it changes, unless that is all that any call may.
    pub clobbers: Option<Regs>,
    /// Its factors, if it multiplies them to 32 bits. Those routines exist only on cores with `mul`.
    pub factors: Option<[Factor; 2]>,
}

const fn division(name: &'static str, clobbers: Regs) -> Routine {
    Routine { name, clobbers: Some(clobbers), factors: None }
}

/// A product of the word in X, and of so many bytes from [`RIGHT`] up. Each is given with whether it is signed.
const fn widening(name: &'static str, is_signed: bool, (bytes, is_right_signed): (u8, bool)) -> Routine {
    let factors = [
        Factor { first: X, bytes: 2, is_signed },
        Factor { first: RIGHT, bytes, is_signed: is_right_signed },
    ];
    let clobbers = Regs(Regs::range(LEFT..=LEFT + 3).0 | pair(X).only_if(is_signed).0);
    Routine { name, clobbers: Some(clobbers), factors: Some(factors) }
}

static ROUTINES: [Routine; 10] = [
    Routine {
        name: MULSI3,
        clobbers: None,
        factors: Some([
            Factor { first: LEFT, bytes: 4, is_signed: false },
            Factor { first: RIGHT, bytes: 4, is_signed: false },
        ]),
    },
    widening("__umulhisi3", false, (2, false)),
    widening("__usmulhisi3", true, (2, false)),
    widening("__mulhisi3", true, (2, true)),
    widening("__muluhisi3", false, (4, false)),
    widening("__mulshisi3", true, (4, false)),
    division("__udivmodqi4", Regs::range(22..=25)),
    division("__divmodqi4", Regs::range(22..=25)),
    division("__udivmodhi4", Regs::range(21..=27)),
    division("__divmodhi4", Regs::range(21..=27)),
];

/// The routine that `inst` calls or jumps to. A function of the program is none, whatever its name.
pub fn called_by(function: &Function, inst: Inst) -> Option<&'static Routine> {
    let (op::CALLk | op::RCALLk | op::JMPk | op::RJMPk) = function.opcode(inst) else { return None };
    let &Operand::Address(callee) = function.operands(inst).first()? else { return None };
    let name = symbol_name(function, callee).filter(|_| matches!(callee.base(), AddressBase::External(_)))?;
    ROUTINES.iter().find(|routine| routine.name == name)
}

/// The routine for factors of these sizes in bytes, each with whether it is signed.
pub fn multiplication(kinds: [(u8, bool); 2]) -> Option<&'static Routine> {
    let fits = |factors: [Factor; 2]| factors.map(|factor| (factor.bytes, factor.is_signed)) == kinds;
    ROUTINES.iter().find(|routine| routine.factors.is_some_and(fits))
}
