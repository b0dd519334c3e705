//! How the two functions meet their callers and callees: what holds on entry, and what a return shows.

use hashbrown::HashSet;
use mi_core::desc::{Reg, Traits};
use mi_core::ir::{Function, Inst, InstFlags, MemFlags, Operand, Properties, RegOperand, StackKind};
use mi_core::op;
use mi_core::semantics::{Convention, Value};

use super::{Lifter, Refusal};
use crate::frame::{Frames, Stage};
use crate::names::Referent;
use crate::slots::{Slot, Slots};

pub(super) struct Interface<'f> {
    /// Whether registers have been allocated.
    pub is_allocated: bool,
    /// Whether, on top of that, the first function makes no register undefined.
    pub has_only_definite_registers: bool,
    /// The slots that every return shows, besides its operands. `None` stands for all.
    pub preserved: Option<Vec<Slot>>,
    /// The slots that the returns of the first function read.
    pub results: Vec<Slot>,
    /// The mask of a call in the first function, for a tail call that has none.
    pub usual_mask: Vec<u32>,
    /// Whether a callee may look at the stack pointer, and at what was pushed.
    pub shows_stack_pointer: bool,
    pub shows_pushes: bool,
    /// Whether an access without a memory operand may be volatile. It cannot if the first function has none.
    pub has_ordered_accesses: bool,
    /// Whether selection has kept the memory operands of all such accesses, so that those without one are plain.
    pub marks_all_ordered: bool,
    /// The memory operands by which the first function promises that a load cannot fault.
    pub safe_loads: HashSet<&'f str>,
    /// Why a run that differs would show nothing.
    pub doubt: Option<&'static str>,
    /// For each side, whether `finalize-isel` has yet to clear the zero register after what overwrites it.
    pub awaits_clearing: [bool; 2],
    /// Whether either function may change how floating point rounds.
    pub sets_float_control: bool,
    /// Whether the first function is generic, so that it has no instruction that traps.
    pub is_selecting: bool,
    /// The physical slots that the second function reads with `undef`.
    pub undef_reads: HashSet<Slot>,
    moves_for_calls: bool,
    /// How much higher the second function's stack pointer starts, so that the two frames coincide.
    stack_shift: i64,
}

impl<'f> Interface<'f> {
    pub fn new(
        functions: [&'f Function; 2],
        frames: &Frames<'_>,
        convention: &Convention,
        slots: &mut Slots,
    ) -> Self {
        let [before, after] = functions;
        let later = after.target().semantics().convention(after);
        let operands = |function: &'f Function| {
            function.all_insts().flat_map(|inst| function.reg_operands(inst)).map(|(_, it)| it)
        };
        let mut is_allocated = true;
        for operand in functions.into_iter().flat_map(operands) {
            if operand.reg.is_virtual() { is_allocated = false } else { _ = slots.layout(operand.reg) }
        }
        let (reserved, lays_out) = (before.reserved_registers(), frames.stage == Stage::BeingLaidOut);
        let registers: Option<Vec<Reg>> = match if lays_out {
            &later.preserved
        } else {
            &convention.preserved
        } {
            Some(preserved) => Some(
                preserved.iter().filter(|&reg| is_allocated || lays_out || reserved.contains(reg)).collect(),
            ),
            None => (!is_allocated || lays_out)
                .then(|| reserved.iter().filter(|&reg| !slots.of(reg).is_empty()).collect()),
        };
        let stack_pointer = slots.layout(convention.stack_pointer);
        let mut preserved = registers
            .map(|all| all.into_iter().flat_map(|reg| slots.layout(reg).to_vec()).collect::<Vec<_>>());
        if let Some(preserved) = preserved.as_mut().filter(|_| frames.stage == Stage::Open) {
            // The prologue will save what the body writes.
            let writers = [before].into_iter().chain(after.awaits_frame_layout().then_some(after));
            let written: HashSet<Reg> =
                writers.flat_map(operands).filter(|it| it.is_def()).map(|it| it.reg).collect();
            // It saves a whole register, even if the body only names a part.
            let wholes = convention.preserved.iter().flat_map(|all| all.iter());
            let saved = wholes.filter(|&whole| {
                written.iter().any(|&reg| reg.is_physical() && before.tables().overlap(whole, reg))
            });
            let written: HashSet<Slot> =
                saved.chain(written.iter().copied()).flat_map(|reg| slots.of(reg)).copied().collect();
            preserved.retain(|slot| !written.contains(slot) || stack_pointer.contains(slot));
        }

        if let Some(preserved) = preserved.as_mut().filter(|_| frames.stage == Stage::LaidOut) {
            // No caller can rely on a register that the first function overwrites and never saves.
            for reg in convention.preserved.iter().flat_map(|all| all.iter()) {
                if !reserved.contains(reg) && is_lost(before, reg) {
                    preserved.retain(|slot| !slots.of(reg).contains(slot));
                }
            }
        }
        // With other registers saved, the frame moves. Starting from another stack pointer makes up for that,
        // unless the function also reaches above its frame.
        let growth = if frames.stage == Stage::LaidOut {
            i64::from(later.saved_bytes) - i64::from(convention.saved_bytes)
        } else {
            0
        };
        let has_stack_inputs =
            before.stack_objects().any(|(_, object)| object.fixed && object.kind != StackKind::Spill);
        let usual_mask = before.all_insts().flat_map(|inst| before.operands(inst)).find_map(|operand| {
            if let Operand::RegMask(mask) = *operand { Some(before.mask_words(mask).to_vec()) } else { None }
        });
        let is_ordered = |inst: Inst| {
            before.desc(inst).traits().intersects(Traits::MAY_LOAD | Traits::MAY_STORE)
                && !before.desc(inst).is(Traits::CALL)
                && (!before.desc(inst).is(Traits::PRE_ISEL) || !before.memory(inst).is_empty())
                && !is_frame_code(before, inst)
                && before.has_ordered_access(inst)
        };
        let accesses = before.all_insts().flat_map(|inst| before.memory(inst));
        let is_mixed = |inst: Inst| {
            let kinds = || after.memory(inst).iter().map(|it| it.flags.contains(MemFlags::VOLATILE));
            kinds().any(|is_volatile| is_volatile) && kinds().any(|is_volatile| !is_volatile)
        };
        let starts_pushing = later.pushes_arguments && !convention.pushes_arguments;
        let unwrapped_tests = |function: &Function| {
            let promised = function.all_insts().filter(|&inst| function.info(inst).flags.has_named("nsw"));
            promised
                .filter(|&inst| function.desc(inst).implicit_defs().any(|reg| reg == convention.status))
                .count()
        };
        let copies_to_stack_pointer = |function: &Function| {
            let copies = function.all_insts().filter(|&inst| function.opcode(inst) == op::COPY);
            copies.filter(|&inst| function.writes_reg(inst, convention.stack_pointer)).count()
        };
        let doubts = [
            (
                convention.interrupt_flag.is_some()
                    && copies_to_stack_pointer(after) < copies_to_stack_pointer(before),
                "a copy to the stack pointer does not say when interrupts are off",
            ),
            (
                !before.is_generic() && unwrapped_tests(after) > unwrapped_tests(before),
                "the flags of an instruction with `nsw` may stand in for a compare",
            ),
            (has_stack_inputs && growth != 0, "the two frames lie at different addresses"),
            (
                frames.stage == Stage::Open && starts_pushing && !is_allocated,
                "only one side pushes its arguments",
            ),
            (after.all_insts().any(is_mixed), "one instruction stands for a volatile access and a plain one"),
        ];
        let awaits_clearing = |function: &'f Function| {
            let writes = || operands(function).filter(|it| it.is_def() && it.reg == convention.zero);
            function.is(Properties::SSA) && writes().next().is_some() && writes().all(|it| it.is_implicit())
        };
        Self {
            is_allocated,
            has_only_definite_registers: is_allocated
                && before.all_insts().all(|inst| before.opcode(inst) != op::IMPLICIT_DEF),
            preserved,
            results: Vec::new(),
            usual_mask: usual_mask.unwrap_or_default(),
            shows_stack_pointer: !(convention.is_frameless && later.is_frameless),
            shows_pushes: convention.pushes_arguments || later.pushes_arguments && !lays_out,
            has_ordered_accesses: before.all_insts().any(is_ordered),
            marks_all_ordered: before.is_generic()
                && ordered_bytes(before)
                    .zip(ordered_bytes(after))
                    .is_some_and(|(before, after)| before <= after),
            safe_loads: accesses
                .filter(|it| it.flags.contains(MemFlags::DEREFERENCEABLE))
                .map(|it| before.payload_text(it.payload))
                .collect(),
            doubt: doubts.into_iter().find_map(|(applies, doubt)| applies.then_some(doubt)),
            awaits_clearing: [
                awaits_clearing(before),
                (awaits_clearing(before) || before.is_generic()) && awaits_clearing(after),
            ],
            is_selecting: before.is_generic(),
            undef_reads: operands(after)
                .filter(|it| it.is_use() && it.is_undef() && it.reg.is_physical())
                .flat_map(|it| slots.of(it.reg).to_vec())
                .collect(),
            sets_float_control: convention.float_control.is_some()
                && functions.iter().any(|function| {
                    function.all_insts().any(|inst| {
                        function.desc(inst).implicit_defs().any(|reg| reg == convention.float_control)
                    })
                }),
            moves_for_calls: !frames.holds_arguments(),
            stack_shift: if has_stack_inputs { 0 } else { growth },
        }
    }
}

/// The size of all volatile and atomic accesses together, if each says what its own is.
fn ordered_bytes(function: &Function) -> Option<u64> {
    let accesses = function
        .all_insts()
        .filter(|&inst| function.has_ordered_access(inst))
        .flat_map(|inst| function.memory(inst));
    accesses.map(|&access| function.access_size(access)).sum()
}

/// Whether `function` names `reg` as a result, and never reads the value that it came with.
fn is_lost(function: &Function, reg: Reg) -> bool {
    let overlapping = |inst: Inst| {
        let operands = function.reg_operands(inst).map(|(_, operand)| operand);
        operands
            .filter(move |operand| operand.reg.is_physical() && function.tables().overlap(operand.reg, reg))
    };
    let (mut pending, mut seen, mut is_written) = (Vec::from_iter(function.entry()), HashSet::new(), false);
    'blocks: while let Some(block) = pending.pop() {
        for inst in function.code(block) {
            if !function.desc(inst).is(Traits::RETURN) && overlapping(inst).any(|operand| operand.is_use()) {
                return false;
            }
            if overlapping(inst).any(|it| !it.is_implicit()) {
                is_written = true;
                continue 'blocks;
            }
        }
        pending.extend(function.successors(block).filter(|&next| seen.insert(next)));
    }
    is_written
}

/// Whether `inst` belongs to a prologue or to an epilogue.
pub(super) fn is_frame_code(function: &Function, inst: Inst) -> bool {
    function.info(inst).flags.intersects(InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY)
}

impl Lifter<'_, '_> {
    /// Sets the registers that have a known value on entry.
    pub(super) fn enter(&mut self) -> Result<(), Refusal> {
        // Code that is still to get its registers counts on the prologue of a handler to clear it.
        let frames = &self.speller.frames;
        let awaits_prologue =
            frames.stage != Stage::BeingLaidOut && !frames.functions[0].is(Properties::NO_VREGS);
        if !self.shared.convention.is_interrupt_handler || self.interface.is_selecting || awaits_prologue {
            self.clear_zero_register()?;
        }
        let pointer = self.shared.convention.stack_pointer;
        if !pointer.is_some() {
            return Ok(());
        }
        let (place, offset) = self.speller.frames.stack_pointer(self.side);
        let width = self.chunk_widths(RegOperand::def(pointer))?[0];
        let start = self.address_of(place, offset, width);
        self.move_into(RegOperand::def(pointer), &[start])?;
        if self.side == 0 && self.speller.frames.stage == Stage::BeingLaidOut {
            let mut slots = self.interface.preserved.clone().unwrap_or_default();
            // A handler's return turns interrupts on, whatever the epilogue has restored.
            slots.retain(|&slot| {
                !self.shared.slots.of(pointer).contains(&slot) && Some(slot) != self.interrupt_flag()
            });
            for slot in slots {
                let (value, keeper) =
                    (self.get(slot), self.shared.slots.scratch(self.shared.slots[slot].width));
                self.set(keeper, value);
                self.saved.push((slot, keeper));
            }
            self.clear_zero_register()?;
        }
        self.move_stack_pointer(self.side as i64 * self.interface.stack_shift)
    }

    /// Does for a function with an open frame what the other's epilogue does.
    pub(super) fn release_frame(&mut self) -> Result<(), Refusal> {
        if self.side == 1 || self.speller.frames.stage != Stage::BeingLaidOut {
            return Ok(());
        }
        let origin = self.inst.take();
        for (slot, keeper) in self.saved.clone() {
            let value = self.get(keeper);
            self.set(slot, value);
        }
        let pointer = RegOperand::def(self.shared.convention.stack_pointer);
        let width = self.chunk_widths(pointer)?[0];
        let top = self.address_of(Referent::top(), 0, width);
        self.move_into(pointer, &[top])?;
        self.inst = origin;
        Ok(())
    }

    pub(super) fn undo_stack_shift(&mut self) -> Result<(), Refusal> {
        self.move_stack_pointer(-(self.side as i64) * self.interface.stack_shift)
    }

    pub(super) fn mark_call_frame(&mut self, inst: Inst, change: i64) -> Result<(), Refusal> {
        self.undefine_unwritten_results(inst)?;
        self.move_stack_pointer(if self.interface.moves_for_calls { change } else { 0 })
    }

    /// Clears the zero register where that is still to be written: after a product, and the copies that fetch it.
    pub(super) fn clear_after_product(&mut self, inst: Inst) -> Result<(), Refusal> {
        let (function, zero) = (self.function, self.shared.convention.zero);
        let fetches = |other: &Inst| {
            function.opcode(*other) == op::COPY && function.operands(*other)[1].reg_or_none().is_physical()
        };
        let mut earlier = [inst].into_iter().chain(function.insts_before(inst));
        let is_due = self.interface.awaits_clearing[self.side]
            && !function.next_inst(inst).as_ref().is_some_and(fetches)
            && earlier.find(|other| !fetches(other)).is_some_and(|other| function.writes_reg(other, zero));
        if is_due && self.open.is_some() { self.clear_zero_register() } else { Ok(()) }
    }

    pub(super) fn clear_zero_register(&mut self) -> Result<(), Refusal> {
        let zero = self.shared.convention.zero;
        if zero.is_some() {
            for field in self.fields(RegOperand::def(zero))? {
                self.set(field.slot, self.tape.number(field.width, 0));
            }
        }
        Ok(())
    }

    fn move_stack_pointer(&mut self, distance: i64) -> Result<(), Refusal> {
        if distance == 0 {
            return Ok(());
        }
        let pointer = self.shared.convention.stack_pointer;
        let value = self.read_register(RegOperand::read(pointer))?[0];
        self.move_into(RegOperand::def(pointer), &[value + value.like(distance as u128)])
    }
}
