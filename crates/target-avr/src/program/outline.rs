//! The outliner: a sequence that occurs several times becomes a function.
//!
//! `call` and `ret` change no register and no flag, so a helper needs no convention. It costs a `ret`,
//! unless it ends in a call, which becomes a jump, or in a return, when it is jumped to. Repeats are taken
//! greedily by the bytes that they save, and each helper goes where most of its callers reach it by `rcall`.

use std::collections::BinaryHeap;

use mi_core::ir::{InstFlags, StackKind};
use mi_core::pass::{Context, Draft, PassOption, Section, Unit};

use super::addresses::{Addresses, function_bytes, is_known};
use super::helper::{Helper, entry, far_bytes};
use super::repeats::{self, Repeat};
use super::text::{Role, Slot, Text};
use super::{editor, read_for_size};
use crate::body::{Body, Editor, Goal, listed_inputs};
use crate::device::Device;
use crate::isa::{Asm, JUMP_RANGE, Places};

pub const ROUNDS: PassOption = PassOption::number(
    "avr-outline-rounds",
    2,
    "How often the outliner runs; N rounds nest up to 2^N - 1 return addresses",
);

/// How a helper is entered and left.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// Called, with a `ret` added.
    Subroutine,
    /// Called, with its last call turned into a jump.
    Thunk,
    /// Jumped to.
    Tail,
}

/// A helper to be.
struct Plan {
    gain: i64,
    form: Form,
    section: Section,
    /// The original function that it goes before.
    before: usize,
    /// Where in the text the sequences start that it replaces.
    starts: Vec<usize>,
    length: usize,
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    // LLVM starts an `alloca` at the next byte to be pushed.
    let has_alloca = |index: usize| {
        unit.members()[index].function.stack_objects().any(|(_, own)| own.kind == StackKind::VariableSized)
    };
    let bodies = (0..unit.members().len())
        .map(|index| read_for_size(unit, index, context).filter(|_| !has_alloca(index)));
    let (mut bodies, mut names) = (bodies.collect::<Vec<_>>(), unit.fresh_names("__outlined"));
    for _ in 0..context.settings().get(&ROUNDS) {
        let (plans, slots) = plan(unit, &bodies);
        if plans.is_empty() {
            break;
        }
        for (plan, name) in plans.iter().zip(&mut names) {
            let sites = plan.starts.iter().map(|&start| &slots[start..start + plan.length]);
            let model = &slots[plan.starts[0]..][..plan.length];
            let (helper, writes) = extract(unit, &bodies, model, plan.form, name);
            for site in sites {
                let body = bodies[site[0].member].as_mut().expect("only bodies are in the text");
                replace(
                    &mut editor(unit, site[0].member, body, context),
                    site,
                    plan.form,
                    &helper.function.name,
                    writes,
                );
            }
            bodies.push(Body::read(&helper.function, Goal::MinSize, context));
            unit.add(helper.function, plan.section, plan.before);
            context.count("functions made");
        }
    }
    for (index, body) in bodies.into_iter().enumerate() {
        body.into_iter().for_each(|body| body.write(unit.function_mut(index)));
    }
}

