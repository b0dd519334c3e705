//! The time and the peak memory of one run of a command.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

pub struct Usage {
    pub milliseconds: u128,
    pub megabytes: u64,
}

impl Usage {
    /// Runs `command` under GNU's `time`, in the shell's folder and environment, with `input` on standard input.
    pub fn of(shell: &Shell, command: Cmd<'_>, input: &str) -> Result<Self> {
        let (shown, command) = (command.to_string(), Command::from(command));
        let (program, arguments, start) = (command.get_program(), command.get_args(), Instant::now());
        let timed = cmd!(shell, "/usr/bin/time -f %M {program} {arguments...}");
        let output = timed.stdin(input).quiet().ignore_status().output()?;
        let (milliseconds, report) = (start.elapsed().as_millis(), String::from_utf8_lossy(&output.stderr));
        ensure!(output.status.success(), "`{shown}` has failed: {report}");
        let kilobytes: u64 = report.lines().last().context("`time` has printed nothing")?.parse()?;
        Ok(Self { milliseconds, megabytes: kilobytes / 1024 })
    }
}

/// Two cells of a table.
impl std::fmt::Display for Usage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} | {}", self.milliseconds, self.megabytes)
    }
}
