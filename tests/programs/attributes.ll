; One function for each attribute that passes ask about.
target triple = "avr"

define void @small() addrspace(1) optsize minsize { ret void }
define void @plain() addrspace(1) noinline optnone {
  %local = alloca [5 x i8]
  store volatile i8 1, ptr %local
  ret void
}
define void @bare() addrspace(1) naked { unreachable }
define void @nested() addrspace(1) "interrupt" { ret void }
define avr_signalcc void @handler() addrspace(1) "signal" { ret void }
