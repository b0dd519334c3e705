//! From functions to MIR text, in llc's form.

mod body;
mod header;
mod instruction;
mod out;
mod spellings;
mod stub;
mod yaml;

use std::{fmt, io};

pub(super) use stub::{local_stub, stub_module};
pub(super) use yaml::{ESCAPES, yaml_scalar};

use crate::desc::Reg;
use crate::ir::{Function, Inst, StackSlot};
use out::Out;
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
    spellings: Spellings,
}

impl<'a> Printer<'a> {
    fn new(function: &'a Function, out: Out<'a>, style: Style) -> Self {
        let conditions = function.target().dialect().condition_comments;
        Self {
            function,
            out,
            simplify: style == Style::Simplified,
            conditions,
            spellings: Spellings::default(),
        }
    }
}

impl Function {
    /// Appends the function's YAML document to `out`, as UTF-8.
    pub fn write_mir(&self, out: &mut Vec<u8>, style: Style) {
        let mut printer = Printer::new(self, Out::new(std::mem::take(out)), style);
        printer.document();
        *out = printer.out.finish();
    }

    /// Writes what [`Function::write_mir`] appends, without holding all of it in memory.
    pub fn stream_mir(&self, out: &mut dyn io::Write, style: Style) -> io::Result<()> {
        let mut outcome = Ok(());
        let mut sink = |text: &[u8]| {
            if outcome.is_ok() {
                outcome = out.write_all(text);
            }
        };
        let mut printer = Printer::new(self, Out::with_sink(&mut sink), style);
        printer.document();
        let rest = printer.out.finish();
        outcome.and_then(|()| out.write_all(&rest))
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
        let mut printer = Printer::new(self, Out::new(Vec::new()), Style::Full);
        print(&mut printer);
        String::from_utf8(printer.out.finish()).expect("only text is printed")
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
