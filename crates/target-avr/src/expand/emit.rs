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

/// What the operands of a pseudo say of registers.
#[derive(Default)]
struct Roles {
    /// What its explicit operands name.
    named: Regs,
    /// The part of `named` that it writes.
    results: Regs,
    /// What it writes and does not call dead.
    needed: Regs,
    /// What it reads in earnest.
    inputs: Regs,
    /// What it reads as `undef`.
    doubtful: Regs,
}

/// Writes the expansion of one pseudo.
pub(super) struct Emit<'a, 's> {
    pub device: Device<'a>,
    pub chip: Chip<'a>,
    pub code: &'a mut Code,
    function: &'a Function,
    pseudo: Inst,
    surroundings: &'a mut Surroundings,
    context: &'a mut Context<'s>,
    /// What cannot serve as a scratch register, besides the pseudo's operands.
    busy: Regs,
    /// What waits on the stack at some point, and may hold no value then.
    pushed: Regs,
    /// What nothing reads, although the pseudo does not call it dead.
    unread: Regs,
    flags_are_saved: bool,
    /// Whether an equal pseudo could need other code in another place, or with other memory operands.
    is_particular: bool,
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
        Self {
            device: Device(function.subtarget()),
            chip: Chip(function),
            code,
            function,
            pseudo,
            surroundings,
            context,
            busy: fixed,
            pushed: Regs::NONE,
            unread: Regs::NONE,
            flags_are_saved: false,
            is_particular: false,
            refusal: None,
        }
    }

    /// Most expansions first need these at their end, where the processor knows the opcode and so guesses the branches.
    #[inline(always)]
    fn roles(&self) -> Roles {
        let mut roles = Roles::default();
        for operand in self.function.operands(self.pseudo).iter().filter_map(|operand| operand.as_reg()) {
            let bytes = Regs::of(operand.reg);
            let explicit = bytes.only_if(!operand.is_implicit());
            roles.named |= explicit;
            if operand.is_def() {
                roles.results |= explicit;
                roles.needed |= bytes.only_if(!operand.is_dead());
            } else if operand.is_undef() {
                roles.doubtful |= bytes;
            } else {
                roles.inputs |= bytes.only_if(operand.reads());
            }
        }
        roles.needed -= self.unread;
        roles
    }

    /// What cannot serve as a scratch register.
    fn taken(&self) -> Regs {
        self.busy | self.roles().named
    }

    /// Settles the operand flags.
    pub fn finish(&mut self) -> Result<(), Refusal> {
        let Roles { results, needed, inputs, doubtful, .. } = self.roles();
        let doubtful = (doubtful | self.pushed) & !inputs;
        if !doubtful.is_empty() && self.function.is(Properties::TRACKS_LIVENESS) {
            let undefined = doubtful & !self.surroundings.defined_before(self.function, self.pseudo);
            self.is_particular = true;
            let unwritten = self.code.mark_undefined(undefined) & results & needed;
            for byte in unwritten.bytes().map(register) {
                self.emit(op::IMPLICIT_DEF, [Value::new(byte).written()]);
            }
        }
        self.code.drop_false_flags(results, needed);
        self.refusal.map_or(Ok(()), Err)
    }

    /// Whether copies of this expansion serve all pseudos of the same family.
    pub fn is_reusable(&self) -> bool {
        // A copy would not know which instructions get the memory operands.
        let hides_accesses = self.code.accesses_memory() && self.function.memory(self.pseudo).is_empty();
        !self.is_particular && !hides_accesses
    }

    /// Adds an instruction, with the implicit operands of its opcode.
    pub fn emit<const N: usize>(&mut self, opcode: Opcode, operands: [Operand; N]) -> &mut Self {
        self.code.push(opcode, operands, || {
            TABLES.desc(self.function.opcode(self.pseudo)).implicit_defs().any(|reg| reg == reg::SREG)
        });
        self
    }

    /// Gives up on the pseudo. What is written from here on is thrown away.
    #[cold]
    pub fn refuse(&mut self, why: Refusal) {
        self.refusal.get_or_insert(why);
    }

    /// Reports that this expansion differs from LLVM's, which would be wrong here.
    #[cold]
    pub fn correct(&mut self, why: &'static str) {
        // Each pseudo gets its own report.
        self.is_particular = true;
        self.context.count("corrections to LLVM's expansions");
        self.context.remark(self.pseudo, || format!("expanded unlike LLVM: {why}"));
    }
}

/// Choosing flags.
impl Emit<'_, '_> {
    /// Replaces the flags with which the last instruction writes and reads SREG.
    pub fn marking_sreg(&mut self, written: RegFlags, read: RegFlags) {
        self.code.edit_last(|operand| {
            if operand.reg == reg::SREG {
                operand.flags =
                    RegFlags::IMPLICIT | if operand.is_def() { RegFlags::DEF | written } else { read };
            }
        });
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
    pub fn is_volatile(&mut self) -> bool {
        self.is_particular = true;
        self.function.has_volatile_access(self.pseudo)
    }

    /// Whether the flags that the pseudo defines are read. If not, they count as dead from now on.
    pub fn check_flags_are_read(&mut self) -> bool {
        let flags = Regs::of(reg::SREG);
        let are_read = self.roles().needed.intersects(flags) && self.flags_are_live();
        self.unread |= flags.only_if(!are_read);
        are_read
    }

    /// Whether SREG is read after the pseudo.
    pub fn flags_are_live(&mut self) -> bool {
        self.is_live_after(Regs::FLAGS)
    }

    fn is_live_after(&mut self, regs: Regs) -> bool {
        self.is_particular = true;
        self.surroundings.is_live_after(self.function, self.pseudo, regs)
    }

    /// Whether this is the prologue of a function that is entered with interrupts off.
    pub fn is_before_interrupts(&self) -> bool {
        self.function.attributes.has("OS_main")
            && self.function.info(self.pseudo).flags.contains(InstFlags::FRAME_SETUP)
    }

    /// Whether the temporary register can be overwritten.
    pub fn temporary_is_free(&mut self) -> bool {
        let temporary = Regs::of(self.device.temporary());
        !self.taken().intersects(temporary) && !self.is_live_after(temporary)
    }
}

/// Working around registers that are in the way.
impl Emit<'_, '_> {
    /// Lets `body` overwrite `byte`, which is on the stack meanwhile unless it is free.
    #[cold]
    pub fn borrowing(&mut self, byte: Value, body: impl FnOnce(&mut Self)) {
        let (busy, saved) = (self.busy, byte.reg != self.device.temporary() || !self.temporary_is_free());
        self.busy |= byte.places();
        if saved {
            if !self.device.has_stack() {
                self.refuse("needs a free register, and this CPU has no stack to make room on");
            }
            self.correct("no scratch register is free, so one waits on the stack");
            self.pushed |= byte.places();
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
        let taken = self.taken();
        match candidates.find(|candidate| !taken.intersects(candidate.places())) {
            Some(scratch) => self.borrowing(scratch, |out| body(out, scratch)),
            None => self.refuse("needs more registers than there are"),
        }
    }

    /// Lends `body` a register that is zero.
    pub fn with_zero(&mut self, body: impl FnOnce(&mut Self, Value)) {
        // A handler only sets the zero register up if it was in use before this pass.
        let zero = Value::new(self.device.zero());
        if !Abi::of(self.function).is_handler && !self.roles().results.intersects(zero.places()) {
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
