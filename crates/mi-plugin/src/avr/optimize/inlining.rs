//! Prices inlining in words of AVR code.
//!
//! LLVM's inliner works out which instructions a call's constants would remove, but counts a 32-bit
//! multiplication like a jump. So each call gets a threshold of its own: what the call may grow by, divided
//! by the words that an instruction of its callee takes on average.

use hashbrown::{HashMap, HashSet};

use super::cost::{Goal, call_words, words};
use crate::avr::facts::is_known;
use crate::avr::loops::is_in_loop;
use crate::avr::repair::{constraints, delays};
use crate::bridge::ir::{Opcode, Value, set_default};

/// Its name for `MI_DISABLE`.
pub const NAME: &str = "avr-inline-costs";

/// What LLVM charges for an instruction, and what it takes off for the call that goes.
const INSTRUCTION: f32 = 5.0;
const CALL_PENALTY: f32 = 25.0;
/// The words that a function takes besides its body.
const ENTRY_AND_EXIT: f32 = 3.0;
const LARGEST_WRAPPER: f32 = 30.0;
const SETTLED_SHIFT: f32 = 5.0;
/// The words by which another attempt at `-Oz` changes the price of a call.
const OTHER_ATTEMPT: f32 = 4.0;
/// The attribute that has the length of the longest chain of calls that may have been inlined into a function.
const DEPTH: &str = "avr-inline-depth";
/// LLVM optimises a body anew in each caller. So a chain ends at a function that is both this deep and this large.
const DEEPEST: u32 = 24;
const LARGEST_DEEP: f32 = 200.0;
const ANY_COST: i32 = 1 << 24;

pub fn prepare() {
    // Otherwise the inliner stops counting at its own threshold.
    set_default("inline-cost-full", "true");
}

/// Whether `pointer`, in `function`, is a parameter that becomes a local variable's address once `function` is
/// inlined at its only call. The inliner works upwards, so it does not see that yet.
fn is_inherited_local(pointer: Value<'_>, function: Value<'_>, depth: u8) -> bool {
    let position = function.parameters().iter().position(|&parameter| parameter == pointer);
    let (Some(position), &[call]) = (position, &function.calls()[..]) else { return false };
    let is_local = |argument: &Value<'_>| {
        argument.allocated_type().is_some()
            || depth > 0 && is_inherited_local(*argument, call.block().function(), depth - 1)
    };
    function.is_local() && call.arguments().get(position).is_some_and(is_local)
}

/// The words of the loads and stores through `pointer`, if they are all that it is used for.
fn access_words(pointer: Value<'_>) -> Option<f32> {
    let each = |user: Value<'_>| match user.opcode()? {
        Opcode::LLVMLoad => Some(words(user)),
        Opcode::LLVMStore if user.operand(0) != pointer => Some(words(user)),
        Opcode::LLVMGetElementPtr if user.operands().skip(1).all(Value::is_constant) => access_words(user),
        _ => None,
    };
    pointer.users().into_iter().map(each).sum()
}

/// The shifts in `body` whose counts become constants at `call`, as in a helper that tests bit `n`.
fn settled_shifts<'m>(call: Value<'m>, function: Value<'m>, body: &[Value<'m>]) -> usize {
    let pairs = call.arguments().into_iter().zip(function.parameters());
    let mut settled: HashSet<Value<'m>> =
        pairs.filter(|(argument, _)| argument.is_constant()).map(|(_, parameter)| parameter).collect();
    let mut shifts = 0;
    for &inst in body {
        let is_shift = matches!(inst.opcode(), Some(Opcode::LLVMShl | Opcode::LLVMLShr | Opcode::LLVMAShr));
        shifts += usize::from(is_shift && settled.contains(&inst.operand(1)));
        let is_pure = !matches!(inst.opcode(), Some(Opcode::LLVMLoad | Opcode::LLVMCall));
        if is_pure && inst.operands().all(|input| input.is_constant() || settled.contains(&input)) {
            settled.insert(inst);
        }
    }
    shifts
}

/// Whether `function` is a handler, may be called from other files, or is within `depth` calls of a loop.
fn may_be_hot(function: Value<'_>, depth: u8) -> bool {
    const SAMPLES: usize = 4;
    let is_hot = |call: Value<'_>| {
        let caller = call.block().function();
        is_in_loop(call.block()) || caller.name() != "main" && may_be_hot(caller, depth - 1)
    };
    !function.is_local() || depth > 0 && function.calls().into_iter().take(SAMPLES).any(is_hot)
}

