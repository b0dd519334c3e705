//! Runs a program on made-up input and interrupts, and records what it does to the device.
//!
//! No peripheral is modelled, and nothing depends on time. An interrupt strikes after some writes, in a long
//! series of reads, at `sleep`, and where the program waits in a loop that changes nothing. Those points are the
//! same in every build of a program, so its builds have the same [`Trace`].
//!
//! Limits: any handler may run whenever the I flag allows it, whether its source is enabled or not. `spm` leaves
//! flash as it is, and `des` gives zeros.

mod cpu;
mod input;

use std::collections::HashSet;

use target_avr::machine_code::{Asm, Instruction};

use self::cpu::{Cpu, Peripherals, State};
use self::input::Input;
use crate::Image;

/// An interrupt follows one in so many writes.
const WRITES_PER_INTERRUPT: u64 = 12;
/// So many reads in a row are taken for a wait.
const READS_PER_INTERRUPT: usize = 8;
/// A loop with more instructions than this is not recognised as a wait.
const LONGEST_WAIT_LOOP: u64 = 1 << 16;
/// The address of SPMCSR on the classic cores. For three cycles after a write, `lpm` reads fuses.
const SPMCSR: u32 = 0x57;

/// Something that the world outside the core can see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The register at this address is read, and has this value.
    Read(u32, u8),
    /// The register at this address gets this value.
    Write(u32, u8),
    /// The handler with this number starts.
    Interrupt(u8),
    /// `wdr`, `sleep` or `spm`.
    Signal(&'static str),
}

/// An action, with where and when it happens.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    /// What happens.
    pub action: Action,
    /// The address of its instruction, or of the call if that is in an outlined helper.
    pub pc: u32,
    /// Whether it is part of an `sbi` or a `cbi`, which no interrupt can split.
    pub is_indivisible: bool,
    /// The cycles up to the end of its instruction, as the classic core counts them.
    pub cycles: u64,
    /// The instructions up to that.
    pub instructions: u64,
}

/// Why a run is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The program has called `exit` with this status, or returned it from `main`, and stands still.
    Exit(i16),
    /// It stands still, and no interrupt can change that.
    Halt,
    /// It has jumped to its reset vector.
    Restart,
    /// It has come to something that is no instruction of this core.
    IllegalInstruction,
    /// It has made as many events as were asked for.
    EnoughEvents,
    /// It has run as many instructions as it may.
    OutOfTime,
}

/// How long a run may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most events.
    pub events: usize,
    /// The most instructions. A delay loop counts as two rounds.
    pub instructions: u64,
}

/// What one run has done.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The events, in their order.
    pub events: Vec<Event>,
    /// Why it is over.
    pub end: End,
    /// The address at which it is over.
    pub pc: u32,
    /// The cycles that it took on a classic core, up to the call of `exit` if there was one.
    pub cycles: u64,
    /// By word of flash: how often the instruction that starts there has run.
    pub counts: Vec<u64>,
}

/// Runs `image` on the input that `seed` stands for.
pub fn run(image: &Image, seed: u64, limits: Limits) -> Trace {
    let input = Input::new(seed);
    // Builds place their variables differently, so what was never written must be the same everywhere.
    let filler = input.number(u64::MAX) as u8;
    let mut run = Run {
        image,
        cpu: Cpu::new(image, Recorder { input, actions: Vec::new(), reads_fuses: false }, filler),
        handlers: image.handlers().into_iter().collect(),
        events: Vec::new(),
        counts: vec![0; image.flash.len() / 2],
        instructions: 0,
        last_call: 0,
        exit: None,
        reads_in_a_row: 0,
        is_pending: false,
        is_in_handler: false,
        written_by_handlers: HashSet::new(),
        wait: Wait::Unseen { earlier: None, steps: 0 },
    };
    let exit = image.symbol("_exit");
    let end = loop {
        if run.events.len() >= limits.events {
            run.events.truncate(limits.events);
            break End::EnoughEvents;
        }
        if run.instructions >= limits.instructions {
            break End::OutOfTime;
        }
        if Some(run.cpu.state.pc) == exit {
            run.exit.get_or_insert((run.cpu.word(24) as i16, run.cpu.cycles));
        }
        if let Err(end) = run.step() {
            break end;
        }
    };
    let cycles = run.exit.map_or(run.cpu.cycles, |(_, cycles)| cycles);
    Trace { events: run.events, end, pc: run.cpu.state.pc, cycles, counts: run.counts }
}

