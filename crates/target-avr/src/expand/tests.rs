use mi_core::desc::{Opcode, Traits};
use mi_core::ir::{Cursor, Function, Operand, Position, RegFlags, RegOperand};
use mi_core::target::Subtarget;
use mi_core::text::Reader;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use crate::tables::TABLES;
use crate::{Avr, EXPAND_PSEUDO, class, op, reg};

fn function(cpu: &str, features: &str, body: &str) -> Function {
    let text = format!("name: f\nbody: |\n  bb.0:\n    {}\n", body.replace('\n', "\n    "));
    Reader::new(&Avr).triple("avr").cpu(cpu).features(features).read(&text).unwrap().functions.remove(0)
}

#[rstest]
#[case("avr5", "%0:dldregs = LDIWRdK 1", "after register allocation")]
#[case("avr5", "$r24 = LDIWRdK 1", "needs a register pair")]
#[case("avr5", "$r25r24 = COMWRd $r23r22, implicit-def $sreg", "that it is tied to")]
#[case("avr5", "$r25r24 = LDWRdPtr $r23r22", "needs its address in")]
#[case("avr5", "$r25r24 = ANDIWRdK $r25r24, &x, implicit-def $sreg", "needs a number")]
#[case("avr5", "BUNDLE {\n  $r25r24 = LDIWRdK 1\n}", "inside a bundle")]
#[case("attiny10", "$r24 = LPMBRdZ $r31r30, implicit-def $r0", "needs a CPU with `lpm`")]
#[case("attiny11", "$r0 = AtomicLoad8 $r31r30", "has no stack")]
#[case("avr5", "$sp = SPWRITE $r1r0, implicit-def $sp\nRET implicit $sreg", "both in use")]
fn refuses_with_a_reason(#[case] cpu: &str, #[case] body: &str, #[case] reason: &str) {
    let error = EXPAND_PSEUDO.run(&mut function(cpu, "", body)).unwrap_err();
    assert!(error.message.contains(reason) && error.inst.is_some(), "{error}");
}

#[test]
fn counts_expansions_and_corrections() {
    let body = "$r25r24 = LDIWRdK 1\n$r29r28 = LDDWRdYQ $r29r28, 4\n$r24 = CopyZero";
    let report = EXPAND_PSEUDO.run(&mut function("avr5", "", body)).unwrap();
    assert_eq!((report.count("pseudos expanded"), report.count("corrections to LLVM's expansions")), (2, 1));
}

#[test]
fn the_byte_order_switch_does_not_unguard_the_stack_pointer() {
    let mut function = function("atmega328p", "+lowbytefirst", "$sp = SPWRITE $r29r28, implicit-def $sp");
    EXPAND_PSEUDO.run(&mut function).unwrap();
    assert!(function.all_insts().any(|inst| function.opcode(inst) == op::BCLRs));
}

/// A near reader is found by looking ahead, and a far one by liveness.
#[rstest]
fn a_reader_of_the_temporary_register_counts_at_any_distance(
    #[values((1, 1), (1, 1000), (100, 1))] shape: (usize, usize),
    #[values(false, true)] is_read: bool,
) {
    let (blocks, length) = shape;
    let way: String =
        (1..=blocks).map(|number| format!("bb.{number}:\n{}", "NOP\n".repeat(length))).collect();
    let end = if is_read { "$r24 = MOVRdRr $r0" } else { "$r0 = MOVRdRr $r24" };
    let mut function =
        function("avr5", "", &format!("$sp = SPWRITE $r29r28, implicit-def $sp\n{way}{end}\nRET"));
    EXPAND_PSEUDO.run(&mut function).unwrap();
    let is_save = |inst| function.opcode(inst) == op::PUSHRr && function.reads_reg(inst, reg::R0);
    assert_eq!(function.all_insts().any(is_save), is_read);
}

