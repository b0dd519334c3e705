//! Every pseudo with each mix of flags, overlaps, boundary constants and surroundings.

use std::fmt::Write;

/// What the model knows of a CPU. These facts come from the data sheets, not from the pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cpu {
    /// Its name for `-mcpu`.
    pub name: &'static str,
    /// Whether it has only 16 registers.
    pub reduced: bool,
    /// Whether it is an XMEGA.
    pub xmega: bool,
    /// Whether `lpm` can load any register.
    pub lpmx: bool,
    /// Whether it has `elpm`.
    pub elpm: bool,
    /// Whether SPH exists.
    pub sph: bool,
    /// Whether the stack can span more than 256 bytes.
    pub wide_stack: bool,
}

const CLASSIC: Cpu = Cpu {
    name: "atmega2560",
    reduced: false,
    xmega: false,
    lpmx: true,
    elpm: true,
    sph: true,
    wide_stack: true,
};

/// One CPU of each kind.
pub const CPUS: [Cpu; 7] = [
    CLASSIC,
    Cpu { name: "atmega103", lpmx: false, ..CLASSIC },
    Cpu { name: "at90s4414", lpmx: false, elpm: false, ..CLASSIC },
    Cpu { name: "attiny13", elpm: false, sph: false, wide_stack: false, ..CLASSIC },
    Cpu { name: "atxmega128a1", xmega: true, ..CLASSIC },
    Cpu { name: "attiny10", reduced: true, lpmx: false, elpm: false, wide_stack: false, ..CLASSIC },
    Cpu { name: "attiny40", reduced: true, lpmx: false, elpm: false, ..CLASSIC },
];

impl Cpu {
    /// The number of the temporary register.
    pub fn temporary(self) -> usize {
        if self.reduced { 16 } else { 0 }
    }

    /// The number of the zero register.
    pub fn zero(self) -> usize {
        self.temporary() + 1
    }
}

// In these patterns `{a|b}` is a choice, and `@` in a tied operand repeats the register before it.
const MACROS: [(&str, &str); 9] = [
    ("<word>", "{$r25r24|$r31r30|<temporary pair>}"),
    ("<byte>", "{$r24|$r30|<temporary>}"),
    ("<offset>", "{0|1|62|63|64|-1|300}"),
    ("<load>", " :: ({|volatile }load (s16))"),
    ("<store>", " :: ({|volatile }store (s16))"),
    ("<flags>", "implicit-def <def>$sreg"),
    ("<carry>", "implicit-def <def>$sreg, implicit {|killed }$sreg"),
    ("<def>", "{|dead }"),
    ("<use>", "{|killed |undef }"),
];

/// These are the same on every core.
const COMPUTING: &[&str] = &[
    "<def>$r24r23 = {ADD|SUB|AND|OR|EOR}WRdRr <use>@, <use>{$r21r20|$r23r22|$r24r23|$r25r24}, <flags>",
    "<def>$r24r23 = {ADC|SBC}WRdRr <use>@, <use>{$r21r20|$r23r22|$r24r23|$r25r24}, <carry>",
    "CPWRdRr <use>$r24r23, <use>{$r21r20|$r23r22|$r24r23|$r25r24}, <flags>",
    "CPCWRdRr <use>$r24r23, <use>{$r21r20|$r23r22|$r24r23|$r25r24}, <carry>",
    "<def>$r25r24 = {SUB|AND|OR}IWRdK <use>@, {0|1|255|256|65280|65295|65535|-2}, <flags>",
    "<def>$r25r24 = SBCIWRdK <use>@, {0|256|-2}, <carry>",
    "<def>$r25r24 = LDIWRdK {0|258|65535|-2}",
    "<def>$r25r24 = NEGWRd <use>@, {|killed }$r1, <flags>",
    "<def>$r25r24 = {COMW|LSLW|LSRW|ASRW|LSLWHi|LSRWLo|ASRWLo}Rd <use>@, <flags>",
    "<def>$r25r24 = {ROL|ROR}WRd <use>@, <carry>",
    "<def>$r25r24 = {LSL|LSR}WNRd <use>@, {4|8|12}, <flags>",
    "<def>$r25r24 = ASRWNRd <use>@, {7|8|14|15}, <flags>",
    "<def>$r24 = {LSL|LSR|ASR}BNRd <use>@, 7, <flags>",
    "<def>$r24 = ASRBNRd <use>@, 6, <flags>",
    "<def>$r24 = ROLBRdR1 <use>@, <flags>, implicit $r1",
    "<def>$r24 = RORBRd <use>@, <flags>",
    "<def>$r25r24 = {S|Z}EXT <use>{$r0|$r20|$r24|$r25}, <flags>",
    "PUSHWRr <use>$r25r24, implicit-def $sp, implicit $sp",
    "<def>$r25r24 = POPWRd implicit-def $sp, implicit $sp",
    "AtomicFence",
];

