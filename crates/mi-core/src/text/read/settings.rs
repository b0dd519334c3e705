//! How a file is to be read, and for which target.

use super::ir_section::offset_in;
use crate::target::Target;
use crate::text::error::{Error, Result};

/// Reads MIR text. Its settings are llc's flags; what they leave open comes from the file.
#[derive(Clone)]
pub struct Reader {
    targets: Vec<&'static dyn Target>,
    triple: String,
    architecture: String,
    pub(super) cpu: String,
    pub(super) features: String,
    pub(super) keeps_numbers: bool,
    pub(super) is_one_at_a_time: bool,
    explain_missing: fn(&str) -> Option<String>,
}

impl Reader {
    /// A reader for one target.
    pub fn new(target: &'static dyn Target) -> Self {
        Self::for_targets(&[target])
    }

    /// A reader that picks one of `targets` by the triple.
    pub fn for_targets(targets: &[&'static dyn Target]) -> Self {
        let [triple, architecture, cpu, features] = Default::default();
        Self {
            targets: targets.to_vec(),
            triple,
            architecture,
            cpu,
            features,
            keeps_numbers: false,
            is_one_at_a_time: false,
            explain_missing: |_| None,
        }
    }

    /// Sets the triple, as `-mtriple` does.
    pub fn triple(self, triple: &str) -> Self {
        Self { triple: triple.to_owned(), ..self }
    }

    /// Replaces the first part of the triple, as `-march` does.
    pub fn architecture(self, architecture: &str) -> Self {
        Self { architecture: architecture.replace("x86-64", "x86_64"), ..self }
    }

    /// Sets the CPU, as `-mcpu` does.
    pub fn cpu(self, cpu: &str) -> Self {
        Self { cpu: cpu.to_owned(), ..self }
    }

    /// Turns features on or off, as `-mattr` does.
    pub fn features(self, features: &str) -> Self {
        Self { features: features.to_owned(), ..self }
    }

    /// Says that each function is dropped before many more are read. All then get the room that the longest needs,
    /// so that each fits the memory of the last. See [`Source::recycle`](super::Source::recycle).
    pub fn one_at_a_time(self, is_one_at_a_time: bool) -> Self {
        Self { is_one_at_a_time, ..self }
    }

    /// Keeps the numbers and probabilities of functions that llc printed in full, so that they print
    /// exactly as they were read.
    pub fn keep_numbers(self, keeps_numbers: bool) -> Self {
        Self { keeps_numbers, ..self }
    }

    /// Gives the help for an architecture that none of the targets has.
    pub fn explain_missing_target(self, explain_missing: fn(&str) -> Option<String>) -> Self {
        Self { explain_missing, ..self }
    }

    /// The target and the triple for `file`, which has the triple `stated`.
    pub(super) fn select(&self, file: &str, stated: Option<&str>) -> Result<(&'static dyn Target, String)> {
        let given = Some(self.triple.as_str()).filter(|triple| !triple.is_empty());
        let only = if let [only] = self.targets[..] { Some(only.default_triple()) } else { None };
        let triple = given.or(stated).or(only).unwrap_or_default();
        let (first, rest) = triple.split_at(triple.find('-').unwrap_or(triple.len()));
        let overruled = !first.starts_with(&self.architecture);
        let architecture = if overruled { &self.architecture } else { first };
        if architecture.is_empty() {
            return Err(Error::new("the file does not name its target")
                .with_help("Give a triple, as in `-mtriple=avr`."));
        }
        if let Some(&target) = self.targets.iter().find(|target| target.has_architecture(architecture)) {
            return Ok((target, format!("{architecture}{rest}")));
        }
        let mut error = Error::new(format!("no target for the architecture `{architecture}`"));
        if let Some(stated) = stated.filter(|_| given.is_none() && !overruled) {
            error = error.placed(offset_in(file, stated)..offset_in(file, stated) + first.len());
        }
        let names: Vec<&str> = self.targets.iter().map(|target| target.default_triple()).collect();
        Err(match (self.explain_missing)(architecture) {
            Some(help) => error.with_help(help),
            None => error
                .suggesting(crate::nearest_name(architecture, names.iter().copied()))
                .with_help(format!("The targets are: {}.", names.join(", "))),
        })
    }
}
