//! Takes spill slots and saved registers out of memory, and makes slots of them.
//!
//! Nothing but the function's own spills and reloads reaches them, and those name a fixed place. So values are
//! followed from the stack pointer and from the addresses of stack objects, as far as they are the same on all
//! paths. If some spill cannot be followed, the spill slots of both sides stay in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cranelift_entity::{EntitySet, SecondaryMap};
use hashbrown::{HashMap, HashSet};
use mi_core::ir::{Function, Inst, InstFlags, Operand, StackKind};
use mi_core::semantics::Op;

use crate::frame::{Frames, Stage, overlap};
use crate::ir::names;
use crate::names::{Object, Symbol, lies_within};
use crate::program::{
    Action, Assignment, Program, Segment, SegmentId, Shared, Space, Step, StepId, Touch, join_halves,
};
use crate::slots::Slot;
use crate::terms::{Inputs, Kind, Term, Terms};

/// Some bytes at a distance from a symbol.
type Spot = (Symbol, Range<i64>);

/// The accesses to the frame that could be followed, with their instructions.
type Accesses = BTreeMap<StepId, (Spot, Inst)>;

pub struct Promotion {
    /// `false` if the spill slots have had to stay in memory.
    pub follows_spills: bool,
    /// For each side, an access below the stack pointer, or a push over the return address.
    pub trespasses: [Option<Inst>; 2],
}

pub fn promote(programs: &mut [Program; 2], shared: &mut Shared, frames: &Frames<'_>) -> Promotion {
    let mut trespasses = [None; 2];
    // Passes that drop pushes move such a frame without saying so in its header.
    if frames.stage == Stage::LaidOut && shared.convention.saved_bytes > 0 {
        return Promotion { follows_spills: true, trespasses };
    }
    let accesses = [0, 1].map(|side| {
        let function = frames.functions[side];
        let has_any = frames.stage != Stage::Open
            || function.stack_objects().any(|(_, it)| it.kind == StackKind::Spill);
        let mut accesses = Accesses::new();
        if has_any {
            (accesses, trespasses[side]) = follow(&programs[side], shared);
        }
        // A new prologue's pushes must not pass for arguments. They leave memory with all the pops, or not at all.
        let steps = programs[side].segments.values().flat_map(|segment| &segment.steps);
        let stacked: Vec<&StepId> = steps.filter(|&&step| is_stacked(&programs[side], step)).collect();
        if frames.stage != Stage::BeingLaidOut || !stacked.iter().all(|step| accesses.contains_key(step)) {
            for step in stacked {
                accesses.remove(step);
            }
        }
        accesses
    });
    let are_all_followed = (0..2).all(|side| {
        let followed: HashSet<Inst> = accesses[side].values().map(|&(_, inst)| inst).collect();
        let (function, program) = (frames.functions[side], &programs[side]);
        let reached = reached_blocks(program);
        function.all_insts().all(|inst| {
            followed.contains(&inst)
                || !reached.contains(function.block_of(inst))
                || !(names_spill_slot(function, inst) || restores(function, inst))
        })
    });
    for (side, accesses) in accesses.into_iter().enumerate() {
        let function = frames.functions[side];
        let layout = frames.functions[if frames.stage == Stage::BeingLaidOut { 1 } else { side }];
        let holds = |is_spill: bool, bytes: &Range<i64>| {
            let mut objects =
                layout.stack_objects().map(|(_, it)| it).filter(|it| it.fixed || frames.stage != Stage::Open);
            objects.any(|object| {
                (object.kind == StackKind::Spill) == is_spill && overlap(bytes, &frames.extent(object))
            })
        };
        let is_save = |step: StepId, inst: Inst| {
            matches!(programs[side].step(step).action, Action::Store(..))
                && function.info(inst).flags.contains(InstFlags::FRAME_SETUP)
        };
        let saves: Vec<&Spot> =
            accesses.iter().filter(|&(&step, &(_, inst))| is_save(step, inst)).map(|(_, it)| &it.0).collect();
        let mut private = HashMap::new();
        for (&step, (spot @ (symbol, bytes), inst)) in &accesses {
            let is_private = match shared.atlas.symbols[*symbol].object {
                Object::Spill(size) => are_all_followed && lies_within(bytes.start, bytes.end, size),
                // AVR's first push goes to where the stack pointer points.
                Object::Top if bytes.end > is_stacked(&programs[side], step).into() => false,
                // A push that only makes room for a variable stores nothing that counts.
                Object::Top if holds(false, bytes) => {
                    is_save(step, *inst) && function.memory(*inst).is_empty()
                }
                Object::Top => {
                    are_all_followed && holds(true, bytes) || saves.iter().any(|save| overlap(&save.1, bytes))
                }
                _ => false,
            };
            private.extend(is_private.then(|| (step, spot.clone())));
        }
        rewrite(&mut programs[side], shared, &private);
    }
    Promotion { follows_spills: are_all_followed, trespasses }
}