const DATA: &[&str] = &[
    "<def><word> = LDSWRdK {63|64|190|191}<load>",
    "STSWKRr {63|64|190|191}, <use><word><store>",
    "<def><word> = {LDWRdPtr|AtomicLoad16} <use>$r31r30<load>",
    "<def><word> = LDDWRdPtrQ <use>$r31r30, <offset> :: (load (s16))",
    "<def>{$r25r24|$r29r28} = LDDWRdYQ $r29r28, {0|62|63}<load>",
    "<def>{$r25r24|<temporary pair>}, <def>$r27r26 = LDWRdPtr{Pi|Pd} <use>@<load>",
    "{STWPtrRr|AtomicStore16} <use>$r31r30, <use><word><store>",
    "STDWPtrQRr {|killed }$r31r30, <offset>, <use><word><store>",
    "<def>$r27r26 = STWPtr{Pi|Pd}Rr {|killed }@, <use>{$r25r24|$r26r25|$r27r26}, -2<store>",
    "STDWSPQRr $sp, {1|62|63}, <use>$r25r24, implicit-def dead $sp, implicit $sp<store>",
    "STDSPQRr $sp, {0|63|64}, <use>$r24, implicit-def dead $sp, implicit $sp",
    "<def><byte> = AtomicLoad8 <use>$r31r30",
    "AtomicStore8 <use>$r31r30, <use><byte>",
    "<def>$r25r24 = INWRdA {0|40}<load>",
    "OUTWARr {0|40}, <use>$r25r24<store>",
];

const STACK_POINTER: &[&str] = &[
    "<def>{$r25r24|<low pair>} = SPREAD $sp, implicit $sp",
    "$sp = {|frame-setup }SPWRITE <use>{$r25r24|<temporary pair>}, implicit-def $sp",
];

const NEAR_FLASH: &[&str] = &[
    "<def><byte> = LPMBRdZ <use>$r31r30, implicit-def dead $r0",
    "<def><word> = LPMWRdZ <use>$r31r30, implicit-def dead $r0",
    "<def>{$r25r24|$r1r0} = LPMWRdZPi <use>$r31r30, implicit-def $r31r30",
];

const FAR_FLASH: &[&str] = &[
    "<def><byte> = ELPMBRdZ <use>$r31r30, <use>{$r20|$r24}, implicit-def dead $r0",
    "<def><word> = ELPMWRdZ <use>$r31r30, <use>{$r20|$r24}, implicit-def dead $r0",
    "<def>{$r24|$r0} = ELPMBRdZPi $r31r30, <use>$r24, implicit-def $r31r30",
    "<def>{$r25r24|$r1r0} = ELPMWRdZPi $r31r30, <use>$r24, implicit-def $r31r30",
];

/// One pseudo, and what is live around it. Registers are sets of byte numbers.
pub struct Case {
    /// The instruction, as MIR.
    pub pseudo: String,
    live_in: u32,
    /// What is read afterwards.
    pub live_out: u32,
    /// What may hold anything afterwards.
    pub lost: u32,
    /// Whether SREG is read afterwards.
    pub flags_live: bool,
}

/// All cases for `cpu`.
pub fn cases(cpu: Cpu) -> Vec<Case> {
    let groups = [
        (COMPUTING, cpu == CLASSIC),
        (DATA, cpu == CLASSIC || cpu.xmega || cpu.name == "attiny10"),
        (STACK_POINTER, true),
        (NEAR_FLASH, !cpu.reduced),
        (FAR_FLASH, cpu.elpm),
    ];
    let (temporary, zero) = (cpu.temporary(), cpu.zero());
    let written = [
        ("<temporary pair>", format!("$r{zero}r{temporary}")),
        ("<temporary>", format!("$r{temporary}")),
        ("<low pair>", if cpu.reduced { "$r19r18" } else { "$r3r2" }.to_owned()),
    ];
    let macros = MACROS.into_iter().chain(written.iter().map(|(name, text)| (*name, text.as_str())));
    let patterns = groups.into_iter().filter(|&(_, wanted)| wanted).flat_map(|(patterns, _)| patterns);
    patterns
        .map(|&pattern| {
            macros.clone().fold(pattern.to_owned(), |text, (name, body)| text.replace(name, body))
        })
        .flat_map(|pattern| choices(&pattern))
        .flat_map(|pseudo| surroundings(cpu, &tie(&pseudo)))
        .collect()
}

