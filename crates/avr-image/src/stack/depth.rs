//! Follows every path of a function, with what is known of the registers and of the stack's contents.
//!
//! A call of a function is answered by that function's summary. A helper or a routine of libgcc is walked
//! through instead, since it may make its caller's frame, or return to its caller's caller.

use std::collections::{HashMap, HashSet};

use super::image::Image;
use super::instruction::{Instruction, Register, Source, decode};

const SPL: u8 = 0x3d;
const SPH: u8 = 0x3e;
const Z: Register = 30;
/// A place that is reached with more depths than this is in a loop that pushes.
const MOST_DEPTHS: usize = 24;
/// Calls may nest so deeply before the analysis gives up, which bounds its own stack.
const DEEPEST_CALL: usize = 200;
/// The places that one walk may visit. Routines that are walked through multiply them by their callers.
const MOST_PLACES: usize = 200_000;

/// What is known of a byte.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Byte {
    Unknown,
    Number(u8),
    /// The low or the high byte of the stack pointer at this depth.
    Low(i32),
    High(i32),
    /// A byte of a return address that leads here, or out of the function.
    Return(Option<u32>),
}

#[derive(Clone)]
struct State {
    address: u32,
    registers: [Byte; 32],
    /// From the function's own return address down.
    stack: Vec<Byte>,
    /// The register of the last sum that moved the low byte of a stack address, and the amount.
    carry: Option<(Register, i32)>,
}

/// The deepest stack of a function, without its return address.
#[derive(Clone, Default)]
pub struct Summary {
    pub depth: i32,
    /// The functions that are under way there.
    pub chain: Vec<String>,
    /// Why the stack may get deeper still.
    pub doubt: Option<String>,
    pub enables_interrupts: bool,
    returns: bool,
}

pub struct Analysis<'i> {
    image: &'i Image<'i>,
    /// By address. A function that is under way has none yet.
    summaries: HashMap<u32, Option<Summary>>,
    nesting: usize,
}

impl<'i> Analysis<'i> {
    pub fn new(image: &'i Image<'i>) -> Self {
        Self { image, summaries: HashMap::new(), nesting: 0 }
    }

    pub fn summarise(&mut self, address: u32) -> Summary {
        let name = self.image.name_at(address);
        let doubtful = |doubt: String| Summary { doubt: Some(doubt), returns: true, ..Summary::default() };
        match self.summaries.get(&address) {
            Some(Some(known)) => return known.clone(),
            Some(None) => return doubtful(format!("`{name}` is recursive")),
            None if self.nesting > DEEPEST_CALL => {
                return doubtful(format!("calls nest too deeply at `{name}`"));
            }
            None => {}
        }
        self.summaries.insert(address, None);
        self.nesting += 1;
        let mut summary = Walk { analysis: self, entry: address, summary: Summary::default() }.run();
        self.nesting -= 1;
        if address != self.image.start || name == "main" {
            summary.chain.insert(0, name.to_owned());
        }
        self.summaries.insert(address, Some(summary.clone()));
        summary
    }
}

struct Walk<'a, 'i> {
    analysis: &'a mut Analysis<'i>,
    entry: u32,
    summary: Summary,
}

impl Walk<'_, '_> {
    fn run(mut self) -> Summary {
        let image = self.analysis.image;
        let mut first = State {
            address: self.entry,
            registers: [Byte::Unknown; 32],
            stack: vec![Byte::Return(None); image.address_bytes as usize],
            carry: None,
        };
        // The zero register is r1, or r17 on the reduced core. Only the high byte of a frame's size needs it.
        first.registers[1] = Byte::Number(0);
        let mut work = vec![first];
        let mut seen: HashMap<(u32, Vec<Byte>), HashSet<usize>> = HashMap::new();
        while let Some(state) = work.pop() {
            // A helper may keep its return address in registers.
            let bytes = state.stack.iter().chain(&state.registers).copied();
            let callers = bytes.filter(|own| matches!(own, Byte::Return(Some(_))));
            if seen.len() > MOST_PLACES {
                self.doubt(&state, "has too many paths to follow");
                self.summary.returns = true;
                break;
            }
            let depths = seen.entry((state.address, callers.collect())).or_default();
            if depths.len() > MOST_DEPTHS {
                self.doubt(&state, "pushes in a loop");
            } else if depths.insert(state.stack.len()) {
                self.reach(self.depth(&state), Vec::new());
                self.step(state, &mut work);
            }
        }
        self.summary
    }

