//! Reduction that knows the pass. It shrinks the input alone, and has llc make the output anew at each step, so that
//! what is left is a fault of that pass.

use std::ffi::OsString;
use std::path::Path;

use mi_check::Verdict;
use mi_core::ir::{Function, Inst, LiveIn};
use mi_core::text::Style;
use mi_core::verify;

use super::{Symptom, can_pass_on, pass_on, print, symptom, tidy_blocks};
use crate::check::Sides;
use crate::failure::Failure;
use crate::files::Input;
use crate::flags::TargetFlags;
use crate::llc::Llc;
use crate::output;
use crate::versions;

pub struct Rerun<'a> {
    pub llc: &'a Llc,
    pub pass: &'a str,
    pub target: &'a TargetFlags,
    pub ir: &'a str,
}

/// An input that the pass gets wrong.
pub struct Reproducer {
    function: Function,
    symptom: Symptom,
    /// The input and llc's output.
    pub files: [Input; 2],
    pub verdict: Verdict,
}

impl Rerun<'_> {
    /// The flags that run the pass.
    pub fn flags(&self, function: &Function) -> Vec<String> {
        let mut flags = self.target.spelt();
        if !flags.iter().any(|flag| flag.starts_with("-mtriple")) {
            flags.insert(0, format!("-mtriple={}", function.subtarget().triple()));
        }
        flags.push(format!("-run-pass={}", self.pass));
        flags
    }

    /// Runs the pass on `function`. There is nothing if llc refuses it, as its verifier does an undefined register.
    pub fn reproduce(&self, function: Function, style: Style) -> Result<Option<Reproducer>, Failure> {
        let input = print(&function, self.ir, Path::new("the input"), style);
        let file = tempfile::Builder::new()
            .suffix(".mir")
            .tempfile()
            .map_err(|error| Failure::new(format!("cannot make a file for llc: {error}")))?;
        output::write(Some(file.path()), versions::for_llc(self.llc.version, &input.text).as_bytes())?;
        let flags: Vec<OsString> = self.flags(&function).into_iter().map(OsString::from).collect();
        let Ok(output) = self.llc.run(&flags, &["-o", "-"], file.path()) else { return Ok(None) };
        let mut files = [
            input,
            Input {
                name: "llc's output".to_owned(),
                text: String::from_utf8_lossy(&output.stdout).into_owned().into(),
            },
        ];
        versions::adapt(&mut files[1], &self.target.reader());
        let found = Sides::open(&files, self.target).ok().and_then(|sides| {
            let verdict = sides.verdict([Some(0); 2], true).ok()?;
            let Verdict::Differs(difference) = &verdict else { return None };
            Some((symptom([&sides.read(0, 0).ok()?, &sides.read(1, 0).ok()?], difference), verdict))
        });
        Ok(found.map(|(symptom, verdict)| Reproducer { function, symptom, files, verdict }))
    }

    /// Removes ever shorter runs of instructions, until none can go.
    pub fn shrink(&self, mut best: Reproducer) -> Result<Reproducer, Failure> {
        loop {
            let mut insts: Vec<Inst> = best.function.all_insts().collect();
            let (count, mut length) = (insts.len(), insts.len().div_ceil(2));
            while length > 0 {
                for start in (0..insts.len()).step_by(length).rev() {
                    let run = start..insts.len().min(start + length);
                    if self.attempt(&mut best, |function| remove(function, &insts[run.clone()]))? {
                        insts.drain(run);
                    }
                }
                length /= 2;
            }
            for &inst in insts.iter().rev() {
                if let Some(index) = (1..4).find(|&index| can_pass_on(&best.function, inst, index)) {
                    self.attempt(&mut best, |function| pass_on(function, inst, index))?;
                }
            }
            self.attempt(&mut best, tidy_blocks)?;
            if best.function.all_insts().count() == count {
                return Ok(self.reproduce(best.function.clone(), Style::Simplified)?.unwrap_or(best));
            }
        }
    }

    /// Keeps the edited function if the same kind of thing still differs.
    fn attempt(&self, best: &mut Reproducer, edit: impl Fn(&mut Function)) -> Result<bool, Failure> {
        let mut function = best.function.clone();
        edit(&mut function);
        if verify::structure(&function).is_err() {
            return Ok(false);
        }
        let smaller =
            self.reproduce(function, Style::Full)?.filter(|smaller| smaller.symptom.2 == best.symptom.2);
        Ok(smaller.map(|smaller| *best = smaller).is_some())
    }
}

/// A physical register that loses its definition in the entry block becomes an input.
fn remove(function: &mut Function, insts: &[Inst]) {
    let reserved = function.reserved_registers();
    for &inst in insts {
        let block = function.block_of(inst);
        let results = function
            .reg_operands(inst)
            .map(|(_, operand)| operand)
            .filter(|it| it.is_def() && !it.is_dead() && it.reg.is_physical());
        let results: Vec<_> =
            results.map(|result| result.reg).filter(|&reg| !reserved.contains(reg)).collect();
        function.remove_inst(inst);
        for reg in results {
            if function.entry() == Some(block)
                && function.block(block).live_ins.iter().all(|live| live.reg != reg)
            {
                function.block_mut(block).live_ins.push(LiveIn::from(reg));
            }
        }
    }
    let Some(entry) = function.entry() else { return };
    let tables = function.tables();
    let mut live_ins = std::mem::take(&mut function.block_mut(entry).live_ins);
    let is_needed = |live: &LiveIn| {
        tables.aliases(live.reg).chain([live.reg]).any(|reg| function.uses(reg).next().is_some())
    };
    live_ins.retain(is_needed);
    function.block_mut(entry).live_ins = live_ins;
}