fn choices(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (options, after) = rest.split_once('}').unwrap();
    options.split('|').flat_map(|option| choices(&format!("{before}{option}{after}"))).collect()
}

fn tie(pseudo: &str) -> String {
    let results = pseudo.split(" = ").next().unwrap();
    pseudo.replace('@', results.rsplit(' ').next().unwrap())
}

/// The byte numbers in a name such as `r25r24`, low byte first.
pub fn byte_numbers(name: &str) -> impl Iterator<Item = usize> {
    name.rsplit('r').filter_map(|number| number.parse().ok())
}

/// `pseudo` with little live around it, with SREG live, and with the temporary register and all others live too.
fn surroundings(cpu: Cpu, pseudo: &str) -> Vec<Case> {
    let (results, inputs) = pseudo.split_once(" = ").unwrap_or(("", pseudo));
    let bytes = |text: &str, wanted: &dyn Fn(&str) -> bool| -> u32 {
        let operands = text.split(" :: ").next().unwrap().split(',').filter(|operand| wanted(operand));
        let names = operands.filter_map(|operand| Some(operand.split_once('$')?.1));
        names.flat_map(byte_numbers).fold(0, |set, byte| set | 1 << byte)
    };
    let written = |dead: bool| {
        bytes(results, &|it| it.contains("dead") == dead)
            | bytes(inputs, &|it| it.contains("-def") && it.contains("dead") == dead)
    };
    let read = bytes(inputs, &|it| !it.contains("undef") && !it.contains("-def"));
    let ended = (bytes(inputs, &|it| it.contains("killed")) | written(true)) & !written(false);
    let (temporary, all) = (1 << cpu.temporary(), u32::MAX << cpu.temporary());
    let can_keep_flags = !pseudo.contains("dead $sreg");
    [(false, read), (true, read), (true, all)]
        .map(|(flags_live, live_in)| {
            let live_out = (live_in | written(false)) & !ended;
            let lost = ended | temporary & !live_out | bytes(inputs, &|it| it.contains("undef")) & !live_out;
            // With the temporary register busy, a guarded write of SP needs the T flag, and refuses live flags.
            let needs_a_flag = pseudo.contains("SPWRITE")
                && cpu.wide_stack
                && !cpu.xmega
                && (live_in | bytes(inputs, &|_| true)) & temporary != 0;
            let flags_live = flags_live && !needs_a_flag;
            // A dead result is computed like any other.
            let lost = lost & !bytes(results, &|_| true);
            Case {
                pseudo: pseudo.to_owned(),
                live_in,
                live_out,
                lost,
                flags_live: flags_live && can_keep_flags,
            }
        })
        .into_iter()
        .enumerate()
        .filter_map(|(index, case)| (index != 1 || can_keep_flags).then_some(case))
        .collect()
}

/// A MIR file with a function for each case.
pub fn module<'c>(cases: impl IntoIterator<Item = &'c Case>) -> String {
    let list = |set: u32, prefix: &str| -> String {
        (0..32).filter(|byte| set >> byte & 1 != 0).map(|byte| format!(", {prefix}$r{byte}")).collect()
    };
    let mut text = String::new();
    for (index, Case { pseudo, live_in, live_out, flags_live, .. }) in cases.into_iter().enumerate() {
        let (live_in, live_out) = (list(*live_in, ""), list(*live_out, "implicit "));
        let flags = if *flags_live { ", implicit $sreg" } else { "" };
        writeln!(text, "---\nname: f{index}\ntracksRegLiveness: true\nbody: |\n  bb.0:").unwrap();
        writeln!(
            text,
            "    liveins: $sreg{live_in}\n    {pseudo}\n    RET implicit $sp{flags}{live_out}\n..."
        )
        .unwrap();
    }
    text
}
