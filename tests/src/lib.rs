//! What the test suites share: finding and running the driver and the outside tools.

pub mod file_test;
pub mod fuzz;
pub mod numbers;

use std::env;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

pub use mi_test_support::{
    avr_cases, board, call_graph, firmware, llvm, random, random_firmware, workspace_root,
};

/// A command for the `mi-driver` that `MI_DRIVER` names, or else for a fresh development build.
pub fn driver() -> Command {
    static PATH: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("MI_DRIVER").map(PathBuf::from).unwrap_or_else(|| {
            let build =
                ["build", "--quiet", "--package", "mi-driver", "--message-format=json-render-diagnostics"];
            let messages =
                run(Command::new(env!("CARGO")).args(build).current_dir(workspace_root()), "").success();
            let executable = |line: &str| {
                Some(PathBuf::from(
                    serde_json::from_str::<serde_json::Value>(line).ok()?["executable"].as_str()?,
                ))
            };
            messages.lines().find_map(executable).expect("cargo names the executable")
        })
    });
    Command::new(&*PATH)
}

/// How a program ended.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

impl Outcome {
    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self.out
    }
}

/// Runs `command` to its end, with `input` on its standard input.
#[track_caller]
pub fn run(command: &mut Command, input: &str) -> Outcome {
    let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = started.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let output = std::thread::scope(|scope| {
        // A program may exit without reading its input.
        scope.spawn(move || stdin.write_all(input.as_bytes()).ok());
        child.wait_with_output().expect("the program was started")
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Outcome { status: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
}
