//! Bytes, cycles and ranges.

use std::ops::RangeInclusive;

use mi_core::ir::{AddressBase, Function, Inst, Operand};

use super::Asm;
use crate::op;

/// The distances in bytes that a conditional branch reaches, from the instruction after it.
pub const BRANCH_RANGE: RangeInclusive<i64> = -128..=126;
/// The same for `rjmp` and `rcall`.
pub const JUMP_RANGE: RangeInclusive<i64> = -4096..=4094;

/// Stands for a size that only the assembler knows. No relative jump crosses it.
const UNBOUNDED: u16 = 1 << 13;

/// The mnemonics of the instruction set manual. Any other word may be a macro.
const MNEMONICS: &str = "adc add adiw and andi asr bclr bld brbc brbs brcc brcs break breq brge brhc brhs brid \
    brie brlo brlt brmi brne brpl brsh brtc brts brvc brvs bset bst call cbi cbr clc clh cli cln clr cls clt clv \
    clz com cp cpc cpi cpse dec des eicall eijmp elpm eor fmul fmuls fmulsu icall ijmp in inc jmp lac las lat ld \
    ldd ldi lds lpm lsl lsr mov movw mul muls mulsu neg nop or ori out pop push rcall ret reti rjmp rol ror sbc \
    sbci sbi sbic sbis sbiw sbr sbrc sbrs sec seh sei sen ser ses set sev sez sleep spm st std sts sub subi swap \
    tst wdr xch";

impl Asm {
    /// Its cycles on the classic core, if it does not transfer control.
    pub fn cycles(self) -> i32 {
        use Asm::*;
        match self {
            Removed => 0,
            Lpm(..) | Elpm(..) | LpmIncrement(..) | ElpmIncrement(..) | LpmR0 | ElpmR0 => 3,
            Ld(..) | St(..) | Push(_) | Pop(_) | Sbi(..) | Cbi(..) | Adiw(..) => 2,
            Mul(..) | Muls(..) | Mulsu(..) | Fmul(..) | Fmuls(..) | Fmulsu(..) => 2,
            _ => 1,
        }
    }
}

/// An upper bound on the bytes of `inst`.
#[inline]
pub fn most_bytes(function: &Function, inst: Inst) -> u16 {
    match function.opcode(inst) {
        // LLVM numbers the pseudos first.
        opcode if opcode >= op::ADCRdRr => function.desc(inst).size() as u16,
        op::INLINEASM | op::INLINEASM_BR => match function.operands(inst).first() {
            Some(Operand::Address(text)) if let AddressBase::External(text) = text.base() => {
                assembly_bytes(function.payload_text(text))
            }
            _ => UNBOUNDED,
        },
        opcode if opcode.is_shared() && opcode != op::COPY => 0,
        _ => UNBOUNDED,
    }
}

/// Four bytes for each instruction of `text`, which is spelt as in MIR. Directives and macros emit any amount.
#[cold]
fn assembly_bytes(text: &str) -> u16 {
    let text = text.trim_start_matches('&').trim_matches('"').replace("\\09", " ").replace("\\0D", " ");
    let bytes = |statement: &str| {
        // Labels end in a colon. That of `${:uid}` is followed by more of the same label.
        let mut words = statement.split_whitespace().filter_map(|word| word.rsplit(':').next());
        match words.find(|word| !word.is_empty()) {
            None => 0,
            Some(word) if MNEMONICS.split(' ').any(|known| known.eq_ignore_ascii_case(word)) => 4,
            Some(_) => UNBOUNDED,
        }
    };
    let code = text.split("\\0A").filter_map(|line| line.split(';').next());
    code.flat_map(|line| line.split("$$")).map(bytes).fold(0, u16::saturating_add).min(UNBOUNDED)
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
    #[case(r#"&"\09.rept 200\0Anop\0A.endr""#, UNBOUNDED)]
    #[case(r#"&"1:.skip 300""#, UNBOUNDED)]
    #[case(r#"&"delay 100""#, UNBOUNDED)]
    #[case(r#"&"nop $$ 2: nops""#, UNBOUNDED)]
    fn bounds_inline_assembly(#[case] text: &str, #[case] bytes: u16) {
        assert_eq!(assembly_bytes(text), bytes);
    }
}
