//! Follows every path of a function, and finds the deepest stack on any.
//!
//! A call of a function is answered by that function's summary. A helper or a routine of libgcc is walked
//! through instead, since it may make its caller's frame, or return to its caller's caller. Where paths meet,
//! only what they agree on stays known. Whatever moves the stack or the program counter by an amount that is
//! not known leaves a doubt, and the depth is then no bound.

use std::collections::HashMap;

use target_avr::machine_code::{Asm, Constant, Flow, Instruction, Z, flag, port};

use super::state::{Byte, State};
use crate::Image;

/// A place that is reached with more depths than this is in a loop that pushes.
const MOST_DEPTHS: usize = 24;
/// Calls may nest so deeply before the analysis gives up, which bounds its own stack.
const DEEPEST_CALL: usize = 200;
/// The places that one walk may visit. Routines that are walked through multiply them by their callers.
const MOST_PLACES: usize = 200_000;
/// The registers that the calling convention preserves on every core: r28 and r29, and r2 to r17 where they exist.
const PRESERVED: u32 = 0x3003_fffc;

/// The deepest stack of a function, without its return address.
#[derive(Clone, Default)]
pub struct Summary {
    pub depth: i32,
    /// The functions that are under way there.
    pub chain: Vec<String>,
    /// Why the stack may get deeper still.
    pub doubt: Option<String>,
    /// Whether it may set the I flag before it returns.
    pub sets_interrupt_flag: bool,
    /// Whether it may run a `reti` and go on.
    pub ends_interrupt: bool,
    /// Whether it may return by `reti`.
    returns_from_interrupt: bool,
    /// If it returns: the mask of the registers that it keeps.
    kept: Option<u32>,
}

pub struct Analysis<'i> {
    image: &'i Image,
    /// By address. A function that is under way has none yet.
    summaries: HashMap<u32, Option<Summary>>,
    nesting: usize,
}

impl<'i> Analysis<'i> {
    pub fn new(image: &'i Image) -> Self {
        Self { image, summaries: HashMap::new(), nesting: 0 }
    }

    pub fn summarise(&mut self, address: u32) -> Summary {
        let name = self.image.name_at(address);
        let doubtful =
            |doubt: String| Summary { doubt: Some(doubt), kept: Some(PRESERVED), ..Summary::default() };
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
        let walk = Walk {
            image: self.image,
            analysis: self,
            entry: address,
            summary: Summary::default(),
            work: Vec::new(),
        };
        let mut summary = walk.run();
        self.nesting -= 1;
        if address != self.image.start || name == "main" {
            summary.chain.insert(0, name.to_owned());
        }
        self.summaries.insert(address, Some(summary.clone()));
        summary
    }
}

struct Walk<'a, 'i> {
    image: &'i Image,
    analysis: &'a mut Analysis<'i>,
    entry: u32,
    summary: Summary,
    work: Vec<State>,
}

impl Walk<'_, '_> {
    fn run(mut self) -> Summary {
        let is_handler = self.image.name_at(self.entry).starts_with("__vector_");
        self.work.push(State::on_entry(self.image, self.entry, is_handler));
        // By address and by the calls that are being walked through: a state for each depth.
        let mut seen: HashMap<(u32, Vec<Byte>), Vec<State>> = HashMap::new();
        while let Some(mut state) = self.work.pop() {
            if seen.len() > MOST_PLACES {
                self.doubt(&state, "has too many paths to follow");
                self.summary.kept = Some(0);
                break;
            }
            // A helper may keep its return address in registers.
            let bytes = state.stack.iter().chain(&state.registers).copied();
            let callers = bytes.filter(|byte| matches!(byte, Byte::Return(Some(_)))).collect();
            let earlier = seen.entry((state.address, callers)).or_default();
            if let Some(known) = earlier.iter_mut().find(|known| known.stack.len() == state.stack.len()) {
                if !known.merge(&state) {
                    continue;
                }
                state.clone_from(known);
            } else if earlier.len() > MOST_DEPTHS {
                self.doubt(&state, "pushes in a loop");
                continue;
            } else {
                earlier.push(state.clone());
            }
            self.reach(self.depth(&state), Vec::new());
            self.step(state);
        }
        self.summary
    }

    fn address_bytes(&self) -> i32 {
        self.image.address_bytes() as i32
    }

    fn depth(&self, state: &State) -> i32 {
        state.stack.len() as i32 - self.address_bytes()
    }

    fn reach(&mut self, depth: i32, chain: Vec<String>) {
        if depth > self.summary.depth {
            (self.summary.depth, self.summary.chain) = (depth, chain);
        }
    }

    fn doubt(&mut self, state: &State, what: &str) {
        // In a helper, the function that called it is to blame.
        let caller = state.stack.iter().find_map(|byte| if let Byte::Return(to) = byte { *to } else { None });
        let name = self.image.name_at(caller.map_or(state.address, |after| after - 2));
        self.summary.doubt.get_or_insert_with(|| format!("`{name}` {what}"));
    }

    fn go_to(&mut self, state: State, address: u32) {
        self.work.push(state.at(self.image.wrapped(address)));
    }

    /// Whether a summary stands for the code at `address`.
    fn is_function(&self, address: u32) -> bool {
        let is_plain = |name: &String| {
            !name.starts_with("__") || name.starts_with("__vector_") && name != "__vector_default"
        };
        self.image.routines.get(&address).is_some_and(is_plain)
    }

    /// Accounts for a function that is entered at `depth`, and gives its summary.
    fn enter(&mut self, address: u32, depth: i32) -> Summary {
        let mut callee = self.analysis.summarise(address);
        self.reach(depth + callee.depth, std::mem::take(&mut callee.chain));
        self.summary.doubt = self.summary.doubt.take().or(callee.doubt.take());
        self.summary.sets_interrupt_flag |= callee.sets_interrupt_flag;
        self.summary.ends_interrupt |= callee.ends_interrupt;
        callee
    }

    fn step(&mut self, mut state: State) {
        let image = self.image;
        let Some(instruction) = image.instruction(state.address) else {
            return self.doubt(&state, "runs into something that is no instruction");
        };
        let next = state.address + instruction.bytes;
        match instruction.flow {
            Flow::Next => return self.compute(state, instruction),
            Flow::Branch(target) => self.go_to(state.clone(), target),
            Flow::Skip => self.go_to(state.clone(), image.after(next)),
            Flow::Jump(target) => return self.jump(state, image.wrapped(target)),
            Flow::Call(target) => return self.call(state, image.wrapped(target), next),
            Flow::IndirectJump { .. } => return self.jump_indirectly(state),
            Flow::IndirectCall { .. } => {
                self.doubt(&state, "calls through a pointer");
                self.reach(self.depth(&state) + self.address_bytes(), Vec::new());
                state.call(image, PRESERVED);
                if self.is_function(next) {
                    return;
                }
            }
            Flow::Return => return self.leave(state, instruction.asm == Asm::Reti),
        }
        self.go_to(state, next);
    }

    fn compute(&mut self, mut state: State, instruction: &Instruction) {
        let written = match instruction.asm {
            Asm::Out(_, source) | Asm::St(_, source) => {
                state.port_of(self.image, instruction.asm).zip(Some(state.get(source)))
            }
            _ => None,
        };
        // Only the start-up code sets the stack up.
        let is_start_up = self.entry == self.image.start;
        match written {
            Some((port::SPL, Byte::Low(pushed @ 0..=0xffff))) => {
                state.stack.resize(pushed as usize, Byte::Unknown)
            }
            Some((port::SPL, Byte::Number(_))) if is_start_up => {
                state.stack.truncate(self.image.address_bytes())
            }
            Some((port::SPH, Byte::High(_))) => {}
            Some((port::SPH, Byte::Number(number))) if is_start_up || number == 0 => {}
            // It goes back to a state that was counted.
            Some((port::SPL | port::SPH, _)) if self.image.name_at(state.address) == "longjmp" => return,
            Some((port::SPL | port::SPH, _)) => {
                self.doubt(&state, "moves the stack pointer by an amount that is known only at run time");
            }
            Some((port::SREG, Byte::Status | Byte::Number(..0x80))) => {}
            Some((port::SREG, _)) => self.summary.sets_interrupt_flag = true,
            _ => self.summary.sets_interrupt_flag |= instruction.asm == Asm::Bset(flag::I as u8),
        }
        state.compute(self.image, instruction);
        let next = state.address + instruction.bytes;
        self.go_to(state, next);
    }

