//! `char *time = "00:00"; time[1] = '0' + hour;` works with avr-gcc, whose strings and constants are in RAM.
//! LLVM would drop the store, and read the first text for ever.
//!
//! So a constant that a write may reach becomes a variable. The search goes back from each write, in code that is not
//! yet optimised: through offsets, choices, direct calls, and variables that hold a pointer or an array of them.
//! It does not follow a pointer through a struct.

use hashbrown::{HashMap, HashSet};
use target_avr::Device;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Module, Value};

/// The starts of the names of library functions, each with the argument that they write through.
const WRITERS: [(&str, usize); 3] = [
    (
        "llvm.mem memcpy memmove memset strcpy strncpy strlcpy strcat strncat strlcat strtok strupr strlwr strrev \
        sprintf snprintf vsprintf vsnprintf fgets eeprom_read_block",
        0,
    ),
    ("itoa utoa ltoa ultoa __itoa __utoa __ltoa __ultoa dtostre", 1),
    ("dtostrf", 3),
];

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    if !module.is_from_clang() || !module.variables().into_iter().any(is_constant_in_ram) {
        return;
    }
    // By variable: the pointers that are put in it. By parameter: those that are passed.
    let mut held: HashMap<Value<'_>, Vec<Value<'_>>> = HashMap::new();
    let mut written: Vec<Value<'_>> = Vec::new();
    for inst in module.instructions() {
        if inst.has_opcode(LLVMStore) {
            written.push(inst.operand(1));
            if inst.operand(0).ty().space().is_some() {
                held.entry(inst.operand(1).underlying_object()).or_default().push(inst.operand(0));
            }
        } else if let Some(callee) = inst.callee().filter(|callee| callee.is_function()) {
            for (parameter, argument) in callee.parameters().into_iter().zip(inst.arguments()) {
                held.entry(parameter).or_default().push(argument);
            }
        }
    }
    for function in module.functions().into_iter().filter(|function| function.is_declaration()) {
        written.extend(
            written_argument(&function.name()).and_then(|index| function.parameters().get(index).copied()),
        );
    }
    let mut seen: HashSet<Value<'_>> = HashSet::new();
    while let Some(object) = written.pop().map(Value::underlying_object) {
        if object.has_opcode(LLVMAlloca) || !seen.insert(object) {
            continue;
        }
        match object.opcode() {
            Some(LLVMPHI | LLVMSelect) => written.extend(object.operands()),
            Some(LLVMCall) => written.extend(results(object)),
            Some(LLVMLoad) if holds_only_pointers(object.operand(0).underlying_object()) => {
                let variable = object.operand(0).underlying_object();
                written.extend(held.remove(&variable).into_iter().flatten().chain(first_pointers(variable)));
            }
            None if is_constant_in_ram(object) => object.forget_constancy(),
            None if !object.is_constant() => written.extend(held.remove(&object).into_iter().flatten()),
            _ => {}
        }
    }
}

fn is_constant_in_ram(object: Value<'_>) -> bool {
    object.is_read_only() && object.section().is_empty() && object.ty().space() == Some(0)
}

fn written_argument(function: &str) -> Option<usize> {
    let is_listed = |starts: &str| starts.split(' ').any(|start| function.starts_with(start));
    WRITERS.iter().find(|(starts, _)| is_listed(starts)).map(|&(_, index)| index)
}

fn holds_only_pointers(variable: Value<'_>) -> bool {
    let ty = variable.allocated_type().or(variable.initializer().map(Value::ty));
    ty.is_some_and(|ty| ty.element().space().is_some())
}

/// The pointers that such a variable starts with.
fn first_pointers(variable: Value<'_>) -> Vec<Value<'_>> {
    match variable.initializer() {
        Some(pointer) if pointer.ty().space().is_some() => vec![pointer],
        array => array.into_iter().flat_map(Value::operands).collect(),
    }
}

/// What the callee of `call` may return.
fn results(call: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    let ends = call.callee().into_iter().flat_map(Value::blocks).map(|block| block.terminator());
    ends.filter(|end| end.has_opcode(LLVMRet)).flat_map(Value::operands)
}
