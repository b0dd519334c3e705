//! The intrinsics of AArch64's NEON. Most stand for the instruction of their name.

use super::intrinsics::Intrinsic;
use super::native::names;
use super::syntax::Type;
use super::{Lowerer, Result, Value};

/// The intrinsics that work lane by lane or on neighbours, with the operands of their instruction.
#[rustfmt::skip]
const PLAIN: &[&str] = &[
    "addp", "fabd", "faddp", "fmax", "fmaxnm", "fmin", "fminnm", "frecpe", "frecps", "frsqrte", "frsqrts", "sabd", "shadd",
    "shsub", "smax", "smaxp", "smin", "sminp", "sqabs", "sqadd", "sqdmulh", "sqneg", "sqrdmulh", "sqsub", "sqxtn",
    "sqxtun", "srhadd", "sshl", "uabd", "uhadd", "uhsub", "umax", "umaxp", "umin", "uminp", "uqadd", "uqsub", "uqxtn",
    "urhadd", "ushl",
];

/// What LLVM's opcodes call a vector, as in `v4i32`.
fn arrangement(kind: &Type) -> Option<String> {
    match kind {
        Type::Vector(count, lane) if let Type::Integer(width) = **lane => Some(format!("v{count}i{width}")),
        Type::Vector(count, lane) if let Type::Float(width) = **lane => Some(format!("v{count}f{width}")),
        _ => None,
    }
}

impl Lowerer<'_> {
    /// `name` comes after `llvm.aarch64.neon.`.
    pub(super) fn neon_intrinsic(&mut self, name: &str, call: &Intrinsic<'_>) -> Result<Value> {
        match (name, call.inputs().as_slice()) {
            ("uaddlv" | "saddlv", &[lanes]) => {
                let (extension, width) =
                    (if name == "uaddlv" { "G_ZEXT" } else { "G_SEXT" }, 2 * lanes[0].width);
                let wide: Value = lanes.iter().map(|&lane| self.out.resize(extension, lane, width)).collect();
                let sum = wide[1..].iter().fold(wide[0], |sum, &lane| self.out.apply("G_ADD", &[sum, lane]));
                Ok(vec![self.out.resize(extension, sum, self.abi.layout.width(call.result))])
            }
            ("ld2" | "ld3" | "ld4", &[&[address]]) => self.load_interleaved(address, call.result),
            ("st2" | "st3" | "st4", &[ref vectors @ .., &[address]]) => {
                self.store_interleaved(address, vectors);
                Ok(Value::new())
            }
            _ => self.neon_instruction(name, call),
        }
    }

    fn neon_instruction(&mut self, name: &str, call: &Intrinsic<'_>) -> Result<Value> {
        let kinds = call.arguments.iter().map(|argument| &argument.kind).chain([call.result]);
        let shapes: Vec<String> =
            kinds.map(arrangement).collect::<Option<_>>().ok_or_else(|| call.undefined())?;
        let (operation, result) = (name.to_uppercase(), &shapes[shapes.len() - 1]);
        let mut inputs: Value = call.inputs().into_iter().map(|lanes| self.out.joined(lanes)).collect();
        let opcode = match name {
            "smull" | "umull" => format!("{operation}{}_{result}", shapes[0]),
            "tbl1" => format!("TBL{result}One"),
            "tbl2" | "tbl3" | "tbl4" => {
                let tables: Value = inputs.drain(..inputs.len() - 1).collect();
                inputs.insert(0, self.tuple(&"q".repeat(tables.len()), "qsub", &tables));
                format!("TBL{result}{}", ["Two", "Three", "Four"][tables.len().clamp(2, 4) - 2])
            }
            _ if PLAIN.contains(&name) => format!("{operation}{result}"),
            _ => return Err(call.undefined()),
        };
        let bits = self.abi.layout.scalars(call.result)?.iter().sum();
        let whole = self.native(&opcode, &[bits], &names(&inputs), None)?;
        Ok(self.out.regroup(&whole, self.abi.layout.width(call.result)))
    }
}
