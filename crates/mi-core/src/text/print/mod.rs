//! From functions to MIR text, in llc's form.

mod body;
mod families;
mod header;
mod instruction;
mod out;
mod plain;
mod spellings;
mod stub;
mod yaml;

use std::{fmt, io};

pub(super) use stub::{local_stub, stub_module};
pub(super) use yaml::{ESCAPES, yaml_scalar};

use crate::desc::Reg;
use crate::ir::{Function, Inst, StackSlot};
use out::{Batch, Out, Sink};
use plain::Plain;
use spellings::Spellings;

/// How much is printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// Everything.
    #[default]
    Full,
    /// Only what a reader could not work out, as with `-simplify-mir`.
    Simplified,
}

struct Printer<'a> {
    function: &'a Function,
    out: Out<'a>,
    simplify: bool,
    conditions: &'static [&'static str],
    /// Empty unless a whole body is being printed.
    spellings: &'a Spellings,
}

impl<'a> Printer<'a> {
    fn new(
        function: &'a Function,
        batch: &'a mut Batch,
        sink: Sink<'a>,
        style: Style,
        spellings: &'a Spellings,
    ) -> Self {
        let conditions = function.target().dialect().condition_comments;
        Self {
            function,
            out: Out::new(batch, sink),
            simplify: style == Style::Simplified,
            conditions,
            spellings,
        }
    }

    #[inline(always)]
    fn plain(&self) -> Plain<'a> {
        Plain { function: self.function, spellings: self.spellings, conditions: self.conditions }
    }

    /// Lets `print` work with a copy of the printer.
    ///
    /// The compiler keeps a local printer in registers, as long as each function that is not inlined gets a copy.
    #[inline(always)]
    fn with_copy(&mut self, print: impl FnOnce(&mut Printer<'_>)) {
        let mut copy = Printer { out: self.out.lend(), ..*self };
        print(&mut copy);
        self.out.place = copy.out.place;
    }
}

impl Function {
    /// Appends the function's YAML document to `out`, as UTF-8.
    pub fn write_mir(&self, out: &mut Vec<u8>, style: Style) {
        self.print_to(&mut [0; _], &mut |text| out.extend_from_slice(text), style, |printer| {
            printer.document()
        });
    }

    /// Writes what [`Function::write_mir`] appends, without holding all of it in memory.
    pub fn stream_mir(&self, out: &mut dyn io::Write, style: Style) -> io::Result<()> {
        let mut outcome = Ok(());
        let mut sink = |text: &[u8]| {
            if outcome.is_ok() {
                outcome = out.write_all(text);
            }
        };
        self.print_to(&mut [0; _], &mut sink, style, |printer| printer.document());
        outcome
    }

    fn print_to(
        &self,
        batch: &mut Batch,
        sink: Sink<'_>,
        style: Style,
        print: impl FnOnce(&mut Printer<'_>),
    ) {
        let spellings = Spellings::default();
        let mut printer = Printer::new(self, batch, sink, style, &spellings);
        print(&mut printer);
        printer.out.flush();
    }

    /// The blocks, as they stand under `body:`.
    pub fn display_body(&self) -> impl fmt::Display + use<> {
        self.printed(|printer| printer.body())
    }

    /// One instruction.
    pub fn display_inst(&self, inst: Inst) -> impl fmt::Display + use<> {
        self.printed(|printer| printer.instruction(inst))
    }

    /// A register, as `$name` or `%N`.
    pub fn display_reg(&self, reg: Reg) -> impl fmt::Display + use<> {
        self.printed(|printer| _ = printer.register_name(reg))
    }

    pub(super) fn slot_name(&self, slot: StackSlot) -> String {
        self.printed(|printer| printer.slot(slot))
    }

    fn printed(&self, print: impl FnOnce(&mut Printer<'_>)) -> String {
        let mut text = Vec::new();
        self.print_to(&mut [0; _], &mut |piece| text.extend_from_slice(piece), Style::Full, print);
        String::from_utf8(text).expect("only text is printed")
    }
}

/// The function's YAML document.
impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.printed(|printer| printer.document()))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:\n{}", self.name, self.display_body())
    }
}
