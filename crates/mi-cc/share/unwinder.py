"""Lets gdb find the callers of a function with a shared prologue. For AVR it reads prologues, and no DWARF frames.

Such a function starts with `ldi r26, N` and a call of `__save_registers`, which leaves N + 2 bytes on the stack. It
ends with a jump to the first of the `pop`s in `__restore_registers` that it needs.
"""
from __future__ import annotations

import re
from itertools import takewhile
from typing import Any, NamedTuple

import gdb
from gdb.unwinder import Unwinder, register_unwinder

# Where gdb sees data.
RAM: int = 0x800000
# The ports SPL and SPH.
STACK_POINTER: tuple[str, str] = ("0x3d", "0x3e")
# No helper has more instructions.
LONGEST_HELPER: int = 100


class Instruction(NamedTuple):
    mnemonic: str
    operands: list[str]
    # Of a call or a jump: where it goes, and the symbol that this lies in.
    target: int
    symbol: str


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


def parse(line: dict[str, Any]) -> Instruction:
    code, _, comment = line["asm"].partition(";")
    mnemonic, *operands = code.replace(",", " ").split()
    target = re.search(r"(0x[0-9a-f]+) <(.*)>", comment)
    return Instruction(mnemonic, operands, int(target[1], 0) if target else 0, target[2] if target else "")


def helper(machine: gdb.Architecture, start: int) -> list[Instruction]:
    """The code from `start` to the first instruction that leaves it."""
    code = [parse(line) for line in machine.disassemble(start, count=LONGEST_HELPER)]
    last = next((index for index, step in enumerate(code) if step.mnemonic.endswith(("ret", "jmp"))), len(code))
    return code[: last + 1]


def inlined(machine: gdb.Architecture, code: list[Instruction]) -> list[Instruction]:
    """`code` with each outlined helper in the place of its call."""
    whole: list[Instruction] = []
    for step in code:
        whole += inlined(machine, helper(machine, step.target)) if step.symbol.startswith("__outlined") else [step]
    return whole


def frame_bytes(code: list[Instruction]) -> int:
    """The bytes of the saves and the variables. Too many for r26 are taken from Y after the call."""
    size = int(code[0].operands[1], 0) + 2
    subtraction = list(takewhile(lambda step: step.mnemonic in ("sbiw", "subi", "sbci"), code[2:]))
    write = code[2 + len(subtraction)]
    if write.symbol.startswith("__save_registers") or write.mnemonic == "out" and write.operands[0] in STACK_POINTER:
        size += sum(int(step.operands[1], 0) << 8 * index for index, step in enumerate(subtraction))
    return size


def argument_bytes(done: list[Instruction]) -> int:
    """The bytes that the code which is `done` has pushed for its last or its next call."""
    before_call = done[:-1] if done[-1].mnemonic.endswith("call") else done
    since_call = takewhile(lambda step: not step.mnemonic.endswith("call"), reversed(before_call))
    return sum(step.mnemonic == "push" for step in since_call)


class SharedPrologue(Unwinder):
    def __call__(self, frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        machine, pc = frame.architecture(), int(frame.read_register("PC2"))
        function = gdb.current_progspace().block_for_pc(pc - 1) if pc else None
        while function and function.superblock and not function.superblock.is_static:
            function = function.superblock
        if not function or not function.function:
            return None
        lines = machine.disassemble(function.start, function.end - 1)
        done = [parse(line) for line in lines if line["addr"] < pc]
        if not any(step.symbol.startswith("__save_registers") for step in inlined(machine, done[:2])):
            return None
        code = inlined(machine, [parse(line) for line in lines])
        stack = int(frame.read_register("SP")) % RAM
        top = stack + argument_bytes(done) + frame_bytes(code)
        return_bytes = len(list(takewhile(lambda step: step.mnemonic == "pop", helper(machine, code[1].target))))
        restore = next((step.target for step in code if step.symbol.startswith("__restore_registers")), 0)
        popped = [step.operands[0] for step in helper(machine, restore)[:-1]] if restore else ["r28", "r29"]

        memory = gdb.selected_inferior().read_memory(RAM + top + 1 - len(popped), len(popped) + return_bytes).tobytes()
        registers = dict(zip(popped, memory))
        registers["PC2"] = 2 * int.from_bytes(memory[len(popped) :], "big")
        registers["SP"] = top + return_bytes
        caller = frame.create_unwind_info(FrameId(gdb.Value(RAM + top), gdb.Value(function.start)))
        for name in [f"r{number}" for number in range(32)] + ["SREG", "SP", "PC2"]:
            value = frame.read_register(name)
            if name in registers:
                value = gdb.Value(registers[name].to_bytes(value.type.sizeof, "little"), value.type)
            caller.add_saved_register(name, value)
        return caller


register_unwinder(None, SharedPrologue("mi-cc's shared prologues"), replace=True)
