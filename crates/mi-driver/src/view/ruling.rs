//! A verdict as the page shows it, with a counterexample tied to the lines of the two stages.

use std::collections::{BTreeMap, HashMap};

use mi_check::{Outcome, Verdict};
use mi_core::ir::{Block, Inst};
use serde::Serialize;

/// How many of the last values of one instruction are shown.
const VALUES: usize = 4;
/// How many of the last blocks of a path are listed.
const BLOCKS: usize = 60;

/// Where the instructions and the blocks of one stage are in its listing.
#[derive(Default)]
pub struct Lines {
    pub insts: HashMap<Inst, usize>,
    pub blocks: HashMap<Block, usize>,
}

#[derive(Serialize)]
pub struct Ruling {
    pub name: &'static str,
    /// What differs, or why that is unknown.
    reason: String,
    inputs: Vec<(String, String)>,
    /// For a difference: the stage before, and this one.
    sides: Vec<Side>,
}

#[derive(Serialize)]
struct Side {
    value: String,
    /// The lines of the instruction that gave that value, and of the first whose result the other side never had.
    source: Option<usize>,
    stray: Option<usize>,
    /// The lines of the labels that the run went through, and how many came before those.
    path: Vec<usize>,
    skipped: usize,
    values: BTreeMap<usize, Vec<String>>,
}

impl Ruling {
    pub fn new(verdict: &Verdict, [earlier, later]: [&Lines; 2]) -> Self {
        let mut ruling =
            Self { name: verdict.name(), reason: String::new(), inputs: Vec::new(), sides: Vec::new() };
        match verdict {
            Verdict::Unknown(reason) => ruling.reason.clone_from(reason),
            Verdict::Differs(difference) => {
                ruling.reason.clone_from(&difference.subject);
                ruling.inputs.clone_from(&difference.inputs);
                ruling.sides =
                    vec![Side::new(&difference.before, earlier), Side::new(&difference.after, later)];
            }
            _ => {}
        }
        ruling
    }
}

impl Side {
    fn new(outcome: &Outcome, lines: &Lines) -> Self {
        let (run, line) = (&outcome.run, |inst: Inst| lines.insts.get(&inst).copied());
        let mut values: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for (line, value) in run.values.iter().rev().filter_map(|(inst, value)| Some((line(*inst)?, value))) {
            let shown = values.entry(line).or_default();
            if shown.len() <= VALUES {
                shown.insert(0, if shown.len() == VALUES { "…".to_owned() } else { value.clone() });
            }
        }
        let skipped = run.path.len().saturating_sub(BLOCKS);
        Self {
            value: outcome.value.clone(),
            source: outcome.source.as_ref().and_then(|&(inst, _)| line(inst)),
            stray: run.first_stray.and_then(line),
            path: run.path[skipped..].iter().filter_map(|block| lines.blocks.get(block).copied()).collect(),
            skipped,
            values,
        }
    }
}
