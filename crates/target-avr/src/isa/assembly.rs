//! What the text of an assembly statement tells: its size, and the registers that it may change.

use std::sync::LazyLock;

use hashbrown::HashMap;
use mi_core::ir::{AddressBase, Function, Inst, Operand};
use smallvec::SmallVec;

use super::regs::{Byte, Regs, X, Y, Z, byte, pair};

/// Stands for a size that only the assembler knows. No relative jump crosses it.
pub const UNBOUNDED: u16 = 1 << 13;

/// The mnemonics of the instruction set manual whose first operand is a result.
const WRITERS: &str = "adc add adiw and andi asr bld cbr clr com dec elpm eor in inc ld ldd ldi lds lpm lsl lsr \
    mov movw neg or ori pop rol ror sbc sbci sbiw sbr ser sub subi swap";
/// Those whose second operand is.
const EXCHANGES: &str = "lac las lat xch";
/// Those that run code which is not in the text, or that change sixteen registers.
const OPAQUE: &str = "call des eicall icall rcall";
/// The start of the assembly that jumps to the entry in Z of a row of `rjmp`s, which follows it.
pub const JUMP_TABLE: &str = "subi r30, pm_lo8(-(1f))\n\tsbci r31, pm_hi8(-(1f))\n\tijmp\n1:";

/// Those that do not come back.
const EXITS: &str = "eijmp ijmp jmp ret reti";
/// The rest. Any other word may be a macro.
const READERS: &str = "bclr brbc brbs brcc brcs break breq brge brhc brhs brid brie brlo brlt brmi brne brpl brsh \
    brtc brts brvc brvs bset bst cbi clc clh cli cln cls clt clv clz cp cpc cpi cpse fmul fmuls fmulsu mul muls \
    mulsu nop out push rjmp sbi sbic sbis sbrc sbrs sec seh sei sen ses set sev sez sleep spm st std sts tst wdr";
/// The directives that emit no instruction of their own.
const STRUCTURE: &str = ".else .elseif .endif .endr .equ .error .if .ifc .ifdef .ifnc .ifndef .rept .set";

/// What the first word of a statement does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Writer,
    Exchange,
    Opaque,
    Exit,
    Reader,
    Structure,
    /// A macro, or a directive that may emit code.
    Unknown,
}

impl Kind {
    fn of(word: &str) -> Self {
        static KINDS: LazyLock<HashMap<&str, Kind>> = LazyLock::new(|| {
            let lists = [
                (WRITERS, Kind::Writer),
                (EXCHANGES, Kind::Exchange),
                (OPAQUE, Kind::Opaque),
                (EXITS, Kind::Exit),
                (READERS, Kind::Reader),
                (STRUCTURE, Kind::Structure),
            ];
            let words = lists.map(|(list, kind)| list.split(' ').map(move |word| (word, kind)));
            words.into_iter().flatten().collect()
        });
        let kind = KINDS.get(word).or_else(|| KINDS.get(word.to_ascii_lowercase().as_str()));
        kind.copied().unwrap_or(Self::Unknown)
    }
}

fn is_among(list: &[&str], word: &str) -> bool {
    list.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// The text of an assembly statement, with LLVM's `$0` and `${0:A}` for its operands.
pub struct Template(String);

/// What a statement may overwrite, whatever its constraints say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overwritten {
    /// One bit for each operand, by its number in the text.
    operands: u64,
    /// The registers that the text names.
    pub registers: Regs,
}

impl Overwritten {
    const ANYTHING: Self = Self { operands: u64::MAX, registers: Regs::BYTES };

    /// Whether the operand with this number is among it.
    pub fn has_operand(self, number: usize) -> bool {
        self.operands >> number.min(63) & 1 != 0
    }

