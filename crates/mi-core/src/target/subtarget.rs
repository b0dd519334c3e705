//! One CPU of a target, with its features worked out.

use std::fmt;
use std::sync::OnceLock;

use super::Target;
use crate::bit_set::{self, BitSet};
use crate::desc::{Feature, RegSet, Tables};
use crate::nearest_name;

/// A CPU or feature that the target does not have.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubtargetError {
    target: &'static str,
    kind: &'static str,
    /// The name as it was given.
    pub name: String,
    /// The nearest valid name.
    pub suggestion: Option<&'static str>,
}

impl fmt::Display for SubtargetError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "unknown {} {} `{}`", self.target, self.kind, self.name)
    }
}

impl std::error::Error for SubtargetError {}

/// The triple, CPU and features that a function is compiled for.
#[derive(Clone)]
pub struct Subtarget {
    target: &'static dyn Target,
    triple: String,
    cpu: &'static str,
    features: BitSet<16>,
    /// Worked out on the first question.
    always_reserved: OnceLock<RegSet>,
}

impl Subtarget {
    /// The subtarget that llc builds from `-mtriple`, `-mcpu` and `-mattr`. The last two may be empty.
    pub fn new(
        target: &'static dyn Target,
        triple: &str,
        cpu: &str,
        features: &str,
    ) -> Result<Self, SubtargetError> {
        Self::tuned(target, triple, cpu, cpu, features)
    }

    /// As [`Subtarget::new`], with the tuning features of another CPU.
    pub(crate) fn tuned(
        target: &'static dyn Target,
        triple: &str,
        cpu: &str,
        tune_cpu: &str,
        features: &str,
    ) -> Result<Self, SubtargetError> {
        let tables = target.tables();
        let find = |name: &str| {
            let name = if name.is_empty() { target.default_cpu() } else { name };
            let name =
                target.cpu_aliases().iter().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
            let found = tables.raw.cpu_names.find(name).map(usize::from);
            found.ok_or_else(|| {
                unknown(
                    target,
                    "CPU",
                    name,
                    tables.cpu_names().chain(target.cpu_aliases().iter().map(|alias| alias.0)),
                )
            })
        };
        let (cpu, tune_cpu) = (find(cpu)?, find(tune_cpu)?);
        let name = tables.raw.cpu_names.get(cpu);
        let mut subtarget = Self {
            target,
            triple: triple.to_owned(),
            cpu: name,
            features: BitSet::default(),
            always_reserved: OnceLock::new(),
        };
        subtarget.features.insert_all(tables.words(tables.raw.cpus[cpu].0));
        subtarget.features.insert_all(tables.words(tables.raw.cpus[tune_cpu].1));
        let implied = target.architecture_features(subtarget.architecture(), name);
        for switch in implied.split(',').chain(features.split(',')).filter(|switch| !switch.is_empty()) {
            subtarget.switch(switch)?;
        }
        Ok(subtarget)
    }

    /// The same CPU with exactly the features whose names `is_on` accepts, for a host that has worked them out.
    pub fn with_only(self, is_on: impl Fn(&str) -> bool) -> Self {
        let mut features = BitSet::default();
        for (index, _) in self.tables().feature_names().enumerate().filter(|(_, name)| is_on(name)) {
            features.insert(index);
        }
        Self { features, ..self }
    }

    /// The registers that all functions reserve.
    pub(crate) fn always_reserved(&self) -> RegSet {
        let tables = self.tables();
        *self
            .always_reserved
            .get_or_init(|| tables.registers().filter(|&reg| tables.is_always_reserved(reg)).collect())
    }

    /// Turns on a feature with those that it needs, or turns off a feature with those that need it.
    fn switch(&mut self, switch: &str) -> Result<(), SubtargetError> {
        let (tables, name) = (self.tables(), switch.trim_start_matches(['+', '-']));
        let found = tables.raw.feature_names.find(name).map(usize::from);
        let feature = found.ok_or_else(|| unknown(self.target, "feature", name, tables.feature_names()))?;
        if switch.starts_with('-') {
            // If it is off already, so is all that needs it.
            let needers = if self.features.contains(feature) { tables.raw.features } else { &[] };
            for (other, &implied) in needers.iter().enumerate() {
                if bit_set::contains(tables.words(implied), feature) {
                    self.features.remove(other);
                }
            }
        } else {
            self.features.insert_all(tables.words(tables.raw.features[feature]));
        }
        Ok(())
    }

    /// The processor family.
    #[inline]
    pub fn target(&self) -> &'static dyn Target {
        self.target
    }

    /// The target's tables.
    pub fn tables(&self) -> &'static Tables {
        self.target.tables()
    }

    /// The triple, as it was given.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// The first part of the triple.
    pub fn architecture(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    /// The CPU's name.
    pub fn cpu(&self) -> &'static str {
        self.cpu
    }

    /// Whether `feature` is on.
    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(feature.index())
    }
}

fn unknown(
    target: &dyn Target,
    kind: &'static str,
    name: &str,
    valid: impl Iterator<Item = &'static str>,
) -> SubtargetError {
    SubtargetError {
        target: target.name(),
        kind,
        name: name.to_owned(),
        suggestion: nearest_name(name, valid),
    }
}

impl fmt::Debug for Subtarget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.triple, self.cpu)
    }
}
