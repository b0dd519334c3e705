//! The lifter as the machine that definitions drive.

use mi_core::desc::Traits;
use mi_core::ir::{Inst, MemFlags, MemOperand, Operand, RegOperand};
use mi_core::semantics::{Access, Builder, Expr, Float, MAX_WIDTH, Machine, Transfer, Value, float, lanes};

use super::Lifter;
use super::effects::Inputs;
use super::interface::is_frame_code;
use crate::frame::Stage;
use crate::names::{Label, Referent, Signature};
use crate::program::{Action, Space, StepId, Touch};
use crate::regions::Region;
use crate::slots::{Slot, TOKEN_WIDTH};

const REGION_WIDTH: u32 = 32;

impl<'t> Lifter<'_, 't> {
    /// Gives up on the definition, and lets it run on with a stand-in.
    fn rejected(&self) -> Expr<'t> {
        self.tape.reject();
        self.undefined_value(1)
    }

    fn leaf(&self, action: Action, inputs: &[Expr<'t>], width: u32) -> Expr<'t> {
        if (1..=MAX_WIDTH).contains(&width) { self.tape.push(action, inputs, width) } else { self.rejected() }
    }

    pub(super) fn address_of(&mut self, place: Referent, offset: i64, width: u32) -> Expr<'t> {
        let symbol = self.shared.atlas.symbols.intern(place);
        let base = self.leaf(Action::Symbol(symbol), &[], width);
        if offset == 0 { base } else { base + base.like(offset as u128) }
    }

    /// Whether `inst` may make a volatile or atomic access.
    pub(super) fn is_ordered(&self, inst: Inst) -> bool {
        let may_be = || {
            self.interface.has_ordered_accesses
                && !is_frame_code(self.function, inst)
                && !(self.side == 1 && self.interface.marks_all_ordered)
        };
        self.function.has_ordered_access(inst) && (!self.function.memory(inst).is_empty() || may_be())
    }

    /// Notes an access of the current instruction, and gives its region.
    pub(super) fn touch(&mut self, inst: Inst, address: Expr<'t>, bytes: u32, is_store: bool) -> Expr<'t> {
        self.touch_bytes(inst, &[address], bytes, is_store)
    }

    /// `inputs` are the address, and the mask if there is one.
    fn touch_bytes(&mut self, inst: Inst, inputs: &[Expr<'t>], bytes: u32, is_store: bool) -> Expr<'t> {
        let (function, memory) = (self.function, self.function.memory(inst));
        self.before_disabling = None;
        let region = self.regions.region(&mut self.shared.atlas.regions, function, inst);
        let is_promised = |access: &MemOperand| {
            access.flags.contains(MemFlags::CONSTANT)
                || self.interface.safe_loads.contains(function.payload_text(access.payload))
        };
        let promised: Option<u64> = memory.iter().map(|&access| function.access_size(access)).sum();
        let is_safe = !memory.is_empty()
            && memory.iter().all(is_promised)
            && promised.is_none_or(|size| size >= bytes.into());
        let stack_pointer = self.steady_stack_pointer(inst);
        let touch = Touch { inst, bytes, region, is_store, is_safe, is_idle: false, stack_pointer };
        self.tape.push(Action::Touch(touch), inputs, REGION_WIDTH)
    }

    /// The region of a masked access, and all the bytes that it spans. One that is an event has no definition.
    fn masked_access(
        &mut self,
        address: Expr<'t>,
        mask: Expr<'t>,
        is_store: bool,
    ) -> Option<(Inst, Expr<'t>, Expr<'t>)> {
        let inst = self.inst.filter(|&inst| !self.is_ordered(inst) && 8 * mask.width() <= MAX_WIDTH)?;
        let region = self.touch_bytes(inst, &[address, mask], mask.width(), is_store);
        let inputs = [address, self.get(Slot::MEMORY), region];
        Some((inst, region, self.leaf(Action::Load(Space::Data, inst), &inputs, 8 * mask.width())))
    }

    fn float_function(&mut self, operation: Float, inputs: &[Expr<'t>], width: u32) -> Expr<'t> {
        let mut inputs = inputs.to_vec();
        if let ([a, b, ..], true) = (inputs.as_mut_slice(), operation.commutes()) {
            (*a, *b) = (self.lesser(*a, *b), *a ^ *b);
        }
        let signature = Signature {
            float: Some(operation),
            ..Signature::plain("floating point on a NaN, on a subnormal number or with fast-math flags")
        };
        let name = self.shared.names.intern(signature);
        self.leaf(Action::Apply(name, inputs[0].width()), &inputs, width)
    }

    fn ghost_slot(&mut self) -> Slot {
        *self.ghost.get_or_insert_with(|| self.shared.slots.scratch(32))
    }

    fn steady_stack_pointer(&mut self, inst: Inst) -> Option<StepId> {
        let pointer = self.shared.convention.stack_pointer;
        let is_steady = self.speller.frames.is_laid_out(self.side)
            && pointer.is_some()
            && !self.function.writes_reg(inst, pointer);
        Some(is_steady.then(|| self.read_register(RegOperand::read(pointer)))?.ok()?.first()?.id())
    }

    fn region(
        &mut self,
        access: Access,
        inst: Inst,
        address: Expr<'t>,
        width: u32,
        is_store: bool,
    ) -> Expr<'t> {
        match access {
            Access::Data | Access::Device => self.touch(inst, address, width / 8, is_store),
            _ => self.tape.number(REGION_WIDTH, Region::ANYWHERE.as_u32().into()),
        }
    }

    /// Adds the event of an access, if it is one. No other access may pass one that orders threads.
    fn observe(&mut self, access: Access, inst: Inst, name: &str, inputs: Inputs<'t>) -> Option<Expr<'t>> {
        if access != Access::Device && !(access == Access::Data && self.is_ordered(inst)) {
            return None;
        }
        // The definition knows better than the memory operand.
        self.interface.has_ordered_accesses |= self.side == 0 && !self.function.memory(inst).is_empty();
        let orders_threads = self.shared.convention.interrupt_flag.is_none()
            && self.function.memory(inst).iter().any(|it| it.flags.contains(MemFlags::ORDERED));
        let emit = if orders_threads { Self::emit_with_memory } else { Self::emit };
        Some(emit(self, Signature::plain(name), inputs))
    }

    /// Whether `inst` is frame code that runs once, before any other push.
    fn is_in_prologue(&self, inst: Inst) -> bool {
        let (function, block) = (self.function, self.function.block_of(inst));
        let may_push = |other: Inst| {
            function.desc(other).is(Traits::MAY_STORE)
                && function.writes_reg(other, self.shared.convention.stack_pointer)
        };
        let earlier = function.insts(block).take_while(|&other| other != inst);
        function.entry() == Some(block)
            && function.predecessors(block).is_empty()
            && earlier
                .filter(|&other| may_push(other))
                .chain([inst])
                .all(|other| is_frame_code(function, other))
    }

    /// Whether the instruction sets the stack pointer for a frame that only one side has yet.
    fn lays_out_frame(&self) -> bool {
        let pointer = self.shared.convention.stack_pointer;
        self.speller.frames.stage == Stage::BeingLaidOut
            && self.inst.is_some_and(|inst| self.function.writes_reg(inst, pointer))
    }
}

impl<'t> Machine for Lifter<'_, 't> {
    type Value = Expr<'t>;

    fn constant(&mut self, width: u32, bits: u128) -> Expr<'t> {
        self.tape.number(width, bits)
    }

    fn undefined(&mut self, width: u32) -> Expr<'t> {
        self.leaf(Action::Undefined, &[], width)
    }

    fn unspecified(&mut self, likely: Expr<'t>) -> Expr<'t> {
        self.leaf(Action::Undefined, &[likely], likely.width())
    }

    fn symbol(&mut self, operand: Operand, width: u32) -> Expr<'t> {
        let (place, offset) = self.speller.place(operand);
        if self.side == 1
            && self.interface.is_selecting
            && let Some(bytes) = self.speller.alignment(operand)
        {
            let symbol = self.shared.atlas.symbols.intern(place.clone());
            self.shared.atlas.alignments.insert(symbol, bytes);
        }
        self.address_of(place, offset, width)
    }

    fn uninterpreted(&mut self, name: &'static str, inputs: &[Expr<'t>], width: u32) -> Expr<'t> {
        let opcode = self.function.tables().find_opcode(name);
        let name = self.shared.names.intern(Signature { opcode, ..Signature::plain(name) });
        self.leaf(Action::Apply(name, 0), inputs, width)
    }

    fn float(&mut self, operation: Float, inputs: &[Expr<'t>], width: u32) -> Expr<'t> {
        if self.interface.sets_float_control {
            return self.rejected();
        }
        // Selection moves signs about, and takes either conversion for a number that fits both.
        match (operation, inputs) {
            _ if !self.interface.is_selecting => self.float_function(operation, inputs, width),
            (Float::Sub, &[a, b]) => self.float_function(Float::Add, &[a, float::negate(b)], width),
            (Float::Mul | Float::Div, &[a, b]) => {
                let size = self.float_function(operation, &[a, b].map(float::absolute), width);
                size.with_bits(width - 1, size.sign() ^ a.sign() ^ b.sign())
            }
            (Float::FromUnsigned, &[a]) => {
                let [large, small] =
                    [operation, Float::FromSigned].map(|it| self.float_function(it, inputs, width));
                a.sign().select(large, small)
            }
            _ => self.float_function(operation, inputs, width),
        }
    }

    fn read_wide(&mut self, operand: RegOperand) -> Vec<Expr<'t>> {
        self.read_register(operand).map_or_else(|_| vec![self.rejected()], |chunks| chunks.to_vec())
    }

    fn write_wide(&mut self, operand: RegOperand, pieces: &[Expr<'t>]) {
        if self.write_register(operand, pieces).is_err() {
            self.tape.reject();
        }
    }

    fn ghost(&mut self) -> Expr<'t> {
        let slot = self.ghost_slot();
        self.get(slot)
    }

    fn set_ghost(&mut self, value: Expr<'t>) {
        let slot = self.ghost_slot();
        self.set(slot, value);
    }

    fn invariant(&mut self, condition: Expr<'t>) {
        self.tape.push(Action::Invariant, &[condition], 1);
    }

    fn load_masked(&mut self, address: Expr<'t>, mask: Expr<'t>) -> Expr<'t> {
        let Some((.., all)) = self.masked_access(address, mask, false) else { return self.rejected() };
        lanes::blend(mask, all, all.like(0))
    }

    fn store_masked(&mut self, address: Expr<'t>, mask: Expr<'t>, value: Expr<'t>) {
        let Some((inst, region, old)) = self.masked_access(address, mask, true) else {
            return self.tape.reject();
        };
        let inputs = [address, self.get(Slot::MEMORY), lanes::blend(mask, value, old), region];
        self.set(Slot::MEMORY, self.tape.push(Action::Store(Space::Data, inst), &inputs, TOKEN_WIDTH));
    }

    fn lesser(&mut self, a: Expr<'t>, b: Expr<'t>) -> Expr<'t> {
        if a.width() == b.width() { self.leaf(Action::Lesser, &[a, b], a.width()) } else { self.rejected() }
    }

    fn read(&mut self, operand: RegOperand) -> Expr<'t> {
        match self.read_register(operand).as_deref() {
            Ok(&[value]) => value,
            _ => self.rejected(),
        }
    }

    fn write(&mut self, operand: RegOperand, value: Expr<'t>) {
        self.write_wide(operand, &[value]);
    }

    fn flag(&mut self, flag: u32) -> Expr<'t> {
        match self.shared.slots.flag(flag) {
            Some(slot) => self.get(slot),
            None => self.rejected(),
        }
    }

    fn set_flag(&mut self, flag: u32, value: Expr<'t>) {
        let Some(slot) = self.shared.slots.flag(flag).filter(|_| value.width() == 1) else {
            return self.tape.reject();
        };
        // A handler may run on one side of this instruction, and not on the other.
        if Some(slot) == self.interrupt_flag() && !self.lays_out_frame() {
            // Turning interrupts off and back counts for nothing if no access lies in between.
            let now = [self.get(Slot::MEMORY), self.get(slot)];
            let [memory, old] = self.before_disabling.take().unwrap_or(now);
            self.before_disabling = self.tape.is_zero(value).then_some([memory, old]);
            let inputs = [memory, old ^ value];
            self.set(Slot::MEMORY, self.tape.push(Action::Interrupt, &inputs, TOKEN_WIDTH));
        }
        self.set(slot, value);
    }

    fn load(&mut self, access: Access, address: Expr<'t>, width: u32) -> Expr<'t> {
        let Some(inst) = self.inst.filter(|_| width.is_multiple_of(8)) else { return self.rejected() };
        if access == Access::Program {
            return self.leaf(Action::Load(Space::Flash, inst), &[address], width);
        }
        let (space, slot) = space_of(access);
        let inputs = [address, self.get(slot), self.region(access, inst, address, width, false)];
        let stored = self.leaf(Action::Load(space, inst), &inputs, width);
        // A device may answer anything, but plain memory must hold the same on both sides by now.
        let inputs = vec![(Label::Role("the address"), address), (Label::Role("the memory"), stored)];
        let token = self.observe(access, inst, "a volatile load", inputs);
        token.map_or(stored, |token| self.outcome(token, 0, stored.width()))
    }

    fn store(&mut self, access: Access, address: Expr<'t>, value: Expr<'t>) {
        let Some(inst) = self.inst.filter(|_| access != Access::Program && value.width().is_multiple_of(8))
        else {
            return self.tape.reject();
        };
        self.before_disabling = None;
        let (region, (space, slot)) =
            (self.region(access, inst, address, value.width(), true), space_of(access));
        let inputs = vec![(Label::Role("the address"), address), (Label::Role("the value"), value)];
        self.observe(access, inst, "a volatile store", inputs);
        let is_argument = space == Space::Stack && self.interface.shows_pushes && !self.is_in_prologue(inst);
        for slot in [slot].into_iter().chain(is_argument.then_some(Slot::ARGUMENTS)) {
            let inputs = [address, self.get(slot), value, region];
            self.set(slot, self.tape.push(Action::Store(space, inst), &inputs, TOKEN_WIDTH));
        }
    }

    fn event(&mut self, name: &'static str, inputs: &[Expr<'t>]) {
        let is_undefined_behaviour = self.interface.is_selecting && name.ends_with("which may trap");
        if !self.lays_out_frame() && !is_undefined_behaviour {
            let inputs = inputs.iter().map(|&input| (Label::Role("an input"), input)).collect();
            self.emit(Signature::plain(name), inputs);
        }
    }

    fn assume(&mut self, condition: Expr<'t>) {
        if self.side == 0 {
            self.tape.push(Action::Assume, &[condition], 1);
            self.promises.push(condition);
        }
    }

    fn transfer(&mut self, transfer: Transfer<Expr<'t>>) {
        if matches!(transfer, Transfer::Branch(condition, _) | Transfer::Skip(condition) if condition.width() != 1)
        {
            self.tape.reject();
        }
        self.transfer = Some(transfer);
    }
}

fn space_of(access: Access) -> (Space, Slot) {
    if access == Access::Stack { (Space::Stack, Slot::STACK) } else { (Space::Data, Slot::MEMORY) }
}
