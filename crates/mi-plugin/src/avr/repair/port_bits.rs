//! `if (on) PORTB |= 1; else PORTB &= ~1;` must be `sbi` and `cbi`, or it can undo an interrupt's write to another pin.
//!
//! LLVM would read the port once before the `if`, and write it once after. So each such change of a byte that is or may
//! become a low I/O register gets a fence on both sides, which nothing is moved over and no two of which are merged.
//! One bit that gets a variable value, as in `bits.led = on`, becomes a choice between `sbi` and `cbi`.

use hashbrown::HashMap;
use target_avr::Device;

use super::addresses::LOW_REGISTER;
use crate::bridge::ir::{Block, Builder, Module, Opcode, Predicate, Value};

/// It has no code, and costs the inliner nothing.
const FENCE: &str = "llvm.sideeffect";
/// How many registers `sbi` and `cbi` reach.
const LOW_REGISTERS: i64 = 32;
/// The operations between the read and the write of a change.
const STEPS: [Opcode; 6] =
    [Opcode::LLVMAnd, Opcode::LLVMOr, Opcode::LLVMXor, Opcode::LLVMZExt, Opcode::LLVMSExt, Opcode::LLVMTrunc];
const MOST_STEPS: u32 = 6;

fn is_step(value: Value<'_>) -> bool {
    value.opcode().is_some_and(|opcode| STEPS.contains(&opcode))
}

fn is_low_register(address: Value<'_>, device: Device<'_>) -> bool {
    address.fixed_address().is_some_and(|address| (0..LOW_REGISTERS).contains(&(address - device.io_base())))
        || address.attribute_number(LOW_REGISTER).is_some()
}

/// The volatile reads of bytes that `value` is made of, where the byte is or may become a low I/O register.
fn sources<'m>(value: Value<'m>, steps: u32, device: Device<'_>) -> Vec<Value<'m>> {
    if value.has_opcode(Opcode::LLVMLoad) {
        let is_source = value.is_volatile()
            && value.ty().bits() == Some(8)
            && may_be_low_register(value.operand(0), device);
        return if is_source { vec![value] } else { Vec::new() };
    }
    value
        .operands()
        .filter(|_| steps > 0 && is_step(value))
        .flat_map(|operand| sources(operand, steps - 1, device))
        .collect()
}

fn may_be_low_register(address: Value<'_>, device: Device<'_>) -> bool {
    let object = address.underlying_object();
    let is_memory = object.is_variable() || object.allocated_type().is_some();
    is_low_register(address, device) || !address.is_constant() && !is_memory
}

fn fence(out: &Builder<'_>) {
    out.call(FENCE, out.module.tuple(&[]), &[]).set_attribute("nomerge", "");
}

fn is_fence(inst: Value<'_>) -> bool {
    inst.callee().is_some_and(|callee| callee.name() == FENCE)
}

/// Puts the fences up. A function that only reads or only writes may be inlined into a change, and gets its half.
pub fn keep_apart(module: &mut Module<'_>, device: Device<'_>) {
    for inst in module.instructions().filter(|inst| inst.block().function().is_optimized()) {
        let is_write = inst.has_opcode(Opcode::LLVMStore)
            && inst.is_volatile()
            && inst.operand(0).ty().bits() == Some(8)
            && may_be_low_register(inst.operand(1), device);
        let is_result = inst.has_opcode(Opcode::LLVMRet) && inst.operands().len() == 1;
        if !is_write && !is_result {
            continue;
        }
        let value = inst.operand(0);
        let reads = sources(value, if is_write { MOST_STEPS } else { 0 }, device);
        for &read in &reads {
            fence(&Builder::before(read));
        }
        if is_write
            && (!reads.is_empty() || is_step(value) || inst.block().function().parameters().contains(&value))
        {
            fence(&Builder::after(inst));
        }
    }
}

/// Fences a timed sequence too, such as `CCP = 0xd8; CLKPR = 2;`. Its first write would otherwise leave the arms of an
/// `if`, and the branch would then come between the two.
pub fn keep_together(module: &mut Module<'_>, _: Device<'_>) {
    /// What opens a window when it is written to CCP. Elsewhere, the register itself is written twice.
    const KEYS: [u64; 2] = [0xd8, 0x9d];
    let register = |inst: Value<'_>| {
        (inst.has_opcode(Opcode::LLVMStore) && inst.is_volatile()).then(|| inst.operand(1).fixed_address())?
    };
    for block in module.optimized().flat_map(Value::blocks) {
        let writes: Vec<Value<'_>> =
            block.instructions().into_iter().filter(|&inst| register(inst).is_some()).collect();
        for (index, &first) in writes.iter().enumerate() {
            let second = writes.get(index + 1).copied();
            let is_key = first.operand(0).unsigned().is_some_and(|value| KEYS.contains(&value));
            if is_key || second.and_then(register) == register(first) {
                fence(&Builder::before(first));
                fence(&Builder::after(second.unwrap_or(first)));
            }
        }
    }
}

