//! Where LLVM assumes a library that libgcc and avr-libc are not.
//!
//! - `isunordered(a, b)` is taken to be what `__unordsf2` returns, which is 0xff for true.
//! - `a < b` on 64 bits expects -1, 0 or 1 of `__ltdf2`, which gives a truth value.
//! - `__builtin_mul_overflow` on `long` calls `__mulosi4`, which does not exist.
//! - On the reduced core it passes `__mulsi3` a factor that is half in registers and half on the stack.
//! - `floor(x)` becomes `floorf`, which avr-libc only has since 2.2.
//! - `floorl(x)` on 64 bits becomes `floor`, which takes 32.
//! - `pow(2, x)` becomes `exp2f`, and `sprintf(s, "%s", t)` becomes `stpcpy`, which do not exist.
//! - `puts("")` becomes `putchar('\n')`, although the program may have a `puts` of its own and no `stdout`.

use target_avr::Device;

use crate::bridge::ir::{Builder, Module, Opcode, Predicate, RealPredicate, Value};

/// Functions that LLVM would bring in by itself.
const ABSENT: &str =
    "stpcpy stpncpy bcmp mempcpy wcslen exp2 exp2f exp2l exp10 exp10f exp10l log2 log2f log2l ldexpf";

/// Intrinsics that are a function of avr-libc with the same name.
const MATHEMATICS: &str = "acos asin atan atan2 ceil cos cosh exp floor fma ldexp log log10 lrint lround pow round sin sinh sqrt tan tanh trunc";

pub fn forbid_absent(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.definitions() {
        for name in ABSENT.split(' ') {
            function.set_attribute(&format!("no-builtin-{name}"), "");
        }
    }
    for call in module.named_function("puts").into_iter().flat_map(Value::calls) {
        call.set_attribute("nobuiltin", "");
    }
}

pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    let double_is_float = !module.assembly().contains("; double has 64 bits");
    let has_truth_values =
        module.is_from_clang() && !module.assembly().contains("; doubles compare three ways");
    avoid_other_bases(module);
    for inst in module.instructions() {
        let out = || Builder::before(inst);
        if let Some(predicate) = inst.real_predicate() {
            let compare = if has_truth_values && inst.operand(0).ty().is_double() {
                compare_by_truth
            } else {
                compare_unordered
            };
            if let Some(result) = compare(&out(), inst, predicate) {
                inst.replace(result);
            }
        } else if let Some((name, arguments)) = mathematics(inst, double_is_float) {
            let (out, word) = (out(), module.int(16));
            let narrow = |argument| {
                if Value::ty(argument).bits().is_some() { out.convert(argument, word) } else { argument }
            };
            inst.replace(out.call(&name, inst.ty(), &arguments.into_iter().map(narrow).collect::<Vec<_>>()));
        }
    }
    for call in module.calls_of("llvm.smul.with.overflow.i") {
        if let Some(bits) = call.operand(0).ty().bits().filter(|&bits| bits > 16 || device.is_reduced()) {
            call.replace(multiply_signed(&Builder::before(call), call, bits));
        }
    }
    for call in module.calls_of("llvm.umul.with.overflow.i").into_iter().filter(|_| device.is_reduced()) {
        call.replace(multiply_and_divide(&Builder::before(call), call));
    }
}

/// Writes the powers of 2 and 10, and the logarithm to base 2, with functions that avr-libc has.
fn avoid_other_bases(module: &Module<'_>) {
    for name in ["llvm.exp2.", "llvm.exp10.", "llvm.log2."] {
        for call in module.calls_of(name).into_iter().filter(|call| !call.ty().is_vector()) {
            let (out, ty, x) = (Builder::before(call), call.ty(), call.operand(0));
            let bits = 8 * ty.size();
            call.replace(match name {
                "llvm.log2." => out.binary(
                    Opcode::LLVMFMul,
                    out.call(&format!("llvm.log.f{bits}"), ty, &[x]),
                    ty.real(std::f64::consts::LOG2_E),
                ),
                _ => out.call(
                    &format!("llvm.pow.f{bits}"),
                    ty,
                    &[ty.real(if name == "llvm.exp2." { 2.0 } else { 10.0 }), x],
                ),
            });
        }
    }
}

