//! Prints one instruction and its operands.

use cranelift_entity::EntityRef;

use super::Printer;
use super::plain;
use crate::bit_set;
use crate::desc::{Opcode, Reg, Traits};
use crate::ir::inline_asm::{self, Effects, Group, GroupKind};
use crate::ir::{
    Address, AddressBase, Function, Inst, InstFlags, InstInfo, MemOperand, Operand, RegFlags, RegMask,
    RegOperand, StackSlot, Use,
};
use crate::op;
use crate::text::spelling;

/// The constraints of a memory operand of inline assembly, by their number.
const MEMORY_CONSTRAINTS: [&str; 29] = [
    "?", "es", "i", "k", "m", "o", "v", "A", "Q", "R", "S", "T", "Um", "Un", "Uq", "Us", "Ut", "Uv", "Uy",
    "X", "Z", "ZB", "ZC", "Zy", "p", "ZQ", "ZR", "ZS", "ZT",
];

fn is_sub_register_index(opcode: Opcode, index: usize) -> bool {
    match opcode {
        op::EXTRACT_SUBREG => index == 2,
        op::INSERT_SUBREG | op::SUBREG_TO_REG => index == 3,
        op::REG_SEQUENCE => index > 1 && index.is_multiple_of(2),
        _ => false,
    }
}

/// Only results show a class. One that is written elsewhere has it in the header, unless it has a name.
#[inline]
fn shows_class_at_definition(function: &Function, reg: Reg) -> bool {
    let is_result = |def: Use| {
        let is_explicit_def = |operand: RegOperand| operand.is_def() && !operand.is_implicit();
        function.operands(def.inst)[..=def.index]
            .iter()
            .all(|operand| operand.as_reg().is_some_and(is_explicit_def))
    };
    if function.vreg_name(reg).is_some() { function.defs(reg).any(is_result) } else { function.has_def(reg) }
}

/// Whether the ties differ from those that the opcode implies.
#[inline(never)]
fn has_unlisted_ties(function: &Function, inst: Inst) -> bool {
    let desc = function.desc(inst);
    let is_unlisted = |(index, operand): (usize, RegOperand)| {
        operand.is_use()
            && function.tied_operand(inst, index) != desc.operand(index).and_then(|operand| operand.tied_to())
    };
    function.reg_operands(inst).any(is_unlisted)
}

