//! z3, as a child process that speaks SMT-LIB.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use hashbrown::HashMap;

/// How much work z3 may do on one question, in its own units, so that answers do not depend on the machine.
const WORK_LIMIT: u64 = 4_000_000;
/// Some of its work is not counted, so there is a limit on time too.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// How much it may do on all questions about one function.
const FUNCTION_LIMIT: u64 = 10_000_000;
/// The same for hurried questions without a product or a quotient.
const EASY_LIMIT: u64 = 8 * FUNCTION_LIMIT;
/// What a hurried question gets one part in.
const HURRY: u64 = 5;
/// Each hurried question that stays open halves the limits of the later ones, down to this part.
const GREATEST_HURRY: u64 = 8 * HURRY;

#[derive(Clone)]
pub enum Answer {
    Impossible,
    /// The assertions hold with these values of the constants that were asked for.
    Possible(Vec<u128>),
    Undecided,
}

pub struct Solver {
    may_start: bool,
    spent: u64,
    /// What the limits are divided by.
    hurry: u64,
    /// Whether no sample can stand in for the next answers, so that earlier ones should not hurry them.
    pub is_patient: bool,
    /// When all work is given up.
    pub deadline: Option<Instant>,
    process: Option<(Child, BufReader<ChildStdout>)>,
    /// Each with the hurry that it was given in.
    answers: HashMap<String, (Answer, u64)>,
    /// For questions that were left undecided: whether no sample satisfied them. Each attempt at a proof asks again.
    pub sampled: HashMap<String, bool>,
}

impl Solver {
    pub fn z3() -> Self {
        Self::new(true)
    }

    pub fn absent() -> Self {
        Self::new(false)
    }

    fn new(may_start: bool) -> Self {
        let (answers, sampled) = Default::default();
        Self {
            deadline: None,
            may_start,
            spent: 0,
            hurry: 1,
            is_patient: false,
            process: None,
            answers,
            sampled,
        }
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Turns to another change. If it `is_hurried`, each question is given up sooner.
    pub fn start_afresh(&mut self, is_hurried: bool) {
        (self.spent, self.hurry) = (0, if is_hurried { HURRY } else { 1 });
    }

    /// Allows another proof of the same change as much work as the first had.
    pub fn start_again(&mut self) {
        self.spent = 0;
    }

    /// Whether the assertions of `script` can hold. `constants` are among those that it declares.
    pub fn ask(&mut self, script: String, constants: &[String]) -> Answer {
        let answer = match self.answers.get(&script) {
            Some((Answer::Possible(values), _)) if values.len() < constants.len() => None,
            Some((Answer::Undecided, hurry)) if *hurry > self.divisor() => None,
            known => known.map(|(answer, _)| answer.clone()),
        };
        let answer = answer.unwrap_or_else(|| self.ask_anew(script, constants));
        if matches!(answer, Answer::Undecided) && self.hurry > 1 {
            self.hurry = GREATEST_HURRY.min(2 * self.hurry);
        }
        answer
    }

    fn divisor(&self) -> u64 {
        if self.is_patient { self.hurry.min(HURRY) } else { self.hurry }
    }

    fn ask_anew(&mut self, script: String, constants: &[String]) -> Answer {
        // Selection asks many easy questions, which a few hard ones should not use up the time for.
        let is_easy =
            self.hurry > 1 && (self.is_patient || !script.contains("bvmul") && !script.contains("bvudiv"));
        let limit = if is_easy { EASY_LIMIT } else { FUNCTION_LIMIT };
        if !self.may_start || self.is_overdue() || self.spent >= limit {
            return Answer::Undecided;
        }
        log::trace!("asking z3:\n{script}");
        let start = Instant::now();
        let answer = self.converse(&script, constants).unwrap_or_else(|error| {
            log::warn!("going on without z3: {error}");
            self.may_start = false;
            Answer::Undecided
        });
        log::debug!("z3 took {:?} over {} bytes", start.elapsed(), script.len());
        self.answers.insert(script, (answer.clone(), self.divisor()));
        answer
    }

    fn converse(&mut self, script: &str, constants: &[String]) -> io::Result<Answer> {
        let (limit, work, earlier) = (
            TIME_LIMIT.as_millis() / u128::from(self.divisor()),
            WORK_LIMIT / self.divisor(),
            self.work_done()?,
        );
        let verdict =
            self.exchange(&format!("(push)\n{script}(set-option :rlimit {work})(check-sat-using (try-for qfufbv {limit}))(set-option :rlimit 0)"))?;
        let answer = match verdict.as_str() {
            "unsat" => Answer::Impossible,
            "sat" => {
                Answer::Possible(constants.iter().map(|name| self.value(name)).collect::<io::Result<_>>()?)
            }
            "unknown" => Answer::Undecided,
            _ => return Err(io::Error::other(verdict)),
        };
        self.exchange("(pop)(echo \"done\")")?;
        self.spent += if matches!(answer, Answer::Undecided) {
            WORK_LIMIT
        } else {
            self.work_done()?.saturating_sub(earlier)
        };
        Ok(answer)
    }

    fn work_done(&mut self) -> io::Result<u64> {
        let text = self.exchange("(get-info :rlimit)")?;
        text.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().map_err(|_| io::Error::other(text))
    }

    fn value(&mut self, name: &str) -> io::Result<u128> {
        let text = self.exchange(&format!("(eval {name} :completion true)"))?;
        let parsed = match text.split_at_checked(2) {
            Some(("#x", digits)) => u128::from_str_radix(digits, 16).ok(),
            Some(("#b", digits)) => u128::from_str_radix(digits, 2).ok(),
            _ => None,
        };
        parsed.ok_or_else(|| io::Error::other(text))
    }

    /// Sends commands that print one line, and gives that line.
    fn exchange(&mut self, commands: &str) -> io::Result<String> {
        let (child, output) = match &mut self.process {
            Some(process) => process,
            absent => {
                let mut child = Command::new("z3")
                    .arg("-in")
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()?;
                let output = BufReader::new(child.stdout.take().expect("it is piped"));
                absent.insert((child, output))
            }
        };
        child.stdin.as_mut().expect("it is piped").write_all(format!("{commands}\n").as_bytes())?;
        let mut line = String::new();
        output.read_line(&mut line)?;
        Ok(line.trim_end().to_owned())
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        if let Some((child, _)) = &mut self.process {
            _ = child.kill();
            _ = child.wait();
        }
    }
}
