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
    probe_at(page, script, "", 1400)
}

/// The same with `hash` after the URL, in a window of some width.
fn probe_at(page: &str, script: &str, hash: &str, width: u32) -> Value {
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
    let dom = run(
        browser
            .arg(format!("--user-data-dir={}", folder.path().display()))
            .arg(format!("--window-size={width},900"))
            .arg(format!("file://{}{hash}", path.display())),
        "",
    )
    .success();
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
    $r20 = LDIRdK 9{amount}\n    CPIRdK $r24, 77, implicit-def $sreg\n    BREQk %bb.2, implicit $sreg\n  bb.1:\n    RET implicit $r24\n  bb.2:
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
        "legends": 1,
    "taken": ["bb.0:", "bb.0:", "bb.2:", "bb.2:"],
    });
    assert_eq!(probe(&page, include_str!("counterexample.js")), expected);
}

#[test]
#[ignore = "needs chromium"]
fn an_instruction_stands_beside_its_form_before_allocation() {
    let side =
        |code: &str| format!("name: f\nbody: |\n  bb.0:\n    {}\n    RET\n", code.replace("; ", "\n    "));
    let before = tempfile::NamedTempFile::new().unwrap();
    fs::write(&before, side("%0:ld8 = COPY $r24; %1:ld8 = LDIRdK 7; %2:ld8 = COPY %1; STSKRr 256, %2"))
        .unwrap();
    let after = side("$r25 = LDIRdK 7; STSKRr 256, $r25");
    let page = run(driver().args(["view", "-mtriple=avr"]).arg(before.path()).arg("-"), &after).success();
    let expected = json!([
        ["bb.0:", "bb.0:"],
        ["%0:ld8 = COPY $r24", ""],
        ["%1:ld8 = LDIRdK 7", "$r25 = LDIRdK 7"],
        ["%2:ld8 = COPY %1", ""],
        ["STSKRr 256, %2", "STSKRr 256, $r25"],
        ["RET", "RET"],
    ]);
    assert_eq!(probe(&page, include_str!("pairs.js")), expected);
}

/// Sixty blocks in a ladder, through five passes of which only the first changes anything.
#[rstest::rstest]
#[case::wide(1400, "#99", "This file has no function 99.")]
#[case::narrow(600, "#function=f&pass=livevars.2", "")]
#[case::phone(390, "#function=f&pass=livevars.2", "")]
#[ignore = "needs chromium"]
fn a_user_moves_about_a_large_function(#[case] width: u32, #[case] hash: &str, #[case] notice: &str) {
    let rung =
        |block: u32| format!("  bb.{block}:\n    liveins: $x8, $x9\n    CBZW $w8, %bb.{}\n", block + 2);
    let ladder: String = (0..58).map(rung).collect();
    let end = "  bb.58:\n    liveins: $x8, $x9\n  bb.59:\n    liveins: $x8, $x9\n    $x0 = ADDXrr $x8, $x9\n    RET_ReallyLR implicit $x0\n";
    let flags = ["view", "-mtriple=aarch64", "-run-pass=livevars,livevars,livevars,livevars,livevars"];
    let page =
        run(driver().args(flags), &format!("name: f\ntracksRegLiveness: true\nbody: |\n{ladder}{end}"))
            .success();
    let shown = if notice.is_empty() { "livevars.2" } else { "input%2Clivevars" };
    let expected = json!({
    "notice": notice,
    "ticked": "livevars",
    "isInView": true,
    "hasRoom": true,
    "marks": 0,
    "url": format!("#function=f&pass=livevars.5&shown={shown}%2Clivevars.5"),
    "marked": ["$w8", "$x8"],
    "unreachable": 0,
    "pressure": "gpr64: at most 2 live.",
    "isReadable": true,
    "found": 1,
    });
    assert_eq!(probe_at(&page, include_str!("places.js"), hash, width), expected);
}
