; An atomic load through Z into Z must not overwrite the pointer before it reads the second byte.
target triple = "avr"

@cell = global i16 4660
@format = constant [4 x i8] c"%x\0A\00"

define i16 @chase(ptr %p) addrspace(1) noinline {
  %z = call addrspace(1) ptr asm sideeffect "", "=z,0"(ptr %p)
  %q = load atomic i16, ptr %z seq_cst, align 2
  %r = call addrspace(1) i16 asm sideeffect "", "=z,0"(i16 %q)
  ret i16 %r
}

define i16 @main() addrspace(1) {
  %value = call addrspace(1) i16 @chase(ptr @cell)
  call addrspace(1) i16 (ptr, ...) @printf(ptr @format, i16 %value)
  ret i16 0
}

declare i16 @printf(ptr, ...) addrspace(1)
