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
//! The routine pushes Y, then the registers that are most often saved, as far as any function needs, and then sets the stack pointer
//! by r26: what a function does not need is simply dropped again. So there is one way in, the epilogue is a
//! plain run of `pop`s with many ways in, and both are shorter to call than those of libgcc.

use std::cmp::Reverse;
use std::ops::Range;

use mi_core::ir::{Function, InstFlags, Operand, Position, Probability};
use mi_core::pass::{Context, Draft, Section, Unit};

use super::addresses::{Addresses, function_bytes};
use super::heat::{Heat, Heats};
use super::helper::{Helper, entry, far_bytes};
use super::{editor, read_for_size, shared_section};
use crate::body::{At, BlockId, Body, Editor, Goal, Item};
use crate::frame::FrameCode;
use crate::isa::Asm::{self, *};
use crate::isa::Constant::Number;
use crate::isa::chip::Chip;
use crate::isa::device::Device;
use crate::isa::{Abi, Byte, Callee, JUMP_RANGE, Regs, StackPointerCopies, X, Y, Z, byte, pair};
use crate::{feature, op};

/// What the routines use: r0, X, Z and the flags.
const SCRATCH: Regs = Regs(byte(0).0 | pair(X).0 | pair(Z).0 | Regs::FLAGS.0);
/// The most bytes of stack that a function spends on registers that it need not save.
const MOST_EXTRA: usize = 4;
/// At `-Os`, the fewest bytes that are worth the time that the routine takes.
const LEAST_GAIN_FOR_SIZE: i64 = 10;

/// The registers in the order in which they are pushed: Y, and then those that most of `clients` save.
fn push_order(clients: &[Client], saved: Regs) -> Vec<Byte> {
    let mut others: Vec<Byte> = (saved - pair(Y)).bytes().collect();
    others.sort_by_key(|&register| {
        Reverse((clients.iter().filter(|client| client.frame.saved.has(register)).count(), register))
    });
    [vec![Y + 1, Y], others].concat()
}

fn set_of(registers: &[Byte]) -> Regs {
    registers.iter().copied().map(byte).collect()
}

/// A function that can use the routines. Each instruction of its frame code takes two bytes.
struct Client {
    index: usize,
    body: Body,
    frame: FrameCode,
    /// How many of the registers in the [`push_order`] it keeps.
    count: u8,
    /// How many of those may be ones that it does not save.
    most_extra: usize,
}

impl Client {
    fn new(index: usize, body: Body, function: &Function, copies: &StackPointerCopies) -> Option<Self> {
        let frame = FrameCode::of(&body, function, copies)?;
        let arguments: Regs = function.arguments().iter().map(|&(reg, _)| Regs::of(reg)).collect();
        let most_extra = if frame.has_fixed_depth { 0 } else { MOST_EXTRA };
        let is_free = !(arguments | frame.results).intersects(SCRATCH | pair(Y));
        is_free.then_some(Self { index, body, frame, count: 0, most_extra })
    }

    /// The client of routines that push in `order`, unless it would have to keep too much.
    fn fitted_to(self, order: &[Byte]) -> Option<Self> {
        let count = (2..=order.len()).find(|&count| set_of(&order[..count]).contains(self.frame.saved))?;
        let extra = set_of(&order[..count]) - self.frame.saved;
        let fits = extra.bytes().count() <= self.most_extra && !extra.intersects(self.frame.results);
        let client = Self { count: count as u8, ..self };
        let borders = client.writes().flat_map(|(block, write)| [(block, write.start), (block, write.end)]);
        let is_timed = |(block, index): At| {
            client.body.blocks[block]
                .items
                .get(index)
                .map_or(client.body.blocks[block].ends_in_window(), |item| item.window != 0)
        };
        let cuts_window = borders.chain([(0, client.prologue().1)]).any(is_timed);
        (fits && !cuts_window).then_some(client)
    }

    /// What r26 holds, and the number of instructions that the routine then stands for.
    fn prologue(&self) -> (u8, usize) {
        let whole = self.frame.locals.as_ref().and_then(|(bytes, write)| {
            Some(((self.count + self.frame.room).checked_add((*bytes).try_into().ok()?)?, write.end))
        });
        whole.unwrap_or((self.count + self.frame.room, self.frame.saves))
    }

    /// The writes of the stack pointer that are not part of the [prologue](Self::prologue).
    fn writes(&self) -> impl Iterator<Item = (BlockId, Range<usize>)> {
        let apart = self
            .frame
            .locals
            .iter()
            .filter(|(_, write)| write.end > self.prologue().1)
            .map(|(_, write)| (0, write.clone()));
        apart.chain(self.frame.epilogues.iter().cloned())
    }

