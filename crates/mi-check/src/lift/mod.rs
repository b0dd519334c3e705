//! Turns MIR into [programs](crate::program).
//!
//! Kill and dead flags are ignored, since LLVM's are often wrong and change nothing that the code does.

mod control;
mod effects;
mod interface;
mod machine;
mod opaque;
mod poison;
mod registers;
mod routines;
mod shared_opcodes;
mod spills;
mod tape;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use hashbrown::{HashMap, HashSet};
use mi_core::desc::{Reg, SubReg};
use mi_core::ir::{Block, Function, Inst, RegOperand};
use mi_core::semantics::{Expr, Semantics, Transfer};

use self::interface::Interface;
pub use self::routines::Routine;
use self::spills::Promotion;
use self::tape::Tape;
use crate::generic;
use crate::interner::Interner;
use crate::names::{Atlas, Object, Symbol};
use crate::program::{Action, Pair, Program, Segment, SegmentId, Shared, StepId};
use crate::prune::prune;
use crate::regions::RegionReader;
use crate::slots::{Slot, Slots};
use crate::spelling::Speller;

/// Why an instruction cannot be lifted.
type Refusal = &'static str;

/// The flags that let a pass change a floating-point result.
const FAST_MATH: [&str; 6] = ["reassoc", "contract", "arcp", "afn", "nsz", "ninf"];