    fn jump(&mut self, mut state: State, target: u32) {
        let depth = self.depth(&state);
        if target == self.image.start && state.address != target {
            return;
        }
        // With nothing pushed, a jump to the entry is a loop.
        if !self.is_function(target) || target == self.entry && depth == 0 {
            return self.go_to(state, target);
        }
        let callee = self.enter(target, depth);
        if let Some(kept) = callee.kept {
            state.call(self.image, kept);
            self.leave(state, callee.returns_from_interrupt);
        }
    }

    fn call(&mut self, mut state: State, target: u32, next: u32) {
        let (depth, here) = (self.depth(&state) + self.address_bytes(), self.image.name_at(state.address));
        if self.is_function(target) && target != next {
            let callee = self.enter(target, depth);
            self.summary.ends_interrupt |= callee.returns_from_interrupt;
            let Some(kept) = callee.kept else { return };
            state.call(self.image, kept);
        } else if let Some(table) = here.strip_prefix("__do_global_") {
            for function in self.image.table(table) {
                self.enter(function, depth);
            }
            state.call(self.image, PRESERVED);
        } else if state.stack.contains(&Byte::Return(Some(next))) {
            self.summary.doubt.get_or_insert_with(|| format!("`{here}` is recursive"));
            state.call(self.image, PRESERVED);
        } else {
            // `rcall .` only makes room.
            let byte = if target == next { Byte::Unknown } else { Byte::Return(Some(next)) };
            state.stack.extend(std::iter::repeat_n(byte, self.image.address_bytes()));
            return self.go_to(state, target);
        }
        self.go_to(state, next);
    }

    /// Goes to the address on top of the stack.
    fn leave(&mut self, mut state: State, is_reti: bool) {
        let rest = state.stack.len().saturating_sub(self.image.address_bytes());
        let address = state.stack.split_off(rest);
        let is_whole =
            address.len() == self.image.address_bytes() && address.iter().all(|&byte| byte == address[0]);
        match address.first() {
            Some(&Byte::Return(to)) if is_whole => self.return_to(state, to, is_reti),
            _ => {
                self.doubt(&state, "returns to an address that it has worked out");
                self.return_to(state, None, is_reti);
            }
        }
    }

    fn return_to(&mut self, state: State, to: Option<u32>, is_reti: bool) {
        if let Some(address) = to {
            self.summary.ends_interrupt |= is_reti;
            return self.go_to(state, address);
        }
        if !state.stack.is_empty() {
            self.doubt(&state, "leaves bytes on the stack");
        }
        self.summary.returns_from_interrupt |= is_reti;
        self.summary.kept = Some(self.summary.kept.unwrap_or(u32::MAX) & state.kept());
    }

    /// Whether the `ijmp` at `address` goes into a row of `rjmp`s right after it, as for a `switch`.
    fn starts_jump_table(&self, address: u32) -> bool {
        let before = |bytes: u32| Some(self.image.instruction(address.checked_sub(bytes)?)?.asm);
        let [low, high] = (((address + 2) / 2) as u16).wrapping_neg().to_le_bytes().map(Constant::Number);
        [before(4), before(2)] == [Some(Asm::Subi(Z, low)), Some(Asm::Sbci(Z + 1, high))]
    }

    fn jump_indirectly(&mut self, state: State) {
        match (state.number(Z), state.get(Z)) {
            (Some(words), _) => self.jump(state, self.image.wrapped(2 * words as u32)),
            (_, Byte::Return(to)) => self.return_to(state, to, false),
            _ if self.starts_jump_table(state.address) => {
                let entries =
                    (state.address + 2..).step_by(2).map_while(|at| match self.image.instruction(at)? {
                        Instruction { flow: Flow::Jump(_), bytes: 2, .. } => Some(at),
                        _ => None,
                    });
                for entry in entries.collect::<Vec<u32>>() {
                    self.go_to(state.clone(), entry);
                }
            }
            _ => {
                self.doubt(&state, "jumps through a pointer");
                self.leave(state, false);
            }
        }
    }
}
