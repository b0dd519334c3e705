//! Changes one instruction of a correct expansion. A plain interpreter says whether behaviour has changed.

use std::collections::BTreeMap;

use mi_check::{Checker, Verdict};
use mi_core::desc::{Opcode, Reg, Traits};
use mi_core::ir::{Function, Inst, Operand, Position};
use mi_tests::{llvm, run, workspace_root};
use target_avr::{EXPAND_PSEUDO, op};

use crate::interpreter::{Trace, trace};
use crate::{Random, read};

const INPUTS: u64 = 150;

/// Opcodes that take the same operands.
const FAMILIES: &[&[Opcode]] = &[
    &[op::ADDRdRr, op::ADCRdRr, op::SUBRdRr, op::SBCRdRr, op::ANDRdRr, op::ORRdRr, op::EORRdRr],
    &[op::SUBIRdK, op::SBCIRdK, op::ANDIRdK, op::ORIRdK],
    &[op::INCRd, op::DECRd, op::COMRd, op::NEGRd, op::LSRRd, op::ASRRd, op::RORRd, op::SWAPRd],
    &[op::ADIWRdK, op::SBIWRdK],
    &[op::CPRdRr, op::CPCRdRr],
    &[op::MULRdRr, op::MULSRdRr],
    &[op::LDRdPtrPi, op::LDRdPtrPd],
    &[op::STPtrPiRr, op::STPtrPdRr],
    &[op::BREQk, op::BRNEk, op::BRLOk, op::BRSHk, op::BRLTk, op::BRGEk, op::BRMIk, op::BRPLk],
];

type Mutation = fn(&mut Function, Inst, &mut Random) -> Option<()>;

const MUTATIONS: [(&str, Mutation); 5] = [
    ("opcode", |function, inst, random| {
        let family = FAMILIES.iter().find(|family| family.contains(&function.opcode(inst)))?;
        let others: Vec<Opcode> =
            family.iter().copied().filter(|&other| other != function.opcode(inst)).collect();
        function.set_opcode(inst, random.pick(&others));
        Some(())
    }),
    ("register", |function, inst, random| {
        let index = random.below(function.desc(inst).operands().len().max(1));
        let (old, class) =
            (function.reg_operand(inst, index)?.reg, function.desc(inst).operand(index)?.class()?);
        let others: Vec<Reg> = function.tables().members(class).filter(|&other| other != old).collect();
        let new = (!others.is_empty()).then(|| random.pick(&others))?;
        function
            .tied_operand(inst, index)
            .into_iter()
            .chain([index])
            .for_each(|index| function.set_reg(inst, index, new));
        Some(())
    }),
    ("immediate", |function, inst, random| {
        let (index, changed) =
            function.operands(inst).iter().enumerate().find_map(|(index, operand)| match *operand {
                Operand::Imm(value) => Some((index, Operand::Imm(value ^ 1 << random.below(3)))),
                Operand::Address(address) => Some((index, address.plus(1).into())),
                _ => None,
            })?;
        function.set_operand(inst, index, changed);
        Some(())
    }),
    ("order", |function, inst, _| {
        let next = function.next_inst(inst).filter(|&next| !function.has_trait(next, Traits::TERMINATOR))?;
        function.move_inst(inst, Position::After(next));
        Some(())
    }),
    ("deletion", |function, inst, _| {
        function.remove_inst(inst);
        Some(())
    }),
];

/// A run that was cut off only counts as far as it went.
fn differ(first: &Trace, second: &Trace) -> bool {
    first.seen.iter().zip(&second.seen).any(|(first, second)| first != second)
        || first.has_ended && second.seen.len() > first.seen.len()
        || second.has_ended && first.seen.len() > second.seen.len()
}

#[test]
#[ignore = "needs clang, llc and z3"]
fn mutants_that_change_behaviour_are_refuted() {
    let source = workspace_root().join("tests/programs/mutants.c");
    let ir = run(
        llvm("clang").args("--target=avr -mmcu=atmega1284p -w -Os -S -emit-llvm -o -".split(' ')).arg(source),
        "",
    );
    let text = run(llvm("llc").args(["-mcpu=atmega1284p", "-stop-before=avr-expand-pseudo"]), &ir.success())
        .success();
    let (mut checker, mut random, mut counts) = (Checker::new(), Random(1), BTreeMap::new());
    for before in read(&text) {
        let mut after = before.clone();
        EXPAND_PSEUDO.run(&mut after).unwrap();
        assert_eq!(checker.check(&before, &after), Verdict::Proved, "{}", before.name);
        let traces: Vec<Trace> = (0..INPUTS).map(|seed| trace(&after, seed)).collect();
        for (inst, (kind, mutate)) in
            after.all_insts().flat_map(|inst| MUTATIONS.map(|mutation| (inst, mutation)))
        {
            let mut mutant = after.clone();
            if mutate(&mut mutant, inst, &mut random).is_none()
                || !(0..INPUTS).zip(&traces).any(|(seed, correct)| differ(correct, &trace(&mutant, seed)))
            {
                continue;
            }
            let verdict = checker.check(&before, &mutant);
            let what = format!("{kind} of `{}` in {}", after.display_inst(inst), after.name);
            assert_ne!(verdict, Verdict::Proved, "{what}");
            if !matches!(verdict, Verdict::Differs(_)) {
                println!("{what}: {verdict}");
            }
            *counts.entry(verdict.name()).or_insert(0) += 1;
        }
    }
    println!("{counts:?}");
    let all: usize = counts.values().sum();
    assert!(all > 500 && counts["differs"] * 100 >= all * 95, "{counts:?}");
}