    fn depth(&self, state: &State) -> i32 {
        state.stack.len() as i32 - self.analysis.image.address_bytes
    }

    fn reach(&mut self, depth: i32, chain: Vec<String>) {
        if depth > self.summary.depth {
            (self.summary.depth, self.summary.chain) = (depth, chain);
        }
    }

    fn doubt(&mut self, state: &State, what: &str) {
        // In a helper, the function that called it is to blame.
        let caller = state.stack.iter().find_map(|own| if let Byte::Return(to) = own { *to } else { None });
        let name = self.analysis.image.name_at(caller.map_or(state.address, |after| after - 2));
        self.summary.doubt.get_or_insert_with(|| format!("`{name}` {what}"));
    }

    /// Whether a summary stands for the code at `address`.
    fn is_function(&self, address: u32) -> bool {
        let is_plain = |name: &&str| {
            !name.starts_with("__") || name.starts_with("__vector_") && *name != "__vector_default"
        };
        self.analysis.image.routines.get(&address).is_some_and(is_plain)
    }

    /// Accounts for a function that is entered at `depth`. Returns whether it returns.
    fn enter(&mut self, address: u32, depth: i32) -> bool {
        let callee = self.analysis.summarise(address);
        self.reach(depth + callee.depth, callee.chain);
        self.summary.doubt = self.summary.doubt.take().or(callee.doubt);
        self.summary.enables_interrupts |= callee.enables_interrupts;
        callee.returns
    }

    fn step(&mut self, mut state: State, work: &mut Vec<State>) {
        let image = self.analysis.image;
        let Some((instruction, next)) = decode(image, state.address) else { return };
        let (here, depth, size) = (image.name_at(state.address), self.depth(&state), image.address_bytes);
        let mut onward = Some(next);
        match instruction {
            Instruction::Jump(to) if to == image.start && state.address != to => return,
            // With nothing pushed, a jump to the entry is a loop.
            Instruction::Jump(to) if self.is_function(to) && (to != self.entry || depth > 0) => {
                onward = self.enter(to, depth).then(|| self.leave(&mut state)).flatten();
            }
            Instruction::Jump(to) => onward = Some(to),
            Instruction::Branch(to) => work.push(State { address: to, ..state.clone() }),
            Instruction::Call(to) if self.is_function(to) && to != next => {
                onward = onward.filter(|_| self.enter(to, depth + size));
                (18..28).chain(Z..32).for_each(|register| state.registers[register] = Byte::Unknown);
            }
            Instruction::Call(_) if let Some(table) = here.strip_prefix("__do_global_") => {
                image.table(table).into_iter().for_each(|function| _ = self.enter(function, depth + size));
            }
            Instruction::Call(_) if state.stack.contains(&Byte::Return(Some(next))) => {
                self.summary.doubt.get_or_insert_with(|| format!("`{here}` is recursive"));
            }
            Instruction::Call(to) => {
                // `rcall .` only makes room.
                state.stack.extend(
                    (0..size).map(|_| if to == next { Byte::Unknown } else { Byte::Return(Some(next)) }),
                );
                onward = Some(to);
            }
            Instruction::CallIndirectly => {
                self.doubt(&state, "calls through a pointer");
                self.reach(depth + size, Vec::new());
                onward = onward.filter(|&next| !self.is_function(next));
            }
            Instruction::JumpIndirectly => onward = self.jump_indirectly(&mut state),
            Instruction::Return => onward = self.leave(&mut state),
            Instruction::EnableInterrupts => self.summary.enables_interrupts = true,
            Instruction::Out(SPL, register) => match state.registers[register] {
                Byte::Low(depth) if depth >= -size => {
                    state.stack.resize((depth + size) as usize, Byte::Unknown)
                }
                // The start-up code sets the stack up, and `longjmp` goes back to a state that was counted.
                Byte::Number(_) => state.stack.truncate(size as usize),
                _ if here == "longjmp" => return,
                _ => {
                    self.doubt(&state, "moves the stack pointer by an amount that is known only at run time")
                }
            },
            other => state.compute(other, depth),
        }
        work.extend(onward.map(|address| State { address, ..state }));
    }

