//! Verdicts as text and as JSON.

use mi_check::{Outcome, Verdict};
use serde_json::{Value, json};

pub fn text(verdicts: &[(String, Verdict)]) -> String {
    let lines: String = verdicts.iter().map(|(name, verdict)| format!("{name}: {verdict}\n")).collect();
    let counts = ["proved", "tested", "differs", "unknown"].map(|kind| {
        format!("{} {kind}", verdicts.iter().filter(|(_, verdict)| verdict.name() == kind).count())
    });
    format!("{lines}{}\n", counts.join(", "))
}

pub fn json(verdicts: &[(String, Verdict)]) -> String {
    verdicts.iter().map(|(name, verdict)| format!("{}\n", object(name, verdict))).collect()
}

fn object(name: &str, verdict: &Verdict) -> Value {
    let mut object = json!({ "function": name, "verdict": verdict.name() });
    match verdict {
        Verdict::Unknown(reason) => object["reason"] = json!(reason),
        Verdict::Differs(difference) => {
            let side = |outcome: &Outcome| json!({ "value": outcome.value, "instruction": outcome.source.as_ref().map(|(_, text)| text) });
            let inputs =
                difference.inputs.iter().map(|(name, value)| json!({ "name": name, "value": value }));
            object["subject"] = json!(difference.subject);
            object["inputs"] = inputs.collect();
            object["before"] = side(&difference.before);
            object["after"] = side(&difference.after);
        }
        _ => {}
    }
    object
}
