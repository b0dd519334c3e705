// Runs each case of `cases` on its own copy of a state, and writes the state to standard output afterwards.
// A state is laid out as in machine.rs. A case is the address of a function, 8 unused bytes and a state.

.arch armv8.2-a+sve
.macro registers transfer, whole
    \transfer x0, x1, [x19]
    \transfer x2, x3, [x19, 16]
    \transfer x4, x5, [x19, 32]
    \transfer x6, x7, [x19, 48]
    \transfer x8, x9, [x19, 64]
.irp number, 0, 1, 2, 3
    add x10, x19, 96 + 8 * \number
    \whole p\number, [x10]
    add x10, x19, 128 + 64 * \number
    \whole z\number, [x10]
.endr
.endm

.globl _start, state
_start:
    ldr x19, =state
    ldr x20, =cases
next:
    ldr x21, [x20], 16
    cbz x21, done
    mov x10, 0
copy:
    ldr x11, [x20], 8
    str x11, [x19, x10]
    add x10, x10, 8
    cmp x10, 1024
    b.ne copy

    ldr x10, [x19, 80]
    lsl x10, x10, 28
    msr nzcv, x10
    registers ldp, ldr
    blr x21
    registers stp, str
    mrs x10, nzcv
    lsr x10, x10, 28
    str x10, [x19, 80]

    mov x0, 1
    mov x1, x19
    mov x2, 1024
    mov x8, 64 // write
    svc 0
    b next
done:
    mov x0, 0
    mov x8, 93 // exit
    svc 0

.bss
state:
    .zero 1024

.section .rodata
.balign 16
cases:
