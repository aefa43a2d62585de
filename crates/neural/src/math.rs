//! Arithmetic on floats. The standard library's `exp` and `tanh` differ between systems, so they are not used.

/// Sums are kept in this many parts, which lets the compiler use vector instructions without changing the order.
pub(crate) const LANES: usize = 8;
/// Adding this rounds a small float to a whole number, which then stands in the low bits of the sum.
const ROUNDER: f32 = 12_582_912.0;

pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x))
}

/// Turns scores into probabilities.
#[inline(always)]
pub fn softmax(scores: &mut [f32]) {
    let highest = fold(scores, f32::MIN, |x| x, larger);
    scores.iter_mut().for_each(|score| *score = exp(*score - highest));
    let share = 1.0 / sum(scores, |x| x);
    scores.iter_mut().for_each(|score| *score *= share);
}

#[inline(always)]
pub(crate) fn gelu(x: f32) -> f32 {
    x / (1.0 + exp(-x * (1.595_769 + 0.071_354_82 * x * x)))
}

#[inline(always)]
pub(crate) fn round(x: f32) -> i32 {
    (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed()
}

#[inline(always)]
pub(crate) fn sum(values: &[f32], term: impl Fn(f32) -> f32) -> f32 {
    fold(values, 0.0, term, |a, b| a + b)
}

#[inline(always)]
pub(crate) fn largest_size(values: &[f32]) -> f32 {
    fold(values, 0.0, f32::abs, larger)
}

/// Unlike `f32::max`, this is one instruction.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
fn fold(values: &[f32], start: f32, term: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut parts = [start; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            parts[lane] = join(parts[lane], term(chunk[lane]));
        }
    }
    parts.into_iter().chain(rest.iter().map(|x| term(*x))).fold(start, &join)
}

#[inline(always)]
fn exp(x: f32) -> f32 {
    let power = x.clamp(-60.0, 60.0) * std::f32::consts::LOG2_E;
    let whole = round(power);
    let y = (power - whole as f32) * std::f32::consts::LN_2;
    let series = 1.0 + y * (1.0 + y * (0.5 + y * (1.0 / 6.0 + y * (1.0 / 24.0))));
    series * f32::from_bits((whole.wrapping_add(127) << 23).cast_unsigned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_approximations_are_close() {
        for x in (-500..500).map(|step| step as f32 / 10.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-4, "{x}");
        }
        for (x, exact) in [(-3.0, -0.004), (-1.0, -0.1587), (0.0, 0.0), (1.0, 0.8413), (90.0, 90.0)] {
            assert!((gelu(x) - exact).abs() < 1e-3, "{x}");
        }
    }
}
