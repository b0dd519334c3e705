# Calls each function of the table that follows this text, and prints the registers and flags that it leaves.
    .globl _start
_start:
    lea table(%rip), %rbx
next:
    cmpq $0, (%rbx)
    je done
    call *(%rbx)
    pushfq
    .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    push %\name
    .endr
    sub $32, %rsp
    movups %xmm0, (%rsp)
    movups %xmm1, 16(%rsp)
    mov $1, %eax
    mov $1, %edi
    mov %rsp, %rsi
    mov $112, %edx
    syscall
    add $112, %rsp
    add $8, %rbx
    jmp next
done:
    mov $60, %eax
    xor %edi, %edi
    syscall
table:
