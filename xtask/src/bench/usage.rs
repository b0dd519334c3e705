//! The processor time and the peak memory of one run of a command. Other work disturbs those less than the clock.

use std::process::Command;

use anyhow::{Result, bail, ensure};
use xshell::{Cmd, Shell, cmd};

/// GNU's `time` knows the memory, and bash's has the finer clock.
const SCRIPT: &str = r#"TIMEFORMAT='%3U %3S'; time /usr/bin/time -f %M "$@""#;

pub struct Usage {
    pub milliseconds: f64,
    pub megabytes: u64,
}

impl Usage {
    /// Runs `command` in the shell's folder and environment, with `input` on standard input.
    pub fn of(shell: &Shell, command: Cmd<'_>, input: &str) -> Result<Self> {
        let (shown, command) = (command.to_string(), Command::from(command));
        let (program, arguments) = (command.get_program(), command.get_args());
        let timed = cmd!(shell, "bash -c {SCRIPT} bash {program} {arguments...}").env("LC_NUMERIC", "C");
        let output = timed.stdin(input).quiet().ignore_status().output()?;
        let report = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`{shown}` has failed: {report}");
        let [.., kilobytes, user, system] = report.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("`time` has not measured `{shown}`: {report}");
        };
        let seconds = user.parse::<f64>()? + system.parse::<f64>()?;
        Ok(Self { milliseconds: (1e3 * seconds).round(), megabytes: kilobytes.parse::<u64>()? / 1024 })
    }
}

/// Two cells of a table.
impl std::fmt::Display for Usage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} | {}", self.milliseconds, self.megabytes)
    }
}
