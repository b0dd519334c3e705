//! `uint8_t EEMEM brightness, mode;` must lie where avr-gcc puts them, or new firmware misreads the stored settings.
//!
//! Within a file, avr-gcc writes the variables of a section from the last to the first. Those that keep their order,
//! as all do at `-O0` and with `-fno-toplevel-reorder`, come before them. With `-flto` it writes them backwards from
//! the order in which the functions that it has not inlined name them. That depends on its inliner, which we estimate.
//! For EEPROM, mi-cc has the real compiler build the program too, and gives its variables by address in `MI_EEPROM`.

use std::cmp::Reverse;

use target_avr::Device;

use crate::avr::facts::is_known;
use crate::bridge::ir::{Module, Value};
use crate::switches;

/// The attribute with a variable's place in its file, or a function's place in the whole program.
pub const NUMBER: &str = "avr-order";
/// The attribute of a variable that keeps its place.
pub const KEPT: &str = "avr-no-reorder";
/// The attribute with the place of a variable's file in the link.
const FILE: &str = "avr-file";
/// avr-gcc inlines a function of fewer than so many calls and accesses before it looks at the whole program.
const SMALL: usize = 2;

fn numbered<'m>(module: &'m Module<'_>) -> Vec<Value<'m>> {
    let mut variables = module.variables();
    variables.retain(|variable| variable.attribute_number(NUMBER).is_some());
    variables.sort_by_key(|variable| (variable.attribute_number(FILE), variable.attribute_number(NUMBER)));
    variables
}

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    let (kept, mut others): (Vec<_>, Vec<_>) =
        numbered(module).into_iter().partition(|variable| variable.attribute_number(KEPT).is_some());
    others.sort_by_key(|variable| Reverse(variable.attribute_number(NUMBER)));
    for variable in kept.into_iter().chain(others) {
        variable.move_last();
    }
}

/// Numbers the variables of a whole program anew, while its functions are still as they were written.
pub fn number_whole_program(module: &mut Module<'_>, _: Device<'_>) {
    let variables = numbered(module);
    if !is_known("linked") || variables.is_empty() {
        return;
    }
    let mut functions: Vec<Value<'_>> = module.definitions().collect();
    functions.sort_by_key(|function| function.attribute_number(NUMBER));
    let mut walk = Walk { live: Vec::new(), met: Vec::new() };
    for &root in functions
        .iter()
        .filter(|function| !function.is_local())
        .chain(&module.variables().into_iter().filter(|variable| !variable.is_local()).collect::<Vec<_>>())
    {
        walk.reach(root);
    }
    for &function in &functions {
        function.remove_attribute(NUMBER);
        if walk.live.contains(&function) && !walk.is_inlined(function) {
            walk.visit(function, &mut Vec::new());
        }
    }
    let mut next = 0;
    while let Some(&variable) = walk.met.get(next) {
        walk.meet(variable.initializer().map(globals_in).unwrap_or_default());
        next += 1;
    }
    walk.meet(variables.clone());
    follow_real_order(&mut walk.met);
    for (number, variable) in walk.met.into_iter().enumerate() {
        if variables.contains(&variable) && variable.attribute_number(KEPT).is_none() {
            variable.set_attribute(NUMBER, &number.to_string());
        }
    }
}

/// Puts the variables that the real compiler has in EEPROM where they are written first, in its order.
fn follow_real_order(met: &mut Vec<Value<'_>>) {
    let mut placed: Vec<Value<'_>> = Vec::new();
    for entry in switches::items(&switches::value("MI_EEPROM").unwrap_or_default()) {
        let [stem, size, bytes] = entry.split('=').collect::<Vec<_>>()[..] else { continue };
        // clang calls a `static` variable `function.name` or `name.3`.
        let has_name = |variable: &Value<'_>| {
            variable.section().starts_with(".eeprom")
                && variable.name().split('.').rfind(|part| part.parse::<u32>().is_err()) == Some(stem)
        };
        let starts_alike = |variable: &Value<'_>| {
            let byte_at = |offset: i64| variable.initial_value(offset, variable.module().int(8))?.unsigned();
            variable.certain_size() == size.parse().ok()
                && bytes.split(' ').zip(0..).all(|(byte, offset)| byte_at(offset) == byte.parse().ok())
        };
        let exact = met.iter().rposition(|variable| has_name(variable) && starts_alike(variable));
        if let Some(index) = exact.or_else(|| met.iter().rposition(has_name)) {
            met[index].keep();
            placed.push(met.remove(index));
        }
    }
    met.extend(placed.into_iter().rev());
}

/// The functions and variables that an instruction or a constant names.
fn globals_in(value: Value<'_>) -> Vec<Value<'_>> {
    if value.is_function() || value.is_variable() {
        return vec![value];
    }
    value.operands().filter(|operand| operand.is_constant()).flat_map(globals_in).collect()
}

struct Walk<'m> {
    /// The functions and variables that the program can reach.
    live: Vec<Value<'m>>,
    /// The variables, as they are met.
    met: Vec<Value<'m>>,
}

impl<'m> Walk<'m> {
    fn reach(&mut self, global: Value<'m>) {
        if !self.live.contains(&global) {
            self.live.push(global);
            let parts = if global.is_function() {
                global.instructions()
            } else {
                global.initializer().into_iter().collect()
            };
            for named in parts.into_iter().flat_map(globals_in) {
                self.reach(named);
            }
        }
    }

    fn meet(&mut self, globals: Vec<Value<'m>>) {
        for global in globals {
            if global.is_variable() && !self.met.contains(&global) {
                self.met.push(global);
            }
        }
    }

    fn is_inlined(&self, function: Value<'m>) -> bool {
        let calls = function.calls();
        let live_calls = calls.iter().filter(|call| self.live.contains(&call.block().function())).count();
        let is_only_called = function.is_local() && function.is_only_called();
        is_only_called
            && !function.has_attribute("noinline")
            && (live_calls == 1 || is_inlined_early(function))
    }

    /// Meets what `function` names, then what the callees that are inlined into it name, from the last call on.
    fn visit(&mut self, function: Value<'m>, callers: &mut Vec<Value<'m>>) {
        let mut late: Vec<Value<'m>> = Vec::new();
        self.visit_body(function, callers, &mut late);
        callers.push(function);
        for callee in late.into_iter().rev() {
            self.visit(callee, callers);
        }
        callers.pop();
    }

    fn visit_body(&mut self, function: Value<'m>, callers: &mut Vec<Value<'m>>, late: &mut Vec<Value<'m>>) {
        callers.push(function);
        for inst in function.instructions() {
            self.meet(globals_in(inst));
            match inst.callee().filter(|callee| {
                callee.is_function() && !callee.is_declaration() && !callers.contains(callee)
            }) {
                Some(callee) if is_inlined_early(callee) => self.visit_body(callee, callers, late),
                Some(callee) if self.is_inlined(callee) => late.push(callee),
                _ => {}
            }
        }
        callers.pop();
    }
}

fn is_inlined_early(function: Value<'_>) -> bool {
    let costs = |inst: &Value<'_>| {
        inst.callee().is_some_and(|callee| !callee.name().starts_with("llvm.")) || inst.is_volatile()
    };
    let is_small = || {
        function.blocks().len() == 1
            && function.instructions().iter().filter(|inst| costs(inst)).count() < SMALL
    };
    function.has_attribute("alwaysinline") || !function.has_attribute("noinline") && is_small()
}
