//! The functions of `<math.h>` that avr-gcc works out while it compiles.

/// The value of a call, if it is a finite one. `function` may have the prefix `__builtin_`, and end in `f` or `l`.
pub fn calculate(function: &str, arguments: &[f64]) -> Option<f64> {
    let name = function.trim_start_matches("__builtin_");
    let value = apply(name, arguments).or_else(|| apply(name.strip_suffix(['f', 'l'])?, arguments));
    value.filter(|value| value.is_finite())
}

fn apply(name: &str, arguments: &[f64]) -> Option<f64> {
    Some(match (name, arguments) {
        ("sqrt", &[x]) => x.sqrt(),
        ("cbrt", &[x]) => x.cbrt(),
        ("sin", &[x]) => x.sin(),
        ("cos", &[x]) => x.cos(),
        ("tan", &[x]) => x.tan(),
        ("asin", &[x]) => x.asin(),
        ("acos", &[x]) => x.acos(),
        ("atan", &[x]) => x.atan(),
        ("sinh", &[x]) => x.sinh(),
        ("cosh", &[x]) => x.cosh(),
        ("tanh", &[x]) => x.tanh(),
        ("exp", &[x]) => x.exp(),
        ("exp2", &[x]) => x.exp2(),
        ("log", &[x]) => x.ln(),
        ("log2", &[x]) => x.log2(),
        ("log10", &[x]) => x.log10(),
        ("floor", &[x]) => x.floor(),
        ("ceil", &[x]) => x.ceil(),
        ("trunc", &[x]) => x.trunc(),
        ("round" | "lround" | "llround", &[x]) => x.round(),
        ("rint" | "lrint" | "llrint", &[x]) => x.round_ties_even(),
        ("fabs" | "abs" | "labs", &[x]) => x.abs(),
        ("pow", &[x, y]) => x.powf(y),
        ("atan2", &[y, x]) => y.atan2(x),
        ("hypot", &[x, y]) => x.hypot(y),
        ("fmod", &[x, y]) => x % y,
        ("fmin", &[x, y]) => x.min(y),
        ("fmax", &[x, y]) => x.max(y),
        ("fdim", &[x, y]) => (x - y).max(0.0),
        ("copysign", &[x, y]) => x.copysign(y),
        ("ldexp", &[x, power]) => x * power.exp2(),
        ("fma", &[x, y, z]) => x.mul_add(y, z),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_each_spelling_and_leaves_errors_to_the_library() {
        assert_eq!(calculate("__builtin_powf", &[2.0, 10.0]), Some(1024.0));
        assert_eq!(calculate("ceil", &[1.5]), Some(2.0));
        assert_eq!(calculate("ceill", &[1.5]), Some(2.0));
        assert_eq!(calculate("sqrt", &[-1.0]), None);
        assert_eq!(calculate("rand", &[]), None);
    }
}
