//! The instructions that compute a value.

use super::abi::Family;
use super::assembly::Assembly;
use super::calls::{Argument, Call, RETURNS_ARGUMENT};
use super::emit::{Scalar, generic};
use super::intrinsics::{Intrinsic, without_types};
use super::syntax::{Attributes, Type, Words};
use super::{Lowerer, Poison, Result, Value};

impl<'a> Lowerer<'a> {
    pub(super) fn instruction(&mut self, mut words: Words<'a>) -> Result<Value> {
        if matches!(words.peek(), "tail" | "notail") {
            words.take();
        }
        let (opcode, flags) = (words.take(), words.attributes());
        if ["nnan", "ninf", "fast"].iter().any(|flag| flags.has(flag)) {
            self.doubt = Some("a NaN or an infinity may be poison");
        }
        self.operation(opcode, &flags, &mut words)
    }

    pub(super) fn operation(
        &mut self,
        opcode: &str,
        flags: &Attributes<'a>,
        words: &mut Words<'a>,
    ) -> Result<Value> {
        match opcode {
            "call" | "invoke" | "callbr" => return self.call_instruction(flags, words),
            "load" => return self.load_instruction(flags, words),
            "store" => return self.store_instruction(flags, words),
            "getelementptr" => return self.element_address(words),
            "fence" => return self.fence(flags),
            "atomicrmw" | "cmpxchg" => return self.atomic_update(opcode, flags, words),
            "va_arg" => return self.next_argument(words),
            "musttail" => return Err(format!("`{opcode}` has no definition")),
            _ => {}
        }
        let (kind, first) = self.operand(words)?;
        if words.eat("to") {
            return self.cast(opcode, flags, &first, &Type::read(words, self.ir)?);
        }
        Ok(match opcode {
            "freeze" => first.iter().map(|&lane| self.out.apply("G_FREEZE", &[lane])).collect(),
            "fneg" => first.iter().map(|&lane| self.out.apply("G_FNEG", &[lane])).collect(),
            "select" => {
                let (yes, no) = (self.operand(words)?.1, self.operand(words)?.1);
                (0..yes.len())
                    .map(|index| self.out.select(first[index % first.len()], yes[index], no[index]))
                    .collect()
            }
            "extractelement" => {
                let (index, mut value) = (self.scalar(words)?, first[0]);
                self.assume_below(index, first.len() as u32);
                for (number, &lane) in (0..).zip(&first).skip(1) {
                    let is_chosen = self.out.compare_to("eq", index, number);
                    value = self.out.select(is_chosen, lane, value);
                }
                vec![value]
            }
            "insertelement" => {
                let (new, index) = (self.scalar(words)?, self.scalar(words)?);
                self.assume_below(index, first.len() as u32);
                let replace = |(number, old): (i128, Scalar)| {
                    let is_chosen = self.out.compare_to("eq", index, number);
                    self.out.select(is_chosen, new, old)
                };
                (0..).zip(first).map(replace).collect()
            }
            "shufflevector" => {
                let lanes = [first, self.operand(words)?.1].concat();
                self.shuffle(&lanes, words)?
            }
            "extractvalue" => first[self.member(&kind, words)?].to_vec(),
            "insertvalue" => {
                let (mut whole, part) = (first, self.operand(words)?.1);
                whole.splice(self.member(&kind, words)?, part);
                whole
            }
            _ => {
                words.expect(",")?;
                let second = self.value(words, &kind)?;
                if opcode == "fcmp" && first.len() > 1 && self.abi.family == Family::Arm {
                    self.doubt = Some("Arm's vectors take subnormal numbers for zeros");
                }
                first
                    .into_iter()
                    .zip(second)
                    .map(|(a, b)| self.binary(opcode, flags, kind.lane(), a, b))
                    .collect::<Result<_>>()?
            }
        })
    }

    pub(super) fn assume_below(&mut self, value: Scalar, limit: u32) {
        let wide = self.out.resize("G_ZEXT", value, value.width.max(16));
        let is_below = self.out.compare_to("ult", wide, limit.into());
        self.out.assume(is_below);
    }

