//! The builder that expansions write to.
//!
//! Each read and write starts out with the kill or dead flag of the pseudo's operand, and each operand on
//! SREG as killed or dead. [`Emit::finish`] then takes off the flags that are untrue and marks the reads of
//! undefined registers, so no expansion can get them wrong. Where an expansion says [`Value::spent`],
//! [`Value::plain`] or [`Emit::unmarked`], it only chooses LLVM's among several true sets of flags.

use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Function, Inst, InstFlags, Operand, Properties, RegFlags, RegOperand};
use mi_core::pass::Context;

use super::code::Code;
use super::operands::{Refusal, Value};
use super::surroundings::Surroundings;
use crate::isa::chip::Chip;
use crate::isa::device::{Device, port};
use crate::isa::{Abi, Regs, register};
use crate::tables::TABLES;
use crate::{op, reg};

/// Registers that every core has, to borrow when the temporary one is taken.
const SPARES: [Reg; 8] = [reg::R18, reg::R19, reg::R20, reg::R21, reg::R22, reg::R23, reg::R24, reg::R25];

/// Writes the expansion of one pseudo.
pub(super) struct Emit<'a, 's> {
    pub device: Device<'a>,
    pub chip: Chip<'a>,
    pub code: &'a mut Code,
    function: &'a Function,
    pseudo: Inst,
    surroundings: &'a mut Surroundings,
    context: &'a mut Context<'s>,
    /// What the pseudo writes.
    results: Regs,
    /// The part of `results` that is not dead.
    needed: Regs,
    /// What the pseudo reads in earnest.
    inputs: Regs,
    /// What may hold no value on entry.
    doubtful: Regs,
    /// What cannot serve as a scratch register.
    busy: Regs,
    flags_are_saved: bool,
    refusal: Option<Refusal>,
}

impl<'a, 's> Emit<'a, 's> {
    /// `fixed` are the registers that hold global variables.
    pub fn new(
        function: &'a Function,
        pseudo: Inst,
        fixed: Regs,
        code: &'a mut Code,
        surroundings: &'a mut Surroundings,
        context: &'a mut Context<'s>,
    ) -> Self {
        code.clear();
        let [mut results, mut needed, mut inputs, mut doubtful, mut busy] = [Regs::NONE; 5];
        busy |= fixed;
        for (_, operand) in function.reg_operands(pseudo) {
            let bytes = Regs::of(operand.reg);
            let explicit = bytes.only_if(!operand.is_implicit());
            busy |= explicit;
            if operand.is_def() {
                results |= explicit;
                needed |= bytes.only_if(!operand.is_dead());
            } else if operand.is_undef() {
                doubtful |= bytes;
            } else {
                inputs |= bytes.only_if(operand.reads());
            }
        }
        Self {
            device: Device(function.subtarget()),
            chip: Chip(function),
            code,
            function,
            pseudo,
            surroundings,
            context,
            results,
            needed,
            inputs,
            doubtful,
            busy,
            flags_are_saved: false,
            refusal: None,
        }
    }

    /// Settles the operand flags.
    pub fn finish(&mut self) -> Result<(), Refusal> {
        let doubtful = self.doubtful & !self.inputs;
        if !doubtful.is_empty() && self.function.is(Properties::TRACKS_LIVENESS) {
            let undefined = doubtful & !self.surroundings.defined_before(self.function, self.pseudo);
            let unwritten = self.code.mark_undefined(undefined) & self.results & self.needed;
            for byte in unwritten.bytes().map(register) {
                self.emit(op::IMPLICIT_DEF, [Value::new(byte).written()]);
            }
        }
        self.code.drop_false_flags(self.results, self.needed);
        self.refusal.map_or(Ok(()), Err)
    }

    /// Adds an instruction, with the implicit operands of its opcode.
    #[inline]
    pub fn emit<const N: usize>(&mut self, opcode: Opcode, operands: [Operand; N]) -> &mut Self {
        self.code.begin(opcode, &operands);
        let desc = TABLES.desc(opcode);
        if desc.implicit_defs().len() + desc.implicit_uses().len() > 0 {
            self.add_implicit_operands(opcode);
        }
        self
    }

    fn add_implicit_operands(&mut self, opcode: Opcode) {
        let desc = TABLES.desc(opcode);
        for reg in desc.implicit_defs() {
            let dead = reg == reg::SREG
                && TABLES.desc(self.function.opcode(self.pseudo)).implicit_defs().any(|own| own == reg);
            self.code.add(RegOperand::def(reg).with(RegFlags::IMPLICIT).with_if(RegFlags::DEAD, dead));
        }
        for reg in desc.implicit_uses() {
            self.code.add(
                RegOperand::read(reg).with(RegFlags::IMPLICIT).with_if(RegFlags::KILL, reg == reg::SREG),
            );
        }
    }

    /// Gives up on the pseudo. What is written from here on is thrown away.
    pub fn refuse(&mut self, why: Refusal) {
        self.refusal.get_or_insert(why);
    }

    /// Reports that this expansion differs from LLVM's, which would be wrong here.
    pub fn correct(&mut self, why: &'static str) {
        self.code.is_corrected = true;
        self.context.count("corrections to LLVM's expansions");
        self.context.remark(self.pseudo, || format!("expanded unlike LLVM: {why}"));
    }
}

/// Choosing flags.
impl Emit<'_, '_> {
    /// Replaces the flags with which the last instruction writes and reads SREG.
    pub fn marking_sreg(&mut self, written: RegFlags, read: RegFlags) {
        for operand in self.code.last_registers().filter(|operand| operand.reg == reg::SREG) {
            operand.flags =
                RegFlags::IMPLICIT | if operand.is_def() { RegFlags::DEF | written } else { read };
        }
    }

