//! Writing new instructions.

use llvm_sys::LLVMInlineAsmDialect::LLVMInlineAsmDialectATT;
use llvm_sys::core::*;
use llvm_sys::debuginfo::{
    LLVMDIBuilderCreateDebugLocation, LLVMGetSubprogram, LLVMInstructionGetDebugLoc,
    LLVMInstructionSetDebugLoc,
};
use llvm_sys::prelude::{LLVMBuilderRef, LLVMValueRef};

use super::{Block, Module, Opcode, Predicate, Type, Value};

unsafe extern "C" {
    fn mi_simplify_unchecked(inst: LLVMValueRef) -> LLVMValueRef;
}

const NAME: *const std::ffi::c_char = c"".as_ptr();

/// A position in a function, with the debug location for what is written there. It folds constants.
pub struct Builder<'m> {
    raw: LLVMBuilderRef,
    pub module: &'m Module<'m>,
}

macro_rules! binary {
    ($($name:ident $opcode:ident),*) => {$(
        pub fn $name(&self, a: Value<'m>, b: Value<'m>) -> Value<'m> {
            self.binary(Opcode::$opcode, a, b)
        }
    )*};
}

fn raw_values(values: &[Value<'_>]) -> Vec<LLVMValueRef> {
    values.iter().map(|value| value.raw).collect()
}

/// Whether an integer of so many bytes is split and joined as a vector, which LLVM selects faster than wide shifts.
fn suits_vector(bytes: u32) -> bool {
    bytes > 2 && bytes.is_power_of_two()
}

impl<'m> Builder<'m> {
    binary!(add LLVMAdd, sub LLVMSub, mul LLVMMul, and LLVMAnd, or LLVMOr, xor LLVMXor);

    pub fn before(inst: Value<'m>) -> Self {
        let module = inst.block().0.module;
        unsafe {
            let raw = LLVMCreateBuilderInContext(module.context());
            LLVMPositionBuilderBefore(raw, inst.raw);
            LLVMSetCurrentDebugLocation2(raw, LLVMInstructionGetDebugLoc(inst.raw));
            Self { raw, module }
        }
    }

    /// In the first block of a new local function, which is for the same device and goal as `model`.
    pub fn for_helper_of(model: Value<'m>, name: &str, signature: Type<'m>) -> Self {
        let module = model.module;
        let helper = model.add_helper(name, signature);
        unsafe {
            let raw = LLVMCreateBuilderInContext(module.context());
            LLVMPositionBuilderAtEnd(raw, LLVMAppendBasicBlockInContext(module.context(), helper.raw, NAME));
            helper.make_local();
            Self { raw, module }
        }
    }

    /// The function that it writes.
    pub fn function(&self) -> Value<'m> {
        self.value(unsafe { LLVMGetBasicBlockParent(LLVMGetInsertBlock(self.raw)) })
    }

    /// After `inst`, and after the other phis if it is one.
    pub fn after(inst: Value<'m>) -> Self {
        let mut following = std::iter::successors(inst.next(), |inst| inst.next());
        Self::before(following.find(|inst| !inst.has_opcode(Opcode::LLVMPHI)).expect("no terminator"))
    }

    /// Goes on at the end of `block`, with the same location.
    pub fn go_to(&self, block: Block<'m>) {
        unsafe { LLVMPositionBuilderAtEnd(self.raw, block.raw()) }
    }

    fn value(&self, raw: LLVMValueRef) -> Value<'m> {
        Value { raw, module: self.module }
    }

    pub fn binary(&self, opcode: Opcode, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        assert!(a.ty() == b.ty());
        self.value(unsafe { LLVMBuildBinOp(self.raw, opcode, a.raw, b.raw, NAME) })
    }

    pub fn shl(&self, value: Value<'m>, bits: u32) -> Value<'m> {
        if bits == 0 { value } else { self.binary(Opcode::LLVMShl, value, value.ty().number(bits.into())) }
    }

    pub fn lshr(&self, value: Value<'m>, bits: u32) -> Value<'m> {
        if bits == 0 { value } else { self.binary(Opcode::LLVMLShr, value, value.ty().number(bits.into())) }
    }

    pub fn ashr(&self, value: Value<'m>, bits: u32) -> Value<'m> {
        if bits == 0 { value } else { self.binary(Opcode::LLVMAShr, value, value.ty().number(bits.into())) }
    }

    pub fn compare(&self, predicate: Predicate, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        assert!(a.ty() == b.ty());
        self.value(unsafe { LLVMBuildICmp(self.raw, predicate, a.raw, b.raw, NAME) })
    }

    pub fn select(&self, condition: Value<'m>, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        assert!(a.ty() == b.ty());
        self.value(unsafe { LLVMBuildSelect(self.raw, condition.raw, a.raw, b.raw, NAME) })
    }

    /// The same bits as another scalar type, cut off or filled up with zeros.
    pub fn convert(&self, value: Value<'m>, to: Type<'m>) -> Value<'m> {
        let integer =
            |ty: Type<'m>| if ty.bits().is_some() { ty } else { self.module.int(8 * ty.size() as u32) };
        let reinterpret = |value: Value<'m>, to: Type<'m>| {
            let opcode = match () {
                _ if value.ty().space().is_some() => Opcode::LLVMPtrToInt,
                _ if to.space().is_some() => Opcode::LLVMIntToPtr,
                _ => Opcode::LLVMBitCast,
            };
            self.value(unsafe { LLVMBuildCast(self.raw, opcode, value.raw, to.raw, NAME) })
        };
        if value.ty() == to {
            return value;
        }
        let bits = reinterpret(value, integer(value.ty()));
        reinterpret(
            self.value(unsafe { LLVMBuildIntCast2(self.raw, bits.raw, integer(to).raw, 0, NAME) }),
            to,
        )
    }

    /// The same address in another address space.
    pub fn in_space(&self, pointer: Value<'m>, space: u32) -> Value<'m> {
        let space = self.module.pointer(space);
        if pointer.ty().space().is_none() {
            return self.convert(pointer, space);
        }
        self.value(unsafe { LLVMBuildPointerCast(self.raw, pointer.raw, space.raw, NAME) })
    }

    /// One fixed value for all readers, even if `value` is undefined.
    pub fn freeze(&self, value: Value<'m>) -> Value<'m> {
        self.value(unsafe { LLVMBuildFreeze(self.raw, value.raw, NAME) })
    }

    /// The address so many bytes after `pointer`.
    pub fn offset(&self, pointer: Value<'m>, bytes: Value<'m>) -> Value<'m> {
        assert!(pointer.ty().space().is_some());
        self.value(unsafe {
            LLVMBuildGEP2(self.raw, self.module.int(8).raw, pointer.raw, &mut { bytes.raw }, 1, NAME)
        })
    }

    pub fn alloca(&self, ty: Type<'m>, count: Value<'m>) -> Value<'m> {
        self.value(unsafe { LLVMBuildArrayAlloca(self.raw, ty.raw, count.raw, NAME) })
    }

    pub fn load(&self, ty: Type<'m>, pointer: Value<'m>) -> Value<'m> {
        self.value(unsafe { LLVMBuildLoad2(self.raw, ty.raw, pointer.raw, NAME) })
    }

    pub fn store(&self, value: Value<'m>, pointer: Value<'m>) -> Value<'m> {
        self.value(unsafe { LLVMBuildStore(self.raw, value.raw, pointer.raw) })
    }

    pub fn phi(&self, ty: Type<'m>) -> Value<'m> {
        self.value(unsafe { LLVMBuildPhi(self.raw, ty.raw, NAME) })
    }

    /// Part `index` of a value that has a [tuple](Module::tuple) type.
    pub fn part(&self, tuple: Value<'m>, index: usize) -> Value<'m> {
        let count = tuple.ty().parts().len();
        assert!(index < count);
        if count == 1 {
            tuple
        } else {
            self.value(unsafe { LLVMBuildExtractValue(self.raw, tuple.raw, index as u32, NAME) })
        }
    }

    pub fn tuple(&self, ty: Type<'m>, parts: &[Value<'m>]) -> Value<'m> {
        assert!(parts.iter().map(|part| part.ty()).eq(ty.parts()));
        let insert = |all: Value<'m>, (index, part): (u32, &Value<'m>)| {
            self.value(unsafe { LLVMBuildInsertValue(self.raw, all.raw, part.raw, index, NAME) })
        };
        if let &[only] = parts { only } else { (0..).zip(parts).fold(ty.poison(), insert) }
    }

    /// Makes a vector of what `lane` gives for the elements of `a` and `b` at each index.
    pub fn lanes(
        &self,
        a: Value<'m>,
        b: Value<'m>,
        lane: impl Fn(Value<'m>, Value<'m>) -> Value<'m>,
    ) -> Value<'m> {
        assert!(a.ty().is_vector() && a.ty() == b.ty());
        let pairs = self.elements(a).into_iter().zip(self.elements(b));
        self.vector(&pairs.map(|(a, b)| lane(a, b)).collect::<Vec<_>>())
    }

    fn elements(&self, vector: Value<'m>) -> Vec<Value<'m>> {
        let element = |index: u32| {
            let index = self.module.int(16).number(index.into());
            self.value(unsafe { LLVMBuildExtractElement(self.raw, vector.raw, index.raw, NAME) })
        };
        (0..unsafe { LLVMGetVectorSize(vector.ty().raw) }).map(element).collect()
    }

    fn vector(&self, elements: &[Value<'m>]) -> Value<'m> {
        assert!(elements.iter().all(|element| element.ty() == elements[0].ty()));
        let mut all =
            self.module.ty(unsafe { LLVMVectorType(elements[0].ty().raw, elements.len() as u32) }).poison();
        for (index, element) in (0..).zip(elements) {
            let index = self.module.int(16).number(index);
            all = self
                .value(unsafe { LLVMBuildInsertElement(self.raw, all.raw, element.raw, index.raw, NAME) });
        }
        all
    }

    /// The bytes of an integer, lowest first.
    pub fn split(&self, value: Value<'m>) -> Vec<Value<'m>> {
        let (byte, count) = (self.module.int(8), value.ty().bits().expect("an integer").div_ceil(8));
        if !suits_vector(count) || value.is_constant() {
            return (0..count).map(|index| self.convert(self.lshr(value, 8 * index), byte)).collect();
        }
        let bytes = self.convert(value, self.module.int(8 * count));
        self.elements(
            self.value(unsafe {
                LLVMBuildBitCast(self.raw, bytes.raw, LLVMVectorType(byte.raw, count), NAME)
            }),
        )
    }

    /// The integer that consists of `pieces`, lowest first. They are integers of one type.
    pub fn join(&self, pieces: &[Value<'m>]) -> Value<'m> {
        let bits = pieces[0].ty().bits().expect("an integer");
        let whole = self.module.int(bits * pieces.len() as u32);
        if pieces.len() == 1 || !suits_vector(bits / 8 * pieces.len() as u32) {
            let placed =
                (0..).zip(pieces).map(|(index, &piece)| self.shl(self.convert(piece, whole), bits * index));
            return placed.reduce(|low, high| self.or(high, low)).expect("a piece");
        }
        self.value(unsafe { LLVMBuildBitCast(self.raw, self.vector(pieces).raw, whole.raw, NAME) })
    }

    /// Widens an integer by its sign, or cuts it off.
    pub fn convert_signed(&self, value: Value<'m>, to: Type<'m>) -> Value<'m> {
        assert!(value.ty().bits().and(to.bits()).is_some());
        self.value(unsafe { LLVMBuildIntCast2(self.raw, value.raw, to.raw, 1, NAME) })
    }

    /// The whole part of a float, as a signed integer.
    pub fn float_to_signed(&self, value: Value<'m>, to: Type<'m>) -> Value<'m> {
        assert!(to.bits().is_some());
        self.value(unsafe { LLVMBuildFPToSI(self.raw, value.raw, to.raw, NAME) })
    }

    /// Moves an instruction here.
    pub fn take(&self, inst: Value<'m>) {
        inst.block();
        unsafe {
            let location = LLVMInstructionGetDebugLoc(inst.raw);
            LLVMInstructionRemoveFromParent(inst.raw);
            LLVMInsertIntoBuilder(self.raw, inst.raw);
            LLVMInstructionSetDebugLoc(inst.raw, location);
        }
    }

    fn call_value(&self, signature: Type<'m>, callee: Value<'m>, arguments: &[Value<'m>]) -> Value<'m> {
        let count = arguments.len() as u32;
        self.value(unsafe {
            LLVMBuildCall2(
                self.raw,
                signature.raw,
                callee.raw,
                raw_values(arguments).as_mut_ptr(),
                count,
                NAME,
            )
        })
    }

    fn signature(result: Type<'m>, arguments: &[Value<'m>]) -> Type<'m> {
        result.function(&arguments.iter().map(|argument| argument.ty()).collect::<Vec<_>>())
    }

    /// Another instruction that does the same as `inst`.
    pub fn copy(&self, inst: Value<'m>) -> Value<'m> {
        assert!(inst.opcode().is_some());
        let copy = self.value(unsafe { LLVMInstructionClone(inst.raw) });
        unsafe { LLVMInsertIntoBuilder(self.raw, copy.raw) };
        copy
    }

    /// What `inst` gives for other `operands`, with nothing taken to be in range, and as simple as it can be.
    pub fn redo(&self, inst: Value<'m>, operands: &[Value<'m>]) -> Value<'m> {
        let copy = self.copy(inst);
        for (index, &operand) in operands.iter().enumerate() {
            copy.set_operand(index, operand);
        }
        let simpler = self.module.value(unsafe { mi_simplify_unchecked(copy.raw) });
        simpler.inspect(|_| copy.erase()).unwrap_or(copy)
    }

    /// Calls the function or the intrinsic of this name.
    pub fn call(&self, name: &str, result: Type<'m>, arguments: &[Value<'m>]) -> Value<'m> {
        let signature = Self::signature(result, arguments);
        self.call_value(signature, self.module.function(name, signature), arguments)
    }

    /// Calls `function` by C's convention.
    pub fn call_with(&self, function: Value<'m>, arguments: &[Value<'m>]) -> Value<'m> {
        self.call_value(function.signature(), function, arguments)
    }

    /// Calls a function that takes and returns nothing.
    pub fn call_function(&self, function: Value<'m>) {
        let call = self.call_value(self.module.tuple(&[]).function(&[]), function, &[]);
        unsafe {
            // A call of a function that has debug information must have a location.
            let scope = LLVMGetSubprogram(call.block().function().raw);
            if !scope.is_null() {
                let location = LLVMDIBuilderCreateDebugLocation(
                    self.module.context(),
                    0,
                    0,
                    scope,
                    std::ptr::null_mut(),
                );
                LLVMInstructionSetDebugLoc(call.raw, location);
            }
        }
    }

    /// The callee of an assembly statement with such a result and such arguments.
    pub fn assembly_callee(
        &self,
        (text, constraints, is_volatile): (&str, &str, bool),
        result: Type<'m>,
        arguments: &[Value<'m>],
    ) -> Value<'m> {
        let (signature, volatile) = (Self::signature(result, arguments).raw, is_volatile.into());
        let [(text, length), (constraints, count)] =
            [text, constraints].map(|string| (string.as_ptr().cast(), string.len()));
        self.value(unsafe {
            LLVMGetInlineAsm(
                signature,
                text,
                length,
                constraints,
                count,
                volatile,
                0,
                LLVMInlineAsmDialectATT,
                0,
            )
        })
    }

    /// Writes an assembly statement: its text, its constraints and whether it has side effects.
    pub fn assembly(
        &self,
        statement: (&str, &str, bool),
        result: Type<'m>,
        arguments: &[Value<'m>],
    ) -> Value<'m> {
        self.call_value(
            Self::signature(result, arguments),
            self.assembly_callee(statement, result, arguments),
            arguments,
        )
    }

    /// Ends the block with assembly that reads `input`, and goes to one of `labels` or on to `next`.
    pub fn assembly_jump(
        &self,
        text: &str,
        constraint: &str,
        input: Value<'m>,
        next: Block<'m>,
        labels: &[Block<'m>],
    ) {
        let (constraints, nothing) =
            (constraint.to_owned() + &",!i".repeat(labels.len()), self.module.tuple(&[]));
        let callee = self.assembly_callee((text, &constraints, true), nothing, &[input]);
        let mut labels: Vec<_> = labels.iter().map(|label| label.raw()).collect();
        let (signature, count) = (Self::signature(nothing, &[input]).raw, labels.len() as u32);
        let (arguments, bundles) = (&mut { input.raw }, std::ptr::null_mut());
        unsafe {
            LLVMBuildCallBr(
                self.raw,
                signature,
                callee.raw,
                next.raw(),
                labels.as_mut_ptr(),
                count,
                arguments,
                1,
                bundles,
                0,
                NAME,
            )
        };
    }

    /// Returns what `call` has given, if anything.
    pub fn leave(&self, call: Value<'m>) {
        match unsafe { LLVMGetTypeKind(call.ty().raw) } {
            llvm_sys::LLVMTypeKind::LLVMVoidTypeKind => unsafe { LLVMBuildRetVoid(self.raw) },
            _ => unsafe { LLVMBuildRet(self.raw, call.raw) },
        };
    }

    pub fn unreachable(&self) {
        unsafe { LLVMBuildUnreachable(self.raw) };
    }

    pub fn jump(&self, to: Block<'m>) {
        unsafe { LLVMBuildBr(self.raw, to.raw()) };
    }

    pub fn branch(&self, condition: Value<'m>, then: Block<'m>, otherwise: Block<'m>) {
        unsafe { LLVMBuildCondBr(self.raw, condition.raw, then.raw(), otherwise.raw()) };
    }

    pub fn switch(&self, value: Value<'m>, otherwise: Block<'m>, cases: &[(i64, Block<'m>)]) {
        let switch = unsafe { LLVMBuildSwitch(self.raw, value.raw, otherwise.raw(), cases.len() as u32) };
        for &(case, to) in cases.iter() {
            unsafe { LLVMAddCase(switch, value.ty().number(case).raw, to.raw()) };
        }
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}
