//! The conditions that predicate scalar instructions and that vector compares test.

use mi_core::ir::Operand;

/// A condition code, numbered as in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Eq,
    Ne,
    Hs,
    Lo,
    Mi,
    Pl,
    Vs,
    Vc,
    Hi,
    Ls,
    Ge,
    Lt,
    Gt,
    Le,
    Always,
}

impl Condition {
    /// The condition that an operand names.
    pub fn of(operand: Operand) -> Option<Self> {
        use Condition::*;
        let all = [Eq, Ne, Hs, Lo, Mi, Pl, Vs, Vc, Hi, Ls, Ge, Lt, Gt, Le, Always];
        all.get(usize::try_from(operand.as_imm()?).ok()?).copied()
    }

    /// The condition that holds exactly when this one does not.
    pub fn inverse(self) -> Option<Self> {
        Self::of(Operand::Imm(self as i64 ^ 1))
    }

    /// The condition that gives the same answer when two integers are compared the other way round.
    pub fn swapped(self) -> Option<Self> {
        use Condition::*;
        match self {
            Eq | Ne => Some(self),
            Hs => Some(Ls),
            Ls => Some(Hs),
            Lo => Some(Hi),
            Hi => Some(Lo),
            Ge => Some(Le),
            Le => Some(Ge),
            Lt => Some(Gt),
            Gt => Some(Lt),
            Mi | Pl | Vs | Vc | Always => None,
        }
    }
}

impl From<Condition> for Operand {
    fn from(condition: Condition) -> Self {
        Self::Imm(condition as i64)
    }
}

#[cfg(test)]
mod tests {
    use super::Condition::{self, *};

    fn holds(condition: Condition, a: i8, b: i8) -> bool {
        let (unsigned_a, unsigned_b) = (a as u8, b as u8);
        match condition {
            Eq => a == b,
            Ne => a != b,
            Hs => unsigned_a >= unsigned_b,
            Lo => unsigned_a < unsigned_b,
            Hi => unsigned_a > unsigned_b,
            Ls => unsigned_a <= unsigned_b,
            Ge => a >= b,
            Lt => a < b,
            Gt => a > b,
            Le => a <= b,
            _ => unreachable!("{condition:?} compares no integers"),
        }
    }

    #[test]
    fn inverse_and_swapped_agree_with_integer_order() {
        for condition in [Eq, Ne, Hs, Lo, Hi, Ls, Ge, Lt, Gt, Le] {
            for (a, b) in [(0, 0), (1, 2), (2, 1), (-1, 1), (1, -1)] {
                assert_eq!(holds(condition.inverse().unwrap(), a, b), !holds(condition, a, b));
                assert_eq!(holds(condition.swapped().unwrap(), b, a), holds(condition, a, b));
            }
        }
        assert_eq!(Always.inverse(), None);
    }
}
