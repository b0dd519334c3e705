//! The outliner: a sequence that occurs several times becomes a function.
//!
//! `call` and `ret` change no register and no flag, so a helper needs no convention. It costs a `ret`,
//! unless it ends in a call, which becomes a jump, or in a return, when it is jumped to. Repeats are taken
//! greedily by the bytes that they save, and each helper goes where most of its callers reach it by `rcall`.

use std::collections::BinaryHeap;

use mi_core::ir::{Address, AddressBase, Cursor, Function, Inst, InstFlags, Operand, Position, StackKind};
use mi_core::pass::{Context, Member, PassOption, Section, Unit};

use super::addresses::{Addresses, is_known};
use super::helper::{Entry, far_bytes, new_helper};
use super::repeats::{self, Repeat};
use super::text::{Role, Slot, Text};
use crate::analysis::{Abi, Effects, Goal};
use crate::branches::{JUMP_RANGE, as_jump, essence, forget_debug_value, goal, refit, set_jump_opcode};
use crate::device::Device;
use crate::op;
use crate::semantics::Places;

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
    /// The original function that it goes in front of.
    before: usize,
    /// Where in the text the sequences start that it replaces.
    starts: Vec<usize>,
    length: usize,
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    let mut goals: Vec<Option<Goal>> = (unit.members().iter())
        .map(|member| goal(&member.function, context).filter(|&goal| goal > Goal::Speed && may_call(member)))
        .collect();
    if goals.iter().all(Option::is_none) {
        return;
    }
    let (mut changed, mut names) = (vec![false; goals.len()], unit.fresh_names("__outlined"));
    for _ in 0..context.settings().get(&ROUNDS) {
        let (plans, slots) = plan(unit, &goals);
        if plans.is_empty() {
            break;
        }
        for (plan, name) in plans.iter().zip(&mut names) {
            let sites: Vec<&[Slot]> =
                plan.starts.iter().map(|&start| &slots[start..start + plan.length]).collect();
            let (helper, writes) =
                extract(&unit.members()[sites[0][0].member].function, sites[0], plan.form, name);
            for site in &sites {
                replace(unit.function_mut(site[0].member), site, plan.form, &helper.name, writes);
                changed.get_mut(site[0].member).into_iter().for_each(|changed| *changed = true);
            }
            unit.add(helper, plan.section, plan.before);
            context.count("functions made");
            context.add("sequences replaced", sites.len() as u64);
        }
        goals.resize(unit.members().len(), Some(Goal::MinSize));
    }
    (0..changed.len()).filter(|&index| changed[index]).for_each(|index| refit(unit.function_mut(index)));
}

/// Whether calls that the source does not have are harmless.
fn may_call(Member { function, linkage, .. }: &Member) -> bool {
    // Without SRAM, the stack is three calls deep. And LLVM starts an `alloca` at the next byte to be pushed.
    linkage.section != Section::Named
        && Device(function.subtarget()).has_stack()
        && function.stack_objects().all(|(_, object)| object.kind != StackKind::VariableSized)
}

/// Chooses the helpers of one round.
fn plan(unit: &Unit, goals: &[Option<Goal>]) -> (Vec<Plan>, Vec<Slot>) {
    let (addresses, mut text) = (Addresses::new(unit), Text::default());
    for member in unit.order() {
        goals[member].into_iter().for_each(|goal| text.add(unit, &addresses, member, goal));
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
    /// The bytes of the helpers that are planned in front of each original function, and behind the last.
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
        let is_free = |&start: &usize| !self.taken[start..start + length].contains(&true);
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
        let far = far_bytes(&members[self.slots[starts[0]].member].function).into();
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
fn extract(source: &Function, site: &[Slot], form: Form, name: String) -> (Function, Places) {
    let ((mut helper, block), abi, mut writes) = (new_helper(name, source), Abi::of(source), Places::NONE);
    for &Slot { inst, role, .. } in site {
        let operands: Vec<Operand> =
            source.operands(inst).iter().map(|&operand| adopt(&mut helper, source, operand)).collect();
        let copy = helper.insert_inst(Position::End(block), source.opcode(inst), &operands);
        helper.info_mut(copy).flags =
            source.info(inst).flags & (InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY);
        writes |= Effects::of(source, &abi, inst).writes;
        let is_last = inst == site[site.len() - 1].inst;
        match as_jump(source.opcode(inst)) {
            Some(jump) if is_last => set_jump_opcode(&mut helper, copy, jump),
            _ if role == Role::Exit => set_jump_opcode(&mut helper, copy, source.opcode(inst)),
            _ => {}
        }
    }
    if form == Form::Subroutine {
        Cursor::at(&mut helper, Position::End(block)).build(op::RET).finish();
    }
    (helper, writes)
}

/// An operand of `source` as one of `helper`.
fn adopt(helper: &mut Function, source: &Function, operand: Operand) -> Operand {
    match operand {
        Operand::RegMask(mask) => Operand::RegMask(helper.intern_mask(source.mask_words(mask))),
        Operand::Address(address) => {
            let mut intern = |name| helper.intern(source.payload_text(name), source.payload_handle(name));
            let base = match address.base() {
                AddressBase::Global(name) => AddressBase::Global(intern(name)),
                AddressBase::External(name) => AddressBase::External(intern(name)),
                other => other,
            };
            Address::new(base).with_flags(address.flags).plus(address.offset).into()
        }
        other => essence(other),
    }
}

/// Puts a call of the helper in the place of `site`.
fn replace(function: &mut Function, site: &[Slot], form: Form, name: &str, writes: Places) {
    let (first, last, entry) = (site[0].inst, site[site.len() - 1].inst, Entry { name, offset: 0 });
    // The call takes the place of the last instruction, so that a backtrace names the line of its callee.
    let cursor =
        &mut Cursor::before(function, last).located_like(if form == Form::Thunk { last } else { first });
    let new = if form == Form::Tail { entry.jump(cursor) } else { entry.call(cursor, writes) };
    if form == Form::Thunk {
        function.info_mut(new).flags =
            function.info(last).flags & (InstFlags::FRAME_SETUP | InstFlags::FRAME_DESTROY);
    }
    // Values that the helper computes are not there yet.
    let inside: Vec<Inst> =
        function.insts_after(first).take_while(|&inst| inst != new && first != last).collect();
    inside.into_iter().for_each(|inst| forget_debug_value(function, inst));
    site.iter().for_each(|slot| function.remove_inst(slot.inst));
}