    /// Takes a return address off the stack. Returns where it leads within this function.
    fn leave(&mut self, state: &mut State) -> Option<u32> {
        let rest = state.stack.len().checked_sub(self.analysis.image.address_bytes as usize)?;
        let top = state.stack.drain(rest..).next_back();
        self.summary.returns |= !matches!(top, Some(Byte::Return(Some(_))));
        if let Some(Byte::Return(to)) = top { to } else { None }
    }

    fn jump_indirectly(&mut self, state: &mut State) -> Option<u32> {
        match state.registers[Z..] {
            [Byte::Number(low), Byte::Number(high)] => Some(2 * u32::from(u16::from_le_bytes([low, high]))),
            [Byte::Return(to), _] => {
                self.summary.returns |= to.is_none();
                to
            }
            _ => {
                self.doubt(state, "jumps through a pointer");
                self.leave(state)
            }
        }
    }
}

impl State {
    fn compute(&mut self, instruction: Instruction, depth: i32) {
        let value = |source: Source| match source {
            Source::Register(register) => self.registers[register],
            Source::Number(number) => Byte::Number(number),
        };
        let (register, byte) = match instruction {
            Instruction::Push(register) => return self.stack.push(self.registers[register]),
            Instruction::Pop(register) => (register, self.stack.pop().unwrap_or(Byte::Unknown)),
            Instruction::Move(register, source) => (register, value(source)),
            Instruction::MoveWord(to, from) => return self.registers.copy_within(from..from + 2, to),
            Instruction::In(register, SPL) => (register, Byte::Low(depth)),
            Instruction::In(register, SPH) => (register, Byte::High(depth)),
            Instruction::In(register, _) => (register, Byte::Unknown),
            Instruction::Write(first, count) => {
                return self.registers[first..first + count].fill(Byte::Unknown);
            }
            Instruction::Access(loaded, low, amount) => {
                loaded.into_iter().for_each(|register| self.registers[register] = Byte::Unknown);
                return self.move_address(low, low + 1, amount);
            }
            Instruction::AddWord(low, amount) => return self.move_address(low, low + 1, amount),
            Instruction::Add(register, source, sign, false) => {
                let (old, amount) = (self.registers[register], value(source));
                self.carry = None;
                match (old, amount) {
                    (Byte::Low(depth), Byte::Number(amount)) => {
                        self.carry = Some((register, sign * i32::from(amount)));
                        // Without a high byte, it is the nearer of the two amounts that it may stand for.
                        (register, Byte::Low(depth - sign * i32::from(amount as i8)))
                    }
                    _ => (register, Byte::Unknown),
                }
            }
            Instruction::Add(high, source, sign, true) => {
                let amount = if source == Source::Register(17) { Byte::Number(0) } else { value(source) };
                if let (Byte::Number(amount), Some((low, rest)), Byte::High(depth)) =
                    (amount, self.carry.take(), self.registers[high])
                {
                    self.registers[low] = Byte::Low(depth);
                    return self.move_address(
                        low,
                        high,
                        i32::from((rest + 256 * sign * i32::from(amount)) as i16),
                    );
                }
                (high, Byte::Unknown)
            }
            _ => return,
        };
        self.registers[register] = byte;
    }

    fn move_address(&mut self, low: Register, high: Register, amount: i32) {
        (self.registers[low], self.registers[high]) = match self.registers[low] {
            Byte::Low(depth) => (Byte::Low(depth - amount), Byte::High(depth - amount)),
            _ => (Byte::Unknown, Byte::Unknown),
        };
    }
}
