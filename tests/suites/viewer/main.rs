//! The page of `mi-driver view`, used in headless Chromium.

use std::fs;
use std::process::Command;

use mi_tests::{driver, run};
use serde_json::{Value, json};

const MARKUP: &str = "</script><img src=x onerror=\"document.title=1\"><!--&amp;";

const LOOP: &str = "tracksRegLiveness: true
body: |
  bb.0:
    liveins: $r24
    %0:gpr8 = COPY $r24
  bb.1:
    %1:gpr8 = PHI %0, %bb.0, %2, %bb.1
    %2:gpr8 = SUBRdRr %1, %0, implicit-def $sreg
    INLINEASM &\"<b>bold</b>\", 1
    BRNEk %bb.1, implicit $sreg
  bb.2:
    $r24 = COPY %2
    RET implicit $r24
";

/// What `script` finds on `page`.
fn probe(page: &str, script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    fs::write(&path, format!("{page}<script>{}{script}</script>", include_str!("report.js"))).unwrap();
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args([
        "--disable-component-update",
        "--disable-sync",
        "--virtual-time-budget=5000",
        "--dump-dom",
    ]);
    // Chromium refuses to start its sandbox as root.
    browser.args((run(Command::new("id").arg("-u"), "").success().trim() == "0").then_some("--no-sandbox"));
    let dom =
        run(browser.arg(format!("--user-data-dir={}", folder.path().display())).arg(&path), "").success();
    let findings = dom.rsplit_once("id=\"findings\">").unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(findings).unwrap_or_else(|_| panic!("the probe did not finish: {dom}"))
}

#[test]
#[ignore = "needs chromium"]
fn a_user_finds_a_function_and_follows_a_register() {
    let others: String = (0..499).map(|number| format!("---\nname: f{number}\n{LOOP}")).collect();
    let flags = [
        "view",
        "-mtriple=avr",
        "-run-pass=livevars,machine-loops,phi-node-elimination,twoaddressinstruction",
    ];
    let page = run(driver().args(flags), &format!("{others}---\nname: '{MARKUP}'\n{LOOP}")).success();
    let findings = probe(&page, include_str!("probe.js"));
    let expected = json!({
        "listed": 500,
        "filtered": 1,
        "name": MARKUP,
        "injected": 0,
        "columns": ["input", "livevars proved", "phi-node-elimination proved", "twoaddressinstruction proved"],
        "assembly": "INLINEASM &\"<b>bold</b>\", 1 /* sideeffect attdialect */",
        "written": ["%2:gpr8 = SUBRdRr %1, %0, implicit-def $sreg"],
        "read": ["%1:gpr8 = PHI %0, %bb.0, %2, %bb.1", "$r24 = COPY %2"],
        "live": ["%2:gpr8", "INLINEASM", "BRNEk", "bb.2:"],
        "blocks": ["bb.0", "bb.1", "bb.2"],
        "backEdges": 1,
        "pressure": ["gpr8: at most 2 live.", "other: at most 1 live."],
        "marks": [".added", ".changed"],
    });
    assert_eq!(findings, expected);
}

#[test]
#[ignore = "needs chromium"]
fn a_counterexample_stands_beside_the_instructions() {
    let side = |amount: u8| {
        format!(
            "---\nname: same\nbody: |\n  bb.0:\n    RET\n---\nname: f\nbody: |\n  bb.0:\n    liveins: $r24
    CPIRdK $r24, 77, implicit-def $sreg\n    BREQk %bb.2, implicit $sreg\n  bb.1:\n    RET implicit $r24\n  bb.2:
    $r24 = SUBIRdK $r24, {amount}, implicit-def $sreg\n    $r24 = COMRd $r24, implicit-def $sreg\n    RET implicit $r24\n"
        )
    };
    let before = tempfile::NamedTempFile::new().unwrap();
    fs::write(&before, side(1)).unwrap();
    let page = run(driver().args(["view", "-mtriple=avr"]).arg(before.path()).arg("-"), &side(2)).success();
    let expected = json!({
        "name": "f",
        "columns": ["before", "after differs"],
        "verdict": [
            "after differs in $r24 at the return",
            "Input: $r24 = 0x4d",
            "Before: 0xb3, by way of bb.0 → bb.2",
            "After: 0xb4, by way of bb.0 → bb.2",
        ],
        "values": ["0x4c", "0x4b", "0xb3", "0xb4"],
        "first": ["$r24 = SUBIRdK $r24, 2, implicit-def $sreg0x4b"],
        "taken": ["bb.0:", "bb.0:", "bb.2:", "bb.2:"],
    });
    assert_eq!(probe(&page, include_str!("counterexample.js")), expected);
}