    /// Adds the register that `operand` spells, or the pair that starts there.
    fn add(&mut self, operand: &str, is_pair: bool) {
        let mention = operand.split_once('$').map(|(_, rest)| rest.trim_start_matches('{'));
        let digits = mention.and_then(|rest| rest.split(|letter: char| !letter.is_ascii_digit()).next());
        if let Some(number) = digits.and_then(|digits| digits.parse::<u32>().ok()) {
            self.operands |= 1 << number.min(63);
        } else if let Some(number) = register_named(operand) {
            self.registers |= if is_pair { pair(number & !1) } else { byte(number) };
        } else if !["__tmp_reg__", "__zero_reg__"].contains(&operand) {
            *self = Self::ANYTHING;
        }
    }
}

fn register_named(name: &str) -> Option<Byte> {
    Some(match name.to_ascii_lowercase().as_str() {
        "x" | "xl" => X,
        "xh" => X + 1,
        "y" | "yl" => Y,
        "yh" => Y + 1,
        "z" | "zl" => Z,
        "zh" => Z + 1,
        name => name.strip_prefix('r')?.parse().ok().filter(|&number| number < 32)?,
    })
}

impl Template {
    /// The text of `inst`, if it is an assembly statement.
    pub fn of(function: &Function, inst: Inst) -> Option<Self> {
        let Operand::Address(address) = function.operands(inst).first()? else { return None };
        let AddressBase::External(text) = address.base() else { return None };
        function.is_inline_asm(inst).then(|| Self::from_mir(function.payload_text(text)))
    }

    fn from_mir(spelling: &str) -> Self {
        let text = spelling.trim_start_matches('&').trim_matches('"');
        let (mut plain, mut pieces) = (String::with_capacity(text.len()), text.split('\\'));
        plain.extend(pieces.next());
        for piece in pieces {
            plain.extend(match piece.split_at_checked(2) {
                Some(("09" | "0D", rest)) => [" ", rest],
                Some(("0A", rest)) => ["\n", rest],
                _ => ["\\", piece],
            });
        }
        Self(if plain.contains("${:uid}") { plain.replace("${:uid}", "0") } else { plain })
    }

    /// Each instruction, directive or macro, as its first word and its operands.
    fn statements(&self) -> impl Iterator<Item = (&str, &str)> {
        let lines = self.0.lines().filter_map(|line| line.split(';').next());
        lines.flat_map(|line| line.split("$$")).filter_map(|statement| {
            let mut rest = statement.trim();
            while let Some((label, after)) = rest.split_once(':')
                && !label.trim_end().contains([' ', '{'])
            {
                rest = after.trim_start();
            }
            (!rest.is_empty()).then(|| rest.split_once(' ').unwrap_or((rest, "")))
        })
    }

    /// An upper bound on its size: four bytes for each instruction. Directives and macros emit any amount.
    pub fn most_bytes(&self) -> u16 {
        let is_instruction = |word: &str| !matches!(Kind::of(word), Kind::Structure | Kind::Unknown);
        let bytes = if self.is_jump_table() { 2 } else { 4 };
        let sizes = self.statements().map(|(word, _)| if is_instruction(word) { bytes } else { UNBOUNDED });
        sizes.fold(0, u16::saturating_add).min(UNBOUNDED)
    }

    /// Whether it is one `ldi`, like those for labels, which may stand between `cp` and `cpc`.
    pub fn only_loads_constant(&self) -> bool {
        self.0.starts_with("ldi $0, ") && self.statements().count() == 1
    }

    /// Whether it is the plug-in's jump into a row of `rjmp`s, which stays in its function and writes only Z.
    fn is_jump_table(&self) -> bool {
        self.0.starts_with(JUMP_TABLE)
    }

    /// Whether it may return from its function, which then has no `ret` that LLVM knows of.
    pub fn may_return(&self) -> bool {
        !self.is_jump_table() && self.statements().any(|(word, _)| Kind::of(word) == Kind::Exit)
    }

