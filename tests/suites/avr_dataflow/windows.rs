//! No pass puts more instructions between two volatile stores that are within four of each other.

use mi_core::ir::{AddressBase, Function, MemFlags, Operand};
use mi_core::pass::{Linkage, Section, Settings, Unit};
use mi_core::text::Reader;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use target_avr::{Avr, PIPELINE, op};

/// Few and alike, so that there is much to outline, and many accesses that Z could serve.
const SNIPPETS: &[&str] = &[
    "STSKRr 97, $r24 :: (volatile store (s8))",
    "STSKRr @device, $r22 :: (volatile store (s8))",
    "OUTARr 53, $r24 :: (volatile store (s8))",
    "$r24 = INRdA 53 :: (volatile load (s8))\n    $r24 = ORIRdK $r24, 128, implicit-def $sreg",
    "$r24 = LDSRdK @g :: (load (s8))\n    $r22 = LDSRdK @g + 1 :: (load (s8))",
    "$r22 = LDSRdK @g + 2 :: (load (s8))\n    $r24 = ADDRdRr $r24, $r22, implicit-def $sreg",
    "STSKRr @g + 3, $r24 :: (store (s8))",
];

fn unit(bodies: &[Vec<usize>]) -> Unit {
    let mut text =
        "--- |\n  @g = global [4 x i8] zeroinitializer\n  @device = external global i8\n".to_owned();
    text.extend(
        (0..bodies.len()).map(|number| format!("  define void @f{number}() minsize {{ ret void }}\n")),
    );
    for (number, body) in bodies.iter().enumerate() {
        let code: String = body.iter().map(|&snippet| format!("    {}\n", SNIPPETS[snippet])).collect();
        text += &format!("...\n---\nname: f{number}\nbody: |\n  bb.0:\n{code}    RET implicit $r24\n");
    }
    let mut linkage = Linkage::default();
    linkage.section = Section::Common;
    let module = Reader::new(&Avr).triple("avr").cpu("atmega328p").read(&text).unwrap();
    module.functions.into_iter().map(|function| (function, linkage)).collect()
}

/// For each instruction that runs, helpers included: whether it is a volatile store.
fn trace(unit: &Unit, function: &Function, steps: &mut Vec<bool>) {
    for inst in function.all_insts() {
        let is_store = [op::STSKRr, op::STPtrRr, op::STDPtrQRr, op::OUTARr].contains(&function.opcode(inst));
        steps.push(
            is_store && function.memory(inst).iter().all(|access| access.flags.contains(MemFlags::VOLATILE)),
        );
        if let Some(Operand::Address(address)) = function.operands(inst).first()
            && let AddressBase::Global(name) = address.base()
            && let Some(callee) =
                unit.members().iter().find(|member| member.function.name == function.payload_text(name)[1..])
        {
            trace(unit, &callee.function, steps);
        }
    }
}

/// When each volatile store of the function at `index` runs.
fn times(unit: &Unit, index: usize) -> Vec<usize> {
    let mut steps = Vec::new();
    trace(unit, &unit.members()[index].function, &mut steps);
    (0..steps.len()).filter(|&time| steps[time]).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn timed_stores_stay_together(bodies in prop::collection::vec(prop::collection::vec(0..SNIPPETS.len(), 2..24), 4)) {
        let (before, mut after) = (unit(&bodies), unit(&bodies));
        for row in PIPELINE.iter().skip_while(|row| row.placement.pass.name() != "avr-expand-pseudo") {
            row.placement.pass.run_on_unit(&mut after, &Settings::default()).unwrap();
        }
        for index in 0..bodies.len() {
            let (old, new) = (times(&before, index), times(&after, index));
            prop_assert_eq!(old.len(), new.len());
            for (first, last) in (0..old.len()).flat_map(|first| (first..old.len()).map(move |last| (first, last))) {
                let width = old[last] - old[first];
                prop_assert!(width > 4 || new[last] - new[first] <= width, "{old:?} became {new:?} in f{index}");
            }
        }
    }
}
