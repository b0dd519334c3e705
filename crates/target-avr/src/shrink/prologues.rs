//! One prologue and one epilogue for the functions of a module.
//!
//! ```text
//! ldi   r26, 12         ; registers to keep besides Y, plus bytes of frame
//! rcall __save_registers
//! ...
//! adiw  r28, 4
//! rcall __save_registers + N   ; sets the stack pointer to Y
//! rjmp  __restore_registers + M
//! ```
//!
//! The routine pushes Y, then r17 downwards as far as any function needs, and then sets the stack pointer
//! by r26: what a function does not need is simply dropped again. So there is one way in, the epilogue is a
//! plain run of `pop`s with many ways in, and both are shorter to call than those of libgcc.

use mi_core::desc::Reg;
use mi_core::ir::{Cursor, Function, Inst, InstFlags, Position, Probability};
use mi_core::pass::{Context, Member, Section, Unit};

use super::addresses::Addresses;
use super::frame::{Frame, Idioms, Locals, SCRATCH, Template, bytes};
use super::helper::{Entry, far_bytes, new_helper};
use crate::analysis::{Goal, code_size};
use crate::branches::{JUMP_RANGE, goal, refit};
use crate::device::{Device, Y};
use crate::op::*;
use crate::semantics::Places;
use crate::{feature, reg};

/// The most bytes of stack that a function spends on registers that it need not save.
const MOST_EXTRA: u32 = 4;
/// At `-Os`, the fewest bytes that are worth the time that the routine takes.
const LEAST_GAIN_FOR_SIZE: i64 = 10;

/// The registers in the order in which they are pushed.
fn pushed(count: u32) -> impl DoubleEndedIterator<Item = Reg> {
    let numbers = (0..count).map(|place| if place < 2 { 29 - place } else { 19 - place });
    numbers.map(|number| Reg::from_bits(reg::R0.bits() + number))
}

/// A function that can use the routines.
struct Client {
    index: usize,
    frame: Frame,
    /// How many of the [`pushed`] registers it keeps.
    count: u32,
    goal: Goal,
}

impl Client {
    fn new(index: usize, function: &Function, idioms: &Idioms, goal: Goal) -> Option<Self> {
        let frame = Frame::of(function, idioms)?;
        let places = |count| pushed(count).fold(Places::NONE, |all, reg| all | Places::of(reg));
        let count = (2..=18).find(|&count| !frame.saved.intersects(!places(count)))?;
        let extra = places(count) & !frame.saved;
        let allowed = if frame.is_rigid { 0 } else { MOST_EXTRA };
        (extra.0.count_ones() <= allowed && !extra.intersects(frame.results)).then_some(Self {
            index,
            frame,
            count,
            goal,
        })
    }

    /// What r26 holds, if the frame fits in it too.
    fn whole_frame(&self) -> Option<u8> {
        (self.count + u32::from(self.frame.locals.as_ref()?.bytes)).try_into().ok()
    }

    /// The bytes saved if a call takes `call` bytes, unless some part of the function would grow.
    fn gain(&self, function: &Function, call: u32) -> Option<i64> {
        let saving = |insts: &[Inst], new: u32| i64::from(bytes(function, insts)) - i64::from(new);
        let mut gain = saving(&self.frame.saves, 2 + call);
        if let Some(Locals { subtraction, write, .. }) = &self.frame.locals {
            gain += match self.whole_frame() {
                Some(_) => saving(subtraction, 0) + saving(write, 0),
                None => saving(write, call).max(0),
            };
        }
        for epilogue in &self.frame.epilogues {
            gain += saving(&epilogue.restore, call) + saving(&epilogue.release, call).max(0);
        }
        let least = if self.goal == Goal::MinSize { 4 } else { LEAST_GAIN_FOR_SIZE };
        (gain >= least).then_some(gain)
    }
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    let eligible = unit.members().iter().enumerate().filter_map(|(index, member)| {
        let goal = goal(&member.function, context).filter(|&goal| goal > Goal::Speed)?;
        (member.linkage.section != Section::Named).then_some((index, &member.function, goal))
    });
    let eligible: Vec<(usize, &Function, Goal)> = eligible.collect();
    let Some(&(_, model, _)) = eligible.first() else { return };
    let device = Device(model.subtarget());
    let is_able = device.has_stack() && !device.is_reduced() && model.subtarget().has(feature::IJMPCALL);
    let Some(idioms) = Idioms::new(model).filter(|_| is_able) else { return };
    let clients =
        eligible.iter().filter_map(|&(index, function, goal)| Client::new(index, function, &idioms, goal));
    let clients: Vec<Client> = clients.collect();
    if clients.is_empty() {
        return;
    }

