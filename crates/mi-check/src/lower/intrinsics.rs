//! The common intrinsics, and those of Arm's hardware loops and predicates.

use super::calls::Argument;
use super::emit::{Scalar, generic};
use super::syntax::{Attributes, Type};
use super::{Lowerer, Result, Value};

/// `name` without the types that it is overloaded on.
pub(super) fn without_types(mut name: &str) -> &str {
    let is_type = |word: &str| {
        word.len() > 1
            && word.starts_with(['i', 'f', 'p', 'v'])
            && word.as_bytes()[1].is_ascii_digit()
            && word != "i2v"
            && word != "v2i"
    };
    while let Some((front, _)) = name.rsplit_once('.').filter(|(_, last)| is_type(last)) {
        name = front;
    }
    name
}

impl Lowerer<'_> {
    /// `texts` has the first word of each argument.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        flags: &Attributes<'_>,
        result: &Type,
        arguments: &[Argument<'_>],
        texts: &[&str],
    ) -> Result<Value> {
        let (name, inputs): (_, Vec<&[Scalar]>) =
            (without_types(name), arguments.iter().map(|argument| argument.value.as_slice()).collect());
        let count = self.abi.layout.scalars(result)?.len();
        Ok(match (name, inputs.as_slice()) {
            ("assume", &[&[condition]]) => {
                self.out.assume(condition);
                Value::new()
            }
            ("expect" | "start.loop.iterations" | "arithmetic.fence", &[value, ..]) => value.to_vec(),
            ("loop.decrement.reg", &[&[counter], &[step]]) => vec![self.out.apply("G_SUB", &[counter, step])],
            ("test.start.loop.iterations", &[&[rounds]]) => {
                vec![rounds, self.out.compare_to("ne", rounds, 0)]
            }
            ("masked.load", &[&[address], .., mask, inactive]) => {
                let loaded = self.masked(address, mask, inactive, false)?;
                // The target gives zeros, which is also what an undefined lane may be.
                if matches!(texts.last(), Some(&("poison" | "undef" | "zeroinitializer"))) {
                    self.doubt =
                        self.doubt.or((texts.last() != Some(&"zeroinitializer"))
                            .then_some("an inactive lane is poison"));
                    return Ok(loaded);
                }
                (0..count).map(|lane| self.out.select(mask[lane], loaded[lane], inactive[lane])).collect()
            }
            ("masked.store", &[value, &[address], .., mask]) => self.masked(address, mask, value, true)?,
            ("arm.mve.vctp8" | "arm.mve.vctp16" | "arm.mve.vctp32" | "arm.mve.vctp64", &[&[elements]]) => {
                (0..count as i128).map(|lane| self.out.compare_to("ugt", elements, lane)).collect()
            }
            ("arm.mve.pred.i2v", &[&[bits]]) => {
                self.doubt = Some("a predicate may split a lane");
                (0..count as u32).map(|lane| self.out.extract(bits, lane * 16 / count as u32, 1)).collect()
            }
            ("arm.mve.pred.v2i", &[lanes]) => {
                let bits: Value = lanes.iter().flat_map(|&lane| vec![lane; 16 / lanes.len()]).collect();
                let bits = self.out.regroup(&bits, 16)[0];
                vec![self.out.resize("G_ZEXT", bits, 32)]
            }
            ("aarch64.neon.uaddlv" | "aarch64.neon.saddlv", &[lanes]) => {
                let (extension, width) =
                    (if name.contains("uadd") { "G_ZEXT" } else { "G_SEXT" }, 2 * lanes[0].width);
                let wide: Value = lanes.iter().map(|&lane| self.out.resize(extension, lane, width)).collect();
                let sum = wide[1..].iter().fold(wide[0], |sum, &lane| self.out.apply("G_ADD", &[sum, lane]));
                vec![self.out.resize(extension, sum, self.abi.layout.width(result))]
            }
            ("aarch64.neon.ld2" | "aarch64.neon.ld3" | "aarch64.neon.ld4", &[&[address]]) => {
                self.load_interleaved(address, result)?
            }
            (
                "aarch64.neon.st2" | "aarch64.neon.st3" | "aarch64.neon.st4",
                &[ref vectors @ .., &[address]],
            ) => {
                self.store_interleaved(address, vectors);
                Value::new()
            }
            ("get.active.lane.mask", &[&[base], &[limit]]) => {
                let [base, limit] = [base, limit]
                    .map(|number| self.out.resize("G_ZEXT", number, (number.width + 8).min(128)));
                let is_active = |lane: i128| {
                    let index = self.out.apply_to("G_ADD", base, lane);
                    self.out.compare("ult", index, limit)
                };
                (0..count as i128).map(is_active).collect()
            }
            (_, &[lanes])
                if let Some(
                    operation @ ("add" | "mul" | "and" | "or" | "xor" | "smin" | "smax" | "umin" | "umax"),
                ) = name.strip_prefix("vector.reduce.") =>
            {
                Vec::from_iter(
                    lanes.iter().copied().reduce(|a, b| self.out.apply(&generic(operation, flags), &[a, b])),
                )
            }
            (_, &[&[a], &[b]]) if let Some(operation) = name.strip_suffix(".with.overflow") => {
                self.with_overflow(operation, a, b)
            }
            _ if let Some(operation @ ("add" | "sub" | "mul" | "and" | "eor" | "orr")) =
                name.strip_prefix("arm.mve.").and_then(|rest| rest.strip_suffix(".predicated"))
                && let &[a, b, mask, inactive] = inputs.as_slice()
                && !matches!(result.lane(), Type::Float(_)) =>
            {
                let lane = |lane: usize| {
                    let active = self.out.apply(
                        &generic(&operation.replace("eor", "xor").replace("orr", "or"), flags),
                        &[a[lane], b[lane]],
                    );
                    self.out.select(mask[lane], active, inactive[lane])
                };
                (0..count).map(lane).collect()
            }
            _ if count == 0 || inputs.iter().any(|input| input.is_empty()) => {
                return Err(format!("`llvm.{name}` has no definition"));
            }
            _ => {
                let lane = |lane: usize| {
                    let inputs: Value = inputs.iter().map(|input| input[lane % input.len()]).collect();
                    self.intrinsic_lane(name, flags, result, &inputs, texts)
                };
                (0..count).map(lane).collect::<Result<_>>()?
            }
        })
    }

    fn with_overflow(&mut self, operation: &str, a: Scalar, b: Scalar) -> Value {
        let (extension, opcode) = (
            if operation.starts_with('s') { "G_SEXT" } else { "G_ZEXT" },
            generic(&operation[1..], &Attributes::default()),
        );
        let wide = [a, b].map(|input| self.out.resize(extension, input, (2 * a.width).min(128)));
        let (value, exact) = (self.out.apply(&opcode, &[a, b]), self.out.apply(&opcode, &wide));
        let extended = self.out.resize(extension, value, exact.width);
        vec![value, self.out.compare("ne", extended, exact)]
    }

    fn intrinsic_lane(
        &mut self,
        name: &str,
        flags: &Attributes<'_>,
        result: &Type,
        inputs: &[Scalar],
        texts: &[&str],
    ) -> Result<Scalar> {
        Ok(match (name, inputs) {
            ("abs" | "ctlz" | "cttz", &[value, _]) => {
                if texts[1] == "true" {
                    let is_defined = self.out.compare_to(
                        "ne",
                        value,
                        if name == "abs" { 1 << (value.width - 1) } else { 0 },
                    );
                    self.out.assume(is_defined);
                }
                self.out.apply(&generic(name, flags), &[value])
            }
            ("fmuladd", &[a, b, addend]) => {
                self.doubt = Some("`fmuladd` may round once or twice");
                if ["FMA", "FMS", "FNM", "FMLA", "FMLS"].iter().any(|part| self.uses_opcode(part)) {
                    return Ok(self.out.apply("contract G_FMA", inputs));
                }
                let product = self.binary("fmul", flags, result.lane(), a, b)?;
                self.binary("fadd", flags, result.lane(), product, addend)?
            }
            ("scmp" | "ucmp", &[a, b]) => {
                let [less, greater] = ["lt", "gt"].map(|test| {
                    let holds = self.out.compare(&format!("{}{test}", &name[..1]), a, b);
                    self.out.resize("G_ZEXT", holds, self.abi.layout.width(result))
                });
                self.out.apply("G_SUB", &[greater, less])
            }
            ("copysign", &[size, sign]) => {
                let top = 1 << (size.width - 1);
                let parts =
                    [self.out.apply_to("G_AND", size, top - 1), self.out.apply_to("G_AND", sign, top)];
                self.out.apply("G_OR", &parts)
            }
            ("sqrt", [_]) => self.out.apply("G_FSQRT", inputs),
            ("sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat", [_, _]) => {
                self.out.apply(&generic(&name.replace('.', ""), flags), inputs)
            }
            ("smin" | "smax" | "umin" | "umax", [_, _])
            | ("bswap" | "bitreverse" | "ctpop" | "fabs", [_])
            | ("fshl" | "fshr" | "fma", [_, _, _]) => self.out.apply(&generic(name, flags), inputs),
            _ => return Err(format!("`llvm.{name}` has no definition")),
        })
    }
}
