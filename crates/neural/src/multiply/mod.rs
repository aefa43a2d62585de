//! Multiplies matrices of whole numbers, which is nearly all of the work.
//!
//! The weights are stored in the order in which they are needed. They come in blocks of [`BLOCK`] outputs, and a block
//! has one [`Step`] for each pair of inputs.

#[cfg(target_arch = "x86_64")]
mod x86;

use crate::processor::Processor;

pub(crate) const BLOCK: usize = 32;
/// For each output of a block, the weights of two neighbouring inputs.
pub(crate) type Step = [[i8; 2]; BLOCK];

/// Sets `sums` to the dot product of each row of `inputs` with the weights of each output. A row has `pairs` pairs of values.
pub(crate) fn multiply(
    processor: Processor,
    inputs: &[[i16; 2]],
    weights: &[Step],
    pairs: usize,
    sums: &mut [i32],
) {
    match processor {
        #[cfg(target_arch = "x86_64")]
        Processor::Avx512(simd) => x86::Vectors::multiply(simd, inputs, weights, pairs, sums),
        #[cfg(target_arch = "x86_64")]
        Processor::Avx2(simd) => x86::Vectors::multiply(simd, inputs, weights, pairs, sums),
        Processor::Portable => portable(inputs, weights, pairs, sums),
    }
}

fn portable(inputs: &[[i16; 2]], weights: &[Step], pairs: usize, sums: &mut [i32]) {
    let mut sums = sums.iter_mut();
    for row in inputs.chunks_exact(pairs) {
        for block in weights.chunks_exact(pairs) {
            // The two inputs of a pair have separate totals, because compilers then use vector instructions.
            let mut totals = [0_i32; 2 * BLOCK];
            for (pair, step) in row.iter().zip(block) {
                let inputs = [*pair; BLOCK];
                for ((total, input), weight) in
                    totals.iter_mut().zip(inputs.as_flattened()).zip(step.as_flattened())
                {
                    *total = total.wrapping_add(i32::from(*input) * i32::from(*weight));
                }
            }
            for ([left, right], sum) in totals.as_chunks().0.iter().zip(&mut sums) {
                *sum = left.wrapping_add(*right);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_processor_gives_the_exact_sums() {
        let (pairs, outputs) = (5, 2 * BLOCK);
        let weights: Vec<_> = (0..2 * pairs * outputs).map(|at| (at * 37 + at / 7) as i8).collect();
        let steps: &[Step] = weights.as_chunks().0.as_chunks().0;
        for rows in 1..12 {
            let inputs: Vec<_> = (0..2 * pairs * rows).map(|at| (at * 7919 % 16_383) as i16 - 8191).collect();
            let dot = |row: usize, output: usize| {
                let weight = |at: usize| steps[output / BLOCK * pairs + at / 2][output % BLOCK][at % 2];
                (0..2 * pairs)
                    .map(|at| i32::from(inputs[row * 2 * pairs + at]) * i32::from(weight(at)))
                    .sum::<i32>()
            };
            let expected = Vec::from_iter((0..rows * outputs).map(|at| dot(at / outputs, at % outputs)));
            for processor in Processor::available() {
                let mut sums = vec![0; rows * outputs];
                multiply(processor, inputs.as_chunks().0, steps, pairs, &mut sums);
                assert_eq!(sums, expected);
            }
        }
    }
}
