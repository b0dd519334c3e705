//! What a function's attributes allow a pass to trade.

use mi_core::ir::Function;
use mi_core::pass::Context;

/// What a function is optimised for. Later goals allow more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// `-O1` to `-O3`: no rewrite may cost cycles.
    Speed,
    /// `-Os`: cycles may be spent on bytes outside loops.
    Size,
    /// `-Oz`: only bytes count.
    MinSize,
}

impl Goal {
    /// The goal of `function`, or `None` if it must be left alone: at `-O0`, `optnone` or `naked`.
    pub fn of(function: &Function, context: &Context<'_>) -> Option<Self> {
        let has = |name: &str| function.attributes.has(name);
        (context.optimizes(function) && !has("naked")).then(|| match () {
            _ if has("minsize") => Self::MinSize,
            _ if has("optsize") => Self::Size,
            _ => Self::Speed,
        })
    }
}
