//! Virtual calls in a module that has every class of the program.
//!
//! clang marks each place in a table that an object may point to with the classes that such an object has. Each
//! virtual call is an `llvm.type.checked.load`, which names a class and an offset from that place.

use crate::bridge::ir::{Builder, Module, Value};

pub const VIRTUAL_LOAD: &str = "llvm.type.checked.load";

/// Whether only this module's virtual calls read the functions in `table`.
pub fn is_closed(table: Value<'_>) -> bool {
    table.is_read_only() && table.is_local() && !table.has_public_calls()
}

/// The offsets in `table` that `load` may read, or nothing if they are not known.
fn slots(table: Value<'_>, load: Value<'_>) -> Option<Vec<i64>> {
    let points = table.address_points().into_iter().filter(|&(_, class)| class == load.operand(2));
    points.map(|(point, _)| Some(point + load.operand(1).number().filter(|_| is_closed(table))?)).collect()
}

/// The one function that `load` can give.
fn only_override<'m>(tables: &[Value<'m>], load: Value<'m>) -> Option<Value<'m>> {
    let mut only = None;
    for &table in tables {
        for offset in slots(table, load)? {
            let function = table.initial_value(offset, load.ty().parts()[0])?.underlying_object();
            if function.name() == "__cxa_pure_virtual" {
                continue;
            }
            if !function.is_function() || only.replace(function).is_some_and(|other| other != function) {
                return None;
            }
        }
    }
    only
}

/// `part`, which lies at `offset` in its table, with null for each function whose offset is not in `read`.
fn cleared<'m>(part: Value<'m>, mut offset: i64, read: &[i64]) -> Value<'m> {
    if part.ty().space().is_some() {
        let target = part.underlying_object();
        return if target.is_function() && !read.contains(&offset) { part.ty().number(0) } else { part };
    }
    let mut elements = Vec::new();
    // Nothing is padded on AVR.
    for element in part.elements() {
        elements.push(cleared(element, offset, read));
        offset += element.ty().size() as i64;
    }
    if elements.is_empty() { part } else { part.ty().aggregate(&elements) }
}

fn tables<'m>(module: &'m Module<'_>) -> Vec<Value<'m>> {
    module.variables().into_iter().filter(|variable| !variable.address_points().is_empty()).collect()
}

/// Calls a virtual function directly where only one class has it, and empties the slots that are then not read.
pub fn devirtualise(module: &mut Module<'_>) {
    const DROP_UNUSED: &str = "globaldce<vfe-linkage-unit-visibility>";
    for function in module.functions() {
        if function.is_weak_declaration() && function.name().starts_with("_Z") {
            function.replace_uses(function.ty().number(0));
        }
    }
    module.run_passes(DROP_UNUSED);
    if module.calls_of(VIRTUAL_LOAD).is_empty() {
        return;
    }
    let all_tables = tables(module);
    for load in module.calls_of(VIRTUAL_LOAD) {
        let Some(function) = only_override(&all_tables, load) else { continue };
        for call in load.users().into_iter().flat_map(Value::calls) {
            call.set_callee(function);
        }
        let out = Builder::before(load);
        load.replace(out.tuple(load.ty(), &[out.in_space(function, 0), load.ty().parts()[1].number(1)]));
    }
    module.run_passes(&format!("function(instsimplify,simplifycfg),{DROP_UNUSED}"));
    let loads = module.calls_of(VIRTUAL_LOAD);
    for table in tables(module).into_iter().filter(|&table| is_closed(table)) {
        let read: Option<Vec<Vec<i64>>> = loads.iter().map(|&load| slots(table, load)).collect();
        if let (Some(read), Some(slots)) = (read, table.initializer()) {
            table.set_initializer(cleared(slots, 0, &read.concat()));
        }
    }
}