/// Chooses the helpers of one round.
fn plan(unit: &Unit, bodies: &[Option<Body>]) -> (Vec<Plan>, Vec<Slot>) {
    let bytes = |index: usize| {
        bodies[index]
            .as_ref()
            .map_or_else(|| function_bytes(&unit.members()[index].function), Body::most_bytes)
    };
    let (addresses, mut text) = (Addresses::with_sizes(unit, bytes), Text::default());
    for member in unit.order() {
        bodies[member].iter().for_each(|body| text.add(unit, &addresses, member, body));
    }
    let (suffixes, repeats) = repeats::find(&text.letters);
    let mut planner = Planner {
        unit,
        addresses,
        slots: &text.slots,
        taken: vec![false; text.slots.len()],
        added: vec![0; unit.originals() + 1],
    };
    // Each entry has a bound on its gain, which is checked when it comes up.
    let bounded = repeats.iter().enumerate().filter_map(|(number, repeat)| {
        let (start, count) = (suffixes[repeat.places.start] as usize, repeat.places.len() as i64);
        let length = usable_length(&text.slots[start..], repeat)?;
        let bound = (planner.bytes(start, length) - 2) * (count - 1) - 2;
        (bound > 0).then_some((bound, length, number))
    });
    let (mut queue, mut plans) = (bounded.collect::<BinaryHeap<_>>(), Vec::new());
    while let Some((bound, length, number)) = queue.pop() {
        let repeat = &repeats[number];
        let plan = planner.plan(&suffixes[repeat.places.clone()], length);
        match plan {
            Some(plan) if plan.gain >= bound => {
                planner.take(&plan);
                plans.push(plan);
                // The places that were too far away may be worth a helper of their own.
                queue.push((bound, length, number));
            }
            Some(plan) => queue.push((plan.gain, length, number)),
            // What overlaps the end of these places may have left their start.
            None if length > repeat.lengths.start
                && text.slots[suffixes[repeat.places.start] as usize + length - 1].role != Role::Exit =>
            {
                queue.push((bound, length - 1, number));
            }
            None => {}
        }
    }
    drop(planner);
    (plans, text.slots)
}

/// The longest of the repeat's lengths at which it can be outlined.
fn usable_length(slots: &[Slot], repeat: &Repeat) -> Option<usize> {
    let whole = &slots[..repeat.lengths.end - 1];
    let length = match whole[whole.len() - 1].role {
        Role::Exit => whole.len(),
        _ => whole.iter().take_while(|slot| slot.role != Role::Stack).count(),
    };
    repeat.lengths.contains(&length).then_some(length)
}

struct Planner<'a> {
    unit: &'a Unit,
    addresses: Addresses<'a>,
    slots: &'a [Slot],
    taken: Vec<bool>,
    /// The bytes of the helpers that are planned before each original function, and after the last.
    added: Vec<i64>,
}

