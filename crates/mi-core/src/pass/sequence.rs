//! Passes that run one after another on one function.

use std::any::Any;
use std::time::Instant;

use super::{Body, Context, Error, Pass};
use crate::ir::Function;

/// A target's own form of a function, which several passes in a row work on in place of the function.
pub trait Draft: Any {
    /// Makes `function`, from which the draft was made, say what the draft says.
    ///
    /// It may be called at any time between passes, and what it writes last does not depend on how often.
    fn write(&self, function: &mut Function);
}

/// A function on its way through passes. It is up to date once the sequence is dropped.
pub struct Sequence<'f> {
    function: &'f mut Function,
    draft: Option<Box<dyn Draft>>,
    /// Whether a pass has had the draft since it was last written.
    is_ahead: bool,
}

impl<'f> Sequence<'f> {
    /// Starts on a function that [`verify::structure`](crate::verify::structure) accepts.
    pub fn new(function: &'f mut Function) -> Self {
        Self { function, draft: None, is_ahead: false }
    }

    /// Runs `pass`. After an error the function may be half rewritten.
    pub fn run(&mut self, pass: &Pass, context: &mut Context<'_>) -> Result<(), Error> {
        pass.check_stage(self.function)?;
        log::debug!("running {} on {}", pass.name, self.function.name);
        context.begin_pass(pass.name, pass.keeps_analyses);
        let start = Instant::now();
        let outcome = match pass.body {
            // Writing the draft for a pass that has nothing to do would only cost time.
            Body::Function(_) if pass.attribute.is_some_and(|name| !self.function.attributes.has(name)) => {
                Ok(())
            }
            Body::Function(run) => {
                self.current();
                self.draft = None;
                run(self.function, context)
            }
            Body::Draft(run) => {
                // A pass that panics leaves nothing that is fit to be written.
                self.is_ahead = false;
                let outcome = run(self.function, &mut self.draft, context);
                self.is_ahead = true;
                outcome
            }
            Body::Unit(_) => {
                Err(Error::new(format!("`{}` needs all functions of the module at once", pass.name)))
            }
        };
        context.end_pass(start.elapsed());
        outcome
    }

    /// The function as the passes so far have left it. Looking at it changes nothing for the next pass.
    pub fn current(&mut self) -> &Function {
        if let Some(draft) = self.draft.as_ref().filter(|_| std::mem::take(&mut self.is_ahead)) {
            draft.write(self.function);
        }
        self.function
    }
}

impl Drop for Sequence<'_> {
    fn drop(&mut self) {
        self.current();
    }
}
