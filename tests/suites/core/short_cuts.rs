//! The reader's short cuts for llc's spelling change neither what it accepts nor what it reads.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::{reader, seeded};

const HEADER: &str = "name: f\nhasWinCFI: false\nhasEHFunclets: false\n";
const REGISTERS: &str = "registers:\n  - { id: 0, class: gpr32 }\n  - { id: 1, class: gpr64 }\n";
/// Keeps the lines away from the end of the text, where there are no short cuts.
const TAIL: &str = "    HINT 0\n    HINT 0\n    HINT 0\n    HINT 0\n    HINT 0\n    HINT 0\n";

/// Instructions that are right, and the same with one piece changed.
fn line() -> impl Strategy<Value = String> {
    let right = [
        "$w0| = ADDSWrr |$w1|, |killed $w2|, |implicit-def dead $nzcv",
        "$w0| = nsw ADDWri |$w1|, |4095|, |0",
        "$w0| = CSELWr |$w1|, |undef $w2|, |1|, |implicit $nzcv",
        "$w0| = LDURWi |$x1|, |-8| :: (load (s32) from @g)",
        "$w0| = COPY |$w1",
        "Bcc |0|, |%bb.0|, |implicit killed $nzcv",
    ];
    let pieces = [
        "%0",
        "%0:gpr32",
        "%0:gpr64",
        "killed %1.sub_32",
        "$noreg",
        "$nzcv",
        "7",
        "1234567890",
        "%bb.0",
        "@g",
        "def $w3",
        "dead $w3",
        "implicit $nzcv",
        "implicit-def $nzcv",
        "implicit-def $fpcr",
        "implicit $fpcr",
        "csr_aarch64_aapcs",
        "",
    ];
    (select(right.to_vec()), 0..20_usize, select(pieces.to_vec())).prop_map(|(right, changed, piece)| {
        right
            .split('|')
            .enumerate()
            .map(|(index, own)| if index == 2 * changed { piece } else { own })
            .collect()
    })
}

/// The lines of the body as they are printed, or the error without its place.
fn read(registers: &str, lines: &[String]) -> Result<Vec<String>, String> {
    let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    let text = format!("{HEADER}{registers}body: |\n  bb.0:\n{body}{TAIL}");
    let module = reader().triple("aarch64").read(&text).map_err(|error| error.message().to_owned())?;
    let function = &module.functions[0];
    // A register without a definition shows its class, so that depends on the other lines.
    let printed = |inst| function.display_inst(inst).to_string().replace(":gpr32", "").replace(":gpr64", "");
    Ok(function.all_insts().take(lines.len()).map(printed).collect())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn lines_read_together_as_each_does_alone_with_other_spaces(lines in vec(line(), 1..8), is_ssa: bool) {
        // Without virtual registers, a long body copies the lines that repeat.
        let (registers, times) = if is_ssa { (REGISTERS, 1) } else { ("", 200) };
        let lines: Vec<String> = lines.into_iter().filter(|line| is_ssa || !line.contains("%0") && !line.contains("%1")).collect();
        let alone = |line: &String| read(registers, &[line.replace(' ', " \t").replace("\t(s32) \tfrom \t", "(s32) from ")]);
        let wanted = lines.iter().map(alone).collect::<Result<Vec<_>, _>>().map(|lines| vec![lines.concat(); times].concat());
        prop_assert_eq!(read(registers, &vec![lines; times].concat()), wanted);
    }
}