/// Only a long function has its equal lines read as copies, and expanded once.
#[test]
fn a_repeated_pseudo_expands_as_it_does_alone() {
    let lines = [
        "$r25r24 = LDSWRdK @a :: (load (s16) from @a)",
        "$r25r24 = LDSWRdK @a :: (load (s16) from @b)",
        "$r25r24 = LDSWRdK @a",
        "$r23r22 = LDSWRdK @a",
        "$r23r22 = LDSWRdK @a :: (load (s16) from @a)",
        "$r27r26 = STWPtrPiRr $r27r26, $r25r24, 2 :: (store (s16) into @a)",
        "$r27r26 = STWPtrPiRr $r27r26, $r25r24, 2 :: (volatile store (s16) into @a)",
        "STWPtrRr $r31r30, $r25r24 :: (store (s16) into @a)",
        "STWPtrRr $r31r30, $r25r24 :: (store (s16) into @b)",
        "STWPtrRr $r31r30, $r25r24 :: (volatile store (s16) into @b)",
        "$r25r24 = LDWRdPtr $r27r26 :: (load (s16) from @a)",
        "$r25r24 = LDWRdPtr $r27r26 :: (load (s16) from @b)",
        "$r25r24 = LDIWRdK 258",
        "AtomicFence",
    ];
    let expanded = |cpu: &str, body: &str| {
        let mut function = function(cpu, "", body);
        EXPAND_PSEUDO.run(&mut function).unwrap();
        let copies = function.all_insts().filter(|&inst| function.family(inst).is_some()).count();
        (function.display_body().to_string().lines().skip(1).map(str::to_owned).collect::<Vec<_>>(), copies)
    };
    for cpu in ["atmega328p", "atxmega128a1"] {
        let alone: Vec<String> = lines.iter().flat_map(|line| expanded(cpu, line).0).collect();
        let (together, copies) = expanded(cpu, &lines.repeat(40).join("\n"));
        assert_eq!(together, vec![alone; 40].concat());
        assert!(copies > 200, "{copies}");
    }
}

/// Any pseudo, with registers of the right width or not, and with any flags and constants.
fn pseudo() -> impl Strategy<Value = (Opcode, Vec<Operand>)> {
    let is_pseudo = |&opcode: &Opcode| !opcode.is_shared() && TABLES.desc(opcode).is(Traits::PSEUDO);
    let opcodes = prop::sample::select(TABLES.opcodes().filter(is_pseudo).collect::<Vec<_>>());
    let constant = prop_oneof![-2..70i64, Just(i64::MIN), Just(i64::MAX), any::<i64>()];
    (opcodes, any::<[(prop::sample::Index, u8); 5]>(), constant).prop_map(|(opcode, picks, constant)| {
        let desc = TABLES.desc(opcode);
        let mut operands: Vec<Operand> = Vec::new();
        for ((index, listed), (pick, dice)) in desc.operands().enumerate().zip(picks) {
            let Some(class) = listed.class() else {
                operands.push(constant.into());
                continue;
            };
            let members: Vec<_> = TABLES.members(if dice < 32 { class::DREGS } else { class }).collect();
            let tied = listed.tied_to().and_then(|result| operands[result].as_reg());
            let reg = tied.map_or(*pick.get(&members), |result| result.reg);
            operands.push(Operand::Reg(if index < desc.def_count() {
                RegOperand::def(reg).with_if(RegFlags::DEAD, dice & 1 != 0)
            } else {
                RegOperand::read(reg)
                    .with_if(RegFlags::KILL, dice & 1 != 0)
                    .with_if(RegFlags::UNDEF, dice & 2 != 0)
            }));
        }
        (opcode, operands)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn one_run_expands_everything_or_gives_a_located_error(
        cpu in prop::sample::select(&["attiny11", "attiny10", "atmega103", "atxmega128a1"][..]),
        pseudos in prop::collection::vec(pseudo(), 1..4),
    ) {
        let mut function = Function::new("f", Subtarget::new(&Avr, "avr", cpu, "").unwrap());
        let block = function.append_block();
        let mut cursor = Cursor::at(&mut function, Position::End(block));
        for (opcode, operands) in pseudos {
            cursor.build(opcode).operands(operands).finish();
        }
        match EXPAND_PSEUDO.run(&mut function) {
            Ok(_) => prop_assert_eq!(EXPAND_PSEUDO.run(&mut function).unwrap().count("pseudos expanded"), 0),
            Err(error) => prop_assert!(error.inst.is_some(), "{}", error),
        }
    }
}