    /// Leaves SREG neither dead nor killed in the last instruction.
    pub fn unmarked(&mut self) {
        self.marking_sreg(RegFlags::empty(), RegFlags::empty());
    }

    /// Gives the last instruction the pseudo's memory operands.
    pub fn accessing_memory(&mut self) {
        self.code.access_memory();
    }

    /// Gives all instructions the flags of the pseudo, such as `frame-setup`.
    pub fn keep_inst_flags(&mut self) {
        self.code.flags = self.function.info(self.pseudo).flags;
    }

    /// Gives the last instruction the implicit operands of the pseudo.
    pub fn keep_implicit_operands(&mut self) {
        let implicit = self.function.operands(self.pseudo).iter().filter(|operand| operand.is_implicit());
        for &operand in implicit {
            self.code.add(operand);
        }
    }
}

/// The pseudo's surroundings.
impl Emit<'_, '_> {
    /// Whether a peripheral may see the order of the bytes.
    pub fn is_volatile(&self) -> bool {
        self.function.has_volatile_access(self.pseudo)
    }

    /// Whether the flags that the pseudo defines are read. If not, they count as dead from now on.
    pub fn check_flags_are_read(&mut self) -> bool {
        let flags = Regs::of(reg::SREG);
        if self.needed.intersects(flags) && !self.flags_are_live() {
            self.needed -= flags;
        }
        self.needed.intersects(flags)
    }

    /// Whether SREG is read after the pseudo.
    pub fn flags_are_live(&mut self) -> bool {
        self.surroundings.is_live_after(self.function, self.pseudo, Regs::FLAGS)
    }

    /// Whether this is the prologue of a function that is entered with interrupts off.
    pub fn is_before_interrupts(&self) -> bool {
        self.function.attributes.has("OS_main")
            && self.function.info(self.pseudo).flags.contains(InstFlags::FRAME_SETUP)
    }

    /// Whether the temporary register can be overwritten.
    pub fn temporary_is_free(&mut self) -> bool {
        let temporary = Regs::of(self.device.temporary());
        !self.busy.intersects(temporary)
            && !self.surroundings.is_live_after(self.function, self.pseudo, temporary)
    }
}

/// Working around registers that are in the way.
impl Emit<'_, '_> {
    /// Lets `body` overwrite `byte`, which is on the stack meanwhile unless it is free.
    pub fn borrowing(&mut self, byte: Value, body: impl FnOnce(&mut Self)) {
        let (busy, saved) = (self.busy, byte.reg != self.device.temporary() || !self.temporary_is_free());
        self.busy |= byte.places();
        if saved {
            if !self.device.has_stack() {
                self.refuse("needs a free register, and this CPU has no stack to make room on");
            }
            self.correct("no scratch register is free, so one waits on the stack");
            self.doubtful |= byte.places();
            self.push(byte);
        }
        body(self);
        if saved {
            self.pop(byte);
        }
        self.busy = busy;
    }

    /// Lends `body` a register that is none of the pseudo's operands.
    pub fn with_scratch(&mut self, body: impl FnOnce(&mut Self, Value)) {
        let mut candidates = std::iter::once(self.device.temporary()).chain(SPARES).map(Value::new);
        match candidates.find(|candidate| !candidate.places().intersects(self.busy)) {
            Some(scratch) => self.borrowing(scratch, |out| body(out, scratch)),
            None => self.refuse("needs more registers than there are"),
        }
    }

    /// Lends `body` a register that is zero.
    pub fn with_zero(&mut self, body: impl FnOnce(&mut Self, Value)) {
        // A handler only sets the zero register up if it was in use before this pass.
        let zero = Value::new(self.device.zero());
        if !Abi::of(self.function).is_handler && !self.results.intersects(zero.places()) {
            return body(self, zero);
        }
        self.keeping_flags(|out| {
            out.with_scratch(|out, scratch| body(out.clr(scratch.ignored()), scratch.spent()))
        });
    }

    /// Gives `body` the byte `input`, or a copy if `body` changes `overwritten` and the two overlap.
    pub fn with_input(&mut self, input: Value, overwritten: Value, body: impl FnOnce(&mut Self, Value)) {
        if !input.overlaps(overwritten) {
            return body(self, input);
        }
        self.correct("an input would be overwritten before it is read");
        self.with_scratch(|out, copy| {
            out.mov(copy, input);
            body(out, copy.spent());
        });
    }

    /// Has `body` compute the byte `result`, elsewhere at first if it overlaps what `body` still `reads`.
    pub fn with_result(&mut self, result: Value, reads: Value, body: impl FnOnce(&mut Self, Value)) {
        if !result.overlaps(reads) {
            return body(self, result);
        }
        self.correct("the result overlaps the pointer");
        self.with_scratch(|out, early| {
            body(out, early);
            out.mov(result, early.spent());
        });
    }

    /// Lets `body` change the flags, although the pseudo does not.
    pub fn keeping_flags(&mut self, body: impl FnOnce(&mut Self)) {
        if self.flags_are_saved || !self.flags_are_live() {
            return body(self);
        }
        self.correct("SREG is live across it");
        self.with_scratch(|out, saved| {
            out.input(saved, port::SREG).code.add(RegOperand::read(reg::SREG).with(RegFlags::IMPLICIT));
            out.with_flags_saved(body);
            out.output(port::SREG, saved.spent())
                .code
                .add(RegOperand::def(reg::SREG).with(RegFlags::IMPLICIT));
        });
    }

    /// Runs `body`, after which the caller restores SREG.
    pub fn with_flags_saved(&mut self, body: impl FnOnce(&mut Self)) {
        self.flags_are_saved = true;
        body(self);
        self.flags_are_saved = false;
    }
}