    /// The bytes saved if a call takes `call` bytes, if they are worth it.
    fn gain(&self, call: i64) -> Option<i64> {
        let saving = |instructions: usize| 2 * instructions as i64 - call;
        let restores = self
            .frame
            .epilogues
            .iter()
            .map(|(block, release)| saving(self.body.blocks[*block].items.len() - release.end));
        let gain = saving(self.prologue().1) - 2
            + restores.chain(self.writes().map(|(_, write)| saving(write.len()).max(0))).sum::<i64>();
        (gain >= if self.body.goal == Goal::MinSize { 4 } else { LEAST_GAIN_FOR_SIZE }).then_some(gain)
    }
}

/// By function: whether a caller counts on it to leave alone what the routines use, as with `-enable-ipra`.
fn must_keep_scratch(unit: &Unit, addresses: &Addresses<'_>) -> Vec<bool> {
    let mut must_keep = vec![false; unit.members().len()];
    for (caller, function) in unit.members().iter().map(|member| &member.function).enumerate() {
        for inst in function.all_insts() {
            if let [Operand::Address(address), Operand::RegMask(mask), ..] = *function.operands(inst)
                && SCRATCH.registers().any(|reg| !function.clobbers(mask, reg))
                && let Some(callee) = addresses.callee(caller, address)
            {
                must_keep[callee] = true;
            }
        }
    }
    must_keep
}

pub fn run(unit: &mut Unit, context: &mut Context<'_>) {
    let addresses =
        Addresses::expected(unit, context, |index| function_bytes(&unit.members()[index].function));
    let model = &unit.members()[0].function;
    let device = Device(model.subtarget());
    let fixed: Regs = unit.members().iter().map(|member| Chip(&member.function).fixed_registers()).collect();
    let is_able = !device.is_reduced()
        && model.subtarget().has(feature::IJMPCALL)
        && !fixed.intersects(SCRATCH | pair(Y));
    if !is_able {
        return;
    }
    let copies = StackPointerCopies::of(model);
    let (must_keep, heats) = (must_keep_scratch(unit, &addresses), Heats::new(unit, &addresses));
    let mut clients: Vec<Client> = Vec::new();
    for (index, function) in unit.members().iter().map(|member| &member.function).enumerate() {
        let is_worth_cycles =
            Goal::of(function, context) == Some(Goal::MinSize) || heats.of_entry(index) < Heat::OFTEN;
        let first = function.entry().and_then(|entry| function.code(entry).next());
        if is_worth_cycles
            && !must_keep[index]
            && first.is_some_and(|first| function.opcode(first) == op::PUSHRr)
            && let Some(body) = read_for_size(unit, index, context)
        {
            clients.extend(Client::new(index, body, function, &copies));
        }
    }
    let order = push_order(&clients, Abi::of(model).callee_saved - fixed);
    let clients: Vec<Client> = clients.into_iter().filter_map(|client| client.fitted_to(&order)).collect();

    // The routines go amid the functions that call them.
    let is_common = |&index: &usize| addresses.region(index) == Some(Section::Common);
    let mut common: Vec<usize> = clients.iter().map(|client| client.index).filter(is_common).collect();
    common.sort_by_key(|&index| addresses.spans[index].start);
    let home = common.get(common.len() / 2).copied();
    let gainers = clients.into_iter().filter_map(|client| {
        let distance = |home: usize| addresses.spans[client.index].start - addresses.spans[home].start;
        let is_near =
            is_common(&client.index) && home.is_some_and(|home| JUMP_RANGE.contains(&distance(home)));
        Some((client.gain(if is_near { 2 } else { far_bytes(device) })?, client))
    });
    let mut gainers: Vec<(i64, Client)> = gainers.collect();

    let routines = |count: u8| {
        let chosen = gainers.iter().filter(|(_, client)| client.count <= count);
        let sets_stack =
            chosen.clone().any(|(_, client)| client.writes().any(|(_, write)| !write.is_empty()));
        let routines = Routines::new(unit, model, &copies, &order[..count.into()], sets_stack);
        let cost = function_bytes(&routines.save) + function_bytes(&routines.restore);
        (chosen.map(|(gain, _)| gain).sum::<i64>() - cost, routines)
    };
    let counts = (2..=order.len() as u8)
        .rev()
        .filter(|&count| gainers.iter().any(|(_, client)| client.count == count));
    let Some((1.., routines)) = counts.map(routines).max_by_key(|(gain, _)| *gain) else { return };
    drop(addresses);
    gainers.retain(|(_, client)| usize::from(client.count) <= routines.pushed.len());
    for (_, mut client) in gainers {
        let calls = routines.calls(&client, unit.function_mut(client.index));
        let mut editor = editor(unit, client.index, &mut client.body, context);
        for call in calls {
            call.make(&mut editor);
        }
        editor.grow_frame(i64::from(client.count) - client.frame.saved.bytes().count() as i64);
        editor.context.count("prologues shared");
        client.body.write(unit.function_mut(client.index));
    }
    let section = shared_section(unit, common);
    for routine in [routines.save, routines.restore] {
        unit.add(routine, section, home);
    }
}