pub fn pair(spellers: [Speller<'_>; 2]) -> Result<Pair<'_>, String> {
    let functions @ [before, _] = spellers.map(|speller| speller.function);
    let (frames, convention) = (spellers[0].frames, before.target().semantics().convention(before));
    let mut slots = Slots::new(before.tables(), &convention);
    let mut interface = Interface::new(functions, frames, &convention, &mut slots);
    let mut regions = RegionReader::new(spellers[0].irs[0], before);
    let mut shared = Shared { convention, slots, names: Interner::default(), atlas: Atlas::default() };
    loop {
        let known = shared.slots.physical().len();
        let mut side = |side: usize| lift(spellers[side], &mut shared, &mut interface, &mut regions);
        let mut programs = [side(0)?, side(1)?];
        // A definition may touch a register that no operand names, which earlier calls have to clobber too.
        if shared.slots.physical().len() != known {
            continue;
        }
        let Promotion { follows_spills, trespasses } = spills::promote(&mut programs, &mut shared, frames);
        let trespass = trespasses[1].filter(|_| trespasses[0].is_none()).map(|inst| {
            let text = functions[1].display_inst(inst).to_string();
            format!("`{}` reaches below the stack pointer, or overwrites the return address", text.trim())
        });
        for (program, function) in programs.iter_mut().zip(functions) {
            prune(program, function);
        }
        let doubt = (frames.doubt().or(interface.doubt))
            .or((!follows_spills).then_some("some spills could not be followed"));
        let doubt = doubt.or(has_own_constant(&programs, &shared)
            .then_some("only one side has some constant, whose bytes are not known"));
        let frame_size =
            functions.iter().filter_map(|it| it.frame_info("stackSize")).max().unwrap_or(0).unsigned_abs();
        let has_fast_math = before
            .all_insts()
            .any(|inst| FAST_MATH.iter().any(|flag| before.info(inst).flags.has_named(flag)));
        return Ok(Pair {
            functions,
            programs,
            shared,
            doubt,
            trespass,
            stage: frames.stage,
            splits_accesses: before.is_generic(),
            has_fast_math,
            frame_size,
        });
    }
}

fn has_own_constant(programs: &[Program; 2], shared: &Shared) -> bool {
    let [before, after]: [HashSet<Symbol>; 2] = programs.each_ref().map(|program| {
        let symbols = program
            .live_steps()
            .filter_map(|step| if let Action::Symbol(symbol) = step.action { Some(symbol) } else { None });
        symbols.filter(|&symbol| shared.atlas.symbols[symbol].object == Object::Constant(None)).collect()
    });
    before != after
}

fn lift<'a>(
    speller: Speller<'a>,
    shared: &mut Shared,
    interface: &mut Interface<'a>,
    regions: &mut RegionReader<'a>,
) -> Result<Program, String> {
    let Speller { function, side, .. } = speller;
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
        speller,
        regions,
        results: Vec::new(),
        saved: Vec::new(),
        ghost: None,
        before_disabling: None,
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
        promises: Vec::new(),
        definedness: HashMap::new(),
    };
    lifter.lift_function().map_err(|refusal| match lifter.inst {
        Some(inst) => format!("`{}` {refusal}", function.display_inst(inst).to_string().trim()),
        None => refusal.to_owned(),
    })?;
    let segments = lifter.segments;
    Ok(Program { steps: tape.steps.take(), segments })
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
    shared: &'t mut Shared,
    interface: &'t mut Interface<'a>,
    regions: &'t mut RegionReader<'a>,
    /// Slots that the frame will save, each with the slot that keeps its value on entry.
    saved: Vec<(Slot, Slot)>,
    /// The slot of [`Machine::ghost`](mi_core::semantics::Machine::ghost).
    ghost: Option<Slot>,
    tape: &'t Tape,

    segments: PrimaryMap<SegmentId, Segment>,
    starts: SecondaryMap<Block, SegmentId>,
    /// The segments that skips lead to, by the instruction that they skip.
    resumptions: HashMap<Inst, SegmentId>,
    /// The segment being written, and its first step. There is none after a jump.
    open: Option<(SegmentId, StepId)>,
    values: SecondaryMap<Slot, Option<Held<'t>>>,
    touched: Vec<Slot>,
    /// Memory and the interrupt flag before interrupts were turned off, if nothing has happened since.
    before_disabling: Option<[Expr<'t>; 2]>,
    results: Vec<(StepId, Inst, RegOperand)>,
    /// What keeps the generic registers of the segment from being poison.
    definedness: HashMap<Reg, Expr<'t>>,

    /// The instruction being lifted, with what it has done so far.
    inst: Option<Inst>,
    overwritten: Vec<(Slot, Option<Held<'t>>)>,
    undefined_reads: Vec<((Reg, SubReg), registers::Chunks<'t>)>,
    transfer: Option<Transfer<Expr<'t>>>,
    promises: Vec<Expr<'t>>,
}

impl Lifter<'_, '_> {
    fn lift_inst(&mut self, inst: Inst) -> Result<(), Refusal> {
        self.begin(inst);
        if self.shared_opcode(inst)? {
            return Ok(());
        }
        if let Some(change) = self.semantics.call_frame_change(self.function, inst) {
            return self.mark_call_frame(inst, change);
        }
        let (semantics, function) = (self.semantics, self.function);
        match semantics.guard(self, function, inst) {
            Some(condition) => self.lift_guarded(inst, condition),
            None => self.lift_by_definition(inst),
        }
    }

    fn lift_by_definition(&mut self, inst: Inst) -> Result<(), Refusal> {
        self.begin(inst);
        let (semantics, function, start) = (self.semantics, self.function, self.tape.len());
        if self.may_trap(inst) || function.tables().is_foreign(function.opcode(inst)) {
            return self.opaque(inst);
        }
        self.tape.rejected.set(false);
        let pointer_bits = self.shared.slots.pointer_bits();
        let outcome = semantics
            .execute(self, function, inst)
            .or_else(|| generic::execute(self, function, inst, pointer_bits));
        let is_defined = outcome.is_some() && !self.tape.rejected.get();
        let transfer = self.transfer.take();
        if !is_defined {
            self.undo(start);
            return self.opaque(inst);
        }
        if self.side == 0 && self.interface.is_selecting {
            self.follow_poison(inst);
        }
        if !matches!(transfer, Some(Transfer::Call(_) | Transfer::TailCall(_))) {
            self.undefine_unwritten_results(inst)?;
        }
        transfer.map_or(Ok(()), |transfer| self.transfer_control(inst, transfer))
    }

    /// Passes lose the flag `nofpexcept`, but a function of IR that observes exceptions says `strictfp`.
    fn may_trap(&self, inst: Inst) -> bool {
        let attributes = &self.function.attributes;
        self.function.may_raise_fp_exception(inst)
            && (attributes.has("strictfp") || attributes.iter().next().is_none())
    }

    fn begin(&mut self, inst: Inst) {
        self.inst = Some(inst);
        self.overwritten.clear();
        self.promises.clear();
        self.undefined_reads.clear();
    }

    /// Takes back all that the instruction did since the tape had `start` steps.
    fn undo(&mut self, start: StepId) {
        self.tape.steps.borrow_mut().truncate(start as usize);
        self.undefined_reads.clear();
        self.before_disabling = None;
        self.results.retain(|&(_, inst, _)| Some(inst) != self.inst);
        for (slot, held) in self.overwritten.drain(..).rev() {
            self.values[slot] = held;
        }
    }

    fn undefine_unwritten_results(&mut self, inst: Inst) -> Result<(), Refusal> {
        for (_, result) in self.function.reg_operands(inst).filter(|(_, operand)| operand.is_def()) {
            let fields = self.fields(result)?;
            let is_written = |slot: Slot| self.values[slot].is_some_and(|held| held.inst == Some(inst));
            // A pass may list a whole register as a result, to keep its other parts alive.
            let is_listed = !result.is_implicit()
                || self.function.desc(inst).implicit_defs().any(|implied| implied == result.reg);
            if result.reg == self.shared.convention.stack_pointer
                || !is_listed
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
}