    /// Whether it may change a register that is none of its operands.
    pub fn may_change_others(&self) -> bool {
        let overwritten = self.overwritten();
        let transfers = |word: &str| matches!(Kind::of(word), Kind::Opaque | Kind::Exit);
        !self.is_jump_table()
            && (!(overwritten.registers - pair(0)).is_empty()
                || self.statements().any(|(word, _)| transfers(word)))
    }

    /// What its instructions may write.
    pub fn overwritten(&self) -> Overwritten {
        let mut overwritten = Overwritten::default();
        for (word, operands) in self.statements() {
            let operands: SmallVec<[&str; 2]> =
                operands.split(',').map(str::trim).filter(|text| !text.is_empty()).collect();
            // The statements that call libgcc's routines, or ours, list exactly what those change.
            let calls_routine = operands.first().is_some_and(|callee| callee.starts_with("__"));
            match Kind::of(word) {
                Kind::Writer => {
                    if let Some(result) = operands.first() {
                        overwritten.add(result, is_among(&["adiw", "movw", "sbiw"], word));
                    }
                }
                Kind::Exchange => overwritten.add(operands.last().unwrap_or(&""), false),
                Kind::Opaque if calls_routine => {}
                Kind::Opaque | Kind::Unknown => return Overwritten::ANYTHING,
                Kind::Reader | Kind::Exit | Kind::Structure => {}
            }
            if is_among(&["elpm", "ld", "lpm", "spm", "st"], word) {
                for operand in operands {
                    if let Some(pointer) = operand.strip_prefix('-').or(operand.strip_suffix('+')) {
                        overwritten.add(pointer.trim(), true);
                    }
                }
            }
        }
        overwritten
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"&"""#, 0)]
    #[case("&nop", 4)]
    #[case(r#"&"1: sbiw $0, 1\0A\09BRNE 1b\0A\09""#, 8)]
    #[case(r#"&"nop $$ nop $$ nop""#, 12)]
    #[case(r#"&".Lloop${:uid}:\0Arjmp .-2""#, 4)]
    #[case(r#"&"1:nop ; wait\0D\0A; done""#, 4)]
    #[case(r#"&"mov ${0:A},${1:B}""#, 4)]
    #[case(r#"&"\09.rept 200\0Anop\0A.endr""#, UNBOUNDED)]
    #[case(r#"&"1:.skip 300""#, UNBOUNDED)]
    #[case(r#"&"delay 100""#, UNBOUNDED)]
    #[case(r#"&"nop $$ 2: nops""#, UNBOUNDED)]
    fn bounds_inline_assembly(#[case] text: &str, #[case] bytes: u16) {
        assert_eq!(Template::from_mir(text).most_bytes(), bytes);
    }

    #[rstest]
    #[case("1: sbiw $0, 1\\0A brne 1b", 0b1, Regs::NONE)]
    #[case("out $0, $1 $$ cp $2, $1 $$ sts $3+1, $2", 0, Regs::NONE)]
    #[case("ld ${0:A}, ${2:a}+\\0A ST -${1:a}, $3", 0b111, Regs::NONE)]
    #[case("ldd __tmp_reg__, ${1:a}+1 $$ lpm $0, Z", 0b1, Regs::NONE)]
    #[case("lpm $$ lpm r0, Z+ $$ movw r24, $1", 0, byte(0) | pair(Z) | pair(24))]
    #[case("xch Z, $2", 0b100, Regs::NONE)]
    #[case(".rept 3 $$ dec XH $$ .endr $$ call __mulsi3", 0, byte(X + 1))]
    #[case("call permute", u64::MAX, Regs::BYTES)]
    #[case("rotate $0", u64::MAX, Regs::BYTES)]
    #[case("inc counter", u64::MAX, Regs::BYTES)]
    fn finds_what_is_overwritten(#[case] text: &str, #[case] operands: u64, #[case] registers: Regs) {
        assert_eq!(Template::from_mir(text).overwritten(), Overwritten { operands, registers });
    }
}
