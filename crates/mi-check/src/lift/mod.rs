//! Turns MIR into [programs](crate::program).
//!
//! Kill and dead flags are ignored, since LLVM's are often wrong and change nothing that the code does.

mod control;
mod effects;
mod machine;
mod opaque;
mod registers;
mod shared_opcodes;
mod tape;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use hashbrown::HashMap;
use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{Block, Function, Inst, Operand, RegOperand, StackKind};
use mi_core::op;
use mi_core::semantics::{Expr, Semantics, Transfer, Value};

use self::tape::Tape;
use crate::names::Interner;
use crate::program::{Pair, Program, Segment, SegmentId, Shared, StepId};
use crate::prune::prune;
use crate::slots::{Slot, Slots};
use crate::spelling::Speller;

/// Why an instruction cannot be lifted.
type Refusal = &'static str;

/// How the two functions meet their callers and callees.
struct Interface {
    /// Whether registers have been allocated.
    is_allocated: bool,
    /// Whether, on top of that, the first function makes no register undefined.
    has_only_definite_registers: bool,
    /// The registers that every return shows, besides its operands. `None` stands for all.
    preserved: Option<Vec<Reg>>,
    /// The slots that the returns of the first function read.
    results: Vec<Slot>,
    /// The mask of a call in the first function, for a tail call that has none.
    usual_mask: Vec<u32>,
    /// Whether a callee may look at the stack pointer, and at what was pushed.
    shows_stack_pointer: bool,
    shows_pushes: bool,
    /// How much higher the second function's stack pointer starts, so that the two frames coincide.
    stack_shift: i64,
}

pub fn pair<'f>(before: &'f Function, after: &'f Function) -> Result<Pair<'f>, String> {
    let functions = [before, after];
    let [convention, later] = functions.map(|function| function.target().semantics().convention(function));
    let mut slots = Slots::new(before.tables(), &convention);
    let mut is_allocated = true;
    for function in functions {
        for (_, operand) in function.all_insts().flat_map(|inst| function.reg_operands(inst)) {
            if operand.reg.is_virtual() { is_allocated = false } else { _ = slots.layout(operand.reg) }
        }
    }
    let reserved = before.reserved_registers();
    let preserved: Option<Vec<Reg>> = match convention.preserved {
        Some(preserved) => {
            Some(preserved.iter().filter(|&reg| is_allocated || reserved.contains(reg)).collect())
        }
        None => (!is_allocated).then(|| reserved.iter().filter(|&reg| !slots.of(reg).is_empty()).collect()),
    };
    preserved.iter().flatten().for_each(|&reg| _ = slots.layout(reg));

    // With other registers saved, the frame moves. Starting from another stack pointer makes up for that,
    // unless the function also reaches above its frame.
    let growth = i64::from(later.saved_bytes) - i64::from(convention.saved_bytes);
    let has_stack_inputs =
        before.stack_objects().any(|(_, object)| object.fixed && object.kind != StackKind::Spill);
    let mut operands = before.all_insts().flat_map(|inst| before.operands(inst));
    let usual_mask =
        operands.find_map(|operand| if let Operand::RegMask(mask) = operand { Some(*mask) } else { None });
    let mut interface = Interface {
        is_allocated,
        has_only_definite_registers: is_allocated
            && before.all_insts().all(|inst| before.opcode(inst) != op::IMPLICIT_DEF),
        preserved,
        results: Vec::new(),
        usual_mask: usual_mask.map(|mask| before.mask_words(mask).to_vec()).unwrap_or_default(),
        shows_stack_pointer: !(convention.is_frameless && later.is_frameless),
        shows_pushes: convention.pushes_arguments || later.pushes_arguments,
        stack_shift: if has_stack_inputs { 0 } else { growth },
    };
    let mut shared = Shared { convention, slots, names: Interner::default(), symbols: Interner::default() };
    loop {
        let known = shared.slots.physical().len();
        let mut programs =
            [lift(before, 0, &mut shared, &mut interface)?, lift(after, 1, &mut shared, &mut interface)?];
        // A definition may touch a register that no operand names, which earlier calls have to clobber too.
        if shared.slots.physical().len() == known {
            programs.iter_mut().zip(functions).for_each(|(program, function)| prune(program, function));
            return Ok(Pair { functions, programs, shared, frames_differ: has_stack_inputs && growth != 0 });
        }
    }
}

