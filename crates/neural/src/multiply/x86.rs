//! Multiplies with AVX2 or AVX-512. Each lane of a vector adds up the whole sum of one output.

use std::arch::x86_64::{__m256i, __m512i};

use bytemuck::{Pod, Zeroable, cast};
use pulp::x86::{V3, V4};

use super::{BLOCK, Step};

/// The few operations that differ between processors, on a vector of `LANES` sums.
pub(super) trait Vectors<const LANES: usize>: Copy {
    /// Each lane holds one sum, or a pair of weights.
    type Vector: Pod;

    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    fn widen(self, weights: [[i8; 2]; LANES]) -> Self::Vector;

    /// Adds the dot product of `input` with each pair of `weights` to its lane of `sums`.
    fn add_products(self, sums: Self::Vector, input: [i16; 2], weights: Self::Vector) -> Self::Vector;

    fn multiply(self, inputs: &[[i16; 2]], weights: &[Step], pairs: usize, sums: &mut [i32]) {
        let (rows, outputs) = (inputs.len() / pairs, weights.len() / pairs * BLOCK);
        self.run(
            #[inline(always)]
            || {
                for first in (0..outputs).step_by(2 * LANES) {
                    let (steps, mut row) = (&weights[first / BLOCK * pairs..][..pairs], 0);
                    while row < rows {
                        let (inputs, sums) = (&inputs[row * pairs..], &mut sums[row * outputs + first..]);
                        // The sums of six rows just fit into the registers, and share each weight that is loaded.
                        row += match rows - row {
                            6.. => self.tile::<6>(inputs, steps, first % BLOCK, sums, outputs),
                            3.. => self.tile::<3>(inputs, steps, first % BLOCK, sums, outputs),
                            _ => self.tile::<1>(inputs, steps, first % BLOCK, sums, outputs),
                        };
                    }
                }
            },
        );
    }

    /// Computes two vectors of sums, from output `first` of the block on, for `ROWS` rows. Returns `ROWS`.
    #[inline(always)]
    fn tile<const ROWS: usize>(
        self,
        inputs: &[[i16; 2]],
        steps: &[Step],
        first: usize,
        sums: &mut [i32],
        outputs: usize,
    ) -> usize {
        let mut rows = [inputs; ROWS];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &inputs[index * steps.len()..][..steps.len()];
        }
        let mut totals = [[Self::Vector::zeroed(); 2]; ROWS];
        for at in 0..steps.len() {
            let weights = steps[at][first..][..2 * LANES].as_chunks().0;
            let weights = [self.widen(weights[0]), self.widen(weights[1])];
            for row in 0..ROWS {
                for half in 0..2 {
                    totals[row][half] = self.add_products(totals[row][half], rows[row][at], weights[half]);
                }
            }
        }
        for row in 0..ROWS {
            let sums = sums[row * outputs..][..2 * LANES].as_chunks_mut::<LANES>().0;
            (sums[0], sums[1]) = (cast(totals[row][0]), cast(totals[row][1]));
        }
        ROWS
    }
}

impl Vectors<16> for V4 {
    type Vector = __m512i;

    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
    }

    #[inline(always)]
    fn widen(self, weights: [[i8; 2]; 16]) -> __m512i {
        self.avx512bw._mm512_cvtepi8_epi16(cast(weights))
    }

    #[inline(always)]
    fn add_products(self, sums: __m512i, input: [i16; 2], weights: __m512i) -> __m512i {
        let products = self.avx512bw._mm512_madd_epi16(self.avx512f._mm512_set1_epi32(cast(input)), weights);
        self.avx512f._mm512_add_epi32(sums, products)
    }
}

impl Vectors<8> for V3 {
    type Vector = __m256i;

    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        self.vectorize(work)
    }

    #[inline(always)]
    fn widen(self, weights: [[i8; 2]; 8]) -> __m256i {
        self.avx2._mm256_cvtepi8_epi16(cast(weights))
    }

    #[inline(always)]
    fn add_products(self, sums: __m256i, input: [i16; 2], weights: __m256i) -> __m256i {
        let products = self.avx2._mm256_madd_epi16(self.avx._mm256_set1_epi32(cast(input)), weights);
        self.avx2._mm256_add_epi32(sums, products)
    }
}
