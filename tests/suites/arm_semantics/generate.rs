//! Random instructions as MIR text, and random states to start them in.

use mi_core::desc::OperandDesc;
use mi_core::target::Target;
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use target_arm::{Arm, class};

use crate::forms::Form;

/// Words at the edges of integers, shift counts, and floats of both sizes.
const EDGES: [u32; 22] = [
    0,
    1,
    2,
    3,
    7,
    15,
    31,
    32,
    33,
    0x100,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_ffff,
    0x8000_0001,
    0x7f80_0000,
    0xff80_0000,
    0x7c00_fc00,
    0x7e00_8000,
    0x7f80_7c01,
    0x7fc0_0000,
    0x3f80_0000,
    0x7f80_7f80,
];

pub struct Random(TestRng);

impl Random {
    pub fn new(seed: u8) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]))
    }

    pub fn below(&mut self, limit: u32) -> u32 {
        self.0.next_u32() % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    pub fn word(&mut self) -> u32 {
        match self.below(5) {
            0 | 1 => self.pick(&EDGES),
            2 => (self.below(2000) as f32 / 7.0 - 50.0).to_bits(),
            _ => self.0.next_u32(),
        }
    }

    fn register(&mut self, operand: OperandDesc) -> String {
        match operand.class().unwrap() {
            class::VCCR => "$vpr".into(),
            class::MQPR => format!("$q{}", self.below(4)),
            class::DPR => format!("$d{}", self.below(8)),
            class::HPR | class::SPR => format!("$s{}", self.below(16)),
            class::tGPREven => format!("$r{}", 2 * self.below(4)),
            class::tGPROdd => format!("$r{}", 2 * self.below(4) + 1),
            _ => format!("$r{}", self.below(8)),
        }
    }

    fn input(&mut self, kind: &str, operand: OperandDesc) -> String {
        let byte = self.below(256);
        let number = match (kind, kind.split_once("..")) {
            ("r", _) => return self.register(operand),
            // A list of registers: `=$r` to load core ones, `$d` to store doubles.
            _ if let Some(start) = kind.strip_prefix("list:") => {
                let (first, count) = (self.below(4), 2 + self.below(2));
                let names =
                    (first..first + count).map(|number| format!("{}{number}", start.replace('=', "def ")));
                return names.collect::<Vec<_>>().join(", ");
            }
            ("word", _) => self.word(),
            ("rotated", _) => byte.rotate_right(2 * self.below(16)),
            ("modified", _) if self.below(2) == 0 => byte << self.below(25),
            ("modified", _) => byte * self.pick(&[1, 0x0001_0001, 0x0100_0100, 0x0101_0101]),
            ("hole", _) => !((u32::MAX >> self.below(32)) << self.below(32)),
            // asr, lsl, lsr and ror by a number, and rrx.
            ("shift", _) => match 1 + self.below(5) {
                5 => 5,
                kind @ (1 | 3) => kind | (1 + self.below(32)) << 3,
                kind => kind | (1 + self.below(31)) << 3,
            },
            (_, Some((low, high))) => {
                let [low, high] = [low, high].map(|bound| bound.parse::<i32>().unwrap());
                self.below(low.abs_diff(high) + 1).wrapping_add_signed(low)
            }
            _ => return self.pick(&kind.split('|').collect::<Vec<_>>()).into(),
        };
        number.cast_signed().to_string()
    }

    /// One instruction. It reads the flags even if it has no use for them, so that llc keeps them all.
    pub fn instruction(&mut self, (name, inputs): &(String, &str)) -> String {
        let tables = Arm.tables();
        let desc = tables.desc(tables.find_opcode(name).unwrap_or_else(|| panic!("no opcode {name}")));
        let is_thumb1 = name.starts_with('t') && !name.starts_with("t2");
        let is_select = name.contains("CC") || name.ends_with("cc");
        // Arithmetic on halves cannot have a condition.
        let is_half =
            name.starts_with(['V', 'F']) && desc.operands().any(|it| it.class() == Some(class::HPR));
        let may_skip = !is_thumb1 && !is_half && !name.starts_with("VCMP");
        let condition = if is_select || may_skip && self.below(3) == 0 { self.below(14) } else { 14 };
        // LLVM takes an instruction that reads the carry to change the flags.
        let must_set_flags = is_thumb1 || desc.implicit_defs().len() > 0;
        let is_masked = name != "MVE_VPSEL" && self.below(2) == 0;

        let (mut kinds, mut operands) = (inputs.split(' '), Vec::<String>::new());
        for (index, operand) in desc.operands().enumerate() {
            let is_result = index < desc.def_count();
            let is_vector_predicate = operand.llvm_type() > 12;
            let text = match operand.class() {
                _ if operand.is_optional_def() && is_result => "$cpsr".into(),
                _ if operand.is_optional_def() => {
                    if must_set_flags || self.below(2) == 0 { "def $cpsr" } else { "$noreg" }.into()
                }
                None if operand.is_predicate() => condition.to_string(),
                _ if operand.is_predicate() => if condition == 14 { "$noreg" } else { "$cpsr" }.into(),
                None if is_vector_predicate => u8::from(is_masked).to_string(),
                Some(class::VCCR) if is_vector_predicate && (is_masked || name == "MVE_VPSEL") => {
                    "$vpr".into()
                }
                Some(class::MQPR) if is_vector_predicate => operands[0].clone(),
                _ if is_vector_predicate => "$noreg".into(),
                _ if is_result => self.register(operand),
                _ => self.input(kinds.next().unwrap(), operand),
            };
            if let Some(result) = operand.tied_to() {
                operands[result] = text.clone();
            }
            operands.push(text);
        }
        let (results, rest) = operands.split_at(desc.def_count());
        let is_early = desc.operand(0).is_some_and(|result| result.is_early_clobber())
            || name == "MVE_ASRLr"
            || name == "MVE_LSLLr";
        let clashes = is_early
            && name.starts_with("MVE")
            && results.iter().any(|result| {
                rest[results.len().min(2) / 2 * 2..]
                    .iter()
                    .take(inputs.split(' ').count() - results.len() / 2 * 2)
                    .any(|input| input == result)
            });
        if clashes || matches!(results, [first, second, ..] if first == second) {
            return self.instruction(&(name.clone(), inputs));
        }
        let defs = desc.implicit_defs().map(|reg| format!("implicit-def ${}", tables.register_name(reg)));
        let kept = results.iter().map(|result| format!("implicit {result}"));
        let rest: Vec<String> = rest
            .iter()
            .cloned()
            .chain(defs)
            .chain(
                desc.implicit_uses()
                    .map(|reg| format!("implicit ${}", tables.register_name(reg)))
                    .filter(|it| it.contains("fpscr")),
            )
            .chain(["implicit $cpsr".into()])
            .chain(kept)
            .collect();
        // Thumb-1 reaches memory through low registers only.
        let setup = if inputs.contains("$r7") {
            "$r7 = tMOVr $r8, 14, $noreg\n$r6 = tMOVr $r9, 14, $noreg\n"
        } else {
            ""
        };
        let status = if name.starts_with("VCMP") {
            "\nFMSTAT 14, $noreg, implicit-def $cpsr, implicit $fpscr_nzcv"
        } else {
            ""
        };
        format!(
            "{setup}{}{} {name} {}{status}",
            results.join(", "),
            if results.is_empty() { "" } else { " =" },
            rest.join(", ")
        )
    }
}

/// Each opcode of `forms`, with the kinds of its inputs.
pub fn opcodes(forms: &[Form]) -> Vec<(String, &'static str)> {
    let each = |&(pattern, words, inputs): &Form| {
        words.split(' ').map(move |word| (pattern.replace('*', word), inputs))
    };
    forms.iter().flat_map(each).collect()
}
