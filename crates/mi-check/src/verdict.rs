//! What the checker concludes.

use std::fmt;

use mi_core::ir::{Block, Inst};

/// How hard the checker tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// The plain proofs, and a few runs.
    Quick,
    /// Every way of proving, and thousands of runs.
    Full,
}

/// How a function after a rewrite compares with the function before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It is the same for all inputs.
    Proved,
    /// The proof holds but for some equalities, which z3 could not settle and no sample has broken. Or it holds
    /// for the three shortest lengths of scalable vectors.
    Tested,
    /// Some input tells the two apart.
    Differs(Box<Difference>),
    /// Neither was shown, for this reason.
    Unknown(String),
}

impl Verdict {
    /// `proved`, `tested`, `differs` or `unknown`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Tested => "tested",
            Self::Differs(_) => "differs",
            Self::Unknown(_) => "unknown",
        }
    }
}

/// An input, and the first thing that the two functions do differently on it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The registers, addresses and memory that the run used, each with its value.
    pub inputs: Vec<(String, String)>,
    /// The register, flag or access that differs.
    pub subject: String,
    /// What the function before the rewrite made of it.
    pub before: Outcome,
    /// What the function after the rewrite made of it.
    pub after: Outcome,
}

impl Difference {
    /// A difference in what the functions declare, which needs no run to show it.
    pub(crate) fn of_declarations(subject: String, before: String, after: String) -> Self {
        let [before, after] =
            [before, after].map(|value| Outcome { value, source: None, run: Run::default() });
        Self { inputs: Vec::new(), subject, before, after }
    }
}

/// What one side did on the input of a [`Difference`]. Of a long run, it has the end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// The blocks that it went through.
    pub path: Vec<Block>,
    /// The results that had a bearing on what was compared, in order.
    pub values: Vec<(Inst, String)>,
    /// The first instruction that feeds the difference with a result that the other side never had.
    pub first_stray: Option<Inst>,
}

/// One side of a [`Difference`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The value or the event. A `?` stands for a digit with undefined bits.
    pub value: String,
    /// The instruction that produced it, with its text. None did if the value is still the input's.
    pub source: Option<(Inst, String)>,
    /// How it came about.
    pub run: Run,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Differs(difference) => write!(out, "differs {difference}"),
            Self::Unknown(reason) => write!(out, "unknown: {reason}"),
            _ => out.write_str(self.name()),
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs: Vec<String> =
            self.inputs.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        let inputs = if inputs.is_empty() { "any".to_owned() } else { inputs.join(", ") };
        write!(
            out,
            "in {}\n  input:  {inputs}\n  before: {}\n  after:  {}",
            self.subject, self.before, self.after
        )
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.value)?;
        self.source.iter().try_for_each(|(_, text)| write!(out, ", from `{text}`"))
    }
}
