//! Drops what a function hands back through a pointer, if each caller gives it a variable that nothing reads.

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

fn has_known_callers(function: Value<'_>) -> bool {
    function.is_local()
        && !function.has_attribute("optnone")
        && function.calls().len() == function.users().len()
}

fn is_unread(variable: Value<'_>) -> bool {
    variable.allocated_type().is_some() && stores_through(variable, true).is_some()
}

/// The plain stores through `pointer`, if it has no other use. With `may_pass`, it may go to a function that only has such.
fn stores_through(pointer: Value<'_>, may_pass: bool) -> Option<Vec<Value<'_>>> {
    let mut stores: Vec<Value<'_>> = Vec::new();
    for user in pointer.users() {
        match user.opcode()? {
            LLVMStore if user.operand(0) != pointer && !user.is_volatile() && !user.is_atomic() => {
                stores.push(user)
            }
            LLVMGetElementPtr if user.operands().skip(1).all(Value::is_constant) => {
                stores.extend(stores_through(user, may_pass)?)
            }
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
    Some(stores)
}
