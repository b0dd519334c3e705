//! The tables of `-stats` and `-time-passes`.

use std::time::Duration;

use mi_core::pass::Report;

/// One line for each count, in the form that llc uses.
pub fn counts(report: &Report) -> String {
    let width = report.counts.keys().map(|(pass, _)| pass.len()).max().unwrap_or(0);
    let lines =
        report.counts.iter().map(|((pass, what), count)| format!("{count:>8} {pass:<width$} - {what}\n"));
    format!("Statistics\n{}", lines.collect::<String>())
}

/// The time of each step summed over all threads, then the time on the clock.
pub fn times(report: &Report, reading: Duration, printing: Duration, elapsed: Duration) -> String {
    let passes = report.times.iter().map(|(&pass, &time)| (pass, time));
    let steps = [("(reading)", reading)]
        .into_iter()
        .chain(passes)
        .chain([("(printing)", printing), ("(elapsed)", elapsed)]);
    let lines = steps.map(|(step, time)| format!("{:>12.3} ms  {step}\n", time.as_secs_f64() * 1e3));
    format!("Times\n{}", lines.collect::<String>())
}
