//! The AVR target: its tables and its machine passes.
//!
//! ```
//! let text = "
//! name: add
//! body: |
//!   bb.0:
//!     $r25r24 = ADDWRdRr $r25r24, $r23r22, implicit-def $sreg
//! ";
//! let reader = target_avr::mi_core::text::Reader::new(&target_avr::Avr).triple("avr").cpu("atmega328p");
//! let mut module = reader.read(text)?;
//! target_avr::EXPAND_PSEUDO.run(&mut module.functions[0])?;
//! assert!(module.to_string().contains("$r25 = ADCRdRr $r25, $r23"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod allocate;
mod analysis;
mod body;
mod bytes;
#[rustfmt::skip]
#[path = "generated/constants.rs"]
mod constants;
mod control;
mod expand;
mod frame;
mod frequency;
mod hooks;
mod isa;
pub mod machine_code;
mod pipeline;
mod program;
mod reassign;
mod repair;
mod rewrite;
pub mod semantics;
#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;
mod target;

pub use allocate::{ALLOCATE, LOWER_COPIES};
pub use bytes::RETURN_ADDRESS;
pub use constants::{class, feature, op, reg, sub};
pub use control::{LAYOUT, MERGE_TAILS, NAKED_LAYOUT, RELAX_BRANCHES, TAIL_CALLS, THREAD_JUMPS};
pub use expand::EXPAND_PSEUDO;
pub use frame::{FRAME, TRIM_SAVES};
pub use isa::chip::DIRECT_VARIABLES;
pub use isa::device::{Device, port};
pub use isa::{JUMP_TABLE, PRIVATE};
pub use mi_core;
pub use pipeline::{PIPELINE, Row};
pub use program::{ORDER_FUNCTIONS, OUTLINE, SHARE_PROLOGUES, SHORT_CALLS};
pub use reassign::REASSIGN;
pub use repair::{FALL_THROUGH, INDIRECT_CALLS, LABEL_ADDRESSES, WIDE_BRANCHES};
pub use rewrite::{COMBINE, SHARE_ADDRESSES, SIMPLIFY};
pub use target::Avr;
