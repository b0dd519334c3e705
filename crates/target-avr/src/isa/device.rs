//! What differs between AVR cores, and how their registers pair up.

use mi_core::desc::Reg;
use mi_core::target::Subtarget;

use crate::isa::{self, Byte};
use crate::tables::TABLES;
use crate::{Avr, feature, reg};

/// Addresses in I/O space, which are the same on every core that has the register.
pub mod port {
    /// The bank of `lds` and `sts`.
    pub const RAMPD: i64 = 0x38;
    /// The bank of accesses through X.
    pub const RAMPX: i64 = 0x39;
    /// The bank of accesses through Y.
    pub const RAMPY: i64 = 0x3a;
    /// The bank that `elpm` reads, and that of accesses through Z where there is RAMPD.
    pub const RAMPZ: i64 = 0x3b;
    /// The bank that `eicall` and `eijmp` go to.
    pub const EIND: i64 = 0x3c;
    /// The low byte of the stack pointer.
    pub const SPL: i64 = 0x3d;
    /// The high byte of the stack pointer.
    pub const SPH: i64 = 0x3e;
    /// The status register.
    pub const SREG: i64 = 0x3f;
    /// The last address that `in` and `out` reach.
    pub const LAST: i64 = 0x3f;
}

/// The bit of SREG that enables interrupts.
pub(crate) const INTERRUPT_BIT: i64 = 7;

/// The pointer register X.
pub(crate) const X: Reg = reg::R27R26;
/// The pointer register Y, which is also the frame pointer.
pub(crate) const Y: Reg = reg::R29R28;
/// The pointer register Z.
pub(crate) const Z: Reg = reg::R31R30;

/// The low and the high byte of a pair. Odd pairs such as r24:r23 overlap two even ones.
#[inline]
pub(crate) fn halves(pair: Reg) -> Option<(Reg, Reg)> {
    let mut bytes = TABLES.sub_registers(pair);
    bytes.next().zip(bytes.next())
}

/// The facts about one CPU.
#[derive(Clone, Copy)]
pub struct Device<'s>(pub &'s Subtarget);

impl Device<'_> {
    /// Whether this is the reduced core of the ATtiny10, with 16 registers and no `ldd` or `std`.
    pub fn is_reduced(self) -> bool {
        self.0.has(feature::TINYENCODING)
    }

    /// The register that is never allocated, so that short sequences can use it.
    pub fn temporary(self) -> Reg {
        isa::register(self.temporary_byte())
    }

    /// The number of the [temporary](Self::temporary) register. The zero register is the next.
    pub fn temporary_byte(self) -> Byte {
        if self.is_reduced() { isa::UPPER } else { 0 }
    }

    /// The register that compiled code keeps at zero.
    pub fn zero(self) -> Reg {
        isa::register(self.temporary_byte() + 1)
    }

    /// Whether there is a stack in memory, for `push` and `pop`.
    pub fn has_stack(self) -> bool {
        self.0.has(feature::SRAM)
    }

    /// Whether there are `adiw` and `sbiw`.
    pub fn has_word_immediates(self) -> bool {
        self.0.has(feature::ADDSUBIW)
    }

    /// Whether there is `movw`.
    pub fn has_movw(self) -> bool {
        self.0.has(feature::MOVW)
    }

    /// Whether there are `jmp` and `call`.
    pub fn has_long_jumps(self) -> bool {
        self.0.has(feature::JMPCALL)
    }

    /// The largest displacement that `ldd` and `std` take with `pointer`.
    pub fn largest_displacement(self, pointer: Byte) -> u8 {
        if pointer == isa::X || self.is_reduced() { 0 } else { 63 }
    }

    /// Whether an access at `offset` from `pointer` fits `ldd` and `std`.
    pub fn reaches(self, pointer: Reg, offset: i64) -> bool {
        pointer != X && (0..=if self.is_reduced() { 0 } else { 63 }).contains(&offset)
    }

    /// Whether the numeric `address` fits `lds` and `sts`.
    pub fn addresses_directly(self, address: i64) -> bool {
        !self.is_reduced() || (0x40..0xc0).contains(&address)
    }

    /// Where I/O space starts in data space.
    pub fn io_base(self) -> i64 {
        if self.0.has(feature::MEMMAPPEDREGS) { 0x20 } else { 0 }
    }

    /// Whether a 16-bit peripheral register takes its low byte first. Reads always start there.
    pub fn writes_low_byte_first(self) -> bool {
        self.0.has(feature::LOWBYTEFIRST)
    }

    /// Whether the stack can lie above address 255.
    ///
    /// LLVM gives the named parts an 8-bit stack pointer, although their memory ends higher. The family
    /// `avrtiny` may stand for the ATtiny40.
    pub fn has_wide_stack(self) -> bool {
        !self.0.has(feature::SMALLSTACK)
            || matches!(self.0.cpu(), "at90s4414" | "at90s4434" | "attiny40" | "avrtiny")
    }

    /// Whether SPH exists. Reduced cores have it even where it is always zero.
    pub fn has_sph(self) -> bool {
        self.has_wide_stack() || self.is_reduced()
    }

    /// Whether writing SPL holds interrupts off until SPH is written too, as on XMEGA.
    ///
    /// This goes by the CPU alone: no `-mattr` switch makes it true.
    pub fn guards_stack_pointer(self) -> bool {
        let cpu = self.0.cpu();
        cpu != "avrxmega1"
            && Subtarget::new(&Avr, "", cpu, "").is_ok_and(|bare| bare.has(feature::LOWBYTEFIRST))
    }

    /// Whether a return address takes three bytes, as it does above 128 KiB of flash, boot section included.
    pub fn has_wide_program_counter(self) -> bool {
        let large = ["atxmega128", "atxmega192", "atxmega256", "atxmega384", "avrxmega6", "avrxmega7"];
        self.0.has(feature::AVR6) || large.iter().any(|prefix| self.0.cpu().starts_with(prefix))
    }

    /// Whether RAMPZ is also the bank of data accesses through Z, and so must be zero.
    pub fn has_rampd(self) -> bool {
        let banked = ["atxmega64a1", "atxmega128a1", "atxmega128a4u", "avrxmega5", "avrxmega7"];
        banked.iter().any(|prefix| self.0.cpu().starts_with(prefix))
    }

    /// Whether there is `lpm`, or `elpm` if `extended`.
    pub fn reads_flash(self, extended: bool) -> bool {
        self.0.has(if extended { feature::ELPM } else { feature::LPM })
    }

    /// Whether `lpm`, or `elpm` if `extended`, can name its destination and increment Z.
    pub fn reads_flash_anywhere(self, extended: bool) -> bool {
        self.0.has(if extended { feature::ELPMX } else { feature::LPMX })
    }
}
