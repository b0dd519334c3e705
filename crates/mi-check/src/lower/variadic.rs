//! Variable arguments: the registers that a function saves for them, and each target's `va_list`.

use super::abi::{Assigner, Family};
use super::emit::Scalar;
use super::syntax::Words;
use super::{Lowerer, Result, Value};

const X86_REGISTERS: [&str; 6] = ["rdi", "rsi", "rdx", "rcx", "r8", "r9"];
/// The bytes that x86 has for those, and for them and eight vectors.
const X86_CORE_AREA: u32 = 48;
const X86_AREA: u32 = 176;

impl<'a> Lowerer<'a> {
    /// Saves the registers that `named` has left, and gives the fields that a `va_list` starts with.
    pub(super) fn save_variable_arguments(&mut self, named: &Assigner) -> Vec<Option<Scalar>> {
        self.doubt = Some("a `va_list` may be laid out in other ways");
        let (cores, vectors) = (named.core_registers_taken(), named.vector_registers());
        // These objects come after those of the IR.
        let id = self.definition.matches(" = alloca ").count();
        let stacked = self.argument_place(named.stack_bytes as i64, 8, true).0;
        match self.abi.family {
            Family::Arm if cores < 4 && named.stack_bytes == 0 => {
                let bytes = 4 * (4 - cores);
                let area = self.argument_place(-i64::from(bytes), 8 * bytes, false).0;
                self.save(area, 0, 32, (cores..4).map(|number| format!("r{number}")));
                vec![Some(area)]
            }
            Family::Arm | Family::Avr => vec![Some(stacked)],
            Family::AArch64 => {
                let (mut fields, mut offsets, mut id) = (vec![Some(stacked)], Vec::new(), id);
                for (letter, first, size) in [('x', cores.min(8), 8), ('q', vectors, 16)] {
                    let bytes = size * (8 - first);
                    offsets.push(Some(self.out.constant(32, -i128::from(bytes))));
                    if bytes == 0 {
                        fields.push(None);
                        continue;
                    }
                    let area = self.stack_object(id, bytes.into(), size.into());
                    id += 1;
                    self.save(area, 0, 8 * size, (first..8).map(|number| format!("{letter}{number}")));
                    fields.push(Some(self.out.apply_to("G_ADD", area, bytes.into())));
                }
                [fields, offsets].concat()
            }
            Family::X86 => {
                let (area, cores) = (self.stack_object(id, X86_AREA.into(), 16), cores.min(6));
                self.save(
                    area,
                    8 * cores,
                    64,
                    X86_REGISTERS[cores as usize..].iter().map(|&it| it.to_owned()),
                );
                let first_vector = X86_CORE_AREA + 16 * vectors;
                if vectors < 8 {
                    let count = self.out.compute(8, "COPY $al");
                    let registers: String = (vectors..8).map(|number| format!(", $xmm{number}")).collect();
                    self.out.line(format_args!(
                        "VASTART_SAVE_XMM_REGS {count}, %stack.{id}, 1, $noreg, 0, $noreg, {first_vector}{registers}, \
                         implicit-def $eflags :: (store (s128))"
                    ));
                }
                let offsets = [8 * cores, first_vector].map(|offset| self.out.constant(32, offset.into()));
                offsets.into_iter().chain([stacked, area]).map(Some).collect()
            }
        }
    }

    /// Stores `registers` of `width` bits one after another, from `start` bytes into `area`.
    pub(super) fn save(
        &mut self,
        area: Scalar,
        start: u32,
        width: u32,
        registers: impl Iterator<Item = String>,
    ) {
        for (offset, name) in (start..).step_by(width as usize / 8).zip(registers) {
            let value = self.out.compute(width, format_args!("COPY ${name}"));
            let address = self.out.apply_to("G_ADD", area, offset.into());
            self.store_plainly(address, &[value]);
        }
    }

    pub(super) fn start_list(&mut self, mut address: Scalar) {
        for field in self.list_fields.clone() {
            self.store_plainly(address, field.as_slice());
            let bits = field.map_or(self.abi.layout.pointer_bits, |field| field.width);
            address = self.out.apply_to("G_ADD", address, (bits / 8).into());
        }
    }

    pub(super) fn copy_list(&mut self, to: Scalar, from: Scalar) {
        let bits = match self.abi.family {
            Family::AArch64 => 256,
            Family::X86 => 192,
            _ => self.abi.layout.pointer_bits,
        };
        let fields = self.load_plainly(from, bits);
        self.store_plainly(to, &fields);
    }

    /// The instruction `va_arg`, which clang only leaves to the back end on AVR.
    pub(super) fn next_argument(&mut self, words: &mut Words<'a>) -> Result<Value> {
        let list = self.scalar(words)?;
        words.expect(",")?;
        let kind = self.kind(words)?;
        let (Family::Avr, &[width @ (8 | 16 | 32 | 64)]) =
            (self.abi.family, self.abi.layout.scalars(&kind)?.as_slice())
        else {
            return Err("`va_arg` has no definition".to_owned());
        };
        let address = self.load_plainly(list, self.abi.layout.pointer_bits)[0];
        let next = self.out.apply_to("G_ADD", address, (width / 8).into());
        self.store_plainly(list, &[next]);
        Ok(self.load_plainly(address, width))
    }
}