    fn shuffle(&mut self, lanes: &[Scalar], words: &mut Words<'a>) -> Result<Value> {
        words.expect(",")?;
        let mask = self.kind(words)?;
        let (count, mut picked) = (self.abi.layout.scalars(&mask)?.len(), Value::new());
        let is_listed = words.eat("<");
        for _ in 0..count {
            let mut entry =
                if is_listed { *words } else { Words(words.0.trim_start().trim_start_matches("splat (")) };
            entry.eat("i32");
            picked.push(match entry.take() {
                "poison" | "undef" => self.out.undefined(lanes[0].width),
                "zeroinitializer" => lanes[0],
                index => *index
                    .parse()
                    .ok()
                    .and_then(|index: usize| lanes.get(index))
                    .ok_or_else(|| words.unexpected())?,
            });
            if is_listed {
                entry.take();
                *words = entry;
            }
        }
        Ok(picked)
    }

    /// Where the member that a list of indices names lies among the scalars of an aggregate.
    fn member(&self, mut kind: &Type, words: &mut Words<'_>) -> Result<std::ops::Range<usize>> {
        let mut start = 0;
        while words.eat(",")
            && let Ok(index) = words.number::<usize>()
        {
            let members = kind.members();
            for earlier in members.iter().take(index) {
                start += self.abi.layout.scalars(earlier)?.len();
            }
            kind = members.get(index).ok_or("an index is out of range")?;
        }
        Ok(start..start + self.abi.layout.scalars(kind)?.len())
    }

    fn cast(&mut self, opcode: &str, flags: &Attributes<'_>, value: &[Scalar], to: &Type) -> Result<Value> {
        let width = self.abi.layout.width(to);
        if opcode == "bitcast" {
            return Ok(self.out.regroup(value, width));
        }
        let mut lanes = Value::new();
        for &lane in value {
            // No instruction converts to or from an integer of less than 32 bits.
            lanes.push(match opcode {
                "ptrtoint" | "inttoptr" | "ptrtoaddr" => self.out.resize("G_ZEXT", lane, width),
                "zext" if flags.has("nneg") && self.poison() == Poison::Signed => {
                    let is_natural = self.out.compare_to("sge", lane, 0);
                    self.out.assume(is_natural);
                    self.out.resize("G_SEXT", lane, width)
                }
                "sitofp" | "uitofp" => {
                    // x86 only converts signed integers, so it takes an unsigned one at a greater width.
                    let as_signed =
                        self.lacks_unsigned_conversions() && (lane.width <= 32 || flags.has("nneg"));
                    let is_widened =
                        as_signed && opcode == "uitofp" && lane.width == 32 && !flags.has("nneg");
                    let extension = if opcode == "sitofp" { "G_SEXT" } else { "G_ZEXT" };
                    let wide =
                        self.out.resize(extension, lane, if is_widened { 64 } else { lane.width.max(32) });
                    self.doubt = self.doubt.or(flags.has("nneg").then_some("a conversion may be poison"));
                    let conversion = if opcode == "sitofp" || as_signed { "G_SITOFP" } else { "G_UITOFP" };
                    self.out.compute(width, format_args!("{conversion} {wide}"))
                }
                "fptosi" | "fptoui" => {
                    self.doubt = Some("a conversion may be poison");
                    let (conversion, bits) = match width {
                        _ if opcode == "fptosi" => ("G_FPTOSI", width.max(32)),
                        ..32 if self.abi.family == Family::Avr => ("G_FPTOUI", 32),
                        ..32 => ("G_FPTOSI", 32),
                        32 if self.lacks_unsigned_conversions() => ("G_FPTOSI", 64),
                        _ => ("G_FPTOUI", width),
                    };
                    let wide = self.out.compute(bits, format_args!("{conversion} {lane}"));
                    self.out.resize("G_ZEXT", wide, width)
                }
                "trunc" | "zext" | "sext" | "fpext" | "fptrunc" => {
                    self.out.compute(width, format_args!("{} {lane}", generic(opcode, flags)))
                }
                _ => return Err(format!("`{opcode}` has no definition")),
            });
        }
        Ok(lanes)
    }

    /// Without it, a target rounds the result in single precision, which gives the same.
    fn has_half_arithmetic(&self) -> bool {
        self.has_feature("fullfp16") || self.has_feature("avx512fp16")
    }