fn is_stacked(program: &Program, step: StepId) -> bool {
    matches!(program.step(step).action, Action::Load(Space::Stack, _) | Action::Store(Space::Stack, _))
}

fn reached_blocks(program: &Program) -> EntitySet<mi_core::ir::Block> {
    let (mut seen, mut pending, mut blocks) = (EntitySet::new(), vec![Program::ENTRY], EntitySet::new());
    while let Some(id) = pending.pop() {
        blocks.extend(program.segments[id].block);
        pending.extend(program.segments[id].exit.targets().iter().filter(|&&target| seen.insert(target)));
    }
    blocks
}

/// Whether `inst` loads a register that the prologue has saved.
fn restores(function: &Function, inst: Inst) -> bool {
    function.info(inst).flags.contains(InstFlags::FRAME_DESTROY)
        && function.desc(inst).is(mi_core::desc::Traits::MAY_LOAD)
}

/// Whether an operand or a memory operand of `inst` names a spill slot.
fn names_spill_slot(function: &Function, inst: Inst) -> bool {
    let is_spill = |operand: &Operand| matches!(*operand, Operand::Stack(slot) if function.stack_object(slot).kind == StackKind::Spill);
    let mut named = function.memory(inst).iter().flat_map(|it| names(function.payload_text(it.payload), '%'));
    let is_spill_name = |name: &str| {
        let number = name.strip_prefix("%stack.").and_then(|number| number.parse::<u32>().ok());
        number.is_some()
            && function
                .stack_objects()
                .any(|(_, it)| it.kind == StackKind::Spill && !it.fixed && Some(it.number) == number)
    };
    !function.desc(inst).is(mi_core::desc::Traits::META)
        && function.opcode(inst) != mi_core::op::BUNDLE
        && (function.operands(inst).iter().any(is_spill) || named.any(is_spill_name))
}

/// Finds the accesses whose addresses are a fixed distance from a symbol of the stack, and one that trespasses.
fn follow(program: &Program, shared: &Shared) -> (Accesses, Option<Inst>) {
    let mut trespasses: BTreeMap<StepId, Inst> = BTreeMap::new();
    let mut follower = Follower { program, terms: Terms::default(), values: vec![None; program.steps.len()] };
    let mut states: SecondaryMap<SegmentId, Option<BTreeMap<Slot, Term>>> = SecondaryMap::new();
    let (mut pending, mut accesses) = (BTreeSet::from([Program::ENTRY]), Accesses::new());
    while let Some(id) = pending.pop_first() {
        let (segment, mut state) = (&program.segments[id], states[id].clone().unwrap_or_default());
        for &id in &segment.steps {
            let step = program.step(id);
            follower.values[id as usize] = match step.action {
                Action::Read(slot) => state.get(&slot).copied(),
                Action::Symbol(symbol)
                    if matches!(shared.atlas.symbols[symbol].object, Object::Top | Object::Spill(_)) =>
                {
                    Some(follower.terms.make(Kind::Symbol(symbol), step.width, &[]))
                }
                Action::Op(_)
                    if step.inputs.iter().any(|&input| follower.values[input as usize].is_some()) =>
                {
                    follower.compute(id, DEEPEST)
                }
                _ => None,
            };
            let (width, inst) = match step.action {
                Action::Load(Space::Data | Space::Stack, inst) => (step.width, inst),
                Action::Store(Space::Data | Space::Stack, inst) => (program.step(step.inputs[2]).width, inst),
                Action::Touch(touch) => (8 * touch.bytes, touch.inst),
                _ => continue,
            };
            let spot = follower.spot(step.inputs[0], width);
            let is_trespass = spot.as_ref().is_some_and(|(symbol, bytes)| match step.action {
                Action::Touch(Touch { stack_pointer: Some(pointer), .. }) => {
                    follower.spot(pointer, 0).is_some_and(|(base, top)| {
                        base == *symbol
                            && bytes.start.saturating_add(shared.convention.red_zone.into()) < top.start
                    })
                }
                Action::Store(Space::Stack, _) => bytes.start > 0,
                _ => false,
            });
            _ = if is_trespass { trespasses.insert(id, inst) } else { trespasses.remove(&id) };
            match spot {
                Some(spot) => accesses.insert(id, (spot, inst)),
                None => accesses.remove(&id),
            };
        }
        for assignment in &segment.assignments {
            match follower.values[assignment.value as usize] {
                Some(value) => state.insert(assignment.slot, value),
                None => state.remove(&assignment.slot),
            };
        }
        for &target in segment.exit.targets() {
            let size = states[target].as_ref().map(BTreeMap::len);
            let known = states[target].get_or_insert_with(|| state.clone());
            known.retain(|slot, value| state.get(slot) == Some(value));
            pending.extend((size != Some(known.len())).then_some(target));
        }
    }
    (accesses, trespasses.into_values().next())
}

