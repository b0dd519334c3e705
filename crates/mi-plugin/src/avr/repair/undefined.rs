//! What C leaves undefined, avr-gcc tolerates, and LLVM would take as a licence to drop the code around it.
//!
//! - `value << count` is 0 for a count past the width, also once inlining has made the count a constant.
//! - `*(table + letter - 'a')` passes the end of its array on the way to an element.
//! - `uint8_t last; if (last != now) redraw();` goes one way or the other, though `last` was never set.
//!   So does a test of what lies past the end of a table.
//! - A `bool` that holds 0xff, as one from blank EEPROM does, is true.
//! - `(uint8_t)(level * 255.0)` wraps round if it does not fit, also once inlining has made it a constant.
//! - `red * level / 255` wraps round in an `int` before it is divided. Only where avr-gcc too takes it that nothing
//!   overflows, as in `x * 100 / 10`, does LLVM keep that licence.

use target_avr::Device;

use crate::avr::facts::is_known;
use crate::bridge::ir::{Builder, Module, Opcode, Predicate, Value};

/// Its name for `MI_DISABLE`.
pub const NAME: &str = "avr-undefined";

/// LLVM's passes that make `undef` of a read from unset memory, or poison of one past the end of a constant.
pub const MEMORY_PASSES: [&str; 4] = ["SROAPass", "PromotePass", "EarlyCSEPass", "GVNPass"];

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    // At mi-cc's link, each file has had its turn.
    if !module.is_from_clang() || is_known("linked") {
        return;
    }
    for inst in module.instructions() {
        match inst.opcode() {
            Some(Opcode::LLVMShl | Opcode::LLVMLShr | Opcode::LLVMAShr) if !inst.operand(1).is_constant() => {
                bound_shift(inst)
            }
            Some(Opcode::LLVMTrunc)
                if inst.ty().bits() == Some(1) && inst.operand(0).has_opcode(Opcode::LLVMLoad) =>
            {
                read_bool(inst)
            }
            Some(Opcode::LLVMFPToSI | Opcode::LLVMFPToUI) => wrap_float(inst),
            Some(Opcode::LLVMGetElementPtr) if may_stray(inst) => inst.allow_out_of_bounds(),
            _ if is_arithmetic(inst)
                && !inst.users().into_iter().all(|user| counts_on_no_overflow(user, inst)) =>
            {
                for term in terms(inst) {
                    term.allow_overflow();
                }
            }
            _ => {}
        }
    }
}

/// Makes zero of each `undef` that one of the [`MEMORY_PASSES`] has left in `function`, and of poison that decides a branch.
pub fn clear_unset(function: Value<'_>) {
    if !function.module().is_from_clang() {
        return;
    }
    for inst in function.instructions() {
        let is_branch = || matches!(inst.opcode(), Some(Opcode::LLVMBr | Opcode::LLVMSwitch));
        let is_unset = |input: Value<'_>| input.is_undefined() && (!input.is_poison() || is_branch());
        for (index, input) in inst.operands().enumerate().filter(|&(_, input)| is_unset(input)) {
            let ty = input.ty();
            if ty.bits().or(ty.space()).is_some() {
                inst.set_operand(index, ty.number(0));
            }
        }
    }
}

fn is_arithmetic(value: Value<'_>) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub | Opcode::LLVMMul))
}

/// The sums, differences and products that make up one expression, which ends in `last`.
fn terms(last: Value<'_>) -> Vec<Value<'_>> {
    let (mut terms, mut next) = (vec![last], 0);
    while let Some(&term) = terms.get(next) {
        terms.extend(term.operands().filter(|&part| is_arithmetic(part) && part.has_one_use()));
        next += 1;
    }
    terms
}

/// Whether avr-gcc simplifies `user` as if its operand `value` could not overflow.
fn counts_on_no_overflow<'m>(user: Value<'m>, value: Value<'m>) -> bool {
    let is_product = |term: &Value<'_>| term.has_opcode(Opcode::LLVMMul);
    match user.opcode() {
        // The end of the expression decides.
        _ if is_arithmetic(user) => true,
        // `long area = width * height;`
        Some(Opcode::LLVMSExt | Opcode::LLVMGetElementPtr) => true,
        // `now - due < 0` and `i + 1 < n`
        Some(Opcode::LLVMICmp) => user.operand(1).is_null() || !terms(value).iter().any(is_product),
        Some(Opcode::LLVMStore) if user.operand(1).allocated_type().is_some() => {
            let (old, variable) = (value.operand(0), user.operand(1));
            let is_read = |inst: &Value<'_>| inst.has_opcode(Opcode::LLVMLoad) && inst.operand(0) == variable;
            // `i += 2`, by which a loop is bounded.
            let is_step = !is_product(&value) && value.operand(1).is_constant() && is_read(&old);
            let readers = || variable.users().into_iter().filter(is_read).flat_map(Value::users);
            is_step || terms(value).iter().any(is_product) && readers().any(|reader| cancels(reader, value))
        }
        _ => cancels(user, value),
    }
}

