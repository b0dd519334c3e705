//! Renders a target's `mi_core::desc::Tables`. The row types are in `mi_core::desc::raw`.

use super::dump::{Dump, Opcode, Operand, OperandFlag};
use super::source::{Pool, array, names};

/// The shared lists that rows point into.
#[derive(Default)]
struct Pools {
    numbers: Pool<u16>,
    words: Pool<u32>,
    operands: Pool<String>,
}

impl Pools {
    fn opcode(&mut self, opcode: &Opcode) -> String {
        let Opcode { flags, target_flags, defs, size, .. } = opcode;
        let operands = self.operands.add(&opcode.operands.iter().map(operand).collect::<Vec<_>>());
        let (implicit_defs, implicit_uses) =
            (self.numbers.add(&opcode.implicit_defs), self.numbers.add(&opcode.implicit_uses));
        let predicate =
            opcode.operands.iter().position(|operand| operand.predicate).map_or(-1, |index| index as i8);
        let constraints = mi_core::desc::raw::constraints(
            opcode.operands.iter().map(|operand| (operand.early_clobber, operand.tied_to.try_into().ok())),
        );
        format!(
            "O({flags:#x},{target_flags:#x},{operands},{implicit_defs},{implicit_uses},{defs},{size},\
             {predicate},{constraints})"
        )
    }

    fn bit_set(&mut self, members: &[u16]) -> usize {
        let mut words: Vec<u32> = vec![0; members.iter().max().map_or(0, |&last| usize::from(last) / 32 + 1)];
        for &member in members {
            words[usize::from(member) / 32] |= 1 << (member % 32);
        }
        self.words.add(&words)
    }
}

fn bits(flags: [bool; 3]) -> u8 {
    flags.iter().rev().fold(0, |bits, &flag| bits << 1 | u8::from(flag))
}

fn operand(operand: &Operand) -> String {
    let flags = bits([operand.predicate, operand.optional_def, operand.early_clobber]);
    format!("P({},{},{flags},{})", operand.class, operand.kind, operand.tied_to)
}

fn operand_flags(flags: &[OperandFlag]) -> String {
    let (names, values) =
        (names(flags.iter().map(|flag| &flag.name)), array(flags.iter().map(|flag| flag.value)));
    format!("({names}, {values})")
}

/// The whole file.
pub fn render(dump: &Dump) -> String {
    let mut pools = Pools::default();
    let opcodes = array(dump.opcodes.iter().map(|opcode| pools.opcode(opcode)));
    let registers = array(dump.registers.iter().map(|row| {
        let [units, subs, indices, supers] =
            [&row.units, &row.subs, &row.sub_indices, &row.supers].map(|list| pools.numbers.add(list));
        let flags = bits([row.reserved, row.allocatable, row.constant]);
        format!("R({units},{subs},{indices},{supers},{},{flags})", row.encoding)
    }));
    let classes = array(dump.classes.iter().map(|row| {
        let members = pools.numbers.add(&row.members);
        let (member_set, subclasses) = (pools.bit_set(&row.members), pools.bit_set(&row.subclasses));
        format!("C({:#x},{members},{member_set},{subclasses},{},{})", row.lanes, row.bits, row.allocatable)
    }));
    let sub_registers = array(dump.sub_registers.iter().map(|row| {
        format!("S({:#x},{},{},{})", row.lanes, pools.numbers.add(&row.composed), row.offset, row.bits)
    }));
    let masks = array(dump.masks.iter().map(|mask| pools.words.add(&mask.words)));
    let features = array(dump.features.iter().map(|feature| pools.bit_set(&feature.implies)));
    let cpus = array(
        dump.cpus
            .iter()
            .map(|cpu| format!("({},{})", pools.bit_set(&cpu.implies), pools.bit_set(&cpu.tuning))),
    );
    let fields: [(&str, String); 23] = [
        ("opcode_names", names(dump.opcodes.iter().map(|row| &row.name))),
        ("opcodes", opcodes),
        ("operands", array(&pools.operands.items)),
        ("register_names", names(dump.registers.iter().map(|row| row.name.to_lowercase()))),
        ("registers", registers),
        ("units", dump.units.to_string()),
        ("class_names", names(dump.classes.iter().map(|row| row.name.to_lowercase()))),
        ("class_source_names", names(dump.classes.iter().map(|row| &row.name))),
        ("classes", classes),
        ("sub_register_names", names(dump.sub_registers.iter().map(|row| &row.name))),
        ("sub_registers", sub_registers),
        ("mask_names", names(dump.masks.iter().map(|row| row.name.to_lowercase()))),
        ("masks", masks),
        ("bank_names", names(dump.banks.iter().map(|name| name.to_lowercase()))),
        ("feature_names", names(dump.features.iter().map(|row| &row.name))),
        ("features", features),
        ("cpu_names", names(dump.cpus.iter().map(|row| &row.name))),
        ("cpus", cpus),
        ("direct_flag_mask", dump.direct_flag_mask.to_string()),
        ("direct_flags", operand_flags(&dump.direct_flags)),
        ("bitmask_flags", operand_flags(&dump.bitmask_flags)),
        ("numbers", array(&pools.numbers.items)),
        ("words", array(&pools.words.items)),
    ];
    let fields: String = fields.iter().map(|(name, value)| format!("{name}: {value},\n")).collect();
    format!(
        "use mi_core::desc::Tables;\n\
         use mi_core::desc::raw::{{ClassRow as C, Names, OpcodeRow as O, OperandRow as P, RawTables, \
         RegisterRow as R, SubRegRow as S}};\n\n\
         pub(crate) static TABLES: Tables = Tables::new(RawTables {{\n{fields}}});\n"
    )
}