impl Planner<'_> {
    fn bytes(&self, start: usize, length: usize) -> i64 {
        (self.slots[start + length].bytes_before - self.slots[start].bytes_before).into()
    }

    fn section(&self, start: usize) -> Section {
        self.unit.members()[self.slots[start].member].linkage.section
    }

    fn take(&mut self, plan: &Plan) {
        plan.starts.iter().for_each(|&start| self.taken[start..start + plan.length].fill(true));
        self.added[plan.before] += self.bytes(plan.starts[0], plan.length) + 2;
    }

    /// The best helper for those of `places` that are still free, if it saves anything.
    fn plan(&self, places: &[u32], length: usize) -> Option<Plan> {
        let is_free = |&start: &usize| {
            self.slots[start].may_start
                && self.slots[start + length - 1].may_end
                && !self.taken[start..start + length].contains(&true)
        };
        let mut starts: Vec<usize> = places.iter().map(|&start| start as usize).filter(is_free).collect();
        starts.sort_unstable();
        starts.dedup_by(|later, earlier| *later < *earlier + length);
        if starts.len() < 2 {
            return None;
        }

        let common: Vec<usize> =
            starts.iter().copied().filter(|&start| self.section(start) == Section::Common).collect();
        let mut homes = Vec::new();
        match common.get(common.len() / 2) {
            None => homes.push((Section::Unknown, self.unit.originals(), &starts[..])),
            Some(&middle) => {
                let member = self.slots[middle].member;
                let own = self.unit.members()[member].before.unwrap_or(member).min(self.unit.originals());
                let next = (own + 1).min(self.unit.originals());
                homes.extend([own, next].map(|before| (Section::Common, before, &starts[..])));
            }
        }
        // Later homes win ties, so a sequence that only one comdat has stays in it.
        let private = starts.chunk_by(|&a, &b| self.section(a) == self.section(b));
        homes.extend(private.filter(|group| group.len() > 1).filter_map(
            |group| match self.section(group[0]) {
                section @ Section::Own(owner) => Some((section, owner, group)),
                _ => None,
            },
        ));
        let plans =
            homes.into_iter().map(|(section, before, starts)| self.plan_at(section, before, starts, length));
        plans.max_by_key(|plan| plan.gain).filter(|plan| plan.gain > 0)
    }

    fn plan_at(&self, section: Section, before: usize, starts: &[usize], length: usize) -> Plan {
        let members = self.unit.members();
        let home = match members[..self.unit.originals()].get(before) {
            Some(member) if member.linkage.section == section => self.addresses.spans[before].start,
            _ => (0..before)
                .rfind(|&index| members[index].linkage.section == section)
                .map_or(0, |index| self.addresses.spans[index].end),
        };
        let far = far_bytes(Device(members[self.slots[starts[0]].member].function.subtarget()));
        let saving = |start: usize| {
            let distance = home - self.slots[start].offset;
            let is_near = is_known(section)
                && self.section(start) == section
                && JUMP_RANGE.contains(&(distance + if distance > 0 { self.added[before] } else { 0 }));
            self.bytes(start, length) - if is_near { 2 } else { far }
        };
        let starts: Vec<usize> = starts.iter().copied().filter(|&start| saving(start) > 0).collect();
        let Some(&first) = starts.first() else {
            return Plan { gain: 0, form: Form::Tail, section, before, starts, length };
        };
        let form = match self.slots[first + length - 1].role {
            Role::Exit => Form::Tail,
            Role::Call => Form::Thunk,
            Role::Plain | Role::Stack => Form::Subroutine,
        };
        let cost = self.bytes(first, length) + if form == Form::Subroutine { 2 } else { 0 };
        let gain = starts.iter().map(|&start| saving(start)).sum::<i64>() - cost;
        Plan { gain, form, section, before, starts, length }
    }
}

/// A helper with the instructions of `site`, and the places that it may change.
fn extract(
    unit: &Unit,
    bodies: &[Option<Body>],
    site: &[Slot],
    form: Form,
    name: String,
) -> (Helper, Places) {
    let source = &unit.members()[site[0].member].function;
    let body = bodies[site[0].member].as_ref().expect("only bodies are in the text");
    let mut helper = Helper::new(name, source);
    site[..site.len() - 1].iter().for_each(|slot| helper.copy(source, &body[slot.at]));
    helper.copy(source, &body[site[site.len() - 1].at].as_jump());
    helper.add((form == Form::Subroutine).then_some(Asm::Ret));
    (helper, site.iter().map(|slot| body[slot.at].effects.writes).collect())
}

/// Puts a call of the helper in the place of `site`.
fn replace(editor: &mut Editor, site: &[Slot], form: Form, name: &str, writes: Places) {
    let (first, last, callee) = (site[0].at, site[site.len() - 1].at, entry(editor.function, name, 0));
    let is_listing =
        form == Form::Tail || form == Form::Thunk && editor[last].flags.contains(InstFlags::FRAME_SETUP);
    let listed = listed_inputs(editor.function, &editor[last]).only_if(is_listing);
    let item = match form {
        Form::Subroutine => {
            editor.helper_like(first, Asm::Call(callee), [listed, writes], InstFlags::empty())
        }
        // It takes the line of the call, so that a backtrace names the line of its callee.
        Form::Thunk => editor.helper_like(last, Asm::Call(callee), [listed, writes], editor[last].flags),
        Form::Tail => editor.helper_like(first, Asm::Jump(callee), [listed, writes], InstFlags::empty()),
    };
    if editor.splice(first.0, first.1..last.1 + 1, &[item]) {
        editor.context.count("sequences replaced");
    }
}
