use mi_core::desc::{Opcode, Reg};
use mi_core::ir::{Function, Inst, Operand, Position, RegOperand};
use mi_core::semantics::Bits;
use mi_core::target::{Subtarget, Target};
use rstest::rstest;

use super::*;
use crate::isa::flag::*;
use crate::isa::{Asm, Constant, Location, Regs};
use crate::reg::*;
use crate::semantics::Effects;

fn single(opcode: Opcode, operands: &[Operand]) -> (Function, Inst) {
    let mut function = Function::new("f", Subtarget::new(&Avr, "avr", "atmega2560", "").unwrap());
    let block = function.append_block();
    let inst = function.insert_inst(Position::End(block), opcode, operands);
    (function, inst)
}

fn binary(opcode: Opcode, target: Reg, source: impl Into<Operand>) -> (Function, Inst) {
    single(opcode, &[RegOperand::def(target).into(), RegOperand::read(target).into(), source.into()])
}

fn places(regs: &[Reg], flags: &[u32]) -> Regs {
    let all = regs.iter().map(|&reg| Regs::of(reg)).chain(flags.iter().map(|&flag| Regs::flag(flag)));
    all.fold(Regs::default(), |all, more| all | more)
}

#[rstest]
#[case(op::ADCRdRr, R22, places(&[R24, R22], &[C]), places(&[R24], &[C, Z, N, V, S, H]))]
#[case(op::SBCRdRr, R24, places(&[], &[C, Z]), places(&[R24], &[C, Z, N, V, S, H]))]
#[case(op::EORRdRr, R24, places(&[], &[]), places(&[R24], &[Z, N, V, S]))]
#[case(op::ANDRdRr, R22, places(&[R24, R22], &[]), places(&[R24], &[Z, N, V, S]))]
fn definitions_tell_the_effects(
    #[case] opcode: Opcode,
    #[case] source: Reg,
    #[case] reads: Regs,
    #[case] writes: Regs,
) {
    let (function, inst) = binary(opcode, R24, RegOperand::read(source));
    let mut effects = Effects::default();
    execute(&mut effects, &function, inst).unwrap();
    assert_eq!((effects.reads, effects.writes), (reads, writes));
}

#[test]
fn a_pair_has_the_places_of_its_bytes() {
    let tables = Avr.tables();
    for pair in tables.registers().filter(|&reg| tables.sub_registers(reg).count() == 2) {
        assert_eq!(Regs::of(pair), places(&tables.sub_registers(pair).collect::<Vec<_>>(), &[]), "{pair:?}");
    }
}

#[rstest]
#[case(Asm::Mov(3, 24))]
#[case(Asm::Movw(24, 30))]
#[case(Asm::Ld(24, Location::Displaced(26, 0)))]
#[case(Asm::Ld(30, Location::Displaced(30, 7)))]
fn moves_of_known_bits_agree_with_their_definitions(#[case] asm: Asm) {
    let (function, mut quick) = (single(op::NOP, &[]).0, KnownBits::default());
    for number in 0..32 {
        quick.set(register(number), Bits::partial(8, u128::from(number) << 3, u128::from(number) % 7));
    }
    quick.set_flag(C, Bits::new(1, 1));
    let (before, mut defined, encoding) = (quick, quick, asm.encode(Device(function.subtarget())));
    quick.step_over(&function, asm);
    defined.step_over_encoded(&function, encoding.opcode, encoding.operands());
    assert_eq!(quick, defined);
    assert_ne!(quick, before);
}

#[test]
fn known_bits_pass_through_a_mask_and_a_shift() {
    let mut known = KnownBits::default();
    for asm in [Asm::Andi(24, Constant::Number(0x0f)), Asm::Add(24, 24)] {
        known.step_over(&single(op::NOP, &[]).0, asm);
    }
    assert_eq!(known.get(R24), Bits::partial(8, 0, 0x1e));
    assert_eq!((known.flag(C).value(), known.flag(Z).value()), (Some(0), None));
}

#[test]
fn a_word_borrows_across_its_bytes() {
    let mut known = KnownBits::default();
    known.set(R24R23, Bits::new(16, 0x8000));
    let (function, inst) = binary(op::SUBIWRdK, R24R23, 1);
    execute(&mut known::Stepper::new(&mut known), &function, inst).unwrap();
    assert_eq!((known.get(R24).value(), known.get(R23).value()), (Some(0x7f), Some(0xff)));
    assert_eq!(
        [C, Z, N, V, S, H].map(|flag| known.flag(flag).value()),
        [Some(0), Some(0), Some(0), Some(1), Some(1), None]
    );
}

#[test]
fn only_frame_markers_and_indirect_jumps_lack_a_definition() {
    let tables = Avr.tables();
    let mut missing = Vec::new();
    for opcode in tables.opcodes().filter(|opcode| !opcode.is_shared()) {
        let (mut function, _) = single(op::NOP, &[]);
        let block = function.entry().unwrap();
        let callee = mi_core::ir::AddressBase::Global(function.intern("g", 0));
        let is_defined =
            [Operand::Imm(1), block.into(), mi_core::ir::Address::new(callee).into()].iter().any(|&last| {
                let desc = tables.desc(opcode);
                let count = desc.operands().len();
                let operands = desc.operands().enumerate().map(|(index, operand)| match operand.class() {
                    Some(class) => RegOperand::read(tables.members(class).next().unwrap()).into(),
                    None if index + 1 == count => last,
                    None => Operand::Imm(1),
                });
                let inst = function.insert_inst(Position::End(block), opcode, &operands.collect::<Vec<_>>());
                execute(&mut Effects::default(), &function, inst).is_some()
            });
        if !is_defined {
            missing.push(tables.opcode_name(opcode));
        }
    }
    assert_eq!(missing, ["ADJCALLSTACKDOWN", "ADJCALLSTACKUP", "EIJMP", "IJMP"]);
}
