//! Writes helpers out where they are called, so that the checker sees what a function does with their help.
//!
//! Return addresses are left out. That is faithful as long as a helper that is called either leaves the stack
//! alone, or takes its return address off first and goes back to just that. Anything else is an error.

use mi_core::desc::Opcode;
use mi_core::ir::{
    AddressBase, Cursor, Function, Inst, InstFlags, MemOperand, Operand, Position, Properties, RegOperand,
};

use crate::isa::chip::Chip;
use crate::isa::device::{Device, Y};
use crate::isa::{
    Abi, Asm, Byte, Callee, Regs, StackPointerCopies, Z, adopt, as_jump, byte, most_bytes, register,
};
use crate::semantics::Effects;
use crate::{op, reg};

/// The most instructions that a way through a helper has.
const LONGEST: usize = 1 << 10;

pub fn follow_helpers(original: &Function, helpers: &[&Function]) -> Result<Function, String> {
    let mut function = original.clone();
    let mut pending: Vec<(Inst, usize)> = function.all_insts().map(|inst| (inst, 0)).collect();
    while let Some((site, depth)) = pending.pop() {
        let (Asm::Call(Callee::Direct(address)) | Asm::Jump(Callee::Direct(address))) =
            decode(&function, site)
        else {
            continue;
        };
        let AddressBase::Global(name) = address.base() else { continue };
        let name = function.payload_text(name).trim_start_matches('@');
        let Some(helper) = helpers.iter().find(|helper| helper.name == name) else { continue };
        let way = way_through(helper, address.offset).filter(|_| depth <= helpers.len());
        let copies = way.ok_or("has no way out").and_then(|way| write_out(&mut function, site, helper, &way));
        let copies = copies.map_err(|fault| format!("the helper `{}` {fault}", helper.name))?;
        pending.extend(copies.into_iter().map(|copy| (copy, depth + 1)));
    }
    if function.is(Properties::NO_VREGS) {
        simplify_stack_writes(&mut function);
    }
    Ok(function)
}

fn decode(function: &Function, inst: Inst) -> Asm {
    Asm::decode(function.opcode(inst), function.operands(inst))
}

/// The instructions that run from `offset` in `helper` up to the one that leaves it.
fn way_through(helper: &Function, mut offset: i64) -> Option<Vec<Inst>> {
    let mut rest = helper.all_insts().skip_while(|&inst| {
        let is_earlier = offset != 0;
        offset -= if is_earlier { most_bytes(helper, inst).into() } else { 0 };
        is_earlier
    });
    let mut next = rest.next();
    let mut way = Vec::new();
    for _ in 0..LONGEST {
        let inst = next?;
        next =
            helper.next_inst(inst).or_else(|| helper.first_inst(helper.next_block(helper.block_of(inst))?));
        match (helper.opcode(inst), helper.operands(inst)) {
            (op::RJMPk, &[Operand::Block(target)]) => next = helper.first_inst(target),
            _ if decode(helper, inst).is_exit() => return Some([way, vec![inst]].concat()),
            _ => way.push(inst),
        }
    }
    None
}

/// Puts the instructions of `way` in the place of `site`, and gives the copies.
fn write_out(
    function: &mut Function,
    site: Inst,
    helper: &Function,
    way: &[Inst],
) -> Result<Vec<Inst>, &'static str> {
    let is_called = matches!(decode(function, site), Asm::Call(_));
    let (address, way) = if is_called { without_return(helper, way)? } else { (Regs::NONE, way) };
    for held in address.bytes() {
        Cursor::before(function, site).build(op::IMPLICIT_DEF).def(register(held)).finish();
    }
    // A jump lists the results of the function, and a call of the shared prologue what it is to save.
    let listed: Vec<Operand> = function
        .reg_operands(site)
        .filter(|(_, operand)| operand.is_use() && operand.reg != reg::SP)
        .map(|(_, operand)| operand.into())
        .collect();
    let mut copies = Vec::new();
    for &inst in way {
        let (asm, opcode) = (decode(helper, inst), helper.opcode(inst));
        let mut operands: Vec<Operand> =
            helper.operands(inst).iter().map(|&operand| adopt(function, helper, operand)).collect();
        if asm.is_exit() && !operands.iter().any(|operand| matches!(operand, Operand::RegMask(_))) {
            operands.retain(|operand| {
                operand.as_reg().is_none_or(|operand| operand.is_def() || operand.reg == reg::SP)
            });
            operands.extend(&listed);
        }
        let copy = function.insert_inst(
            Position::Before(site),
            if is_called { as_call(opcode) } else { opcode },
            &operands,
        );
        let memory = helper.memory(inst).iter().map(|access| {
            MemOperand::new(access.flags, function.intern(helper.payload_text(access.payload), 0))
        });
        let memory: Vec<MemOperand> = memory.collect();
        function.set_memory(copy, &memory);
        function.info_mut(copy).flags = match asm {
            // What the shared prologue pushes beyond that, it drops again.
            Asm::Push(pushed) if is_called => {
                let is_kept = listed.iter().any(|kept| kept.reg_or_none() == register(pushed));
                if is_kept { InstFlags::FRAME_SETUP } else { InstFlags::FRAME_DESTROY }
            }
            _ => helper.info(inst).flags,
        };
        copies.push(copy);
    }
    function.remove_inst(site);
    Ok(copies)
}

