//! Compares a machine function before and after a rewrite, by what it does.
//!
//! Two functions are the same when, from the same registers and memory, they cause the same events in the
//! same order and return the same state. Where the first leaves a value undefined, the second may have any.
//!
//! Both are first lifted to small programs of bit-vector operations, through the target's
//! [definitions](mi_core::semantics). A proof then runs the two side by side on symbolic values. If it
//! fails, they run on concrete inputs, in search of one that tells them apart.
//!
//! ```
//! use mi_check::{Checker, Verdict};
//!
//! let text = "---\nname: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    liveins: $r25r24
//!     $r25r24 = LSLWRd $r25r24, implicit-def dead $sreg\n    RET implicit $r25r24\n...\n";
//! let module = mi_core::text::Reader::new(&target_avr::Avr).triple("avr").read(text)?;
//! let before = &module.functions[0];
//! let mut after = before.clone();
//! target_avr::EXPAND_PSEUDO.run(&mut after)?;
//! assert_eq!(Checker::new().check(before, &after), Verdict::Proved);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod changes;
mod flatten;
mod frame;
mod generic;
mod interner;
mod ir;
mod lift;
mod lower;
mod names;
mod program;
mod proof;
mod prune;
mod random;
mod regions;
mod scalable;
mod slots;
mod solver;
mod spelling;
mod terms;
mod translation;
mod trial;
mod unit;
mod verdict;

use std::collections::BTreeMap;
use std::time::Instant;

use mi_core::desc::Reg;
use mi_core::ir::{AddressBase, Function, Operand};
use mi_core::pass::{Error, Pass};
use mi_core::semantics::Bits;

use crate::frame::Frames;
pub use crate::ir::Ir;
use crate::program::Pair;
use crate::proof::Rigour;
use crate::solver::Solver;
use crate::spelling::Speller;
pub use crate::translation::{Compared, Translation};
use crate::trial::Finding;
pub use crate::verdict::{Difference, Effort, Outcome, Run, Verdict};

const OVERDUE: &str = "the time limit was reached";

/// Checks functions one after another. It keeps one z3 process, started when first needed, and its answers.
pub struct Checker {
    solver: Solver,
    effort: Effort,
}

impl Checker {
    /// A checker that asks `z3`, if that is on the path, about what it cannot settle itself.
    pub fn new() -> Self {
        Self { solver: Solver::z3(), effort: Effort::Full }
    }

    /// A checker that starts no process. What only z3 could prove comes out as tested.
    pub fn without_solver() -> Self {
        Self { solver: Solver::absent(), effort: Effort::Full }
    }

    /// Sets how hard later checks try, and the time after which they give up with an unknown verdict.
    pub fn limit(&mut self, effort: Effort, deadline: Option<Instant>) {
        (self.effort, self.solver.deadline) = (effort, deadline);
    }

    /// Whether `after` may stand in for `before`. Both must pass [`mi_core::verify::structure`].
    pub fn check(&mut self, before: &Function, after: &Function) -> Verdict {
        self.check_with_ir([before, after], [&Ir::default(); 2])
    }