fn lift(
    function: &Function,
    side: usize,
    shared: &mut Shared,
    interface: &mut Interface,
) -> Result<Program, String> {
    let tape = Tape::default();
    let semantics = function.target().semantics();
    let mut lifter = Lifter {
        function,
        side,
        semantics,
        tracks_upper_bits: function
            .tables()
            .sub_register_indices()
            .any(|index| semantics.clears_above(index)),
        speller: Speller::new(function),
        shared,
        interface,
        tape: &tape,
        segments: PrimaryMap::new(),
        starts: SecondaryMap::with_default(Program::ENTRY),
        resumptions: HashMap::new(),
        open: None,
        values: SecondaryMap::new(),
        touched: Vec::new(),
        inst: None,
        overwritten: Vec::new(),
        undefined_reads: Vec::new(),
        transfer: None,
    };
    lifter.lift_function().map_err(|refusal| match lifter.inst {
        Some(inst) => format!("`{}` {refusal}", function.display_inst(inst).to_string().trim()),
        None => refusal.to_owned(),
    })?;
    let segments = lifter.segments;
    Ok(Program { steps: tape.steps.into_inner(), segments, ..Program::default() })
}

/// What a slot holds in the open segment, and the instruction that put it there, if it is not as it came.
#[derive(Clone, Copy)]
struct Held<'t> {
    value: Expr<'t>,
    is_assigned: bool,
    inst: Option<Inst>,
}

struct Lifter<'a, 't> {
    function: &'a Function,
    side: usize,
    semantics: &'a dyn Semantics,
    tracks_upper_bits: bool,
    speller: Speller<'a>,
    shared: &'a mut Shared,
    interface: &'a mut Interface,
    tape: &'t Tape,

    segments: PrimaryMap<SegmentId, Segment>,
    starts: SecondaryMap<Block, SegmentId>,
    /// The segments that skips lead to, by the instruction that they skip.
    resumptions: HashMap<Inst, SegmentId>,
    /// The segment being written, and its first step. There is none after a jump.
    open: Option<(SegmentId, StepId)>,
    values: SecondaryMap<Slot, Option<Held<'t>>>,
    touched: Vec<Slot>,

    /// The instruction being lifted, with what it has done so far.
    inst: Option<Inst>,
    overwritten: Vec<(Slot, Option<Held<'t>>)>,
    undefined_reads: Vec<((Reg, SubReg), Expr<'t>)>,
    transfer: Option<Transfer<Expr<'t>>>,
}

impl Lifter<'_, '_> {
    fn lift_inst(&mut self, inst: Inst) -> Result<(), Refusal> {
        self.begin(inst);
        if self.shared_opcode(inst)? {
            return Ok(());
        }
        let (semantics, function, start) = (self.semantics, self.function, self.tape.len());
        self.tape.rejected.set(false);
        let is_defined = semantics.execute(self, function, inst).is_some() && !self.tape.rejected.get();
        let transfer = self.transfer.take();
        if !is_defined {
            self.undo(start);
            return self.opaque(inst);
        }
        if !matches!(transfer, Some(Transfer::Call(_) | Transfer::TailCall(_))) {
            self.undefine_unwritten_results(inst)?;
        }
        transfer.map_or(Ok(()), |transfer| self.transfer_control(inst, transfer))
    }

    fn begin(&mut self, inst: Inst) {
        self.inst = Some(inst);
        self.overwritten.clear();
        self.undefined_reads.clear();
    }

    /// Takes back all that the instruction did since the tape had `start` steps.
    fn undo(&mut self, start: StepId) {
        self.tape.steps.borrow_mut().truncate(start as usize);
        self.undefined_reads.clear();
        for (slot, held) in self.overwritten.drain(..).rev() {
            self.values[slot] = held;
        }
    }

    fn undefine_unwritten_results(&mut self, inst: Inst) -> Result<(), Refusal> {
        for (_, result) in self.function.reg_operands(inst).filter(|(_, operand)| operand.is_def()) {
            let fields = self.fields(result)?;
            let is_written = |slot: Slot| self.values[slot].is_some_and(|held| held.inst == Some(inst));
            if result.reg == self.shared.convention.stack_pointer
                || fields.iter().any(|field| is_written(field.slot))
            {
                continue;
            }
            let interrupt_flag = self.interrupt_flag();
            for field in fields.into_iter().filter(|field| Some(field.slot) != interrupt_flag) {
                self.set_field(field, self.undefined_value(field.width));
            }
        }
        Ok(())
    }

    /// Sets the registers that have a known value on entry.
    fn enter(&mut self) -> Result<(), Refusal> {
        if !self.shared.convention.is_interrupt_handler {
            self.clear_zero_register()?;
        }
        self.shift_stack_pointer(1)
    }

    fn clear_zero_register(&mut self) -> Result<(), Refusal> {
        let zero = self.shared.convention.zero;
        if zero.is_some() {
            for field in self.fields(RegOperand::def(zero))? {
                self.set(field.slot, self.tape.number(field.width, 0));
            }
        }
        Ok(())
    }

    fn shift_stack_pointer(&mut self, direction: i64) -> Result<(), Refusal> {
        let (pointer, shift) = (self.shared.convention.stack_pointer, direction * self.interface.stack_shift);
        if self.side == 0 || shift == 0 {
            return Ok(());
        }
        let value = self.read_register(RegOperand::read(pointer))?[0];
        self.write_register(RegOperand::def(pointer), &[value + value.like(shift as u128)])
    }
}
