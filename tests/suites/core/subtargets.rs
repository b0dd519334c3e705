//! The CPU and the features that a function gets from flags, from its triple and from its attributes.

use mi_core::desc::Feature;
use mi_core::target::Subtarget;
use rstest::rstest;
use target_arm::{Arm, feature};

use crate::reader;

#[rstest]
#[case("thumbv8.1m.main", "", "", feature::THUMB2, true)]
#[case("thumbv8.1m.main", "", "", feature::MVE, false)]
#[case("thumbv8.1m.main", "", "+mve.fp", feature::MVE, true)]
#[case("thumbv8.1m.main", "cortex-m55", "-mve", feature::MVE_FP, false)]
#[case("thumbv6m-none-eabi", "", "", feature::THUMB2, false)]
#[case("armv7em", "", "", feature::THUMB_MODE, true)]
#[case("armv7", "", "", feature::THUMB_MODE, false)]
#[case("armv7", "", "", feature::THUMB2, true)]
fn features(
    #[case] triple: &str,
    #[case] cpu: &str,
    #[case] switches: &str,
    #[case] feature: Feature,
    #[case] on: bool,
) {
    assert_eq!(Subtarget::new(&Arm, triple, cpu, switches).unwrap().has(feature), on);
}

#[rstest]
#[case::from_the_file("avr", "attiny10", "", "attiny10")]
#[case::avr_takes_the_flag("avr", "attiny10", "atmega8", "atmega8")]
#[case::others_keep_their_own("thumbv7m", "cortex-m4", "cortex-m3", "cortex-m4")]
fn cpu(#[case] triple: &str, #[case] attribute: &str, #[case] flag: &str, #[case] expected: &str) {
    let text = format!(
        "--- |\n  target triple = \"{triple}\"\n  define void @f(i8 %a) #1 {{\n    ret void\n  }}\n  \
         attributes #1 = {{ memory(read) optnone \"target-cpu\"=\"{attribute}\" }}\n...\n---\nname: f\n"
    );
    let function = reader().cpu(flag).read(&text).unwrap().functions.remove(0);
    assert_eq!(function.subtarget().cpu(), expected);
    assert!(function.attributes.has("optnone") && !function.attributes.has("read"));
}
