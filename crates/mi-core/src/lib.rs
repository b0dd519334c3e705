//! A small IR for LLVM Machine IR (MIR), with its reader, printer, analyses and verifier.
//!
//! This crate names no target and opens no files. A target crate such as `target-avr` supplies the
//! tables and the passes. A function flows one way: [`text`] to [`ir::Function`], through each
//! [`pass::Pass`], and back to text.
//!
//! A function can also be built in memory, with no text:
//!
//! ```
//! use mi_core::ir::{Cursor, Function, Position};
//! use mi_core::target::Subtarget;
//! use target_avr::{Avr, op, reg};
//!
//! let mut function = Function::new("answer", Subtarget::new(&Avr, "avr", "atmega328p", "")?);
//! let block = function.append_block();
//! let mut cursor = Cursor::at(&mut function, Position::End(block));
//! cursor.build(op::LDIWRdK).def(reg::R25R24).imm(0x1234).finish();
//! cursor.build(op::RET).finish();
//!
//! target_avr::EXPAND_PSEUDO.run(&mut function)?;
//! mi_core::verify::function(&function)?;
//! assert!(function.to_string().contains("$r25 = LDIRdK 18"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod analysis;
mod bit_set;
pub mod desc;
#[rustfmt::skip]
#[path = "generated/opcodes.rs"]
mod generated;
pub mod ir;
pub mod pass;
mod refusal;
pub mod semantics;
mod split;
mod suggest;
pub mod target;
pub mod text;
pub mod verify;

pub use generated::op;
pub use split::EdgeSplitter;
pub use suggest::nearest_name;
