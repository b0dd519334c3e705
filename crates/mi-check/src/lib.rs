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
mod lift;
mod names;
mod program;
mod proof;
mod prune;
mod random;
mod slots;
mod solver;
mod spelling;
mod terms;
mod trial;
mod unit;
mod verdict;

use mi_core::desc::Reg;
use mi_core::ir::Function;
use mi_core::pass::{Error, Pass};
use mi_core::semantics::Bits;
pub use verdict::{Difference, Outcome, Verdict};

use crate::changes::Changes;
use crate::program::Pair;
use crate::proof::Rigour;
use crate::solver::Solver;
use crate::trial::{Finding, Visited};

/// Checks functions one after another. It keeps one z3 process, started when first needed, and its answers.
pub struct Checker {
    solver: Solver,
}

impl Checker {
    /// A checker that asks `z3`, if that is on the path, about what it cannot settle itself.
    pub fn new() -> Self {
        Self { solver: Solver::z3() }
    }

    /// A checker that starts no process. What only z3 could prove comes out as tested.
    pub fn without_solver() -> Self {
        Self { solver: Solver::absent() }
    }

    /// Whether `after` may stand in for `before`. Both must pass [`mi_core::verify::structure`].
    pub fn check(&mut self, before: &Function, after: &Function) -> Verdict {
        if before.target().name() != after.target().name() {
            return Verdict::Unknown("the two functions are for different targets".to_owned());
        }
        let changes = Changes::between(before, after);
        if changes.is_empty() {
            return Verdict::Proved;
        }
        let pair = match lift::pair(before, after) {
            Ok(pair) => pair,
            Err(reason) => return Verdict::Unknown(reason),
        };
        let proof = proof::prove(&pair, &mut self.solver);
        if matches!(proof, Ok(Rigour::Proved)) {
            return Verdict::Proved;
        }
        let suspects = proof.as_ref().err().map(|failure| failure.suspects.as_slice());
        let doubt = match trial::search(&pair, suspects.unwrap_or_default()) {
            Finding::Differs(difference) => return Verdict::Differs(difference),
            Finding::Doubt(doubt) => doubt,
            // A proof whose leftovers were sampled has run every block, from the point where paths meet.
            Finding::Same(_) if proof.is_ok() => return Verdict::Tested,
            Finding::Same(visited) => match unreached(&pair, &changes, visited) {
                None => return Verdict::Tested,
                Some(doubt) => doubt,
            },
        };
        Verdict::Unknown(match proof {
            Ok(_) => doubt,
            Err(failure) => format!("{}, and {doubt}", failure.reason),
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
            Verdict::Unknown(reason) => {
                Ok(Some(format!("in `{}`: `{}` could not be checked: {reason}", after.name, pass.name())))
            }
        }
    }
}

/// Why the runs leave a changed block in doubt, if they still do once paths are forced.
fn unreached(pair: &Pair<'_>, changes: &Changes, visited: Visited) -> Option<String> {
    let missed = |visited: &Visited| changes.first_missed(pair, visited);
    let block = missed(&visited)?;
    Some(match trial::steer(pair, visited, |visited| missed(visited).is_none()) {
        Some(visited) => format!("no test reached {}", missed(&visited)?),
        None => format!("forced paths showed a difference, but no test reached {block}"),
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
    trial::run_alone(&lift::pair(function, function)?, inputs)
}