/// Answers the core, and keeps the actions of the instruction that is under way.
struct Recorder {
    input: Input,
    actions: Vec<Action>,
    reads_fuses: bool,
}

impl Peripherals for Recorder {
    fn read(&mut self, address: u32) -> u8 {
        let value = self.input.read(address);
        self.actions.push(Action::Read(address, value));
        value
    }

    fn write(&mut self, address: u32, value: u8) {
        self.input.write(address, value);
        self.actions.push(Action::Write(address, value));
    }

    fn signal(&mut self, name: &'static str) {
        self.actions.push(Action::Signal(name));
    }

    fn fuse(&mut self) -> Option<u8> {
        self.reads_fuses.then(|| self.input.read(u32::MAX))
    }
}

/// How far a loop that changes nothing has been recognised.
enum Wait {
    /// Each state is compared with an earlier one, which is renewed at ever longer intervals.
    Unseen { earlier: Option<State>, steps: u64 },
    /// The loop is going round once more from `start`, to show the addresses that it reads.
    Watched { start: State, reads: Vec<u32>, can_end: bool },
    /// An interrupt is due before the loop next reads this address.
    Ending(u32),
}

struct Run<'i> {
    image: &'i Image,
    cpu: Cpu<'i, Recorder>,
    /// Each with the number of its vector.
    handlers: Vec<(u8, u32)>,
    events: Vec<Event>,
    counts: Vec<u64>,
    instructions: u64,
    /// The last call or jump outside the outlined helpers.
    last_call: u32,
    /// The status that `exit` was called with, and the cycles until then.
    exit: Option<(i16, u64)>,
    reads_in_a_row: usize,
    /// Whether an interrupt strikes as soon as it may.
    is_pending: bool,
    is_in_handler: bool,
    written_by_handlers: HashSet<u32>,
    wait: Wait,
}

