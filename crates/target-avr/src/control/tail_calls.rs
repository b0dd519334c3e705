//! A call that only a return follows becomes a jump. A few `pop`s between the two move before it.
//!
//! Neither form has a frame to release, so the callee can take no argument on the stack.

use mi_core::ir::{RegFlags, RegOperand};

use crate::body::{BlockId, Editor, Exit, Goal};
use crate::frame::Prologue;
use crate::isa::{Asm, Regs};

/// For size, a longer epilogue is better shared.
const MOST_POPS_FOR_SIZE: usize = 2;

pub fn run(editor: &mut Editor) {
    let function = &*editor.function;
    if function.attributes.get("disable-tail-calls") == Some("true") || function.exposes_returns_twice() {
        return;
    }
    let most_pops = match editor.goal {
        _ if Prologue::of(editor, function).passes_on_stack => 0,
        Goal::Speed => usize::MAX,
        Goal::Size | Goal::MinSize => MOST_POPS_FOR_SIZE,
    };
    for block in editor.walk() {
        form(editor, block, most_pops);
    }
}

/// `call f; pop r16; ret` => `pop r16; jmp f`
fn form(editor: &mut Editor, block: BlockId, most_pops: usize) -> Option<()> {
    let current = &editor.blocks[block];
    let code = match current.exit {
        Exit::Leave => current.items.split_last().filter(|(last, _)| last.asm == Asm::Ret)?.1,
        Exit::Goto(next) if editor.blocks[next].only_returns() => &current.items,
        _ => return None,
    };
    let index = code.iter().rposition(|item| !matches!(item.asm, Asm::Pop(_)))?;
    let (call, pops) = (&code[index], &code[index + 1..]);
    // Only a saved register survives the call; any other `pop` drops an argument.
    let are_free = pops.iter().all(
        |pop| matches!(pop.asm, Asm::Pop(popped) if !(call.effects.reads | call.effects.writes).has(popped)),
    );
    if !matches!(call.asm, Asm::Call(_)) || pops.len() > most_pops || !are_free {
        return None;
    }
    // The jump reads what this function returns, or has promised to keep, and the callee leaves alone.
    let passed_by = (call.live - call.effects.writes - editor.abi.preserved) & Regs::BYTES;
    let mut jump = call.as_jump();
    jump.effects.reads |= editor.abi.preserved | passed_by;
    let (items, end) = ([pops, &[jump]].concat(), current.items.len());
    if !editor.splice(block, index..end, &items) {
        return None;
    }
    for register in passed_by.registers() {
        editor.function.push_operand(jump.origin, RegOperand::read(register).with(RegFlags::IMPLICIT));
    }
    editor.keep_branches_in_range();
    editor.leave(block);
    editor.note((block, index + items.len() - 1), "tail calls formed");
    Some(())
}
