//! The common intrinsics, and those of hardware loops.

use mi_core::ir::{Function, Inst};

use super::abi::Family;
use super::calls::Argument;
use super::emit::{Scalar, generic};
use super::native::names;
use super::selected::callee;
use super::syntax::{Attributes, Type};
use super::{Error, Lowerer, Result, Value};

const OPEN_EXTREME: &str = "the sign of a zero and the kind of a NaN are left open";

/// The intrinsics that round to a whole number, each with Arm's letter and x86's immediate for that way.
const ROUNDINGS: [(&str, &str, Option<u8>); 7] = [
    ("roundeven", "N", Some(8)),
    ("floor", "M", Some(9)),
    ("ceil", "P", Some(10)),
    ("trunc", "Z", Some(11)),
    ("rint", "X", Some(4)),
    ("nearbyint", "I", Some(12)),
    ("round", "A", None),
];

/// The other intrinsics on floats that the C library has under their own names.
#[rustfmt::skip]
const MATHEMATICS: &[&str] = &[
    "sqrt", "fma", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10",
    "log", "log2", "log10", "pow",
];

fn is_mathematics(name: &str) -> bool {
    MATHEMATICS.contains(&name) || ROUNDINGS.iter().any(|row| row.0 == name)
}

/// Whether `call` is one that the back end has made of such an intrinsic, which has no effects.
pub fn calls_mathematics(function: &Function, call: Inst) -> bool {
    let name = callee(function, call).and_then(|name| name.strip_prefix('&'));
    name.is_some_and(|name| is_mathematics(name) || name.strip_suffix('f').is_some_and(is_mathematics))
}

/// What the opcodes of all targets call a float of this width.
fn size_letter(float: Scalar) -> char {
    match float.width {
        16 => 'H',
        32 => 'S',
        _ => 'D',
    }
}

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

/// A call of an intrinsic.
pub(super) struct Intrinsic<'a> {
    /// After `llvm.`, and without the types.
    pub name: &'a str,
    pub flags: &'a Attributes<'a>,
    pub result: &'a Type,
    pub arguments: &'a [Argument<'a>],
    /// The first word of each argument.
    pub texts: &'a [&'a str],
}

impl Intrinsic<'_> {
    pub fn inputs(&self) -> Vec<&[Scalar]> {
        self.arguments.iter().map(|argument| argument.value.as_slice()).collect()
    }

    /// The argument at `index`, which must be a constant.
    pub fn number(&self, index: usize) -> Result<u32> {
        self.texts.get(index).and_then(|text| text.parse().ok()).ok_or_else(|| self.undefined())
    }

    pub fn undefined(&self) -> Error {
        format!("`llvm.{}` has no definition", self.name)
    }
}