fn as_call(jump: Opcode) -> Opcode {
    [op::CALLk, op::RCALLk, op::ICALL, op::EICALL]
        .into_iter()
        .find(|&call| as_jump(call) == jump)
        .unwrap_or(jump)
}

/// The registers that a called helper holds its return address in, and its `way` without what handles that.
fn without_return<'w>(helper: &Function, way: &'w [Inst]) -> Result<(Regs, &'w [Inst]), &'static str> {
    let (abi, code) = (Abi::of(helper), way.iter().map(|&inst| decode(helper, inst)).collect::<Vec<_>>());
    let effects = |inst: &Inst| Effects::of(helper, &abi, *inst, decode(helper, *inst));
    let width = if Device(helper.subtarget()).has_wide_program_counter() { 3 } else { 2 };
    let address: Vec<Byte> = code
        .iter()
        .map_while(|asm| if let Asm::Pop(popped) = *asm { Some(popped) } else { None })
        .take(width)
        .collect();
    if address.len() < width {
        let meets_address =
            way.iter().map(effects).any(|effects| effects.touches(Regs::STACK_POINTER) && !effects.transfers);
        return match code[code.len() - 1] {
            _ if meets_address => Err("works on the stack, where it has a return address"),
            Asm::Ret => Ok((Regs::NONE, &way[..way.len() - 1])),
            Asm::Jump(_) => Ok((Regs::NONE, way)),
            _ => Err("does not return"),
        };
    }
    let pushed: Vec<Asm> = address.iter().rev().map(|&part| Asm::Push(part)).chain([Asm::Ret]).collect();
    let ending = if address == [Z + 1, Z] && code.ends_with(&[Asm::Jump(Callee::Indirect)]) {
        1
    } else {
        pushed.len()
    };
    let held: Regs = address.iter().map(|&part| byte(part)).collect();
    let inner = way.get(width..way.len().saturating_sub(ending)).filter(|inner| {
        (ending == 1 || code.ends_with(&pushed))
            && held.bytes().count() == width
            && !inner.iter().any(|inst| effects(inst).touches(held))
    });
    inner.map(|inner| (held, inner)).ok_or("does not go back to its return address")
}

/// Makes a plain copy of each write of the stack pointer that is safe from interrupts. The checker takes the
/// halves of a write for events, and a shared prologue has one where its caller had none.
fn simplify_stack_writes(function: &mut Function) {
    let write = StackPointerCopies::of(function).write;
    let temporary = Device(function.subtarget()).temporary();
    let (pointer, source) = if Chip(function).has_sph() { (reg::SP, Y) } else { (reg::SPL, reg::R28) };
    for block in function.blocks().collect::<Vec<_>>() {
        for run in function.code(block).collect::<Vec<_>>().windows(write.len()) {
            if run.iter().map(|&inst| decode(function, inst)).eq(write.iter().copied()) {
                let mut cursor = Cursor::before(function, run[0]);
                cursor.copy(RegOperand::def(pointer), RegOperand::read(source));
                if write.iter().any(|asm| matches!(asm, Asm::In(..))) {
                    cursor.build(op::IMPLICIT_DEF).def(temporary).finish();
                }
                for &inst in run.iter() {
                    function.remove_inst(inst);
                }
            }
        }
    }
}