/// Fences the writes to different bytes that end the arms of a choice. LLVM would make them one, through a pointer.
pub fn keep_direct(module: &mut Module<'_>, _: Device<'_>) {
    for function in module.optimized() {
        let mut by_join: HashMap<Value<'_>, Vec<Value<'_>>> = HashMap::new();
        for block in function.blocks() {
            if let [.., write, jump] = block.instructions()[..]
                && jump.has_opcode(Opcode::LLVMBr)
                && jump.operands().len() == 1
                && write.has_opcode(Opcode::LLVMStore)
                && write.operand(0).ty().size() == 1
                && write.operand(1).is_constant()
                && !is_step(write.operand(0))
            {
                by_join.entry(jump.operand(0)).or_default().push(write);
            }
        }
        for writes in by_join.into_values() {
            if writes.iter().any(|write| write.operand(1) != writes[0].operand(1)) {
                for write in writes {
                    fence(&Builder::after(write));
                }
            }
        }
    }
}

/// Takes the fences down, and writes variable bits one at a time.
pub fn run(module: &mut Module<'_>, device: Device<'_>) {
    let is_write = |inst: &Value<'_>| inst.has_opcode(Opcode::LLVMStore) && inst.next().is_some_and(is_fence);
    for write in module.instructions().filter(is_write).collect::<Vec<_>>() {
        if is_low_register(write.operand(1), device) {
            write_bit(write, device);
        }
    }
    for call in module.calls_of(FENCE) {
        call.erase();
    }
    for port in module.variables().into_iter().filter(|&variable| is_low_register(variable, device)) {
        for write in port.users().into_iter().filter(|user| user.has_opcode(Opcode::LLVMStore)) {
            write_named_bit(write, port, device);
        }
    }
}

/// Makes `sbi` or `cbi` of a change to `port`, which selection does only where it knows the address.
fn write_named_bit<'m>(write: Value<'m>, port: Value<'m>, device: Device<'_>) -> Option<()> {
    let (read, change) =
        (movable_read(write, device).filter(|_| write.operand(1) == port)?, write.operand(0));
    let mask = change.operands().next_back()?.unsigned().filter(|_| change.operand(0) == read)? as u8;
    let (mnemonic, bit) = match change.opcode()? {
        Opcode::LLVMOr if mask.is_power_of_two() => ("sbi", mask.ilog2()),
        Opcode::LLVMAnd if (!mask).is_power_of_two() => ("cbi", (!mask).ilog2()),
        _ => return None,
    };
    let text = format!("{mnemonic} $0-{}, {bit}", device.io_base());
    Builder::before(write).assembly((&text, "i", true), write.module().tuple(&[]), &[port]);
    write.erase();
    read.erase();
    Some(())
}

/// For each bit of `value`, whether it is that bit of `read`. Also gives `value` as it would be if `read` were 0.
fn trace<'m>(
    out: &Builder<'m>,
    value: Value<'m>,
    read: Value<'m>,
    device: Device<'_>,
) -> Option<(u64, Value<'m>)> {
    if value == read {
        return Some((0xff, read.ty().number(0)));
    }
    let has_read = |operand: &Value<'m>| sources(*operand, MOST_STEPS, device).contains(&read);
    let (with, without): (Vec<Value<'m>>, Vec<Value<'m>>) = value.operands().partition(has_read);
    let (&[inner], &[other]) = (&with[..], &without[..]) else { return None };
    let (kept, rest) = trace(out, inner, read, device)?;
    match value.opcode()? {
        Opcode::LLVMAnd => Some((kept & other.unsigned()?, out.and(rest, other))),
        opcode @ (Opcode::LLVMOr | Opcode::LLVMXor) if kept & other.possible_ones() == 0 => {
            Some((kept, out.binary(opcode, other, rest)))
        }
        _ => None,
    }
}

/// The read of the register that `write` changes, if it serves nothing else and can move to the write.
fn movable_read<'m>(write: Value<'m>, device: Device<'_>) -> Option<Value<'m>> {
    let (value, port) = (write.operand(0), write.operand(1));
    // Nothing between them may be an access or a call.
    let is_plain = |inst: Value<'_>| !inst.is_volatile() && (inst.callee().is_none() || is_fence(inst));
    let is_last = |read: Value<'m>| {
        let mut between = std::iter::successors(read.next(), |inst| inst.next());
        between.find(|&inst| inst == write || !is_plain(inst)) == Some(write)
    };
    sources(value, MOST_STEPS, device)
        .into_iter()
        .find(|&read| read.operand(0) == port && read.has_one_use() && value.has_one_use() && is_last(read))
}

/// Replaces `port = port & ~bit | value`, where `value` is 0 or `bit`.
fn write_bit(write: Value<'_>, device: Device<'_>) -> Option<()> {
    let (value, port, read) = (write.operand(0), write.operand(1), movable_read(write, device)?);
    let out = Builder::before(write);
    let (kept, rest) = trace(&out, value, read, device)?;
    let (bit, byte) = (!kept & 0xff, value.ty());
    if !bit.is_power_of_two() || rest.is_constant() {
        return None;
    }
    let is_set = out.compare(Predicate::LLVMIntNE, rest, byte.number(0));
    let (start, end) = (write.block(), Block::split_before(write));
    let arms = [(Opcode::LLVMOr, bit), (Opcode::LLVMAnd, kept)].map(|(opcode, mask)| {
        let arm = end.insert_before();
        out.go_to(arm);
        let old = out.load(byte, port).volatile_if(true);
        out.store(out.binary(opcode, old, byte.number(mask as i64)), port).volatile_if(true);
        out.jump(end);
        arm
    });
    out.go_to(start);
    out.branch(is_set, arms[0], arms[1]);
    write.erase();
    read.erase();
    Some(())
}
