//! What a function must save, and where its stack objects go.

#![allow(non_upper_case_globals, reason = "opcodes keep the names that LLVM gives them")]

use hashbrown::HashMap;
use mi_core::ir::{Function, Inst, Operand, StackKind, StackObject, StackSlot};
use mi_core::pass::Error;

use crate::isa::chip::Chip;
use crate::isa::device::{self, Device, port};
use crate::isa::{Abi, Regs, X, Y, Z, is_call, is_task, kept_by, pair, waived};
use crate::op::*;

/// The most that a frame or the arguments of a call can take.
pub const MOST_BYTES: i64 = i16::MAX as i64;
/// LLVM counts the offsets of objects from above a return address of this size.
const LLVM_RETURN_BYTES: i64 = 2;

/// An I/O register that selects a bank, and that a handler saves.
#[derive(Clone, Copy)]
pub struct Bank {
    pub port: i64,
    /// Whether the handler's code needs it to be zero.
    pub is_cleared: bool,
}

/// All that a prologue does.
pub struct Frame {
    pub abi: Abi,
    pub saved: Regs,
    /// For a handler, which saves the temporary and the zero register and SREG first: the banks that it saves.
    pub banks: Option<Vec<Bank>>,
    /// The bytes of the objects, if Y points to a frame.
    pub size: Option<i64>,
    /// Whether the code moves the stack pointer by amounts that only it knows.
    pub is_dynamic: bool,
}

impl Frame {
    /// Decides the frame of `function`, and gives each of its objects an offset.
    pub fn lay_out(function: &mut Function) -> Result<Self, Error> {
        let (abi, has_frame, is_naked) =
            (Abi::of(function), has_frame(function), function.attributes.has("naked"));
        if has_frame && is_naked {
            return Err(Error::new("a naked function has no stack frame for its local variables"));
        }
        let used = written(function, &abi) | pair(Y).only_if(has_frame);
        let mut frame = Self {
            abi,
            saved: used & owed(function, &abi),
            banks: (abi.is_handler && !is_naked).then(|| banks_to_save(function, used)),
            size: None,
            is_dynamic: is_dynamic(function),
        };
        let size = place_objects(function, frame.pushed());
        if has_frame && size > MOST_BYTES {
            return Err(Error::new("its local variables take more than 32,767 bytes"));
        }
        frame.size = has_frame.then_some(size);
        Ok(frame)
    }

    /// The bytes between the return address and the objects.
    fn pushed(&self) -> i64 {
        i64::from(self.saved.count()) + self.banks.as_ref().map_or(0, |banks| 3 + banks.len() as i64)
    }

    /// How far above Y `object` lies.
    pub fn displacement(&self, object: &StackObject) -> i64 {
        self.size.unwrap_or(0) + self.pushed() + LLVM_RETURN_BYTES + 1 + object.offset
    }
}

/// The stack object that is the low two bytes of the return address, high byte first.
pub fn return_address(function: &mut Function) -> StackSlot {
    if let Some((slot, _)) = function.stack_objects().find(|(_, object)| is_callers(object) && !object.fixed)
    {
        return slot;
    }
    let slot = add_spill_slot(function);
    let object = function.stack_object_mut(slot);
    (object.kind, object.offset, object.size) = (StackKind::Default, -LLVM_RETURN_BYTES, 2);
    slot
}

/// Whether the call decides where an object is: it is an argument, or the return address.
fn is_callers(object: &StackObject) -> bool {
    object.fixed || object.offset != 0
}

/// Moves the caller's objects up where the return address has a third byte, which LLVM does not count.
pub fn allow_for_return_address(function: &mut Function) {
    if Device(function.subtarget()).has_wide_program_counter() {
        let above = function.stack_objects().filter(|(_, object)| is_callers(object)).map(|(slot, _)| slot);
        for slot in above.collect::<Vec<_>>() {
            function.stack_object_mut(slot).offset += 1;
        }
    }
}

/// A new stack object of one byte.
pub fn add_spill_slot(function: &mut Function) -> StackSlot {
    let mut object = StackObject::default();
    (object.kind, object.size, object.alignment) = (StackKind::Spill, 1, 1);
    object.number = function.stack_objects().filter(|(_, other)| !other.fixed).count() as u32;
    function.add_stack_object(object)
}

/// The registers that `function` must save if it writes them.
pub fn owed(function: &Function, abi: &Abi) -> Regs {
    let returns = function.all_insts().any(|inst| matches!(function.opcode(inst), RET | RETI));
    if !returns || function.attributes.has("naked") || is_task(function) {
        Regs::NONE
    } else if abi.is_handler {
        abi.allocatable
    } else {
        abi.callee_saved - waived(function)
    }
}

