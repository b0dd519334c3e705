//! Every AVR pseudo, on each kind of core, with each pattern of overlap, liveness and boundary constants.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Prover;
use mi_test_support::avr_cases::{CPUS, Cpu, cases, module};

const PASS: &str = "avr-expand-pseudo";

/// llc leaves these in place.
const NOT_IN_LLC: [&str; 3] = ["ROLWRd", "RORWRd", "RdZPi"];

/// Gives the number of expansions that are not proved.
pub fn prove(prover: &Prover<'_>) -> Result<usize> {
    let prove_on = |cpu: &Cpu| {
        let (cases, title) = (cases(*cpu), format!("{PASS} on {}", cpu.name));
        prover.prove(&title, &target(cpu), PASS, &module(&cases), |index| cases[index].pseudo.clone())
    };
    CPUS.iter().map(prove_on).sum()
}

/// Prints the shortest input for each opcode and each kind of thing that llc gets wrong with it.
pub fn list_faults_of_llc(prover: &Prover<'_>) -> Result<()> {
    for cpu in &CPUS {
        let mut cases = cases(*cpu);
        cases.retain(|case| !NOT_IN_LLC.iter().any(|missing| case.pseudo.contains(missing)));
        let rows = prover.verdicts_on_llc(&target(cpu), PASS, &module(&cases))?;
        let mut faults: BTreeMap<(&str, String), Vec<&str>> = BTreeMap::new();
        for (case, row) in cases.iter().zip(&rows).filter(|(_, row)| row.verdict == "differs") {
            let opcode = case.pseudo.split(' ').find(|word| word.starts_with(char::is_uppercase));
            faults.entry((opcode.unwrap_or_default(), kind(&row.subject))).or_default().push(&case.pseudo);
        }
        println!(
            "llc on {}: {} of {} differ",
            cpu.name,
            faults.values().map(Vec::len).sum::<usize>(),
            rows.len()
        );
        for ((_, kind), inputs) in faults {
            let shortest = inputs.iter().min_by_key(|input| input.len()).unwrap_or(&"");
            println!("  {:5} in {kind}, as in: {shortest}", inputs.len());
        }
    }
    Ok(())
}

fn target(cpu: &Cpu) -> [&'static str; 3] {
    ["-mtriple=avr", "-mcpu", cpu.name]
}

/// What differs, less its number or name.
fn kind(subject: &str) -> String {
    let kinds = [("$", "a register"), ("flag ", "a flag"), ("the byte ", "memory")];
    kinds.iter().find(|(start, _)| subject.starts_with(start)).map_or(subject, |(_, kind)| kind).to_owned()
}