impl Lowerer<'_> {
    pub(super) fn intrinsic(&mut self, call: &Intrinsic<'_>) -> Result<Value> {
        let (&Intrinsic { name, flags, result, texts, .. }, inputs) = (call, call.inputs());
        let count = self.abi.layout.scalars(result)?.len();
        Ok(match (name, inputs.as_slice()) {
            ("assume", &[&[condition]]) => {
                self.out.assume(condition);
                Value::new()
            }
            ("va_start", &[&[list]]) => {
                self.start_list(list);
                Value::new()
            }
            ("va_copy", &[&[to], &[from]]) => {
                self.copy_list(to, from);
                Value::new()
            }
            ("ptrmask", &[&[address], &[mask]]) if address.width == mask.width => {
                vec![self.out.apply("G_AND", &[address, mask])]
            }
            ("stacksave", []) => vec![self.stack_pointer()],
            ("stackrestore", &[&[saved]]) => {
                self.set_stack_pointer(saved);
                Value::new()
            }
            ("va_end", _) => Value::new(),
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
            _ if let Some(name) = name.strip_prefix("arm.") => self.arm_intrinsic(name, call)?,
            ("maxnum" | "minnum", [first, _]) if self.abi.family == Family::Arm && first.len() > 1 => {
                self.doubt = Some(OPEN_EXTREME);
                self.mve_intrinsic(&name[..3], call)?
            }
            ("vector.reduce.fadd" | "vector.reduce.fmul", &[&[start], lanes]) => {
                vec![self.reduce_floats(&name["vector.reduce.".len()..], call, start, lanes)?]
            }
            _ if let Some(name) = name.strip_prefix("aarch64.neon.") => self.neon_intrinsic(name, call)?,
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
            _ if count == 0 || inputs.iter().any(|input| input.is_empty()) => {
                return Err(call.undefined());
            }
            _ => {
                let lane = |lane: usize| {
                    let inputs: Value = inputs.iter().map(|input| input[lane % input.len()]).collect();
                    self.intrinsic_lane(call, &inputs)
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

    /// With `reassoc` any order is right, so this takes the one that the target's code has.
    fn reduce_floats(
        &mut self,
        opcode: &str,
        call: &Intrinsic<'_>,
        start: Scalar,
        lanes: &[Scalar],
    ) -> Result<Scalar> {
        let (flags, mut lanes) = (call.flags, lanes.to_vec());
        let is_free = (flags.has("reassoc") || flags.has("fast")) && lanes.len().is_power_of_two();
        while is_free && lanes.len() > 1 {
            self.doubt = Some("a reduction may take its lanes in any order");
            let half = lanes.len() / 2;
            let pair = |index: usize| {
                let [a, b] = if self.abi.family == Family::X86 {
                    [index, index + half]
                } else {
                    [2 * index, 2 * index + 1]
                };
                self.binary(opcode, flags, call.result, lanes[a], lanes[b])
            };
            lanes = (0..half).map(pair).collect::<Result<_>>()?;
        }
        let neutral = if opcode == "fadd" { "-0.000000e+00" } else { "1.000000e+00" };
        if call.texts[0] != neutral {
            lanes.insert(0, start);
        }
        lanes[1..].iter().try_fold(lanes[0], |sum, &lane| self.binary(opcode, flags, call.result, sum, lane))
    }

    /// The function of the C library that the selected code calls for the intrinsic `name`, if it does.
    fn math_routine(&self, name: &str, width: u32) -> Option<String> {
        let is_known = is_mathematics(name);
        // On AVR a double is a float.
        let spellings = [format!("{name}{}", if width == 32 { "f" } else { "" }), name.to_owned()];
        let count = if self.abi.family == Family::Avr { 2 } else { 1 };
        spellings.into_iter().take(count).find(|routine| is_known && self.routine(&[routine]).is_some())
    }

    fn intrinsic_lane(&mut self, call: &Intrinsic<'_>, inputs: &[Scalar]) -> Result<Scalar> {
        let &Intrinsic { name, flags, result, texts, .. } = call;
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
                let is_fused =
                    |name: &str| ["FMA", "FMS", "FNMA", "FNMS", "FML"].iter().any(|part| name.contains(part));
                let has_fused =
                    self.selected_insts().into_iter().any(|inst| is_fused(self.opcode_name(inst)));
                if has_fused && (a.width < 64 || self.routine(&["__aeabi_dmul"]).is_none()) {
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
            ("maxnum" | "minnum", &[a, _]) if matches!(self.abi.family, Family::Arm | Family::AArch64) => {
                let (operation, size) = (name[..3].to_uppercase(), size_letter(a));
                let opcode = match self.abi.family {
                    Family::Arm => format!("VFP_V{operation}NM{size}"),
                    _ => format!("F{operation}NM{size}rr"),
                };
                self.doubt = Some(OPEN_EXTREME);
                self.native(&opcode, &[a.width], &names(inputs), None)?[0]
            }
            _ if let Some(routine) = self.math_routine(name, self.abi.layout.width(result)) => {
                let argument = |&input: &Scalar| Argument::plain(result.lane().clone(), vec![input]);
                self.doubt = Some("a routine of the C library may be called at another point");
                self.call_routine(
                    &routine,
                    result.lane().clone(),
                    &inputs.iter().map(argument).collect::<Vec<_>>(),
                )?[0]
            }
            (_, &[value]) if let Some(&(_, letter, mode)) = ROUNDINGS.iter().find(|row| row.0 == name) => {
                let size = size_letter(value);
                let (opcode, inputs) = match (self.abi.family, mode) {
                    (Family::AArch64, _) => (format!("FRINT{letter}{size}r"), names(inputs)),
                    (Family::Arm, _) => (format!("VRINT{}{size}", letter.replace('I', "R")), names(inputs)),
                    (Family::X86, Some(mode)) if self.uses_opcode("VROUNDS") => {
                        let merged = self.out.undefined(value.width);
                        (
                            format!("VROUNDS{size}ri"),
                            vec![merged.to_string(), value.to_string(), mode.to_string()],
                        )
                    }
                    (Family::X86, Some(mode)) => {
                        (format!("ROUNDS{size}ri"), vec![value.to_string(), mode.to_string()])
                    }
                    _ => return Err(call.undefined()),
                };
                self.native(&opcode, &[value.width], &inputs, None)?[0]
            }
            // The conversions of Arm and AArch64 saturate as it is, and take a NaN to zero. Their routines need not.
            ("fptosi.sat" | "fptoui.sat", &[value])
                if let (Family::Arm, bits @ 32) | (Family::AArch64, bits @ (32 | 64)) =
                    (self.abi.family, self.abi.layout.width(result))
                    && !self.called().any(|name| name.starts_with("&__")) =>
            {
                self.doubt = Some("a conversion may saturate in other ways");
                self.out.compute(bits, format_args!("G_{} {value}", name[.."fptosi".len()].to_uppercase()))
            }
            ("sqrt", [_]) => self.out.apply("G_FSQRT", inputs),
            ("sadd.sat" | "uadd.sat" | "ssub.sat" | "usub.sat", [_, _]) => {
                self.out.apply(&generic(&name.replace('.', ""), flags), inputs)
            }
            ("smin" | "smax" | "umin" | "umax", [_, _])
            | ("bswap" | "bitreverse" | "ctpop" | "fabs", [_])
            | ("fshl" | "fshr" | "fma", [_, _, _]) => self.out.apply(&generic(name, flags), inputs),
            _ => return Err(call.undefined()),
        })
    }
}