pub fn appraise(function: Value<'_>) {
    let (calls, body) = (function.calls(), function.instructions());
    let size: f32 = body.iter().copied().map(words).sum();
    let charge = |inst: &Value<'_>| match inst.opcode() {
        _ if words(*inst) == 0.0
            || inst.has_opcode(Opcode::LLVMPHI)
            || inst.has_opcode(Opcode::LLVMAlloca) =>
        {
            0.0
        }
        Some(Opcode::LLVMBr) if inst.operands().len() == 1 => 0.0,
        Some(Opcode::LLVMCall)
            if inst
                .callee()
                .is_some_and(|callee| callee.assembly().is_none() && !callee.name().starts_with("llvm.")) =>
        {
            CALL_PENALTY + INSTRUCTION * (1 + inst.arguments().len()) as f32
        }
        _ => INSTRUCTION,
    };
    let charge_per_word = body.iter().map(charge).sum::<f32>().max(INSTRUCTION) / size.max(1.0);
    // If every call is inlined, the function goes.
    let can_go = function.is_local() && function.is_only_called();
    let share = if can_go { (size + ENTRY_AND_EXIT) / calls.len() as f32 } else { 0.0 };
    // It compiles only where its callers' constants are in sight.
    let must_go = body.iter().any(|&inst| constraints::lacks_constant(inst) || delays::lacks_constant(inst));
    // A wrapper that asks whether its arguments are constants is meant to go, like avr-libc's `itoa`.
    let asks =
        |inst: &Value<'_>| inst.callee().is_some_and(|callee| callee.name().starts_with("llvm.is.constant"));
    let must_go = must_go || size < LARGEST_WRAPPER && body.iter().any(asks);
    let has_frame = body.iter().any(|inst| inst.allocated_type().is_some());
    let depth = function.attribute_number(DEPTH).unwrap_or(0);
    let ends_chain = depth >= DEEPEST && size > LARGEST_DEEP && !function.has_attribute("alwaysinline");
    let bias = OTHER_ATTEMPT * (f32::from(is_known("inline-more")) - f32::from(is_known("inline-less")));
    let mut is_hot: HashMap<Value<'_>, bool> = HashMap::new();
    for call in calls {
        let caller = call.block().function();
        if !ends_chain && depth >= caller.attribute_number(DEPTH).unwrap_or(0) {
            caller.set_attribute(DEPTH, &(depth + 1).to_string());
        }
        // A naked function has no frame to take the callee's variables into.
        if !must_go && (ends_chain || has_frame && caller.has_attribute("naked")) {
            call.set_attribute("noinline", "");
        }
        // What never comes back runs at most once.
        let is_last = call.block().terminator().has_opcode(Opcode::LLVMUnreachable);
        let goal = if is_last { Goal::MinSize } else { Goal::of(caller) };
        let allowance = match (goal, goal < Goal::MinSize && is_in_loop(call.block())) {
            (Goal::Speed, true) => 60.0,
            (Goal::Speed, false) if *is_hot.entry(caller).or_insert_with(|| may_be_hot(caller, 2)) => 15.0,
            (Goal::Speed, false) => 4.0,
            (_, true) => 2.0,
            (_, false) => -2.0,
        };
        let allowance = allowance + bias;
        let saved = CALL_PENALTY + INSTRUCTION * (1 + call.arguments().len()) as f32;
        // A variable whose address goes nowhere else moves to registers, here and in the caller.
        let pairs = call.arguments().into_iter().zip(function.parameters());
        let promoted = pairs.filter(|&(argument, _)| is_inherited_local(argument, caller, 3));
        let freed: f32 = promoted.filter_map(|(_, parameter)| access_words(parameter)).sum();
        // Such a shift and the masks round it come down to a test or a move of one bit.
        let shifts = if size < LARGEST_WRAPPER { settled_shifts(call, function, &body) } else { 0 };
        let freed = 2.0 * freed + SETTLED_SHIFT * shifts as f32;
        let threshold = (call_words(call) + share + allowance + freed) * charge_per_word - saved;
        let threshold = if must_go { ANY_COST } else { threshold as i32 + 1 };
        call.set_attribute("function-inline-threshold", &threshold.to_string());
    }
}