impl Run<'_> {
    fn step(&mut self) -> Result<(), End> {
        let (image, pc) = (self.image, self.cpu.state.pc);
        let instruction = image.instruction(pc).ok_or(End::IllegalInstruction)?;
        let address = self.cpu.address_of(instruction.asm);
        let read = address.filter(|_| !matches!(instruction.asm, Asm::St(..) | Asm::Out(..)));
        self.look_for_wait(read)?;
        if self.reads_in_a_row >= READS_PER_INTERRUPT
            && read.is_some_and(|address| self.cpu.is_peripheral(address))
        {
            self.reads_in_a_row = 0;
            self.is_pending |= !self.is_in_handler;
        }
        // The instruction after `sei` runs before any handler, and `sleep` counts on that.
        if self.is_pending && instruction.asm != Asm::Sleep && self.interrupt() {
            return Ok(());
        }
        if self.is_in_handler && read.is_none() {
            self.written_by_handlers.extend(address);
        }
        if instruction.asm.is_program_read() {
            let is_recent = |event: &Event| {
                matches!(event.action, Action::Write(SPMCSR, _)) && self.cpu.cycles - event.cycles < 3
            };
            self.cpu.peripherals.reads_fuses =
                !image.has_interrupt_levels() && self.events.last().is_some_and(is_recent);
        }
        self.counts[pc as usize / 2] += 1;
        self.instructions += 1;
        self.cpu.step(instruction);
        self.is_in_handler &= instruction.asm != Asm::Reti;
        if instruction.asm == Asm::Other && !self.is_outlined(pc) {
            self.last_call = pc;
        }
        if !self.cpu.peripherals.actions.is_empty() {
            self.record(pc, instruction);
        }
        if self.cpu.state.pc == image.start && pc != image.start {
            // The run ends at the jump, which tells more than its target.
            self.cpu.state.pc = pc;
            return Err(End::Restart);
        }
        Ok(())
    }

    fn is_outlined(&self, pc: u32) -> bool {
        self.image.name_at(pc).starts_with("__outlined")
    }

    /// Makes events of what `instruction` at `pc` has done, and lets an interrupt follow some.
    fn record(&mut self, pc: u32, instruction: &Instruction) {
        let pc = if self.is_outlined(pc) { self.last_call } else { pc };
        let mut is_due = false;
        for action in std::mem::take(&mut self.cpu.peripherals.actions) {
            self.push_event(action, pc, matches!(instruction.asm, Asm::Sbi(..) | Asm::Cbi(..)));
            self.reads_in_a_row =
                if matches!(action, Action::Read(..)) { self.reads_in_a_row + 1 } else { 0 };
            is_due = match action {
                Action::Read(..) => false,
                Action::Signal("sleep") => true,
                _ => self.choice(1).is_multiple_of(WRITES_PER_INTERRUPT),
            };
        }
        if is_due && !self.is_in_handler {
            self.interrupt();
        }
    }

    fn push_event(&mut self, action: Action, pc: u32, is_indivisible: bool) {
        self.events.push(Event {
            action,
            pc,
            is_indivisible,
            cycles: self.cpu.cycles,
            instructions: self.instructions,
        });
        self.wait = Wait::Unseen { earlier: None, steps: 0 };
    }

    /// A number for the decision `kind`, which is the same in each build that has come so far.
    fn choice(&self, kind: u64) -> u64 {
        self.cpu.peripherals.input.number(kind << 48 | self.events.len() as u64)
    }

    fn may_interrupt(&self) -> bool {
        let is_shielded = self.is_in_handler && self.image.has_interrupt_levels();
        self.cpu.interrupts_are_on() && !self.handlers.is_empty() && !is_shielded
    }

    /// Starts a handler, if one may start. Returns whether it has.
    fn interrupt(&mut self) -> bool {
        if !self.may_interrupt() {
            return false;
        }
        let (number, address) = self.handlers[(self.choice(2) % self.handlers.len() as u64) as usize];
        self.push_event(Action::Interrupt(number), self.cpu.state.pc, false);
        self.cpu.interrupt(address);
        (self.is_pending, self.is_in_handler, self.reads_in_a_row) = (false, true, 0);
        true
    }

    /// Follows the search for a loop that only an interrupt can end. The next instruction reads `read`.
    fn look_for_wait(&mut self, read: Option<u32>) -> Result<(), End> {
        let (state, may_interrupt) = (&self.cpu.state, self.may_interrupt());
        match &mut self.wait {
            Wait::Unseen { earlier: Some(earlier), .. } if earlier.pc == state.pc && earlier == state => {
                self.wait = Wait::Watched {
                    start: *state,
                    reads: read.into_iter().collect(),
                    can_end: may_interrupt,
                };
            }
            Wait::Unseen { earlier, steps } => {
                *steps += 1;
                if steps.is_power_of_two() || steps.is_multiple_of(LONGEST_WAIT_LOOP) {
                    *earlier = Some(*state);
                }
            }
            Wait::Watched { start, reads, can_end } if start != state => {
                reads.extend(read);
                *can_end |= may_interrupt;
            }
            Wait::Watched { can_end: false, .. } => {
                return Err(self.exit.map_or(End::Halt, |(status, _)| End::Exit(status)));
            }
            Wait::Watched { reads, .. } => {
                // Builds rotate a loop differently, so a variable's name picks the point in it.
                let rank = |&address: &u32| {
                    Some((
                        !self.written_by_handlers.contains(&address),
                        self.image.variable_at(address)?,
                        address,
                    ))
                };
                let first = reads.iter().filter_map(rank).min().map(|(.., address)| address);
                self.is_pending |= first.is_none() || first == read;
                self.wait = Wait::Ending(first.unwrap_or(u32::MAX));
            }
            Wait::Ending(address) => self.is_pending |= read == Some(*address),
        }
        Ok(())
    }
}
