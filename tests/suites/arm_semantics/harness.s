@ Calls each function of `functions` in the state of its record, saves the state, and writes all
@ records to the file `results` by semihosting. The layout of a record is in machine.rs.
    .syntax unified
    .thumb
    .macro host operation, arguments
    movs    r0, #\operation
    ldr     r1, =\arguments
.if IS_M55
    bkpt    #0xab
.else
    svc     #0xab
.endif
    .endm

    .text
    .word   0x20010000, _start, fault, fault    @ the stack and the vectors
    .global _start
    .thumb_func
_start:
.if IS_M55
    ldr     r0, =0xe000ed88         @ CPACR: MVE
    mov     r1, #15 << 20
    str     r1, [r0]
    ldr     r0, =0xe000ed14         @ CCR: low-overhead branches
    ldr     r1, [r0]
    orr     r1, r1, #1 << 19
    str     r1, [r0]
    isb
.endif
    ldr     r10, =functions
    ldr     r11, =records
1:  ldr     r12, [r10], #4
    cmp     r12, #0
    beq     2f
.if IS_M55
    add     r0, r11, #48
    vldm    r0, {d0-d7}
    ldr     r0, [r11, #44]
    vmsr    p0, r0
.endif
    ldr     r0, [r11, #40]
    msr     apsr_nzcvq, r0
    ldm     r11, {r0-r9}
    blx     r12
    stm     r11, {r0-r9}
    mrs     r0, apsr
    and     r0, r0, #0xf0000000
    str     r0, [r11, #40]
.if IS_M55
    add     r0, r11, #48
    vstm    r0, {d0-d7}
    vmrs    r0, p0
    str     r0, [r11, #44]
.endif
    add     r11, r11, #256
    b       1b
2:  host    0x01, open
    ldr     r1, =write
    str     r0, [r1]
    host    0x05, write
    host    0x18, 0x20026           @ exit
    .thumb_func
fault:
    host    0x18, 0x20023           @ exit with an error
    .ltorg

    .data
records:
    .incbin "records"
open:
    .word   name, 5, 7
write:
    .word   0, records, open - records
name:
    .asciz  "results"
    .balign 4
functions:
