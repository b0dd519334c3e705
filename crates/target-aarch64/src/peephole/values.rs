//! Where a value comes from.

use mi_core::desc::{Opcode, Reg, RegClass, SubReg};
use mi_core::ir::{Function, Inst, Operand, RegOperand, Use};

use crate::immediate::Width;
use crate::views::{MoveImmediate, Unary, Widen};
use crate::{op, sub};

/// Instruction selection leaves a few copies in a row. The limit ends cycles in unreachable code.
const LONGEST_COPY_CHAIN: usize = 32;

/// Whether `inst` is outside bundles and has no operand that its opcode does not explain.
pub(super) fn is_plain(function: &Function, inst: Inst) -> bool {
    let desc = function.desc(inst);
    let expected = desc.operands().len() + desc.implicit_defs().len() + desc.implicit_uses().len();
    function.operands(inst).len() <= expected && !function.is_bundled(inst)
}

/// Whether `operand` names all of a virtual register.
pub(super) fn is_whole(operand: RegOperand) -> bool {
    operand.reg.is_virtual() && !operand.sub.is_some()
}

/// Whether `reg` is a virtual register of `class` or of a subclass.
pub(super) fn is_within(function: &Function, reg: Reg, class: RegClass) -> bool {
    function.class(reg).is_some_and(|current| function.tables().is_subclass(current, class))
}

/// The instruction that writes all of the register that `read` is a part of.
pub(super) fn register_definition(function: &Function, read: RegOperand) -> Option<Inst> {
    let writes_all = |def: Use| !def.operand.sub.is_some() && !def.operand.is_implicit();
    function.unique_def(read.reg).filter(|_| !read.is_undef() && function.defs(read.reg).all(writes_all))
}

/// The instruction whose whole result `read` is.
pub(super) fn definition(function: &Function, read: RegOperand) -> Option<Inst> {
    register_definition(function, read).filter(|_| is_whole(read))
}

/// The plain instruction with `opcode` whose whole result `read` is, with its operands.
pub(super) fn made_by<V>(
    function: &Function,
    read: RegOperand,
    opcode: Opcode,
    view: fn(&Function, Inst) -> Option<V>,
) -> Option<(Inst, V)> {
    let inst = definition(function, read).filter(|&inst| function.opcode(inst) == opcode)?;
    Some((inst, view(function, inst).filter(|_| is_plain(function, inst))?))
}

/// Whether a machine instruction makes `read`. Such a write clears the rest of the hardware register,
/// whereas a copy or a PHI may vanish and leave old bits there.
pub(super) fn is_machine_result(function: &Function, read: RegOperand) -> bool {
    definition(function, read).is_some_and(|inst| !function.opcode(inst).is_shared())
}

/// The number of bits in a virtual register, or in the part of it that `operand` names.
pub(super) fn size(function: &Function, operand: RegOperand) -> Option<u32> {
    let (tables, class) = (function.tables(), function.class(operand.reg)?);
    Some(tables.bit_range(operand.sub).map_or(tables.class_bits(class), |part| part.end - part.start))
}

/// The copies that bring a value to the register of `read`, nearest first, each with its source.
/// A copy between virtual registers of different sizes has no meaning, and ends them.
pub(super) fn copies(function: &Function, read: RegOperand) -> impl Iterator<Item = (Inst, RegOperand)> {
    let step = |read: RegOperand| {
        let (inst, Unary { result, source }) =
            made_by(function, read.part(SubReg::NONE), op::COPY, Unary::of)?;
        (source.reg.is_physical() || size(function, source) == size(function, result))
            .then_some((inst, source))
    };
    std::iter::successors(step(read), move |&(_, source)| step(source)).take(LONGEST_COPY_CHAIN)
}

/// Whether nothing is known about the bits of `read`.
pub(super) fn is_undefined(function: &Function, read: RegOperand) -> bool {
    let origin = copies(function, read).last().map_or(read, |(_, source)| source);
    origin.is_undef() && origin.reg.is_virtual()
        || function.unique_def(origin.reg).is_some_and(|inst| function.opcode(inst) == op::IMPLICIT_DEF)
}

/// A number that a move puts in a general register.
#[derive(Clone, Copy)]
pub(super) struct Constant {
    pub value: u64,
    /// The `MOVi32imm` or `MOVi64imm`, with its result.
    load: (Inst, Reg),
    /// The `SUBREG_TO_REG` between it and the reader, with its result.
    widening: Option<(Inst, Reg)>,
    loaded: i64,
}

impl Constant {
    /// The constant that an instruction of `width` gets through `read`.
    pub fn read_by(function: &Function, read: RegOperand, width: Width) -> Option<Self> {
        let whole = |read: RegOperand| if read.sub == sub::sub_32 { read.part(SubReg::NONE) } else { read };
        let widening = made_by(function, whole(read), op::SUBREG_TO_REG, Widen::of)
            .filter(|(_, widen)| widen.rest == 0 && widen.index == sub::sub_32);
        let narrow = widening.map_or(read, |(_, widen)| widen.part);
        let (load, MoveImmediate { value: loaded, .. }) = [op::MOVi32imm, op::MOVi64imm]
            .into_iter()
            .find_map(|opcode| made_by(function, whole(narrow), opcode, MoveImmediate::of))?;
        Some(Self {
            value: loaded as u64 & if widening.is_some() { Width::W } else { width }.mask(),
            load: (load, narrow.reg),
            widening: widening.map(|(inst, _)| (inst, read.reg)),
            loaded,
        })
    }

    /// The move.
    pub fn load(self) -> Inst {
        self.load.0
    }

    /// Whether its instructions serve one reader only.
    pub fn is_read_once(self, function: &Function) -> bool {
        self.widening.iter().chain([&self.load]).all(|&(_, reg)| function.single_use(reg).is_some())
    }

    /// Removes its instructions. Debug values that named their registers get the number instead.
    pub fn remove(self, function: &mut Function) {
        let widening = self.widening.map(|widening| (widening, i64::from(self.loaded as u32)));
        for ((inst, reg), value) in widening.into_iter().chain([(self.load, self.loaded)]) {
            function.remove_inst(inst);
            for Use { inst, index, operand, .. } in function.debug_uses(reg).collect::<Vec<_>>() {
                let takes_numbers = matches!(function.opcode(inst), op::DBG_VALUE | op::DBG_VALUE_LIST);
                let known = takes_numbers && !operand.sub.is_some();
                function.set_operand(
                    inst,
                    index,
                    if known { Operand::Imm(value) } else { RegOperand::read(Reg::NONE).into() },
                );
            }
        }
    }
}
