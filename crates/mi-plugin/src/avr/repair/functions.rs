//! The address of a function counts words, which LLVM forgets in two places.
//!
//! - `void (*f)(void) = alias;` loads a byte address, if `alias` is another name of a function.
//! - `(uintptr_t)function + 1` is folded into the symbol, where it adds a byte.

use target_avr::Device;

use crate::bridge::ir::Opcode::*;
use crate::bridge::ir::{Builder, Module, Value};

pub fn run(module: &mut Module<'_>, _: Device<'_>) {
    for alias in module.aliases() {
        let mut chain = std::iter::successors(Some(alias), |link| link.is_alias().then(|| link.operand(0)));
        let Some(function) = chain.find(|link| link.is_function()) else { continue };
        // With this first byte, a declaration has the same symbol as the alias.
        let declare = || {
            module.function(&format!("\x01{}", alias.name().trim_start_matches('\x01')), function.signature())
        };
        for user in alias.instruction_users().into_iter().filter(|user| user.callee() != Some(alias)) {
            replace_operand(user, alias, if alias.is_local() { function } else { declare() });
        }
    }
    for function in module.functions().into_iter().filter(|function| !function.is_only_called()) {
        for user in
            function.instruction_users().into_iter().filter(|&user| adds(user) && !is_for_assembly(user))
        {
            let hidden = Builder::before(user).assembly(("", "=r,0", false), function.ty(), &[function]);
            replace_operand(user, function, hidden);
        }
    }
}

fn replace_operand<'m>(user: Value<'m>, old: Value<'m>, new: Value<'m>) {
    let positions = user.operands().enumerate().filter(|&(_, operand)| operand == old);
    for (index, _) in positions {
        user.set_operand(index, new);
    }
}

fn is_cast(inst: Value<'_>) -> bool {
    matches!(inst.opcode(), Some(LLVMPtrToInt | LLVMIntToPtr | LLVMAddrSpaceCast))
}

/// Whether `inst` adds to its operand, or hands it to one that does.
fn adds(inst: Value<'_>) -> bool {
    matches!(inst.opcode(), Some(LLVMAdd | LLVMSub | LLVMOr | LLVMGetElementPtr))
        || is_cast(inst) && inst.users().into_iter().any(adds)
}

/// An assembly statement needs its constants to stay constants.
fn is_for_assembly(inst: Value<'_>) -> bool {
    inst.callee().is_some_and(|callee| callee.assembly().is_some())
        || (is_cast(inst) || adds(inst)) && inst.users().into_iter().any(is_for_assembly)
}
