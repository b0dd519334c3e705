//! The outliner: a sequence that occurs several times becomes a function.
//!
//! `call` and `ret` change no register and no flag, so a helper needs no convention. It costs a `ret`,
//! unless it ends in a call, which becomes a jump, or in a return, when it is jumped to. Repeats are taken
//! greedily by the bytes that they save, and each helper goes where most of its callers reach it by `rcall`.

use std::collections::BinaryHeap;

use mi_core::ir::{Function, InstFlags, StackKind};
use mi_core::pass::{Context, Draft, PassOption, Section, Unit};

use super::addresses::{Addresses, Extent, function_bytes};
use super::heat::Heats;
use super::helper::{Helper, entry, far_bytes};
use super::repeats::{self, Repeat};
use super::text::{Role, Slot, Text};
use super::{editor, read_for_size, shared_section};
use crate::body::{Body, Editor, Goal, Item, listed_inputs};
use crate::isa::device::Device;
use crate::isa::{Asm, JUMP_RANGE, Regs};

pub const ROUNDS: PassOption = PassOption::number(
    "avr-outline-rounds",
    2,
    "How often the outliner runs; N rounds nest up to 2^N - 1 return addresses",
);

/// About how many jumps take as long as a call and its return.
const JUMPS_IN_A_CALL: i64 = 4;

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

/// Where a helper goes.
#[derive(Clone, Copy)]
enum Home {
    /// Into this section, before the function at this position in the order.
    New(Section, usize),
    /// It is there already: the sequence that starts here in the text is all of an earlier helper.
    Old(usize),
}

/// A helper to be.
struct Plan {
    gain: i64,
    form: Form,
    home: Home,
    /// Where in the text the sequences start that it replaces.
    starts: Vec<usize>,
    length: usize,
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    // LLVM starts an `alloca` at the next byte to be pushed.
    let has_alloca = |index: usize| {
        unit.members()[index]
            .function
            .stack_objects()
            .any(|(_, object)| object.kind == StackKind::VariableSized)
    };
    let bodies = (0..unit.members().len())
        .map(|index| read_for_size(unit, index, context).filter(|_| !has_alloca(index)));
    let (mut bodies, mut names) = (bodies.collect::<Vec<_>>(), unit.fresh_names("__outlined"));
    let heats = Heats::new(unit, &Addresses::new(unit, &Extent::of_each(unit)));
    for _ in 0..context.settings().get(&ROUNDS) {
        let (plans, slots) = plan(unit, &bodies, &heats, context);
        if plans.is_empty() {
            break;
        }
        let order = unit.order().to_vec();
        for plan in plans {
            let site = |start: usize| &slots[start..start + plan.length];
            let model = site(plan.starts[0]);
            let body = bodies[model[0].member].as_ref().expect("only bodies are in the text");
            let writes = model.iter().map(|slot| body[slot.at].effects.writes).collect();
            let helper = match plan.home {
                Home::Old(start) => slots[start].member,
                Home::New(section, position) => {
                    let name = names.next().unwrap_or_default();
                    let helper =
                        extract(&unit.members()[model[0].member].function, body, model, plan.form, name);
                    bodies.push(Body::read(&helper, Goal::MinSize, context));
                    context.count("functions made");
                    unit.add(helper, section, order.get(position).copied())
                }
            };
            let name = unit.members()[helper].function.name.clone();
            for site in plan.starts.iter().copied().map(site) {
                let body = bodies[site[0].member].as_mut().expect("only bodies are in the text");
                replace(&mut editor(unit, site[0].member, body, context), site, plan.form, &name, writes);
            }
        }
    }
    for (index, body) in bodies.into_iter().enumerate() {
        if let Some(body) = body {
            body.write(unit.function_mut(index));
        }
    }
}