    fn lacks_unsigned_conversions(&self) -> bool {
        self.abi.family == Family::X86 && !self.uses_opcode("USI")
    }

    pub(super) fn binary(
        &mut self,
        opcode: &str,
        flags: &Attributes<'_>,
        kind: &Type,
        a: Scalar,
        b: Scalar,
    ) -> Result<Scalar> {
        if *kind == Type::Float(16) && opcode != "fcmp" && !self.has_half_arithmetic() {
            let [a, b] = [a, b].map(|input| self.out.compute(32, format_args!("G_FPEXT {input}")));
            let wide = self.binary(opcode, flags, &Type::Float(32), a, b)?;
            return Ok(self.out.compute(16, format_args!("G_FPTRUNC {wide}")));
        }
        let predicate = flags.0.last().map_or("", |flag| flag.0);
        Ok(match opcode {
            "icmp" => {
                self.out.compute(1, format_args!("{} intpred({predicate}), {a}, {b}", generic(opcode, flags)))
            }
            "fcmp" => self
                .out
                .compute(1, format_args!("{} floatpred({predicate}), {a}, {b}", generic(opcode, flags))),
            "or" if flags.has("disjoint") && self.poison() != Poison::Literal => {
                self.out.apply("disjoint G_OR", &[a, b]);
                self.out.apply("G_ADD", &[a, b])
            }
            "sdiv" | "udiv"
                if flags.has("exact")
                    && let Some(quotient) = self.divide_exactly(opcode, a, b) =>
            {
                quotient
            }
            // Selection doubles by adding.
            "fmul" if self.out.value(b) == Some(1 << (b.width - 2)) => {
                self.out.apply(&generic("fadd", flags), &[a, a])
            }
            "shl" | "lshr" | "ashr" => self.shift(opcode, flags, a, b),
            "add" | "sub" | "mul" | "and" | "or" | "xor" | "udiv" | "sdiv" | "urem" | "srem" | "fadd"
            | "fsub" | "fmul" | "fdiv" => self.out.apply(&generic(opcode, flags), &[a, b]),
            _ => return Err(format!("`{opcode}` has no definition")),
        })
    }

    /// Selection shifts out the twos of a constant divisor, and multiplies by the inverse of the rest.
    fn divide_exactly(&mut self, opcode: &str, a: Scalar, b: Scalar) -> Option<Scalar> {
        let divisor = self.out.value(b).filter(|&divisor| divisor > 0 && self.block.is_some())?;
        let divides = self.selected_insts().into_iter().any(|inst| self.opcode_name(inst).contains("DIV"));
        if divides || self.called().any(|name| name.starts_with("&__") && name.contains("div")) {
            return None;
        }
        self.out.apply(&format!("exact G_{}", opcode.to_uppercase()), &[a, b]);
        let odd = divisor >> divisor.trailing_zeros();
        // Each step of Newton's method doubles the bits that are right.
        let inverse =
            (0..7).fold(odd, |guess, _| guess.wrapping_mul(2i128.wrapping_sub(odd.wrapping_mul(guess))));
        let shift = if opcode == "sdiv" { "G_ASHR" } else { "G_LSHR" };
        let shifted = self.out.apply_to(shift, a, divisor.trailing_zeros().into());
        Some(self.out.apply_to("G_MUL", shifted, inverse))
    }

    /// A count that is too large does what it does on the target: it wraps, or its low byte shifts everything out.
    fn shift(&mut self, opcode: &str, flags: &Attributes<'_>, value: Scalar, count: Scalar) -> Scalar {
        let plain = self.out.apply(&generic(opcode, flags), &[value, count]);
        if self.out.value(count).is_some_and(|count| (0..value.width.into()).contains(&count)) {
            return plain;
        }
        self.assume_below(count, value.width);
        let (extension, opcode) =
            (if opcode == "ashr" { "G_SEXT" } else { "G_ZEXT" }, generic(opcode, &Attributes::default()));
        let wraps = matches!(self.abi.family, Family::AArch64 | Family::X86);
        let width = value.width.next_power_of_two().max(if wraps { 32 } else { 8 });
        let (wide, count) =
            (self.out.resize(extension, value, width), self.out.resize("G_ZEXT", count, width));
        let wrapped = self.out.apply_to("G_AND", count, (width - 1).into());
        let mut shifted = self.out.apply(&opcode, &[wide, wrapped]);
        if !wraps {
            let (byte, last) = (self.out.resize("G_ZEXT", count, 8), i128::from(width - 1));
            let is_within = self.out.compare_to("ule", byte, last);
            let emptied = if extension == "G_SEXT" {
                self.out.apply_to(&opcode, wide, last)
            } else {
                self.out.constant(width, 0)
            };
            shifted = self.out.select(is_within, shifted, emptied);
            if self.abi.family == Family::Avr && self.block.is_some() {
                let (is_negative, anything) = (self.out.extract(byte, 7, 1), self.out.undefined(width));
                shifted = self.out.select(is_negative, anything, shifted);
            }
        }
        self.out.resize(extension, shifted, value.width)
    }