/// Compares by functions that each say whether their relation holds.
fn compare_by_truth<'m>(out: &Builder<'m>, inst: Value<'m>, predicate: RealPredicate) -> Option<Value<'m>> {
    use RealPredicate::*;
    let (any_of, holds) = match predicate {
        LLVMRealOEQ | LLVMRealUNE => ("eq", predicate == LLVMRealOEQ),
        LLVMRealOLT | LLVMRealUGE => ("lt", predicate == LLVMRealOLT),
        LLVMRealOLE | LLVMRealUGT => ("le", predicate == LLVMRealOLE),
        LLVMRealOGT | LLVMRealULE => ("gt", predicate == LLVMRealOGT),
        LLVMRealOGE | LLVMRealULT => ("ge", predicate == LLVMRealOGE),
        LLVMRealONE | LLVMRealUEQ => ("lt gt", predicate == LLVMRealONE),
        LLVMRealUNO | LLVMRealORD => ("unord", predicate == LLVMRealUNO),
        LLVMRealPredicateFalse | LLVMRealPredicateTrue => return None,
    };
    let (operands, byte) = ([inst.operand(0), inst.operand(1)], out.module.int(8));
    let answer = any_of
        .split(' ')
        .map(|name| out.call(&format!("__{name}df2"), byte, &operands))
        .reduce(|a, b| out.or(a, b))?;
    Some(out.compare(if holds { Predicate::LLVMIntNE } else { Predicate::LLVMIntEQ }, answer, byte.number(0)))
}

/// The library's function that does what `inst` does, and its arguments.
fn mathematics(inst: Value<'_>, double_is_float: bool) -> Option<(String, Vec<Value<'_>>)> {
    let (name, arguments) = if inst.has_opcode(Opcode::LLVMFRem) {
        ("fmod", inst.operands().collect())
    } else {
        let name = match inst.callee()?.name().strip_prefix("llvm.")?.split('.').next()? {
            "minnum" => "fmin",
            "maxnum" => "fmax",
            name => MATHEMATICS.split(' ').find(|&known| known == name)?,
        };
        (name, inst.arguments())
    };
    let is_wide = arguments[0].ty().is_double();
    let fits = (is_wide || double_is_float && arguments[0].ty().is_float())
        && inst.ty().bits().is_none_or(|bits| bits == 32)
        && arguments.iter().all(|argument| argument.ty().bits().is_none_or(|bits| bits <= 16));
    fits.then(|| (format!("{name}{}", if is_wide { "l" } else { "" }), arguments))
}

fn compare_unordered<'m>(out: &Builder<'m>, inst: Value<'m>, predicate: RealPredicate) -> Option<Value<'m>> {
    use Predicate::{LLVMIntEQ, LLVMIntNE};
    let (operands, byte) = ([inst.operand(0), inst.operand(1)], out.module.int(8));
    let kind =
        if operands[0].ty().is_float() { "sf" } else { operands[0].ty().is_double().then_some("df")? };
    let ask = |name: &str, is: Predicate| {
        out.compare(is, out.call(&format!("__{name}{kind}2"), byte, &operands), byte.number(0))
    };
    Some(match predicate {
        RealPredicate::LLVMRealUNO => ask("unord", LLVMIntNE),
        RealPredicate::LLVMRealORD => ask("unord", LLVMIntEQ),
        RealPredicate::LLVMRealUEQ => out.or(ask("unord", LLVMIntNE), ask("eq", LLVMIntEQ)),
        RealPredicate::LLVMRealONE => out.and(ask("unord", LLVMIntEQ), ask("eq", LLVMIntNE)),
        _ => return None,
    })
}

/// A product has overflowed if dividing it by one factor does not give the other.
fn multiply_and_divide<'m>(out: &Builder<'m>, call: Value<'m>) -> Value<'m> {
    let (a, b) = (call.operand(0), call.operand(1));
    let (product, has_factor) = (out.mul(a, b), out.compare(Predicate::LLVMIntNE, a, a.ty().number(0)));
    let quotient = out.binary(Opcode::LLVMUDiv, product, out.select(has_factor, a, a.ty().number(1)));
    out.tuple(call.ty(), &[product, out.and(has_factor, out.compare(Predicate::LLVMIntNE, quotient, b))])
}

/// Multiplies the magnitudes, which LLVM does without a library.
fn multiply_signed<'m>(out: &Builder<'m>, call: Value<'m>, bits: u32) -> Value<'m> {
    let (a, b) = (call.operand(0), call.operand(1));
    let zero = a.ty().number(0);
    let is_negative = |value: Value<'m>| out.compare(Predicate::LLVMIntSLT, value, zero);
    let negate_if =
        |condition: Value<'m>, value: Value<'m>| out.select(condition, out.sub(zero, value), value);
    let magnitudes = [a, b].map(|factor| negate_if(is_negative(factor), factor));
    let unsigned = out.call(&format!("llvm.umul.with.overflow.i{bits}"), call.ty(), &magnitudes);
    let (magnitude, differ) = (out.part(unsigned, 0), is_negative(out.xor(a, b)));
    let most = out.add(out.lshr(a.ty().number(-1), 1), out.convert(differ, a.ty()));
    let overflows = out.or(out.part(unsigned, 1), out.compare(Predicate::LLVMIntUGT, magnitude, most));
    out.tuple(call.ty(), &[negate_if(differ, magnitude), overflows])
}