/// Chooses the helpers of one round.
fn plan(
    unit: &Unit,
    bodies: &[Option<Body>],
    heats: &Heats,
    context: &Context<'_>,
) -> (Vec<Plan>, Vec<Slot>) {
    let bytes = |index: usize| {
        bodies[index]
            .as_ref()
            .map_or_else(|| function_bytes(&unit.members()[index].function), Body::most_bytes)
    };
    let addresses = Addresses::expected(unit, context, bytes);
    let mut text = Text::with_room_for(bodies.iter().flatten());
    for &member in unit.order() {
        for body in bodies[member].iter() {
            text.add(unit, &addresses, heats, member, body);
        }
    }
    let (suffixes, repeats) = repeats::find(&text.letters);
    let common = unit
        .order()
        .iter()
        .enumerate()
        .filter(|&(_, &member)| addresses.region(member) == Some(Section::Common));
    let mut gaps: Vec<(i64, usize)> =
        common.map(|(position, &member)| (addresses.spans[member].start, position)).collect();
    gaps.extend(gaps.last().map(|&(_, last)| (addresses.spans[unit.order()[last]].end, last + 1)));
    let mut planner = Planner {
        unit,
        addresses,
        gaps,
        slots: &text.slots,
        taken: vec![false; text.slots.len()],
        added: vec![0; unit.members().len() + 1],
    };
    // Each entry has a bound on its gain, which is checked when it comes up.
    let bounded = repeats.iter().enumerate().filter_map(|(number, repeat)| {
        let (start, count) = (suffixes[repeat.places.start] as usize, repeat.places.len() as i64);
        let length = usable_length(&text.slots[start..], repeat)?;
        let bound = (planner.bytes(start, length) - 2) * (count - 1);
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
                let shorter = planner.longest_free(&suffixes[repeat.places.clone()], length - 1);
                if shorter >= repeat.lengths.start {
                    queue.push((bound, shorter, number));
                }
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
    /// The borders of the functions that share a region: each one's offset, and its position in the order.
    gaps: Vec<(i64, usize)>,
    slots: &'a [Slot],
    taken: Vec<bool>,
    /// The bytes of the helpers that are planned before each position in the order.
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
        for &start in &plan.starts {
            self.taken[start..start + plan.length].fill(true);
        }
        match plan.home {
            Home::New(_, position) => self.added[position] += self.bytes(plan.starts[0], plan.length) + 2,
            Home::Old(start) => self.taken[start..start + plan.length].fill(true),
        }
    }

    /// The greatest length up to `most` at which two of `places` are still free.
    fn longest_free(&self, places: &[u32], most: usize) -> usize {
        let (mut longest, mut second) = (0, 0);
        for &start in places {
            let free = self.taken[start as usize..][..most].iter().take_while(|&&is_taken| !is_taken).count();
            (longest, second) = (longest.max(free), second.max(longest.min(free)));
        }
        second
    }

    /// The best helper for those of `places` that are still free, if it saves anything.
    fn plan(&self, places: &[u32], length: usize) -> Option<Plan> {
        let is_free = |&start: &usize| {
            !self.taken[start..start + length].contains(&true)
                && self.slots[start].may_start
                && self.slots[start + length - 1].may_end
        };
        let mut free = places.iter().map(|&start| start as usize).filter(is_free);
        // Most repeats have lost their places to longer ones by now.
        let mut starts: Vec<usize> = [free.next()?, free.next()?].into_iter().chain(free).collect();
        starts.sort_unstable();
        starts.dedup_by(|later, earlier| *later < *earlier + length);
        if starts.len() < 2 {
            return None;
        }

        let section = shared_section(self.unit, starts.iter().map(|&start| self.slots[start].member));
        let mut homes: Vec<(Home, i64, &[usize])> = Vec::new();
        match self.middle(&starts) {
            None => homes.push((Home::New(section, self.unit.members().len()), 0, &starts)),
            Some(middle) => {
                let next = self.gaps.partition_point(|&(offset, _)| offset <= middle);
                let gaps = self.gaps[next.saturating_sub(1)..].iter().take(2);
                homes.extend(
                    gaps.map(|&(offset, position)| (Home::New(section, position), offset, &starts[..])),
                );
            }
        }
        // Later homes win ties, so a sequence that only one comdat has stays in it.
        for group in
            starts.chunk_by(|&a, &b| self.section(a) == self.section(b)).filter(|group| group.len() > 1)
        {
            if let section @ Section::Own(owner) = self.section(group[0]) {
                let position = self.unit.order().iter().position(|&member| member == owner)?;
                homes.push((Home::New(section, position), self.addresses.spans[owner].start, group));
            }
        }
        // A helper is never copied whole, as nothing but a jump would be left of it.
        let (whole, others): (Vec<usize>, Vec<usize>) =
            starts.iter().partition(|&&start| self.is_helper(start, length));
        let is_reachable = |helper: usize, start: usize| {
            !matches!(self.section(helper), Section::Own(_)) || self.section(helper) == self.section(start)
        };
        let reaching = |&helper: &usize| {
            (helper, others.iter().copied().filter(|&start| is_reachable(helper, start)).collect::<Vec<_>>())
        };
        let old: Vec<(usize, Vec<usize>)> = whole.iter().map(reaching).collect();
        homes.extend(
            old.iter().map(|(helper, group)| (Home::Old(*helper), self.slots[*helper].offset, &group[..])),
        );
        let plans =
            homes.into_iter().filter_map(|(home, offset, starts)| self.plan_at(home, offset, starts, length));
        plans.max_by_key(|plan| plan.gain).filter(|plan| plan.gain > 0)
    }

    /// Whether the sequence is all of a helper, or all but its `ret`.
    fn is_helper(&self, start: usize, length: usize) -> bool {
        let (first, last) = (self.slots[start], self.slots[start + length - 1]);
        first.member >= self.unit.originals()
            && first.at == (0, 0)
            && (last.role == Role::Exit || last.role == Role::Plain && last.is_before_return)
    }

    /// The middle of the most `starts` that one place in the common region reaches by `rcall`.
    fn middle(&self, starts: &[usize]) -> Option<i64> {
        let slots = starts.iter().map(|&start| self.slots[start]);
        let common = slots.filter(|slot| self.addresses.region(slot.member) == Some(Section::Common));
        let offsets: Vec<i64> = common.map(|slot| slot.offset).collect();
        let reach = JUMP_RANGE.end() - JUMP_RANGE.start();
        let windows = (0..offsets.len())
            .map(|first| first..offsets.partition_point(|&offset| offset - offsets[first] < reach));
        windows
            .max_by_key(|window| window.len())
            .map(|window| offsets[window.start].midpoint(offsets[window.end - 1]))
    }

    /// The plan for a helper at `home`, which is at about `offset`.
    fn plan_at(&self, home: Home, offset: i64, starts: &[usize], length: usize) -> Option<Plan> {
        let (section, added) = match home {
            Home::New(section, position) => (section, self.added[position]),
            Home::Old(start) => (self.section(start), 0),
        };
        let region = self.addresses.region_of(section);
        let saving = |start: usize| {
            let Slot { member, offset: site, .. } = self.slots[start];
            let is_near = region.is_some()
                && self.addresses.region(member) == region
                && JUMP_RANGE.contains(&(offset - site + if offset > site { added } else { 0 }));
            let far = far_bytes(Device(self.unit.members()[member].function.subtarget()));
            let slowdown = match self.slots[start + length - 1].role {
                Role::Exit => 0,
                // The callee returns for the helper, which so adds only a jump.
                Role::Call => self.slots[start].heat.bytes_for_a_call() / JUMPS_IN_A_CALL,
                Role::Plain | Role::Stack => self.slots[start].heat.bytes_for_a_call(),
            };
            self.bytes(start, length) - slowdown - if is_near { 2 } else { far }
        };
        let gains = |&start: &usize| saving(start) > 0 && !self.is_helper(start, length);
        let starts: Vec<usize> = starts.iter().copied().filter(gains).collect();
        let last = self.slots[starts.first()? + length - 1];
        let form = match last.role {
            Role::Exit => Form::Tail,
            Role::Call => Form::Thunk,
            Role::Plain | Role::Stack => Form::Subroutine,
        };
        let cost = match home {
            Home::New(..) => self.bytes(starts[0], length) + if form == Form::Subroutine { 2 } else { 0 },
            Home::Old(_) => 0,
        };
        let gain = starts.iter().map(|&start| saving(start)).sum::<i64>() - cost;
        Some(Plan { gain, form, home, starts, length })
    }
}

/// A helper with the instructions of `site`, which is in `source`.
fn extract(source: &Function, body: &Body, site: &[Slot], form: Form, name: String) -> Function {
    let mut helper = Helper::new(name, source);
    for slot in site[..site.len() - 1].iter() {
        helper.copy(source, &body[slot.at]);
    }
    helper.copy(source, &body[site[site.len() - 1].at].as_jump());
    helper.add((form == Form::Subroutine).then_some(Asm::Ret));
    helper.function
}

/// Puts a call of the helper in the place of `site`.
fn replace(editor: &mut Editor, site: &[Slot], form: Form, name: &str, writes: Regs) {
    let (first, last, callee) = (site[0].at, site[site.len() - 1].at, entry(editor.function, name, 0));
    let next = editor.items_from((last.0, last.1 + 1)).next();
    let (form, last) = match next {
        // The helper's `ret` will do for both.
        Some((ret, Item { asm: Asm::Ret, is_unique: false, .. })) if form == Form::Subroutine => {
            (Form::Tail, ret)
        }
        _ => (form, last),
    };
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