    /// The intrinsic that selection has taken a call of the C library for. It may if the call leaves `errno` alone.
    fn inlined_routine(&self, callee: &str, tail: &str) -> Option<&'static str> {
        let mut groups = tail.split([' ', ',']).filter(|word| word.starts_with('#'));
        let is_pure =
            groups.any(|group| self.ir.definition(group).is_some_and(|it| it.contains("memory(none)")));
        let is_gone = || self.block.is_some() && !self.called().any(|name| name == callee);
        (matches!(callee, "@sqrt" | "@sqrtf") && is_pure && is_gone()).then_some("sqrt")
    }

    fn call_instruction(&mut self, flags: &Attributes<'a>, words: &mut Words<'a>) -> Result<Value> {
        let result = self.kind(words)?;
        let is_variadic = words.peek() == "(" && words.bracketed().ends_with("...");
        let (name, mut arguments) = (words.peek(), Vec::new());
        let assembly = (name == "asm").then(|| Assembly::read(words)).transpose()?;
        let text = if assembly.is_some() {
            String::new()
        } else if name.starts_with('@') {
            self.abi.direct_call.replace("{}", words.take())
        } else {
            let call =
                self.abi.indirect_call.replace("{}", &self.value(words, &Type::Pointer)?[0].to_string());
            // An AVR with more than 128 KB of flash takes the top of the address from EIND.
            if self.uses_opcode("EICALL") { call.replace("ICALL", "EICALL") } else { call }
        };
        if ["@llvm.lifetime", "@llvm.experimental.noalias", "@llvm.dbg"]
            .iter()
            .any(|start| name.starts_with(start))
        {
            return Ok(Value::new());
        }
        words.expect("(")?;
        let mut texts = Vec::new();
        while !words.eat(")") {
            let (kind, attributes) = (self.kind(words)?, words.attributes());
            texts.push(words.peek());
            arguments.push(Argument { value: self.value(words, &kind)?, kind, attributes });
            words.eat(",");
        }
        if words.0.contains("[ \"") || words.0.contains("!range") {
            self.doubt = Some("a call promises what has no definition");
        }
        if let Some(assembly) = assembly {
            return self.assembly(&assembly, &result, &arguments, &texts);
        }
        let Some(intrinsic) = name.strip_prefix("@llvm.").or_else(|| self.inlined_routine(name, words.0))
        else {
            let is_last = self.is_only_tail_called(name);
            let returns_first = self.ir.returns_first_argument(name)
                || arguments.first().is_some_and(|first| first.attributes.has("returned"));
            if returns_first {
                self.doubt = Some(RETURNS_ARGUMENT);
            }
            let keeps_first = returns_first && self.keeps_first_argument(name);
            let call = Call { text, result, attributes: flags.clone(), is_variadic, is_last, keeps_first };
            return self.call(&call, &arguments);
        };
        if intrinsic.split('.').any(|word| word == "p1") {
            return Err("an access to program memory has no definition".to_owned());
        }
        let name = without_types(intrinsic);
        if matches!(name, "memcpy" | "memmove" | "memset") {
            return self.block_operation(name, &arguments, &texts, words.0).map(|()| Value::new());
        }
        let value = self.intrinsic(&Intrinsic {
            name,
            flags,
            result: &result,
            arguments: &arguments,
            texts: &texts,
        })?;
        self.assume_attributes(&value, flags)?;
        Ok(value)
    }
}
