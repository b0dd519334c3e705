//! Functions with scalable vectors, which are compared at one length after another if no proof holds for all at once.

use mi_core::ir::Function;
use mi_core::semantics::MAX_WIDTH;

use crate::verdict::{Effort, Verdict};

/// The numbers of granules that definitions can be given. A predicate for more would be too wide.
const SCALES: [u32; 4] = [1, 2, 4, 8];
/// How many of them are tried.
const MOST_TRIED: usize = 3;

/// The verdict on `functions`, from those that `check` gives at each of the shortest lengths that the first allows.
pub fn by_lengths(
    functions: [&Function; 2],
    mut effort: Effort,
    mut check: impl FnMut([&Function; 2], Effort) -> Verdict,
) -> Verdict {
    let range = functions[0].attributes.get("vscale_range").unwrap_or("1,0");
    let mut bounds = range.split(',').map(|bound| bound.trim().parse::<u32>().unwrap_or(0));
    let least = bounds.next().unwrap_or(1);
    let most = Some(bounds.next().unwrap_or(least)).filter(|&most| most > 0).unwrap_or(u32::MAX);
    let scales: Vec<u32> =
        SCALES.into_iter().filter(|scale| (least..=most).contains(scale)).take(MOST_TRIED).collect();
    let mut verdict = match scales.last() {
        None => return Verdict::Unknown("its vectors are too long".to_owned()),
        Some(&last) if last == most => Verdict::Proved,
        Some(_) => Verdict::Tested,
    };
    for scale in scales {
        let scaled = functions.map(|function| function.target().semantics().at_vector_scale(function, scale));
        match check(scaled.each_ref(), effort) {
            Verdict::Differs(mut difference) => {
                difference
                    .inputs
                    .insert(0, ("the bits of a vector".to_owned(), (scale * MAX_WIDTH).to_string()));
                return Verdict::Differs(difference);
            }
            _ if matches!(verdict, Verdict::Unknown(_)) => {}
            Verdict::Proved => {}
            Verdict::Tested => verdict = Verdict::Tested,
            // The other lengths can now only show a difference.
            unknown => (verdict, effort) = (unknown, Effort::Quick),
        }
    }
    verdict
}
