//! `struct Pin led;` with a constructor.
//!
//! Through lld the constructor goes to `.init_array`, and with a priority to `.ctors.N`. AVR's linker scripts
//! gather only `.ctors`. LLVM also links the code that runs destructors, whether there are any or not.

use target_avr::Device;

use crate::avr::facts::is_known;
use crate::bridge::ir::{Module, Value};

/// Puts a file's `__attribute__((constructor))` functions after its C++ objects, and the last one first, as avr-gcc
/// does. Its `destructor` functions run from the first.
pub fn order_file(module: &mut Module<'_>, _: Device<'_>) {
    if is_known("linked") {
        return;
    }
    let is_for_objects = |entry: &Value<'_>| {
        let name = entry.operands().nth(1).map(|function| function.name()).unwrap_or_default();
        name.starts_with("_GLOBAL__") || name.starts_with("__cxx_global")
    };
    for list in
        ["llvm.global_ctors", "llvm.global_dtors"].into_iter().filter_map(|name| module.variable(name))
    {
        let Some(table) = list.initializer() else { continue };
        let (mut entries, written): (Vec<Value<'_>>, Vec<Value<'_>>) =
            table.operands().partition(is_for_objects);
        if !written.is_empty() {
            entries.extend(written.into_iter().rev());
            list.set_initializer(table.ty().aggregate(&entries));
        }
    }
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for kind in ["ctors", "dtors"] {
        // libgcc runs constructors from the last to the first, and destructors from the first.
        let functions: Vec<Value<'_>> = take(module, kind).into_iter().rev().collect();
        if !functions.is_empty() {
            module.add_table(&format!(".{kind}"), &functions);
            module.append_assembly(&format!(".globl __do_global_{kind}\n"));
        }
    }
}

/// Removes the module's list of `ctors` or `dtors`, and returns its functions by priority.
pub fn take<'m>(module: &'m Module<'m>, kind: &str) -> Vec<Value<'m>> {
    let Some(list) = module.variable(&format!("llvm.global_{kind}")) else { return Vec::new() };
    let entries =
        list.initializer().into_iter().flat_map(Value::operands).filter(|entry| entry.operands().len() > 1);
    let mut entries: Vec<Value<'m>> = entries.filter(|entry| entry.operand(1).number().is_none()).collect();
    entries.sort_by_key(|entry| entry.operand(0).unsigned());
    list.erase();
    entries.into_iter().map(|entry| entry.operand(1)).collect()
}
