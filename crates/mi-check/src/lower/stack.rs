//! The variables of the frame, and those that are made by moving the stack pointer.

use super::abi::Family;
use super::emit::Scalar;
use super::syntax::Words;
use super::{Lowerer, Result, Value};

impl<'a> Lowerer<'a> {
    /// Selection numbers every `alloca` as an object of the frame, whether or not its size is fixed.
    pub(super) fn alloca(&mut self, words: &mut Words<'a>, is_in_entry: bool) -> Result<Value> {
        words.expect("alloca")?;
        let size = self.abi.layout.size(&self.kind(words)?);
        words.expect(",")?;
        let count = if words.peek() == "align" { self.out.constant(8, 1) } else { self.scalar(words)? };
        words.eat(",");
        words.expect("align")?;
        let (id, alignment) = (self.variables, words.number()?);
        self.variables += 1;
        let fixed = self.out.value(count).and_then(|count| size.checked_mul(count.try_into().ok()?));
        Ok(vec![match fixed.filter(|_| is_in_entry) {
            Some(bytes) => self.stack_object(id, bytes.max(1), alignment),
            None => self.grow_stack(count, size, alignment),
        }])
    }

    /// The address of a new object in the frame.
    pub(super) fn stack_object(&mut self, id: usize, size: u64, alignment: u64) -> Scalar {
        self.objects.insert(id, format!("{{ id: {id}, size: {size}, alignment: {alignment} }}"));
        self.out.compute(self.abi.layout.pointer_bits, format_args!("G_FRAME_INDEX %stack.{id}"))
    }

    /// The address of `count` elements of `size` bytes, for which the stack pointer moves no further than it must.
    fn grow_stack(&mut self, count: Scalar, size: u64, alignment: u64) -> Scalar {
        let usual = self.selected.target().semantics().convention(self.selected).stack_alignment.max(1);
        let count = self.out.resize("G_ZEXT", count, self.abi.layout.pointer_bits);
        let bytes = self.scale(count, size);
        let padded = self.out.apply_to("G_ADD", bytes, i128::from(usual) - 1);
        let (old, room) = (self.stack_pointer(), self.out.apply_to("G_AND", padded, -i128::from(usual)));
        let mut new = self.out.apply("G_SUB", &[old, room]);
        if alignment > usual {
            new = self.out.apply_to("G_AND", new, -i128::from(alignment));
        }
        self.set_stack_pointer(new);
        self.doubt = Some(match self.abi.family {
            Family::Avr => "LLVM is known to start an `alloca` on the byte that the next push overwrites",
            _ => "an `alloca` may take more room than it needs",
        });
        self.above(new, 0)
    }

    pub(super) fn stack_pointer(&mut self) -> Scalar {
        self.out.compute(self.abi.layout.pointer_bits, format_args!("COPY {}", self.abi.stack_pointer))
    }

    pub(super) fn set_stack_pointer(&mut self, value: Scalar) {
        self.out.line(format_args!("{} = COPY {value}", self.abi.stack_pointer));
    }

    /// The address `offset` bytes into the stack. AVR's stack `pointer` is below the last byte in use.
    pub(super) fn above(&mut self, pointer: Scalar, offset: u64) -> Scalar {
        self.out.apply_to("G_ADD", pointer, i128::from(offset) + i128::from(self.abi.family == Family::Avr))
    }
}