    /// As [`Checker::check`], with the IR that each function came with. That tells which accesses a pass may
    /// reorder, and whether it has changed a global.
    pub fn check_with_ir(&mut self, functions: [&Function; 2], irs: [&Ir<'_>; 2]) -> Verdict {
        // Selection rewrites products and quotients, which z3 settles at once or not at all.
        self.solver.start_afresh(functions[0].is_generic());
        self.check_again(functions, irs)
    }

    /// Checks one form of a change, with what the solver has left from the others.
    fn check_again(&mut self, functions: [&Function; 2], irs: [&Ir<'_>; 2]) -> Verdict {
        let [before, after] = functions;
        if before.target().name() != after.target().name() {
            return Verdict::Unknown("the two functions are for different targets".to_owned());
        }
        let is_scalable = functions.iter().any(|it| it.target().semantics().has_scalable_vectors(it));
        if !is_scalable {
            return self.check_as_written(functions, irs, self.effort);
        }
        match self.check_as_written(functions, irs, Effort::Quick) {
            Verdict::Proved => Verdict::Proved,
            _ => scalable::by_lengths(functions, self.effort, |scaled, effort| {
                self.check_as_written(scaled, irs, effort)
            }),
        }
    }

    fn check_as_written(&mut self, functions: [&Function; 2], irs: [&Ir<'_>; 2], effort: Effort) -> Verdict {
        let (before, frames) = (functions[0], Frames::new(functions));
        if let Some(fault) = frames.fault().or_else(|| less_aligned_constant(functions)) {
            return Verdict::Differs(Box::new(fault));
        }
        let verdict = self.compare(spellers(functions, &frames, irs), effort);
        let doubt = frames.misalignment().map(str::to_owned).or_else(|| new_encoding_fault(functions));
        match (irs[0].first_changed(irs[1], globals(before)), doubt, verdict) {
            (.., verdict @ Verdict::Differs(_)) => verdict,
            (Some(global), ..) => Verdict::Unknown(format!("the definition of {global} has changed")),
            (_, Some(reason), Verdict::Proved | Verdict::Tested) => Verdict::Unknown(reason),
            (.., verdict) => verdict,
        }
    }

    fn compare(&mut self, spellers: [Speller<'_>; 2], effort: Effort) -> Verdict {
        if changes::are_identical(spellers) && spellers[0].frames.stage != frame::Stage::BeingLaidOut {
            return Verdict::Proved;
        }
        if let Some(reason) = spellers[0].frames.obstacle() {
            return Verdict::Unknown(reason.to_owned());
        }
        let mut pair = match lift::pair(spellers) {
            Ok(pair) => pair,
            Err(reason) => return Verdict::Unknown(reason),
        };
        let by_blocks = proof::prove_by_blocks(&pair, &mut self.solver);
        // Where selection defeats the proof by blocks, the slow ways seldom do better.
        let proof_effort =
            if by_blocks.is_some() && !pair.functions[1].is_generic() { Effort::Quick } else { effort };
        let mut proof = match by_blocks {
            Some(outcome) => {
                outcome.or_else(|failure| proof::prove_plainly(&pair, &mut self.solver).or(Err(failure)))
            }
            None => proof::prove_plainly(&pair, &mut self.solver),
        };
        if let Err(failure) = proof {
            if let Finding::Differs(difference) =
                trial::search(&pair, &[], Effort::Quick, self.solver.deadline)
            {
                return Verdict::Differs(difference);
            }
            proof = self.prove_with_effort(&mut pair, failure, proof_effort);
        }
        if let (Ok(_), Some(trespass)) = (&proof, &pair.trespass) {
            return Verdict::Unknown(trespass.clone());
        }
        if matches!(proof, Ok(Rigour::Proved)) {
            return Verdict::Proved;
        }
        if self.solver.is_overdue() {
            return Verdict::Unknown(OVERDUE.to_owned());
        }
        if let (Err(failure), Effort::Quick) = (&proof, effort) {
            return Verdict::Unknown(failure.reason.clone());
        }
        let suspects = proof.as_ref().err().map(|failure| failure.suspects.as_slice());
        match (trial::search(&pair, suspects.unwrap_or_default(), Effort::Full, self.solver.deadline), proof)
        {
            (Finding::Differs(difference), _) => Verdict::Differs(difference),
            _ if self.solver.is_overdue() => Verdict::Unknown(OVERDUE.to_owned()),
            (Finding::Same, Ok(_)) => Verdict::Tested,
            (Finding::Same, Err(failure)) => {
                Verdict::Unknown(format!("{}, and no test showed a difference", failure.reason))
            }
            (Finding::Doubt(doubt), Ok(_)) => Verdict::Unknown(doubt),
            (Finding::Doubt(doubt), Err(failure)) => {
                Verdict::Unknown(format!("{}, and {doubt}", failure.reason))
            }
        }
    }

    /// Tries with selects in place of small branches and with undefined reads settled, and then harder in both forms.
    fn prove_with_effort(
        &mut self,
        pair: &mut Pair<'_>,
        failure: proof::Failure,
        effort: Effort,
    ) -> Result<Rigour, proof::Failure> {
        let mut others = pair.programs.clone();
        let mut has_changed = others[0].read_held_values();
        for (program, function) in others.iter_mut().zip(pair.functions) {
            has_changed |= flatten::flatten(program, &pair.shared.slots);
            prune::prune(program, function);
        }
        let mut flattened =
            |pair: &mut Pair<'_>, prove: &mut dyn FnMut(&Pair<'_>) -> Result<Rigour, proof::Failure>| {
                std::mem::swap(&mut pair.programs, &mut others);
                let outcome = has_changed.then(|| prove(pair).ok()).flatten();
                std::mem::swap(&mut pair.programs, &mut others);
                outcome
            };
        if let Some(rigour) = flattened(pair, &mut |pair| proof::prove_plainly(pair, &mut self.solver)) {
            return Ok(rigour);
        }
        if effort == Effort::Quick {
            return Err(failure);
        }
        let outcome = proof::prove_with_effort(pair, &mut self.solver);
        outcome.or_else(|failure| {
            flattened(pair, &mut |pair| proof::prove_with_effort(pair, &mut self.solver)).ok_or(failure)
        })
    }

    /// Checks one run of `pass`. A difference is an error; a verdict of unknown gives a warning to print.
    pub fn check_pass(
        &mut self,
        pass: &Pass,
        before: &Function,
        after: &Function,
    ) -> Result<Option<String>, Error> {
        if !pass.is_checkable() {
            return Ok(None);
        }
        let verdict = self.check(before, after);
        log::info!("{} on {}: {}", pass.name(), after.name, verdict.name());
        match verdict {
            Verdict::Proved | Verdict::Tested => Ok(None),
            Verdict::Differs(_) => Err(Error::new(format!("after `{}`, it {verdict}", pass.name()))),
            Verdict::Unknown(reason) => Ok(Some(unchecked(pass, after, &reason))),
        }
    }
}

fn unchecked(pass: &Pass, function: &Function, reason: &str) -> String {
    format!("in `{}`: `{}` could not be checked: {reason}", function.name, pass.name())
}

fn spellers<'f>(
    functions: [&'f Function; 2],
    frames: &'f Frames<'f>,
    irs: [&'f Ir<'f>; 2],
) -> [Speller<'f>; 2] {
    [0, 1].map(|side| Speller { function: functions[side], side, frames, irs })
}

/// An instruction that the CPU would not run as it is written, unless the first function has as many of its kind.
fn new_encoding_fault([before, after]: [&Function; 2]) -> Option<String> {
    let semantics = before.target().semantics();
    let mut faults = semantics.encoding_faults(after, before);
    if !faults.is_empty() {
        for old in semantics.encoding_faults(before, before) {
            let kind = (old.reason, before.opcode(old.inst));
            if let Some(index) = faults.iter().position(|new| (new.reason, after.opcode(new.inst)) == kind) {
                faults.remove(index);
            }
        }
    }
    let fault = faults.first()?;
    Some(format!("`{}` {}", after.display_inst(fault.inst).to_string().trim(), fault.reason))
}

/// What the addresses in `function` are relative to.
fn bases(function: &Function) -> impl Iterator<Item = AddressBase> {
    function.all_insts().flat_map(|inst| function.operands(inst)).filter_map(|operand| match operand {
        Operand::Address(address) => Some(address.base()),
        _ => None,
    })
}

/// The names of the globals that `function` uses, in its code or in its constants.
fn globals(function: &Function) -> impl Iterator<Item = &str> {
    bases(function).flat_map(|base| match base {
        AddressBase::Global(name) => vec![function.payload_text(name)],
        AddressBase::Constant(number) => ir::names(function.constant(number).unwrap_or(""), '@').collect(),
        _ => Vec::new(),
    })
}

/// A constant that the second function aligns less than the first does.
fn less_aligned_constant(functions: [&Function; 2]) -> Option<Difference> {
    let [before, after] = functions.map(|function| {
        let mut strictest: BTreeMap<&str, u64> = BTreeMap::new();
        for base in bases(function) {
            if let AddressBase::Constant(number) = base
                && let Some((value, alignment)) =
                    function.constant(number).zip(function.constant_alignment(number))
            {
                strictest
                    .entry(value)
                    .and_modify(|bytes| *bytes = alignment.max(*bytes))
                    .or_insert(alignment);
            }
        }
        strictest
    });
    before.into_iter().find_map(|(value, old)| {
        let [old, new] = [old, *after.get(value).filter(|&&new| new < old)?].map(|it| format!("{it} bytes"));
        Some(Difference::of_declarations(format!("the alignment of the constant `{value}`"), old, new))
    })
}

impl Default for Checker {
    fn default() -> Self {
        Self::new()
    }
}

/// Runs `function` by its definitions, and gives the registers that its return reads.
///
/// Registers that `inputs` does not set, and memory, hold arbitrary values. Undefined bits come out unknown.
/// The error says why the function did not return.
pub fn run(function: &Function, inputs: &[(Reg, u128)]) -> Result<Vec<(Reg, Bits)>, String> {
    let (frames, ir) = (Frames::new([function; 2]), Ir::default());
    trial::run_alone(&lift::pair(spellers([function; 2], &frames, [&ir; 2]))?, inputs)
}
