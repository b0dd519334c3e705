//! A function and a module on LLVM's side.

use std::sync::Arc;

use mi_core::desc::Opcode;
use mi_core::ir::{Attributes, Function};

use super::export::Records;
use super::handles::Handles;
use super::host::HostFunction;
use super::records::{Body, Code, Facts, Handle, Text};
use super::{Subtargets, foreign_types, import};
use crate::Result;

foreign_types! {
    /// LLVM's `Module`.
    Module;
}

unsafe extern "C" {
    fn mi_capture<'a>(
        function: &'a HostFunction,
        body: &mut Body<'a>,
        facts: &mut Facts<'a>,
        orders_uses: bool,
    );
    fn mi_capture_code(function: &HostFunction, block: u32, code: &mut Code<'_>);
    fn mi_end_capture(function: &HostFunction);
    fn mi_start_applying(function: &HostFunction, body: &Body<'_>);
    fn mi_apply_code(function: &HostFunction, block: u32, code: &Code<'_>);
    fn mi_end_applying(function: &HostFunction, body: &Body<'_>);
    safe fn mi_function_has_attribute(function: &HostFunction, name: Text<'_>) -> bool;
    safe fn mi_function_has_opcode(function: &HostFunction, opcode: u32) -> bool;
    safe fn mi_find_global(function: &HostFunction, name: Text<'_>) -> Handle;
    fn mi_print_function(function: &HostFunction, buffer: *mut std::ffi::c_void);
    fn mi_print_module(module: &Module, buffer: *mut std::ffi::c_void);
}

/// One of LLVM's machine functions, which is imported once and may then be exported to many times.
pub struct Mirror<'a> {
    pub(super) host: &'a HostFunction,
    /// The numbers of stack objects and jump tables, which passes cannot add to.
    frame: (usize, usize),
    handles: Handles,
}

fn frame(function: &Function) -> (usize, usize) {
    (function.stack_objects().filter(|(_, object)| object.fixed).count(), function.jump_tables().len())
}

impl<'a> Mirror<'a> {
    pub fn new(host: &'a HostFunction) -> Self {
        Self { host, frame: (0, 0), handles: Handles::default() }
    }

    /// Whether its IR function has the attribute `name`.
    pub fn has_attribute(&self, name: &str) -> bool {
        mi_function_has_attribute(self.host, name.as_bytes().into())
    }

    /// Whether one of its instructions has one of `opcodes`.
    pub fn has_any(&self, opcodes: &[Opcode]) -> bool {
        opcodes.iter().any(|opcode| mi_function_has_opcode(self.host, opcode.index() as u32))
    }

    /// The function as `mi-core` has it. It shares the `attributes` of an earlier one, or else replaces them.
    ///
    /// Its use lists have LLVM's order only if it `orders_uses`.
    pub fn import(
        &mut self,
        subtargets: &mut Subtargets,
        attributes: &mut Arc<Attributes>,
        orders_uses: bool,
    ) -> Result<Function> {
        let (mut body, mut facts) = (Body::default(), Facts::default());
        // SAFETY: the records point into the mirror and its function, and are gone before either changes.
        let function = unsafe {
            mi_capture(self.host, &mut body, &mut facts, orders_uses);
            let capture_code = |block: u32, code: &mut Code<'_>| mi_capture_code(self.host, block, code);
            let mut function = import::function(
                body,
                &facts,
                subtargets.get(facts.subtarget)?,
                &mut self.handles,
                capture_code,
            );
            function.attributes = import::attributes(&facts, attributes);
            mi_end_capture(self.host);
            function
        };
        self.frame = frame(&function);
        Ok(function)
    }

    /// Makes LLVM's function equal to `function`, which came from [`Mirror::import`].
    ///
    /// After an error it may be half rewritten, and is only fit to be discarded.
    pub fn export(&mut self, function: &Function) -> Result<()> {
        if frame(function) != self.frame {
            return Err("passes cannot add fixed stack objects or jump tables inside LLVM".to_owned());
        }
        super::frame::apply_objects(self.host, function);
        let find_global = |name: &[u8]| mi_find_global(self.host, name.into());
        let mut records = Records::new(function, &self.handles, &find_global)?;
        // SAFETY: `Records` checks every id and number, and that each handle is one that the import gave out.
        unsafe {
            mi_start_applying(self.host, &records.body());
            for block in function.blocks() {
                mi_apply_code(self.host, block.as_u32(), &records.code(block)?);
            }
            mi_end_applying(self.host, &records.body());
        }
        (self.handles.insts, self.handles.blocks) = records.into_present();
        super::frame::apply_layout(self.host, function);
        Ok(())
    }

    /// LLVM's function as MIR.
    pub fn print(&self) -> Vec<u8> {
        let mut text: Vec<u8> = Vec::new();
        // SAFETY: the buffer only comes back to `mi_append_text`.
        unsafe { mi_print_function(self.host, (&raw mut text).cast()) };
        text
    }
}

impl Module {
    /// The IR section of a MIR file.
    pub fn print(&self) -> Vec<u8> {
        let mut text: Vec<u8> = Vec::new();
        // SAFETY: the buffer only comes back to `mi_append_text`.
        unsafe { mi_print_module(self, (&raw mut text).cast()) };
        text
    }
}

#[unsafe(no_mangle)]
extern "C" fn mi_append_text(buffer: &mut Vec<u8>, text: Text<'_>) {
    buffer.extend(text.get());
}