    let home = home(unit, &clients);
    let clients = with_gains(unit, clients, home);

    let routines = |count: u32| {
        let chosen = clients.iter().filter(|(client, _)| client.count <= count);
        let sets_stack = chosen.clone().any(|(client, _)| {
            client.frame.locals.is_some() || client.frame.epilogues.iter().any(|own| !own.release.is_empty())
        });
        let routines = Routines::new(unit, model, &idioms, count, sets_stack);
        let cost = code_size(&routines.save) + code_size(&routines.restore);
        (chosen.map(|(_, gain)| gain).sum::<i64>() - i64::from(cost), routines)
    };
    let counts = (2..=18).rev().filter(|&count| clients.iter().any(|(client, _)| client.count == count));
    let Some((1.., routines)) = counts.map(routines).max_by_key(|(gain, _)| *gain) else { return };
    for (client, _) in clients.iter().filter(|(client, _)| client.count <= routines.count) {
        routines.serve(client, unit.function_mut(client.index));
        refit(unit.function_mut(client.index));
        context.count("prologues shared");
    }
    let section = home.map_or(Section::Unknown, |_| Section::Common);
    for routine in [routines.save, routines.restore] {
        unit.add(routine, section, home.unwrap_or_default());
    }
}

/// The function that the routines go in front of: one amid those that call them.
fn home(unit: &Unit, clients: &[Client]) -> Option<usize> {
    let indices = clients.iter().map(|client| client.index);
    let common: Vec<usize> =
        indices.filter(|&index| unit.members()[index].linkage.section == Section::Common).collect();
    common.get(common.len() / 2).copied()
}

/// The clients that gain from routines at `home`, each with the bytes that it saves.
fn with_gains(unit: &Unit, clients: Vec<Client>, home: Option<usize>) -> Vec<(Client, i64)> {
    let addresses = Addresses::new(unit);
    let gain = |client: &Client| {
        let Member { function, linkage, .. } = &unit.members()[client.index];
        let is_near = home.filter(|_| linkage.section == Section::Common).is_some_and(|home| {
            JUMP_RANGE.contains(&(addresses.spans[client.index].start - addresses.spans[home].start))
        });
        client.gain(function, if is_near { 2 } else { far_bytes(function) })
    };
    clients.into_iter().filter_map(|client| gain(&client).map(|gain| (client, gain))).collect()
}

struct Routines {
    /// How many of the [`pushed`] registers they handle.
    count: u32,
    save: Function,
    /// The offset in `save` of the entry that only sets the stack pointer to Y.
    set_stack: i64,
    restore: Function,
}

impl Routines {
    fn new(unit: &Unit, model: &Function, idioms: &Idioms, count: u32, sets_stack: bool) -> Self {
        let name = |stem| unit.fresh_names(stem).next().unwrap_or_default();
        let write = |out: &mut Cursor<'_>, idiom: &[Template]| {
            idiom
                .iter()
                .for_each(|(opcode, operands)| _ = out.build(*opcode).operands(operands.clone()).finish());
        };
        let push = |out: &mut Cursor<'_>, reg: Reg| _ = out.build(PUSHRr).read(reg).finish();
        let pop = |out: &mut Cursor<'_>, reg: Reg| _ = out.build(POPRd).def(reg).finish();
        // The return address, highest byte first.
        let is_wide = Device(model.subtarget()).has_wide_program_counter();
        let address = &[reg::R27, reg::R31, reg::R30][usize::from(!is_wide)..];