/// The allocatable registers that the instructions of `function` change, or let a callee change.
pub fn written(function: &Function, abi: &Abi) -> Regs {
    let mut written = Regs::NONE;
    for inst in function.all_insts() {
        let is_test = matches!((function.opcode(inst), function.operands(inst)), (ANDRdRr, &[_, a, b, ..]) if a.reg_or_none() == b.reg_or_none());
        for (_, operand) in function.reg_operands(inst) {
            written |= Regs::of(operand.reg).only_if(operand.is_def() && !is_test);
        }
        if let Some(kept) = kept_by(function, inst) {
            written |= !kept;
        }
    }
    written & abi.allocatable
}

/// Each mention of a stack object by code.
fn mentions(function: &Function) -> impl Iterator<Item = StackSlot> {
    let operands = function
        .all_insts()
        .filter(|&inst| !function.is_debug(inst))
        .flat_map(|inst| function.operands(inst));
    operands.filter_map(|operand| if let Operand::Stack(slot) = *operand { Some(slot) } else { None })
}

fn is_dynamic(function: &Function) -> bool {
    function.all_insts().any(|inst| function.opcode(inst) == SPWRITE)
}

/// Whether Y has to point to a frame.
pub fn has_frame(function: &Function) -> bool {
    mentions(function).next().is_some() || is_dynamic(function)
}

/// The banks that a handler may change or needs to be zero, if its code changes the registers `used`.
fn banks_to_save(function: &Function, mut used: Regs) -> Vec<Bank> {
    let may_set_rampz = |inst: Inst| match function.opcode(inst) {
        ELPMBRdZ | ELPMWRdZ | ELPMBRdZPi | ELPMWRdZPi => true,
        INLINEASM | INLINEASM_BR => {
            function.writes_reg(inst, device::Z) || function.reads_reg(inst, device::Z)
        }
        _ => kept_by(function, inst).is_some_and(|kept| !kept.intersects(pair(Z))),
    };
    let (chip, sets_rampz) = (Chip(function), function.all_insts().any(may_set_rampz));
    if !chip.has_rampd() {
        return Vec::from_iter(
            (chip.has_rampz() && sets_rampz).then_some(Bank { port: port::RAMPZ, is_cleared: false }),
        );
    }
    // A callee may take Y for any pointer, though it gives it back.
    used |= pair(Y).only_if(function.all_insts().any(|inst| is_call(function, inst)))
        | pair(Z).only_if(sets_rampz);
    let mut banks = vec![Bank { port: port::RAMPD, is_cleared: true }];
    for (pointer, port) in [(X, port::RAMPX), (Y, port::RAMPY), (Z, port::RAMPZ)] {
        if used.intersects(pair(pointer)) {
            banks.push(Bank { port, is_cleared: true });
        }
    }
    banks
}

/// Gives each object its offset, as LLVM counts them. Returns the size of those in the frame.
fn place_objects(function: &mut Function, pushed: i64) -> i64 {
    let mut uses: HashMap<StackSlot, u64> = HashMap::new();
    for slot in mentions(function) {
        *uses.entry(slot).or_default() += 1;
    }
    let locals = function.stack_objects().filter(|(_, object)| !is_callers(object));
    let mut objects: Vec<(StackSlot, u64, u64)> =
        locals.map(|(slot, object)| (slot, object.size, uses.get(&slot).copied().unwrap_or(0))).collect();
    // `ldd` reaches 63 bytes, so those with the most uses for their size come first.
    objects.sort_by(|&(_, a_size, a_uses), &(_, b_size, b_uses)| {
        (b_uses * a_size.max(1)).cmp(&(a_uses * b_size.max(1)))
    });
    let total: i64 = objects.iter().filter(|&&(.., uses)| uses > 0).map(|&(_, size, _)| size as i64).sum();
    let mut offset = -(total + pushed + LLVM_RETURN_BYTES);
    for (slot, size, uses) in objects {
        let object = function.stack_object_mut(slot);
        (object.offset, object.size) = (offset, if uses > 0 { size } else { 0 });
        offset += object.size as i64;
    }
    function.set_frame_info("isCalleeSavedInfoValid", 1);
    function.set_frame_info("stackSize", total + pushed);
    // The stack pointer is one below the last byte that was pushed.
    function.set_frame_info("offsetAdjustment", 1);
    total
}