/// Whether avr-gcc does without the `division` of `value`, as in `x * 100 / 10`, or shifts, as in `a * b / 256`.
fn cancels(division: Value<'_>, value: Value<'_>) -> bool {
    let is_division = matches!(division.opcode(), Some(Opcode::LLVMSDiv | Opcode::LLVMSRem));
    let Some(divisor) = is_division.then(|| division.operand(1).number()).flatten() else { return false };
    let factor = value.operands().find_map(Value::number).filter(|_| value.has_opcode(Opcode::LLVMMul));
    divisor.unsigned_abs().is_power_of_two()
        || factor.is_some_and(|factor| {
            factor.checked_rem(divisor) == Some(0) || divisor.checked_rem(factor) == Some(0)
        })
}

/// Whether a pointer is only a step in a longer sum, or is moved back for later, as for an array that counts from 1.
fn may_stray(address: Value<'_>) -> bool {
    let is_sum =
        |value: &Value<'_>| value.has_opcode(Opcode::LLVMGetElementPtr) && value.operands().len() == 2;
    let is_access = |user: &Value<'_>| {
        user.has_opcode(Opcode::LLVMLoad) || user.has_opcode(Opcode::LLVMStore) && user.operand(0) != address
    };
    let goes_back = |index: Value<'_>| {
        index.number().is_some_and(|step| step < 0)
            || index.has_opcode(Opcode::LLVMSub) && index.operand(0).is_null()
    };
    let (users, moves) = (address.users(), address.operands().skip(1).any(|index| !index.is_null()));
    let is_field =
        address.operands().len() > 2 && address.operands().skip(1).all(|index| index.number() >= Some(0));
    moves && !is_field && users.iter().any(is_sum)
        || address.operands().skip(1).any(goes_back) && !users.iter().all(is_access)
}

/// The loop of a shift by a variable is right for any count. So the test is for constants, and then costs nothing.
fn bound_shift(shift: Value<'_>) {
    let (Some(bits), Some(opcode)) = (shift.ty().bits(), shift.opcode()) else { return };
    if !shift.block().function().is_optimized() {
        return;
    }
    let (out, value, count) = (Builder::before(shift), shift.operand(0), shift.operand(1));
    let is_constant = out.call(&format!("llvm.is.constant.i{bits}"), shift.module().int(1), &[count]);
    let is_past =
        out.and(is_constant, out.compare(Predicate::LLVMIntUGE, count, count.ty().number(bits.into())));
    let rest = if opcode == Opcode::LLVMAShr { out.ashr(value, bits - 1) } else { value.ty().number(0) };
    shift.replace(out.select(is_past, rest, out.binary(opcode, value, count)));
}

/// The library's routines give a `long`, of which a narrower type takes the low bytes.
fn wrap_float(conversion: Value<'_>) {
    let Some(bits) = conversion.ty().bits() else { return };
    let out = Builder::before(conversion);
    let whole = match bits {
        ..32 => out.float_to_signed(conversion.operand(0), conversion.module().int(32)),
        _ => out.copy(conversion),
    };
    conversion.replace(out.convert(out.freeze(whole), conversion.ty()));
}

/// A test looks at the whole byte, and a conversion to an integer keeps it.
fn read_bool(truncation: Value<'_>) {
    let byte = truncation.operand(0);
    byte.drop_metadata("range");
    byte.drop_metadata("noundef");
    for widening in truncation.users().into_iter().filter(|user| user.has_opcode(Opcode::LLVMZExt)) {
        widening.replace(Builder::before(widening).convert(byte, widening.ty()));
    }
    truncation.replace(Builder::before(truncation).compare(Predicate::LLVMIntNE, byte, byte.ty().number(0)));
}