        let (mut save, start) = new_helper(name("__save_registers"), model);
        let finish = save.append_block();
        save.add_edge(start, finish, Probability::ALWAYS);
        let out = &mut Cursor::at(&mut save, Position::End(start));
        address.iter().for_each(|&byte| pop(out, byte));
        // Y is saved first, and then takes the stack pointer.
        pushed(count).take(2).for_each(|reg| push(out, reg));
        write(out, &idioms.read);
        pushed(count).skip(2).for_each(|reg| push(out, reg));
        out.build(SUBRdRr).def(reg::R28).read(reg::R28).read(reg::R26).finish();
        out.build(SBCIRdK).def(reg::R29).read(reg::R29).imm(0).finish();
        let out = &mut Cursor::at(&mut save, Position::End(finish));
        write(out, &idioms.write);
        if is_wide {
            address.iter().rev().for_each(|&byte| push(out, byte));
        }
        out.build(if is_wide { RET } else { IJMP }).finish();
        let set_stack = code_size(&save).into();
        if sets_stack {
            let entry = save.append_block();
            save.add_edge(entry, finish, Probability::ALWAYS);
            let out = &mut Cursor::at(&mut save, Position::End(entry));
            address.iter().for_each(|&byte| pop(out, byte));
            out.build(RJMPk).operand(finish).finish();
        }

        let (mut restore, start) = new_helper(name("__restore_registers"), model);
        let out = &mut Cursor::at(&mut restore, Position::End(start));
        pushed(count).rev().for_each(|reg| pop(out, reg));
        out.build(RET).finish();
        Self { count, save, set_stack, restore }
    }

    fn serve(&self, client: &Client, function: &mut Function) {
        let Frame { saves, locals, epilogues, .. } = &client.frame;
        let set_stack = |function: &mut Function, write: &[Inst], flags: InstFlags| {
            if bytes(function, write) > far_bytes(function) {
                let entry = Entry { name: &self.save.name, offset: self.set_stack };
                replace(function, write, flags, |out| vec![entry.call(out, SCRATCH)]);
            }
        };
        let whole = client.whole_frame();
        replace(function, saves, InstFlags::FRAME_SETUP, |out| {
            // Y is two bytes down when it takes the stack pointer.
            let depth = whole.map_or(client.count, u32::from) - 2;
            let load = out.build(LDIRdK).def(reg::R26).imm(depth.into()).finish();
            vec![load, Entry { name: &self.save.name, offset: 0 }.call(out, SCRATCH | Places::of(Y))]
        });
        match locals {
            Some(Locals { subtraction, write, .. }) if whole.is_some() => {
                subtraction.iter().chain(write).for_each(|&inst| function.remove_inst(inst));
            }
            Some(Locals { write, .. }) => set_stack(function, write, InstFlags::FRAME_SETUP),
            None => {}
        }
        for epilogue in epilogues {
            set_stack(function, &epilogue.release, InstFlags::FRAME_DESTROY);
            let entry = Entry { name: &self.restore.name, offset: 2 * i64::from(self.count - client.count) };
            replace(function, &epilogue.restore, InstFlags::FRAME_DESTROY, |out| vec![entry.jump(out)]);
        }
    }
}

/// Puts what `write` builds in the place of the first of `old`, and removes all of them.
fn replace(
    function: &mut Function,
    old: &[Inst],
    flags: InstFlags,
    write: impl FnOnce(&mut Cursor<'_>) -> Vec<Inst>,
) {
    for new in write(&mut Cursor::before(function, old[0])) {
        function.info_mut(new).flags |= flags;
    }
    old.iter().for_each(|&inst| function.remove_inst(inst));
}
