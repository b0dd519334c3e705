//! Writes generic instructions on scalars, as the text of MIR.

use std::fmt::{self, Display, Write};

use hashbrown::HashMap;

use super::syntax::Attributes;

/// The flags that generic MIR spells as the IR does.
const FLAGS: [&str; 13] = [
    "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "nuw", "nsw", "exact", "nneg", "disjoint",
    "samesign",
];

/// The generic opcode of that name, after its flags.
pub fn generic(name: &str, flags: &Attributes<'_>) -> String {
    let is_fast = |index: usize| flags.has("fast") && index < 7;
    let kept = FLAGS.iter().enumerate().filter(|&(index, flag)| flags.has(flag) || is_fast(index));
    kept.map(|(_, flag)| format!("{flag} ")).collect::<String>() + "G_" + &name.to_uppercase()
}

/// A virtual register of at most 128 bits.
#[derive(Clone, Copy, PartialEq)]
pub struct Scalar {
    number: u32,
    pub width: u32,
}

impl Display for Scalar {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "%v{}", self.number)
    }
}

#[derive(Default)]
pub struct Emitter {
    pub text: String,
    registers: u32,
    constants: HashMap<u32, i128>,
}

impl Emitter {
    pub fn line(&mut self, line: impl Display) {
        _ = writeln!(self.text, "    {line}");
    }

    pub fn fresh(&mut self, width: u32) -> Scalar {
        self.registers += 1;
        Scalar { number: self.registers, width }
    }

    pub fn assign(&mut self, result: Scalar, rest: impl Display) {
        self.line(format_args!("{result}:_(s{}) = {rest}", result.width));
    }

    /// An instruction with one result, from its opcode on.
    pub fn compute(&mut self, width: u32, rest: impl Display) -> Scalar {
        let result = self.fresh(width);
        self.assign(result, rest);
        result
    }

    /// An instruction whose result is as wide as its last input.
    pub fn apply(&mut self, opcode: &str, inputs: &[Scalar]) -> Scalar {
        let names: Vec<String> = inputs.iter().map(Scalar::to_string).collect();
        self.compute(inputs[inputs.len() - 1].width, format_args!("{opcode} {}", names.join(", ")))
    }

    pub fn constant(&mut self, width: u32, value: i128) -> Scalar {
        let spare = i128::BITS - width;
        let value = value << spare >> spare;
        let result = self.compute(width, format_args!("G_CONSTANT i{width} {value}"));
        self.constants.insert(result.number, value);
        result
    }

    /// The signed value of a constant.
    pub fn value(&self, scalar: Scalar) -> Option<i128> {
        self.constants.get(&scalar.number).copied()
    }

    pub fn undefined(&mut self, width: u32) -> Scalar {
        self.compute(width, "G_IMPLICIT_DEF")
    }

    /// The same with a constant as the second input.
    pub fn apply_to(&mut self, opcode: &str, value: Scalar, constant: i128) -> Scalar {
        let constant = self.constant(value.width, constant);
        self.apply(opcode, &[value, constant])
    }

    /// `value` cut down, or widened by the opcode `extension`.
    pub fn resize(&mut self, extension: &str, value: Scalar, width: u32) -> Scalar {
        if width == value.width {
            return value;
        }
        self.compute(
            width,
            format_args!("{} {value}", if width < value.width { "G_TRUNC" } else { extension }),
        )
    }

    pub fn compare(&mut self, predicate: &str, a: Scalar, b: Scalar) -> Scalar {
        self.compute(1, format_args!("G_ICMP intpred({predicate}), {a}, {b}"))
    }

    pub fn compare_to(&mut self, predicate: &str, value: Scalar, constant: i128) -> Scalar {
        let constant = self.constant(value.width, constant);
        self.compare(predicate, value, constant)
    }

    pub fn select(&mut self, condition: Scalar, yes: Scalar, no: Scalar) -> Scalar {
        self.apply("G_SELECT", &[condition, yes, no])
    }

    /// A run in which `condition` fails has poison or undefined behaviour, and so shows nothing.
    pub fn assume(&mut self, condition: Scalar) {
        self.line(format_args!("G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.assume), {condition}"));
    }

    /// It is undefined behaviour unless `held`, which has just been received or loaded, is `value`. Proofs may count on that.
    pub fn promise_equal(&mut self, held: Scalar, value: Scalar) {
        self.line(format_args!("G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.assume), {held}, {value}"));
    }

    pub fn extract(&mut self, value: Scalar, low: u32, width: u32) -> Scalar {
        if width == value.width {
            value
        } else {
            self.compute(width, format_args!("G_EXTRACT {value}, {low}"))
        }
    }

    /// The same bits in one scalar.
    pub fn joined(&mut self, scalars: &[Scalar]) -> Scalar {
        self.regroup(scalars, scalars.iter().map(|scalar| scalar.width).sum())[0]
    }

    /// The same bits in scalars of `width` bits, lowest first. The last may be narrower.
    pub fn regroup(&mut self, scalars: &[Scalar], width: u32) -> Vec<Scalar> {
        let common =
            scalars.iter().fold(width, |common, scalar| greatest_common_divisor(common, scalar.width));
        let mut pieces = Vec::new();
        for &scalar in scalars {
            pieces
                .extend((0..scalar.width / common).map(|index| self.extract(scalar, index * common, common)));
        }
        let merge = |group: &[Scalar]| {
            let names: Vec<String> = group.iter().map(Scalar::to_string).collect();
            match group {
                &[only] => only,
                _ => self.compute(
                    common * group.len() as u32,
                    format_args!("G_MERGE_VALUES {}", names.join(", ")),
                ),
            }
        };
        pieces.chunks((width / common) as usize).map(merge).collect()
    }
}

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
