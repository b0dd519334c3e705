//! `MI_STATS`, `MI_DUMP`, `MI_VERIFY` and `MI_CHECK` for the passes on IR.

use hashbrown::HashSet;
use std::path::PathBuf;

use super::check;
use crate::bridge::ir::{Module, Value};
use crate::{Result, dump, switches};

pub struct Observer {
    counts: bool,
    verifies: bool,
    folder: Option<PathBuf>,
    /// The CPU, if the passes are checked.
    checked: Option<String>,
}

impl Observer {
    pub fn new(module: &Module<'_>, cpu: &str) -> Self {
        let is_on = |name: &str| switches::value(name).is_some();
        Self {
            counts: is_on("MI_STATS"),
            // clang can give the address of an alias a cast that is invalid until `avr-function-addresses` has run.
            verifies: is_on("MI_VERIFY") && module.verify().is_ok(),
            folder: switches::value("MI_DUMP").map(PathBuf::from),
            checked: is_on("MI_CHECK").then(|| cpu.to_owned()),
        }
    }

    /// The module's text, if it is needed.
    pub fn look(&self, module: &Module<'_>) -> Option<String> {
        (self.counts || self.folder.is_some() || self.checked.is_some()).then(|| module.print())
    }

    /// Shows what `pass`, at `position` among the others, has made of `before`.
    pub fn report(
        &self,
        position: &str,
        pass: &str,
        before: Option<String>,
        module: &Module<'_>,
    ) -> Result<()> {
        if let Some((before, after)) = before.zip(self.look(module)).filter(|(before, after)| before != after)
        {
            if self.counts {
                let [old, new]: [HashSet<&str>; 2] = [&before, &after].map(|text| text.lines().collect());
                eprintln!(
                    "{:8} {pass} - lines of IR added or removed",
                    old.symmetric_difference(&new).count()
                );
            }
            if let Some(folder) = &self.folder {
                dump::write_file(
                    folder,
                    &module.name(),
                    &format!("{position}.{pass}.before.ll"),
                    before.as_bytes(),
                )?;
                dump::write_file(
                    folder,
                    &module.name(),
                    &format!("{position}.{pass}.after.ll"),
                    after.as_bytes(),
                )?;
            }
            if let Some(cpu) = self.checked.as_ref().filter(|_| check::CHECKED.contains(&pass)) {
                let names: Vec<String> = module.definitions().map(Value::name).collect();
                check::check_pass(pass, [&before, &after], &names, cpu)?;
            }
        }
        if self.verifies {
            module.verify().map_err(|message| format!("pass `{pass}` has left broken IR: {message}"))?;
        }
        Ok(())
    }
}