impl Printer<'_> {
    pub fn instruction(&mut self, inst: Inst) {
        self.head(inst);
        self.memory_operands(self.function.memory(inst));
    }

    /// All of `inst` but its memory operands.
    pub fn head(&mut self, inst: Inst) {
        let function = self.function;
        let (flags, opcode) = (function.info(inst).flags - InstFlags::BUNDLED, function.opcode(inst));
        let mut results = 0;
        for result in function.operands(inst).iter().map_while(plain::as_result) {
            if results > 0 {
                self.out.text(", ");
            }
            self.register(result.without(RegFlags::DEF), true);
            if function.is_generic() {
                self.register_type(inst, results);
            }
            results += 1;
        }
        if results > 0 {
            self.out.text(" = ");
        }
        if !flags.is_empty() {
            for name in spelling::names_of(flags) {
                self.out.text(name).text(" ");
            }
        }
        self.out.name(&function.tables().raw.opcode_names, opcode.index()).text(" ");
        self.head_from(inst, results);
    }

    /// The operands from the index `first` on, and the trailers.
    #[inline(never)]
    pub fn head_from(&mut self, inst: Inst, first: usize) {
        let function = self.function;
        let (info, condition) = (function.info(inst), self.plain().condition_index(inst));
        let spells_ties = function.is_retied(inst) && has_unlisted_ties(function, inst);
        // Each item ends with a separator, and the last one is taken back.
        if spells_ties || function.is_generic() || !plain::has_bare_operands(function.opcode(inst)) {
            self.annotated_operands(inst, first, condition, spells_ties);
        } else {
            self.operands(function.operands(inst), first, condition);
        }
        if info.has_trailers() {
            self.trailers(info);
        }
        let has_items = info.has_trailers() || first < function.operands(inst).len();
        self.out.retract(if has_items { ", ".len() } else { " ".len() });
    }

    #[inline(always)]
    pub fn memory_operands(&mut self, memory: &[MemOperand]) {
        let function = self.function;
        for (index, access) in memory.iter().enumerate() {
            if index == 0 {
                self.out.text(" :: ")
            } else {
                self.out.text(", ")
            };
            self.out.text(function.payload_text(access.payload));
        }
    }

    #[inline(never)]
    fn trailers(&mut self, info: &InstInfo) {
        if let Some(attachments) = info.attachments {
            self.out.text(self.function.payload_text(attachments)).text(", ");
        }
        if info.debug_number != 0 {
            self.out.text("debug-instr-number ").unsigned(info.debug_number).text(", ");
        }
        if let Some(location) = info.location {
            self.out.text("debug-location ").text(self.function.payload_text(location)).text(", ");
        }
    }

    /// The operands from `first` on, with the names of parts, the comments of assembly, and unlisted ties.
    #[inline(never)]
    fn annotated_operands(&mut self, inst: Inst, first: usize, condition: usize, spells_ties: bool) {
        let function = self.function;
        let names = &function.tables().raw.sub_register_names;
        for (index, operand) in function.operands(inst).iter().enumerate().skip(first) {
            let is_part = |&value: &i64| {
                is_sub_register_index(function.opcode(inst), index)
                    && (1..names.bounds.len() as i64 - 1).contains(&value)
            };
            match operand.as_imm().filter(is_part) {
                Some(part) => _ = self.out.text("%subreg.").name(names, part as usize),
                None => self.operand(operand, index == condition),
            }
            if function.is_inline_asm(inst) && operand.as_imm().is_some() {
                self.comment(&self.asm_comment(inst, index));
            }
            if let Some(def) = function.tied_operand(inst, index).filter(|_| spells_ties)
                && operand.as_reg().is_some_and(RegOperand::is_use)
            {
                self.out.text("(tied-def ").unsigned(def as u64).text(")");
            }
            self.register_type(inst, index);
            self.out.text(", ");
        }
    }

    /// Of the operands that an opcode gives one type, only the first shows it.
    #[inline(never)]
    fn register_type(&mut self, inst: Inst, index: usize) {
        let (function, desc) = (self.function, self.function.desc(inst));
        let name = |index: usize| function.register_type(function.reg_operand(inst, index)?.reg);
        let shared = |index: usize| desc.operand(index).filter(|_| !desc.is(Traits::VARIADIC))?.type_index();
        let is_shown = |earlier: usize| {
            shared(index).is_some() && shared(earlier) == shared(index) && name(earlier).is_some()
        };
        if let Some(name) = name(index).filter(|_| !(0..index).any(is_shown)) {
            self.out.text("(").text(name).text(")");
        }
    }

    /// Each of `operands` from the index `from` on, with a separator. The one at `condition` gets a comment.
    #[inline(always)]
    fn operands(&mut self, operands: &[Operand], mut from: usize, condition: usize) {
        while let Some(operand) = operands.get(from) {
            self.operand(operand, from == condition);
            self.out.text(", ");
            from += 1;
            if from < operands.len() {
                let plain = self.plain();
                from = self.out.draw(|batch, at| plain.operands(batch, at, operands, from, condition));
            }
        }
    }

    #[inline(always)]
    fn operand(&mut self, operand: &Operand, is_condition: bool) {
        let function = self.function;
        match *operand {
            Operand::Reg(operand) => self.register(operand, false),
            Operand::Imm(value) => {
                self.out.signed(value);
                if is_condition && let Some(name) = self.conditions.get(value as usize) {
                    self.comment(name);
                }
            }
            Operand::Block(block) => _ = self.out.text("%bb.").unsigned(function.block(block).number),
            Operand::Stack(slot) => self.slot(slot),
            Operand::Address(address) => self.address(address),
            Operand::RegMask(mask) => self.mask(mask),
            Operand::Opaque(payload) => _ = self.out.text(function.payload_text(payload)),
        }
    }

    /// Tells whether the register is sure to need no class after it, unless it is a result.
    #[inline(always)]
    pub fn register_name(&mut self, reg: Reg) -> bool {
        let spelling = self.spellings.get(reg);
        match spelling {
            Some(spelling) => _ = self.out.prefix(&spelling.0, spelling.len()),
            None => self.with_copy(|printer| printer.any_register_name(reg)),
        }
        spelling.is_some()
    }

    #[inline(never)]
    fn any_register_name(&mut self, reg: Reg) {
        if !reg.is_virtual() {
            self.out.text("$").name(&self.function.tables().raw.register_names, reg.index());
        } else if let Some(name) = self.function.vreg_name(reg) {
            self.out.text("%").text(name);
        } else {
            self.out.text("%").unsigned(reg.index() as u32);
        }
    }

    #[inline(always)]
    pub fn class(&mut self, reg: Reg) {
        match self.function.class(reg) {
            Some(class) => _ = self.out.name(&self.function.tables().raw.class_names, class.index()),
            None => self.with_copy(|printer| _ = printer.out.text(printer.function.class_or_bank_name(reg))),
        }
    }

    /// The class is printed on results, and wherever a register without a definition appears.
    #[inline(always)]
    fn register(&mut self, operand: RegOperand, is_result: bool) {
        let RegOperand { reg, sub, flags } = operand;
        let (words, length) =
            plain::flag_words(if reg.is_physical() { flags } else { flags - RegFlags::RENAMABLE });
        self.out.prefix(words, length);
        let is_plain = self.register_name(reg);
        if sub.is_some() {
            self.out.text(".").name(&self.function.tables().raw.sub_register_names, sub.index());
        }
        if reg.is_virtual() && (is_result || !is_plain && !shows_class_at_definition(self.function, reg)) {
            self.out.text(":");
            self.class(reg);
        }
    }

    fn comment(&mut self, comment: &str) {
        if !comment.is_empty() {
            self.out.text(" /* ").text(comment).text(" */");
        }
    }

    #[inline(never)]
    fn asm_comment(&self, inst: Inst, index: usize) -> String {
        let operands = self.function.operands(inst);
        if index != 1 {
            let group = inline_asm::groups(operands).find(|group| group.index() == index);
            return group.map(|group| self.group_comment(group)).unwrap_or_default();
        }
        let effects = inline_asm::effects(operands) ^ Effects::INTEL_DIALECT;
        let names = [
            (Effects::SIDE_EFFECTS, "sideeffect"),
            (Effects::MAY_LOAD, "mayload"),
            (Effects::MAY_STORE, "maystore"),
            (Effects::CONVERGENT, "isconvergent"),
            (Effects::ALIGN_STACK, "alignstack"),
            (Effects::MAY_UNWIND, "unwind"),
            (Effects::INTEL_DIALECT, "attdialect"),
        ];
        let words: Vec<&str> =
            names.iter().filter(|(effect, _)| effects.contains(*effect)).map(|(_, word)| *word).collect();
        words.join(" ")
    }

    fn group_comment(&self, group: Group) -> String {
        let Some(kind) = group.kind() else { return String::new() };
        let mut comment = String::from(match kind {
            GroupKind::Use => "reguse",
            GroupKind::Def => "regdef",
            GroupKind::EarlyClobberDef => "regdef-ec",
            GroupKind::Clobber => "clobber",
            GroupKind::Immediate => "imm",
            GroupKind::Memory | GroupKind::Function => "mem",
        });
        let class = group
            .class()
            .and_then(|class| self.function.tables().raw.class_source_names.iter().nth(class.index()));
        let constraint =
            MEMORY_CONSTRAINTS.get(group.constraint()).copied().filter(|_| kind == GroupKind::Memory);
        comment.extend(class.or(constraint).map(|name| format!(":{name}")));
        comment.extend(group.tied_to().map(|output| format!(" tiedto:${output}")));
        comment + if group.is_foldable() { " foldable" } else { "" }
    }

    pub fn slot(&mut self, slot: StackSlot) {
        let object = self.function.stack_object(slot);
        self.out.text(if object.fixed { "%fixed-stack." } else { "%stack." }).unsigned(object.number);
        if let Some(name) = object.name {
            self.out.text(".").text(self.function.payload_text(name));
        }
    }

    #[inline(never)]
    fn address(&mut self, address: Address) {
        let function = self.function;
        if address.flags != 0 {
            self.target_flags(address.flags);
        }
        match address.base() {
            AddressBase::Global(name)
            | AddressBase::External(name)
            | AddressBase::IrBlock(name)
            | AddressBase::Symbol(name) => self.out.text(function.payload_text(name)),
            AddressBase::Constant(number) => self.out.text("%const.").unsigned(number),
            AddressBase::JumpTable(table) => self.out.text("%jump-table.").unsigned(table.as_u32()),
            AddressBase::Block(block) => self.out.text("%bb.").unsigned(function.block(block).number),
        };
        if address.offset != 0 {
            self.out
                .text(if address.offset < 0 { " - " } else { " + " })
                .unsigned(address.offset.unsigned_abs());
        }
    }

    fn target_flags(&mut self, flags: u16) {
        let function = self.function;
        let direct = flags & function.tables().raw.direct_flag_mask;
        let direct = function.direct_flag_names().find(|&(_, value)| value == direct && direct != 0);
        let (mut unnamed, mut separator) = (flags, "target-flags(");
        for (name, value) in direct.into_iter().chain(function.bit_flag_names()) {
            if unnamed & value == value {
                self.out.text(std::mem::replace(&mut separator, ", ")).text(name);
                unnamed &= !value;
            }
        }
        if unnamed != 0 {
            self.out.text(separator).text("<unknown>");
        }
        self.out.text(") ");
    }

    #[inline(never)]
    fn mask(&mut self, mask: RegMask) {
        let tables = self.function.tables();
        if mask.index() < tables.raw.masks.len() {
            self.out.name(&tables.raw.mask_names, mask.index());
            return;
        }
        self.out.text("CustomRegMask(");
        let preserved = bit_set::members(self.function.mask_words(mask).iter().copied());
        for (index, reg) in preserved.take_while(|&reg| reg < tables.register_count()).enumerate() {
            self.out.text(if index == 0 { "" } else { "," });
            self.register_name(Reg::physical(reg as u16));
        }
        self.out.text(")");
    }
}