/// How many operations deep a constant is worked out.
const DEEPEST: u32 = 12;

struct Follower<'p> {
    program: &'p Program,
    terms: Terms,
    /// The results that depend on a symbol of the stack, and otherwise on constants alone.
    values: Vec<Option<Term>>,
}

impl Follower<'_> {
    fn compute(&mut self, id: StepId, depth: u32) -> Option<Term> {
        let step = self.program.step(id);
        match step.action {
            Action::Constant(halves) => Some(self.terms.constant(step.width, join_halves(halves))),
            Action::Op(op) if depth > 0 => {
                let input =
                    |&input: &StepId| self.values[input as usize].or_else(|| self.compute(input, depth - 1));
                let inputs: Inputs = step.inputs.iter().map(input).collect::<Option<_>>()?;
                Some(self.terms.apply(op, step.width, &inputs))
            }
            _ => None,
        }
    }

    fn spot(&mut self, address: StepId, width: u32) -> Option<Spot> {
        let (base, offset) = self.terms.split_address(self.values[address as usize]?);
        let Kind::Symbol(symbol) = self.terms[base].kind else { return None };
        Some((symbol, offset..offset.checked_add((width / 8).into())?))
    }
}

/// Gives a slot to each run of bytes that the `private` accesses treat as one, and turns those into moves.
fn rewrite(program: &mut Program, shared: &mut Shared, private: &HashMap<StepId, Spot>) {
    let cuts: BTreeSet<(Symbol, i64)> =
        private.values().flat_map(|(symbol, bytes)| [(*symbol, bytes.start), (*symbol, bytes.end)]).collect();
    let mut slots: HashMap<(Symbol, i64), Slot> = HashMap::new();
    let Program { steps, segments, .. } = program;
    for segment in
        segments.values_mut().filter(|segment| segment.steps.iter().any(|id| private.contains_key(id)))
    {
        let mut held: BTreeMap<Slot, (StepId, Option<Inst>)> = BTreeMap::new();
        for id in std::mem::take(&mut segment.steps) {
            let Some(&(symbol, ref bytes)) = private.get(&id) else {
                segment.steps.push(id);
                continue;
            };
            let Step { action, width, inputs } = steps[id as usize].clone();
            let ends = cuts.range((symbol, bytes.start)..=(symbol, bytes.end)).map(|&(_, cut)| cut);
            let mut loaded: Option<StepId> = None;
            for (start, end) in ends.clone().zip(ends.skip(1)) {
                let (low, width) = (8 * (start - bytes.start) as u32, 8 * (end - start) as u32);
                let slot = *slots.entry((symbol, start)).or_insert_with(|| shared.slots.scratch(width));
                let mut add = |action: Action, width: u32, inputs: &[StepId]| {
                    append(steps, segment, action, width, inputs)
                };
                match action {
                    Action::Store(_, inst) => {
                        held.insert(
                            slot,
                            (add(Action::Op(Op::Extract { low, width }), width, &inputs[2..3]), Some(inst)),
                        );
                    }
                    Action::Load(..) => {
                        let part =
                            held.entry(slot).or_insert_with(|| (add(Action::Read(slot), width, &[]), None)).0;
                        loaded =
                            Some(loaded.map_or(part, |below| {
                                add(Action::Op(Op::Concat), low + width, &[part, below])
                            }));
                    }
                    _ => {}
                }
            }
            // A store hands memory on as it was. Nothing needs a touch any more.
            if let Some(source) = loaded.or(matches!(action, Action::Store(..)).then(|| inputs[1])) {
                steps[id as usize] = Step {
                    action: Action::Op(Op::Extract { low: 0, width }),
                    width,
                    inputs: [source].into_iter().collect(),
                };
                segment.steps.push(id);
            }
        }
        let stored = held.into_iter().filter(|(_, (_, inst))| inst.is_some());
        segment.assignments.extend(stored.map(|(slot, (value, inst))| Assignment { slot, value, inst }));
    }
}

fn append(
    steps: &mut Vec<Step>,
    segment: &mut Segment,
    action: Action,
    width: u32,
    inputs: &[StepId],
) -> StepId {
    let id = steps.len() as StepId;
    steps.push(Step { action, width, inputs: inputs.into() });
    segment.steps.push(id);
    id
}
