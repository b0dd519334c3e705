//! Renders the latency of each Arm opcode on the CPUs that have an itinerary.

use super::dump::Itinerary;
use super::source::array;

/// One table for each distinct itinerary, and the function that picks a CPU's.
pub fn render(itineraries: &[Itinerary]) -> String {
    let mut distinct: Vec<(&[u8], Vec<String>)> = Vec::new();
    for Itinerary { cpu, latencies } in itineraries {
        match distinct.iter_mut().find(|(known, _)| known == latencies) {
            Some((_, cpus)) => cpus.push(format!("{cpu:?}")),
            None => distinct.push((latencies, vec![format!("{cpu:?}")])),
        }
    }
    let arms: String = distinct
        .iter()
        .map(|(latencies, cpus)| format!("{} => {},\n", cpus.join(" | "), array(*latencies)))
        .collect();
    format!(
        "/// The cycles that each opcode takes on `cpu`, if LLVM has an itinerary for it.\n\
         pub fn itinerary(cpu: &str) -> Option<&'static [u8]> {{\nSome(match cpu {{\n{arms}_ => return None,\n}})\n}}\n"
    )
}
