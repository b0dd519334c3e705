//! Runs the builds, and compares their events.

use std::collections::HashSet;

use super::registers::Registers;
use super::{Build, Options, Report};
use crate::Image;
use crate::simulator::{self, Action, End, Event, Limits, Trace};

/// The registers that take a write only within four cycles of the write before it, whose unlocking bits vary by device.
const PROTECTED: [&str; 11] =
    ["CLKCSR", "EECR", "GICR", "MCUCR", "MCUCSR", "MCUSR", "WDTCKD", "XFDCSR", "SPMCR", "SPMCSR", "BODCR"];
/// The cycles or instructions that the hardware allows.
const WINDOW: u64 = 4;
/// The new build may be so many times slower before it counts as stuck.
const SLOWEST: u64 = 8;
/// So many events are shown before a difference.
const CONTEXT: usize = 3;

/// Whether writing `value` to the register `name` may let the next write to it through.
fn may_unlock(name: &str, value: u8) -> bool {
    match name {
        // WDCE, which older parts call WDTOE.
        "WDTCR" | "WDTCSR" => value & 0x10 != 0,
        // CLKPCE.
        "CLKPR" => value & 0x80 != 0,
        _ => PROTECTED.contains(&name),
    }
}

struct Comparison<'a> {
    old: &'a Build,
    new: &'a Build,
    registers: &'a Registers,
    report: &'a mut Report,
    /// The places in the new build that a difference has been reported for.
    reported: HashSet<u32>,
}

/// Adds to `report` what the runs show. They stop at the first access that differs.
pub fn compare(olds: &[Build], new: &Build, registers: &Registers, options: &Options, report: &mut Report) {
    let mut comparison = Comparison { old: &olds[0], new, registers, report, reported: HashSet::new() };
    if !comparison.have_same_handlers() {
        return;
    }
    let limits =
        Limits { events: options.events as usize, instructions: u64::from(options.millions) * 1_000_000 };
    let mut reached = [&olds[0], new].map(|build| vec![false; build.image.flash.len() / 2]);
    let mut unfinished = Vec::new();
    for seed in (0..options.runs).map(|run| u64::from(options.seed) + u64::from(run)) {
        let wanted: Vec<Trace> = olds.iter().map(|old| simulator::run(&old.image, seed, limits)).collect();
        let (agreed, end) = agreement(&wanted);
        // After a program's end, one more event shows that the new build goes on.
        let events = agreed + usize::from(end.is_some());
        let got =
            simulator::run(&new.image, seed, Limits { events, instructions: SLOWEST * limits.instructions });
        for (all, trace) in reached.iter_mut().zip([&wanted[0], &got]) {
            for (is_reached, &count) in all.iter_mut().zip(&trace.counts) {
                *is_reached |= count > 0;
            }
        }
        comparison.report.runs += 1;
        if matches!(wanted[0].end, End::OutOfTime | End::IllegalInstruction) {
            unfinished.push((wanted[0].end, wanted[0].pc));
        }
        if !comparison.compare_run(seed, &wanted, agreed, end, &got) {
            break;
        }
    }
    report.coverage = [coverage(&olds[0].image, &reached[0]), coverage(&new.image, &reached[1])];
    if let Some(&(end, pc)) = unfinished.first() {
        let (count, how, place) = (unfinished.len(), describe_end(end), olds[0].locate(pc));
        report
            .notes
            .push(format!("{count} of the runs ended early. In the first, the old build {how} {place}."));
    }
}

/// How many events the `traces` share, and their end if they all come to the same one by themselves.
fn agreement(traces: &[Trace]) -> (usize, Option<End>) {
    let first = &traces[0];
    let shared = |other: &Trace| {
        first.events.iter().zip(&other.events).take_while(|(a, b)| a.action == b.action).count()
    };
    let agreed = traces.iter().map(shared).min().unwrap_or(0);
    let is_whole = traces.iter().all(|trace| trace.events.len() == agreed && trace.end == first.end);
    (agreed, (is_whole && matches!(first.end, End::Exit(_) | End::Halt | End::Restart)).then_some(first.end))
}

/// The percentage of the instructions in functions that have run.
fn coverage(image: &Image, reached: &[bool]) -> u32 {
    let mut is_counted = vec![false; reached.len()];
    for function in &image.functions {
        let mut address = function.start;
        while address < function.end.min(image.flash.len() as u32) {
            is_counted[address as usize / 2] = true;
            address = image.after(address);
        }
    }
    let ran =
        is_counted.iter().zip(reached).filter(|&(&is_counted, &is_reached)| is_counted && is_reached).count();
    (100 * ran / is_counted.iter().filter(|&&is_counted| is_counted).count().max(1)) as u32
}

fn describe_end(end: End) -> String {
    match end {
        End::Exit(status) => format!("exits with {status}"),
        End::Halt => "stops for good".to_owned(),
        End::Restart => "jumps to the reset vector".to_owned(),
        End::IllegalInstruction => "comes to an instruction that the device does not have".to_owned(),
        End::EnoughEvents | End::OutOfTime => "runs out of time".to_owned(),
    }
}

