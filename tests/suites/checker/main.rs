//! The checker: its verdicts, its command line, the AVR definitions in simavr, and mutants of correct code.

mod command;
mod hardware;
mod interpreter;
mod mutation;
mod pass_mutants;
mod rewrites;
mod simavr;
mod verdicts;

use mi_core::ir::Function;
use mi_core::text::Reader;
use target_avr::Avr;

fn read(text: &str) -> Vec<Function> {
    let reader = Reader::new(&Avr).triple("avr").cpu("atmega1284p");
    reader.read(text).unwrap_or_else(|error| panic!("{error}\n{text}")).functions
}

/// MIR for a function `f`, from a body whose lines are separated by semicolons.
fn document(body: &str) -> String {
    let indented = |line: &str| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " });
    let body: String = body.split(';').map(str::trim).map(indented).collect();
    let body = body
        .replace(" FLAGS", ", implicit-def $sreg")
        .replace(" CARRY", ", implicit-def $sreg, implicit $sreg");
    let declarations =
        "  @g = global [8 x i8] zeroinitializer\n  declare void @h()\n  define void @f() { ret void }";
    format!("--- |\n{declarations}\n...\n---\nname: f\nbody: |\n  bb.0:\n{body}...\n")
}

/// A seeded stream of numbers.
struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((self.0 ^ self.0 >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 33) as usize % limit
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A byte, often one where flags change.
    fn byte(&mut self) -> u8 {
        if self.below(2) == 0 {
            self.pick(&[0, 0, 1, 2, 0x0f, 0x10, 0x7f, 0x80, 0xff])
        } else {
            self.below(256) as u8
        }
    }
}
