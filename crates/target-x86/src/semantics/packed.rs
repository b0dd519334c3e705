//! What SSE and AVX instructions share: how they are named, and inputs and results as lists of lanes.

use mi_core::semantics::{Access, Expr, MAX_WIDTH, Value, lanes};

use super::cpu::{Cpu, Input};

pub(super) type Lanes<'b> = Vec<Expr<'b>>;

/// The parts of a name such as `VPADDDYrm`.
#[derive(Clone, Copy)]
pub(super) struct Name {
    /// Without AVX's `V` and `Y`.
    pub operation: &'static str,
    /// The kinds of the operands.
    pub form: &'static str,
    /// The width of the vectors.
    pub bits: u32,
    /// Whether a scalar result goes into the first input's vector.
    pub merges: bool,
}

impl Name {
    pub fn of(cpu: &Cpu) -> Option<Self> {
        let whole = cpu.function.tables().opcode_name(cpu.opcode);
        let (name, variant) = whole.split_once('_').unwrap_or((whole, ""));
        let name = name.strip_prefix('V').unwrap_or(name);
        let (operation, form) =
            name.split_at(name.trim_end_matches(|letter: char| letter.is_ascii_lowercase()).len());
        let (operation, bits) = operation.strip_suffix('Y').map_or((operation, 128), |rest| (rest, 256));
        matches!(variant, "" | "REV" | "Int" | "alt").then_some(Self {
            operation,
            form,
            bits,
            merges: variant == "Int",
        })
    }
}

/// The width that the last letter of an integer operation stands for, and the letters before it.
pub(super) fn integer_lanes(operation: &str) -> Option<(&str, u32)> {
    let (front, letter) = operation.split_at(operation.len().checked_sub(1)?);
    Some((front, 8 << "BWDQ".find(letter)?))
}

impl<'b> Cpu<'_, 'b> {
    /// The low `bits` of the input at `position`, in lanes of `width` bits.
    pub fn lanes(&mut self, position: usize, bits: u32, width: u32) -> Option<Lanes<'b>> {
        let count = (bits / MAX_WIDTH) as usize;
        let pieces = match *self.inputs.get(position)? {
            _ if bits <= MAX_WIDTH => vec![self.get(position, bits)?],
            Input::Operand(operand) => self.machine.read_wide(operand.as_reg()?).get(..count)?.to_vec(),
            Input::Memory(reference) => {
                let address = self.aligned_address(reference, bits)?;
                (0..count as u128)
                    .map(|index| {
                        self.machine.load(Access::Data, address + address.like(16 * index), MAX_WIDTH)
                    })
                    .collect()
            }
        };
        Some(pieces.into_iter().flat_map(|piece| lanes::split(piece, width)).collect())
    }

    /// The first `N` inputs.
    pub fn vectors<const N: usize>(&mut self, bits: u32, width: u32) -> Option<[Lanes<'b>; N]> {
        (0..N).map(|position| self.lanes(position, bits, width)).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    /// The lanes of two inputs, in the order in which a horizontal operation pairs them.
    pub fn neighbours(&mut self, bits: u32, width: u32) -> Option<Lanes<'b>> {
        let [a, b] = self.vectors(bits, MAX_WIDTH)?;
        Some(
            a.into_iter()
                .zip(b)
                .flat_map(|(a, b)| lanes::split(a, width).chain(lanes::split(b, width)))
                .collect(),
        )
    }

    /// The position of the last input.
    pub fn last(&self) -> usize {
        self.inputs.len().saturating_sub(1)
    }

    /// The last input, if it is a byte.
    pub fn byte(&self) -> Option<usize> {
        self.immediate(self.last())
            .filter(|&byte| (-128..256).contains(&(byte as i32)))
            .map(|byte| byte as usize & 0xff)
    }

    /// Writes a result of any width.
    pub fn put_lanes(&mut self, lanes: &[Expr<'b>]) -> Option<()> {
        let per_piece = (MAX_WIDTH / lanes.first()?.width()) as usize;
        let pieces: Lanes =
            lanes.chunks(per_piece).filter_map(|piece| lanes::join(piece.iter().copied())).collect();
        if let [only] = *pieces {
            return self.put(only);
        }
        if self.function.desc(self.inst).def_count() > 0 {
            self.machine.write_wide(self.function.reg_operand(self.inst, 0)?, &pieces);
            return Some(());
        }
        let Input::Memory(reference) = *self.inputs.first()? else { return None };
        let address = self.aligned_address(reference, MAX_WIDTH * pieces.len() as u32)?;
        for (index, piece) in (0..).zip(pieces) {
            self.machine.store(Access::Data, address + address.like(16 * index), piece);
        }
        Some(())
    }
}