struct Routines {
    /// The registers that they handle, in the order in which they are pushed.
    pushed: Vec<Byte>,
    save: Function,
    /// The offset in `save` of the entry that only sets the stack pointer to Y.
    set_stack: i64,
    restore: Function,
}

/// A call of a routine, or a jump to one, that replaces some frame code.
struct Replacement {
    block: BlockId,
    range: Range<usize>,
    /// What r26 is loaded with first.
    argument: Option<u8>,
    /// The registers that are saved, or returned.
    listed: Regs,
    asm: Asm,
}

impl Replacement {
    fn make(self, editor: &mut Editor) {
        let (at, writes) =
            ((self.block, self.range.start), SCRATCH | pair(Y).only_if(self.argument.is_some()));
        // An epilogue is followed by nothing but its `pop`s and its return.
        let is_last =
            editor.items_from((self.block, self.range.end)).all(|(_, item)| matches!(item.asm, Pop(_) | Ret));
        let flags = if is_last && self.argument.is_none() {
            InstFlags::FRAME_DESTROY
        } else {
            InstFlags::FRAME_SETUP
        };
        let load = self.argument.map(|value| editor.item_like(at, Ldi(X, Number(value))));
        let items: Vec<Item> = load
            .into_iter()
            .chain([editor.helper_like(at, self.asm, [self.listed, writes], flags)])
            .collect();
        let is_replaced = editor.splice(self.block, self.range, &items);
        assert!(is_replaced, "no timed window crosses the border of frame code");
    }
}

impl Routines {
    fn new(
        unit: &Unit,
        model: &Function,
        copies: &StackPointerCopies,
        pushed: &[Byte],
        sets_stack: bool,
    ) -> Self {
        let helper = |stem| Helper::new(unit.fresh_names(stem).next().unwrap_or_default(), model);
        // The return address, highest byte first.
        let is_wide = Device(model.subtarget()).has_wide_program_counter();
        let address = [X + 1, Z + 1, Z].into_iter().skip((!is_wide).into());

        let mut save = helper("__save_registers");
        save.add(address.clone().map(Pop));
        // Y is saved first, and then takes the stack pointer.
        save.add(pushed[..2].iter().copied().map(Push).chain(copies.read.iter().copied()));
        save.add(pushed[2..].iter().copied().map(Push).chain([Sub(Y, X), Sbci(Y + 1, Number(0))]));
        let finish = save.function.append_block();
        save.function.add_edge(std::mem::replace(&mut save.block, finish), finish, Probability::ALWAYS);
        save.add(copies.write.iter().copied());
        match is_wide {
            true => save.add(address.clone().rev().map(Push).chain([Ret])),
            false => save.add([Jump(Callee::Indirect)]),
        }
        let set_stack = function_bytes(&save.function);
        if sets_stack {
            save.block = save.function.append_block();
            save.function.add_edge(save.block, finish, Probability::ALWAYS);
            save.add(address.map(Pop));
            save.function.insert_inst(Position::End(save.block), op::RJMPk, &[finish.into()]);
        }
        // What it pushes beyond its caller's frame is gone again when it returns.
        save.function.set_frame_info("stackSize", pushed.len() as i64);

        let mut restore = helper("__restore_registers");
        restore.add(pushed.iter().rev().copied().map(Pop).chain([Ret]));
        Self { pushed: pushed.to_vec(), save: save.function, set_stack, restore: restore.function }
    }

    /// What takes the place of the frame code of `client`, which is `function`.
    fn calls(&self, client: &Client, function: &mut Function) -> Vec<Replacement> {
        let ((depth, length), far) = (client.prologue(), far_bytes(client.body.device()));
        let mut to = |routine: &Function, offset: i64| entry(function, &routine.name, offset);
        // Y is two bytes down when it takes the stack pointer.
        let mut calls = vec![Replacement {
            block: 0,
            range: 0..length,
            argument: Some(depth - 2),
            listed: set_of(&self.pushed[..client.count.into()]),
            asm: Call(to(&self.save, 0)),
        }];
        for (block, range) in client.writes().filter(|(_, write)| 2 * write.len() as i64 > far) {
            calls.push(Replacement {
                block,
                range,
                argument: None,
                listed: Regs::NONE,
                asm: Call(to(&self.save, self.set_stack)),
            });
        }
        for &(block, ref release) in &client.frame.epilogues {
            let asm = Jump(to(&self.restore, 2 * (self.pushed.len() as i64 - i64::from(client.count))));
            calls.push(Replacement {
                block,
                range: release.end..client.body.blocks[block].items.len(),
                argument: None,
                listed: client.frame.results,
                asm,
            });
        }
        calls
    }
}
