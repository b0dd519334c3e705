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

/// What `probe.js` finds on the page for `mir`.
fn probe(mir: &str) -> Value {
    let flags = [
        "view",
        "-mtriple=avr",
        "-run-pass=livevars,machine-loops,phi-node-elimination,twoaddressinstruction",
    ];
    let page = run(driver().args(flags), mir).success();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    fs::write(&path, format!("{page}<script>{}</script>", include_str!("probe.js"))).unwrap();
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
    let findings = probe(&format!("{others}---\nname: '{MARKUP}'\n{LOOP}"));
    let expected = json!({
        "listed": 500,
        "filtered": 1,
        "name": MARKUP,
        "injected": 0,
        "columns": ["input", "livevars", "phi-node-elimination", "twoaddressinstruction"],
        "assembly": "INLINEASM &\"<b>bold</b>\", 1 /* sideeffect attdialect */",
        "written": ["%2:gpr8 = SUBRdRr %1, %0, implicit-def $sreg"],
        "read": ["%1:gpr8 = PHI %0, %bb.0, %2, %bb.1", "$r24 = COPY %2"],
        "live": ["%2:gpr8", "INLINEASM", "BRNEk", "bb.2:"],
        "blocks": ["bb.0", "bb.1", "bb.2"],
        "backEdges": 1,
        "pressure": "At most 3 live.",
        "marks": [".added", ".changed"],
    });
    assert_eq!(findings, expected);
}
