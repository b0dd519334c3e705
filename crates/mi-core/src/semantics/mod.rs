//! What instructions mean.
//!
//! A target defines each instruction once, as a function that drives a [`Machine`] and computes with its
//! [`Value`]s. The machine decides what a value is. With [`Bits`] the definition is an interpreter and a
//! known-bits analysis, and allocates nothing. With [`Expr`] it yields the expressions that `mi-check` tests
//! and proves things about.
//!
//! ```
//! use mi_core::semantics::{Bits, Value};
//!
//! fn average<V: Value>(a: V, b: V) -> V {
//!     (a.zero_extend(9) + b.zero_extend(9)).bits(1, 8)
//! }
//!
//! assert_eq!(average(Bits::new(8, 200), Bits::new(8, 100)).value(), Some(150));
//! let nibble = Bits::unknown(4).zero_extend(8);
//! assert_eq!(average(nibble, nibble).zeros(), 0xf0);
//! ```

mod bits;
mod encoding;
mod expr;
pub mod float;
pub mod lanes;
mod machine;
mod value;

pub use bits::Bits;
pub use encoding::{EncodingFault, stores_under_monitor};
pub use expr::{Builder, Expr};
pub use float::Float;
pub use machine::{Access, Machine, Transfer};
pub use value::{MAX_WIDTH, Op, Sum, Value, mask};

use crate::desc::{Reg, RegSet, SubReg};
use crate::ir::{Function, Inst};

/// A target's definitions, as the checker sees them.
///
/// The checker itself knows the opcodes that all targets share, such as `COPY` and `PHI`. Any other
/// instruction without a definition is an uninterpreted function of its operands, with the effects that the
/// tables list; that covers calls, returns, indirect branches and plain conditional branches too.
pub trait Semantics: Sync {
    /// Runs `inst` on `machine`.
    ///
    /// `None` means that it has no definition, and undoes whatever was done to the machine; so does an
    /// operation on values of the wrong widths. A register that `inst` lists as a result, and that the
    /// definition leaves wholly alone, becomes undefined.
    fn execute<'b>(
        &self,
        _machine: &mut dyn Machine<Value = Expr<'b>>,
        _function: &Function,
        _inst: Inst,
    ) -> Option<()> {
        None
    }

    /// The condition under which `inst` runs at all, if its definition leaves that to the caller.
    fn guard<'b>(
        &self,
        _machine: &mut dyn Machine<Value = Expr<'b>>,
        _function: &Function,
        _inst: Inst,
    ) -> Option<Expr<'b>> {
        None
    }

    /// If `inst` opens or closes the frame of a call: what it adds to the stack pointer, in a function whose
    /// own frame keeps no room for the arguments of its calls.
    fn call_frame_change(&self, _function: &Function, _inst: Inst) -> Option<i64> {
        None
    }

    /// The registers that have a role in `function`.
    fn convention(&self, _function: &Function) -> Convention {
        Convention::default()
    }

    /// A copy of `function` with the code of `helpers` in place of each call of one and each jump to one.
    ///
    /// Helpers are the functions that passes have added, which follow no calling convention. The error says
    /// what one does that cannot be right where it is called.
    fn follow_helpers(&self, function: &Function, _helpers: &[&Function]) -> Result<Function, String> {
        Ok(function.clone())
    }

    /// Two inputs of an instruction without a definition that can change places, with nothing else changed.
    fn commuting_operands(&self, _function: &Function, _inst: Inst) -> Option<(usize, usize)> {
        None
    }

    /// Whether an input of an instruction without a definition has no bearing on what it does.
    fn is_hint(&self, _function: &Function, _inst: Inst, _index: usize) -> bool {
        false
    }

    /// How many bits an instruction without a definition loads into its result, if it puts zeros above them.
    fn loaded_bits(&self, _function: &Function, _inst: Inst) -> Option<u32> {
        None
    }

    /// Whether a real instruction that writes the part `index` of a register clears the rest of it.
    ///
    /// Where it does, `SUBREG_TO_REG`, and an insertion into an undefined register, give zeros above a value
    /// that such an instruction made, and undefined bits above any other.
    fn clears_above(&self, _index: SubReg) -> bool {
        false
    }

    /// The vector register, wider than [`MAX_WIDTH`], whose other bits `inst` clears when it writes `part`.
    fn cleared_vector(&self, _function: &Function, _inst: Inst, _part: Reg) -> Option<Reg> {
        None
    }

    /// Whether what `function` does hangs on the length of the CPU's vectors.
    fn has_scalable_vectors(&self, _function: &Function) -> bool {
        false
    }

    /// A copy of `function` with that [`Function::vector_scale`], and with its frame as it is at that length.
    fn at_vector_scale(&self, function: &Function, _scale: u32) -> Function {
        function.clone()
    }

    /// The instructions of `function` that a CPU would not run as their operands say.
    ///
    /// `earlier` is the function before the last rewrite, which tells what must be in place by now.
    fn encoding_faults(&self, _function: &Function, _earlier: &Function) -> Vec<EncodingFault> {
        Vec::new()
    }

    /// The number of the entry that `inst` goes to, if it is a jump through the table that it names.
    fn jump_table_index<'b>(
        &self,
        _machine: &mut dyn Machine<Value = Expr<'b>>,
        _function: &Function,
        _inst: Inst,
    ) -> Option<Expr<'b>> {
        None
    }
}

/// The semantics of a target that defines no instruction.
pub(crate) struct Uninterpreted;

impl Semantics for Uninterpreted {}

/// The registers that have a role in a function. Start from the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Convention {
    /// The register that holds the flags.
    pub status: Reg,
    /// The names of its flags, from flag 0 up. Read as a register, it is just these bits.
    pub flags: &'static [&'static str],
    /// The flag that enables interrupts. Every event observes it.
    pub interrupt_flag: Option<u32>,
    /// On a target without that flag: the words by which inline assembly turns interrupts on or off.
    pub interrupt_words: &'static [&'static str],
    /// The register that says how floating point rounds. It has no definition in a function that sets this.
    pub float_control: Reg,
    /// The stack pointer, which a call leaves as it was.
    pub stack_pointer: Reg,
    /// The register that software keeps at zero: every call leaves it so.
    pub zero: Reg,
    /// Whether the function can be entered with another value in [`Convention::zero`].
    pub is_interrupt_handler: bool,
    /// What the caller sees after register allocation, besides the operands of the return. `None` stands
    /// for every register.
    pub preserved: Option<RegSet>,
    /// How far above the stack pointer on entry a stack object with offset 0 lies.
    pub frame_origin: i64,
    /// The number of bytes that the stack pointer is a multiple of at a call, or 0 for any.
    pub stack_alignment: u64,
    /// How many bytes below the stack pointer no interrupt or signal overwrites.
    pub red_zone: u32,
    /// Whether a class can be narrower than its registers, and then means their low bits.
    pub narrows_registers: bool,
    /// The registers without parts whose widths the tables cannot give, with those widths.
    pub scalable_widths: Vec<(Reg, u32)>,
    /// How many bytes the prologue pushes to save registers.
    pub saved_bytes: u32,
    /// Whether the stack pointer moves only to save and restore registers, so that no callee depends on it.
    pub is_frameless: bool,
    /// Whether it pushes outside the prologue, so that a callee may read [`Access::Stack`].
    pub pushes_arguments: bool,
}
