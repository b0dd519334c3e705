//! The decoder agrees with binutils on every word.

use std::fs;
use std::process::Command;

use mi_tests::run;
use target_avr::machine_code::{Asm, Constant, Core, Flow, Location};

/// The operands as avr-objdump has them, with registers and constants as plain numbers.
fn operands(asm: Asm) -> Vec<String> {
    let pointer = |low: u8| ["X", "Y", "Z"][usize::from(low - 26) / 2];
    let location = |location: Location| match location {
        Location::Displaced(low, 0) => pointer(low).to_owned(),
        Location::Displaced(low, offset) => format!("{}+{offset}", pointer(low)),
        Location::PostIncrement(low) => format!("{}+", pointer(low)),
        Location::PreDecrement(low) => format!("-{}", pointer(low)),
        Location::Direct(address) => address.as_imm().unwrap().to_string(),
    };
    match asm {
        Asm::Ld(data, from) => vec![data.to_string(), location(from)],
        Asm::St(to, data) => vec![location(to), data.to_string()],
        Asm::Lpm(data, _) | Asm::Elpm(data, _) => vec![data.to_string(), "Z".to_owned()],
        Asm::LpmIncrement(data, _) | Asm::ElpmIncrement(data, _) => vec![data.to_string(), "Z+".to_owned()],
        Asm::Clr(data) | Asm::Tst(data) => vec![data.to_string(); 2],
        Asm::LpmR0 | Asm::ElpmR0 | Asm::Bset(_) | Asm::Bclr(_) => Vec::new(),
        _ => format!("{asm:?}")
            .split(|c: char| !c.is_ascii_digit())
            .filter(|part| !part.is_empty())
            .map(str::to_owned)
            .collect(),
    }
}

fn mnemonic(asm: Asm) -> String {
    let name = format!("{asm:?}").to_lowercase();
    match asm {
        Asm::Clr(_) => "eor",
        Asm::Tst(_) => "and",
        Asm::Adiw(_, ..=0) => "sbiw",
        Asm::Bset(flag) => return format!("se{}", &"cznvshti"[flag.into()..][..1]),
        Asm::Bclr(flag) => return format!("cl{}", &"cznvshti"[flag.into()..][..1]),
        Asm::Branch(flag, true) => {
            ["brcs", "breq", "brmi", "brvs", "brlt", "brhs", "brts", "brie"][flag as usize]
        }
        Asm::Branch(flag, false) => {
            ["brcc", "brne", "brpl", "brvc", "brge", "brhc", "brtc", "brid"][flag as usize]
        }
        _ => name.split('(').next().unwrap().trim_end_matches("increment").trim_end_matches("r0"),
    }
    .to_owned()
}

#[test]
#[ignore = "needs avr-gcc"]
fn every_word_is_what_avr_objdump_says() {
    let folder = tempfile::tempdir().unwrap();
    let bytes: Vec<u8> = (0..=u16::MAX).flat_map(|word| [word, 0]).flat_map(u16::to_le_bytes).collect();
    fs::write(folder.path().join("words"), bytes).unwrap();
    let listing = run(
        Command::new("avr-objdump").args("-D -z -b binary -m avr:107 words".split(' ')).current_dir(&folder),
        "",
    )
    .success();
    let (core, mut count) = (Core::of_family("avrxmega7").unwrap(), 0);
    for line in listing.lines() {
        let [address, _, name, rest @ ..] = &line.split('\t').map(str::trim).collect::<Vec<_>>()[..] else {
            continue;
        };
        let address = u32::from_str_radix(address.trim_end_matches(':'), 16).unwrap();
        if address % 4 != 0 {
            continue;
        }
        count += 1;
        let Some(instruction) = core.decode(address, [(address / 4) as u16, 0]) else {
            assert_eq!(*name, ".word", "{line}");
            continue;
        };
        let number = |text: &str| match text.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).unwrap().to_string(),
            None => text.trim_start_matches('r').to_owned(),
        };
        let theirs: Vec<String> = rest.first().iter().flat_map(|all| all.split(", ")).map(number).collect();
        match (instruction.flow, instruction.asm) {
            (Flow::Branch(target) | Flow::Jump(target) | Flow::Call(target), asm) => {
                let wanted = match theirs[0].strip_prefix('.') {
                    Some(distance) => (address + 2).wrapping_add_signed(distance.parse().unwrap()),
                    None => theirs[0].parse().unwrap(),
                };
                let kind = if matches!(instruction.flow, Flow::Call(_)) { "call" } else { "jmp" };
                assert!(target == wanted && (name.ends_with(kind) || *name == mnemonic(asm)), "{line}");
            }
            (_, Asm::Other) => assert!(
                "ijmp eijmp icall eicall break spm des xch las lac lat".split(' ').any(|rare| rare == *name),
                "{line}"
            ),
            (_, Asm::Adiw(_, 0)) => assert!(name.ends_with("iw") && theirs[1] == "0", "{line}"),
            (_, asm) => {
                let name = if asm.location().is_some() { &name[..2] } else { name };
                assert_eq!((mnemonic(asm).as_str(), operands(asm)), (name, theirs), "{line}");
            }
        }
    }
    assert_eq!(count, 0x1_0000);
}

#[test]
fn a_core_has_only_its_own_instructions() {
    let decode = |family: &str, word: u16| {
        Core::of_family(family).unwrap().decode(0, [word, 0]).map(|found| found.asm)
    };
    for (word, has, lacks) in [
        (0x9519, "avr6", "avrxmega4"),
        (0x9c00, "avr4", "avr25"),
        (0x0101, "avr25", "avr2"),
        (0x940e, "avr5", "avr4"),
    ] {
        assert!(decode(has, word).is_some() && decode(lacks, word).is_none(), "{word:#x}");
    }
    assert_eq!(decode("avrtiny", 0xa140), Some(Asm::Ld(20, Location::Direct(0x40.into()))));
    assert_eq!(decode("avrtiny", 0xae4f), Some(Asm::St(Location::Direct(0xbf.into()), 20)));
    assert_eq!(decode("avrtiny", 0xe041), Some(Asm::Ldi(20, Constant::Number(1))));
    assert_eq!(decode("avrtiny", 0x2c01), None);
}