impl Comparison<'_> {
    fn have_same_handlers(&mut self) -> bool {
        let [old, new] = [self.old, self.new].map(|build| build.image.handlers());
        for (here, there, build) in [(&old, &new, "old"), (&new, &old, "new")] {
            for number in here.keys().filter(|number| !there.contains_key(number)) {
                self.report
                    .differences
                    .push(format!("Only the {build} build has a handler for interrupt {number}."));
            }
        }
        old.keys().eq(new.keys())
    }

    /// Returns whether the new build has the `agreed` events of the old ones, and their `end`.
    fn compare_run(
        &mut self,
        seed: u64,
        wanted: &[Trace],
        agreed: usize,
        end: Option<End>,
        got: &Trace,
    ) -> bool {
        let old = &wanted[0];
        let same =
            old.events[..agreed].iter().zip(&got.events).take_while(|(a, b)| a.action == b.action).count();
        self.report.events += same;
        for index in 0..same {
            self.check_indivisible(wanted, got, index);
            self.check_window(wanted, got, index);
        }
        if same == agreed && end.is_none_or(|end| got.end == end) {
            return true;
        }
        let mut text = format!("With seed {seed}, the builds differ after {same} accesses and interrupts:");
        for event in &old.events[same.saturating_sub(CONTEXT)..same] {
            text += &format!("\n  both: {}", self.describe(event.action));
        }
        for (name, build, trace) in [("old", self.old, old), ("new", self.new, got)] {
            let (what, pc) = match trace.events.get(same) {
                Some(event) => (self.describe(event.action), event.pc),
                None => (describe_end(trace.end), trace.pc),
            };
            text += &format!("\n  {name}:  {what} {}", build.locate(pc));
        }
        self.report.differences.push(text);
        false
    }

    fn describe(&self, action: Action) -> String {
        match action {
            Action::Read(address, value) => {
                format!("reads {value:#04x} from {}", self.registers.describe(address))
            }
            Action::Write(address, value) => {
                format!("writes {value:#04x} to {}", self.registers.describe(address))
            }
            Action::Interrupt(number) => format!("takes interrupt {number}"),
            Action::Signal(name) => format!("runs `{name}`"),
        }
    }

    /// Reports `what` of two events that do the same, once for each place.
    fn report_pair(&mut self, what: String, old: &Event, new: &Event) {
        if self.reported.insert(new.pc) {
            let (old, new) = (self.old.locate(old.pc), self.new.locate(new.pc));
            self.report.differences.push(format!("{what}\n  old:  {old}\n  new:  {new}"));
        }
    }

    fn check_indivisible(&mut self, wanted: &[Trace], got: &Trace, index: usize) {
        let event = &got.events[index];
        if let Action::Write(address, _) = event.action
            && !event.is_indivisible
            && wanted.iter().all(|trace| trace.events[index].is_indivisible)
        {
            let register = self.registers.describe(address);
            let what = format!(
                "A bit of {register} is no longer changed by one `sbi` or `cbi`, so an interrupt's write to it can be lost:"
            );
            self.report_pair(what, &wanted[0].events[index], event);
        }
    }

    fn check_window(&mut self, wanted: &[Trace], got: &Trace, index: usize) {
        let Some((opener, address)) = self.opener(&got.events, index) else { return };
        let counts_instructions = self.new.image.has_interrupt_levels();
        let gap = |trace: &Trace| {
            let [first, second] = [opener, index].map(|index| &trace.events[index]);
            if counts_instructions {
                second.instructions - first.instructions
            } else {
                second.cycles - first.cycles
            }
        };
        if gap(got) > WINDOW && wanted.iter().all(|trace| gap(trace) <= WINDOW) {
            let what = format!(
                "A protected write comes too late. The new build {} {} {} after its write to {}; the old takes {}, and the device allows {WINDOW}:",
                self.describe(got.events[index].action),
                gap(got),
                if counts_instructions { "instructions" } else { "cycles" },
                self.registers.describe(address),
                gap(&wanted[0]),
            );
            self.report_pair(what, &wanted[0].events[index], &got.events[index]);
        }
    }

    /// The write that unlocks the event at `index`, with its address.
    fn opener(&self, events: &[Event], index: usize) -> Option<(usize, u32)> {
        let opener = (index.saturating_sub(3)..index)
            .rfind(|&earlier| !matches!(events[earlier].action, Action::Read(..)))?;
        let Action::Write(address, value) = events[opener].action else { return None };
        let (image, name) = (&self.new.image, self.registers.name(address).unwrap_or_default());
        let is_ccp = name == "CCP"
            || image.has_interrupt_levels() && address == 0x34
            || image.core.device().is_reduced() && address == 0x3c;
        let unlocks = match events[index].action {
            Action::Write(closed, _) => is_ccp || closed == address && may_unlock(name, value),
            Action::Signal("spm") => is_ccp || name.starts_with("SPMC"),
            _ => false,
        };
        unlocks.then_some((opener, address))
    }
}
