//! Drops the stores into local variables that nothing reads, and what a function hands back into those alone.

use hashbrown::HashSet;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Module, Value};

/// Returns whether a store has gone.
pub fn drop_unread(module: &Module<'_>) -> bool {
    let mut has_dropped = false;
    for function in module.definitions().filter(|&function| has_known_callers(function)) {
        for (index, parameter) in function.parameters().into_iter().enumerate() {
            let gives_unread = |call: Value<'_>| {
                call.arguments()
                    .get(index)
                    .map(|argument| argument.underlying_object())
                    .is_some_and(is_unread)
            };
            if let Some(stores) = parameter.ty().space().and_then(|_| stores_through(parameter, false))
                && !stores.is_empty()
                && function.calls().into_iter().all(gives_unread)
            {
                for store in stores {
                    store.erase();
                }
                has_dropped = true;
            }
        }
    }
    has_dropped
}

/// Drops the stores that fill a local variable of `function` for nothing. Returns whether there was one.
pub fn drop_unread_variables(function: Value<'_>) -> bool {
    let variables =
        function.entry().instructions().into_iter().filter(|inst| inst.allocated_type().is_some());
    let stores: Vec<Value<'_>> =
        variables.filter_map(|variable| stores_through(variable, false)).flatten().collect();
    for store in &stores {
        store.erase();
    }
    !stores.is_empty()
}

fn has_known_callers(function: Value<'_>) -> bool {
    function.is_local() && function.is_optimized() && function.is_only_called()
}

fn is_unread(variable: Value<'_>) -> bool {
    variable.allocated_type().is_some() && stores_through(variable, true).is_some()
}

/// The plain stores into `object`, if it has no other use. With `may_pass`, it may go to a function that only has such.
fn stores_through(object: Value<'_>, may_pass: bool) -> Option<Vec<Value<'_>>> {
    let (mut pointers, mut stores) = (vec![object], Vec::new());
    let (mut seen, mut next) = (HashSet::<_>::from([object]), 0);
    while let Some(&pointer) = pointers.get(next) {
        next += 1;
        for user in pointer.users() {
            match user.opcode()? {
                LLVMStore if user.operand(0) != pointer && !user.is_volatile() && !user.is_atomic() => {
                    stores.push(user)
                }
                LLVMGetElementPtr | LLVMPHI if seen.insert(user) => pointers.push(user),
                LLVMGetElementPtr | LLVMPHI | LLVMICmp => {}
                LLVMCall if user.callee()?.name().starts_with("llvm.lifetime") => {}
                LLVMCall if may_pass && user.callee()?.is_function() && has_known_callers(user.callee()?) => {
                    let parameters = user.callee()?.parameters();
                    for (index, _) in
                        user.arguments().into_iter().enumerate().filter(|&(_, argument)| argument == pointer)
                    {
                        stores_through(*parameters.get(index)?, false)?;
                    }
                }
                _ => return None,
            }
        }
    }
    // A phi may point elsewhere too.
    let mut phis = pointers.iter().filter(|pointer| pointer.has_opcode(LLVMPHI));
    phis.all(|phi| phi.operands().all(|input| seen.contains(&input))).then_some(stores)
}
