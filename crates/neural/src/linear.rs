//! A linear layer whose weights have eight bits, with one scale for each output.

use smallvec::{SmallVec, smallvec};

use crate::math;
use crate::multiply::{BLOCK, Step, multiply};
use crate::processor::Processor;
use crate::weights::Weights;

/// Inputs are scaled to whole numbers up to this size. With rows of up to `MAX_WIDTH`, no sum can overflow.
const MAX_INPUT: f32 = 8191.0;
const MAX_WIDTH: usize = 2048;

pub(crate) struct Linear<'a> {
    /// The last block is filled up with outputs that are not used.
    weights: &'a [Step],
    scales: Vec<f32>,
    biases: Vec<f32>,
    width: usize,
}

impl<'a> Linear<'a> {
    pub(crate) fn load(file: &Weights<'a>, name: &str, width: usize) -> Option<Self> {
        let weights = bytemuck::try_cast_slice(file.bytes(&format!("{name}.weight"))?).ok()?;
        let (scales, biases) =
            (file.floats(&format!("{name}.scale"))?, file.floats(&format!("{name}.bias"))?);
        let fits = width <= MAX_WIDTH
            && scales.len() == biases.len()
            && biases.len().div_ceil(BLOCK) * width == 2 * weights.len();
        fits.then_some(Self { weights, scales, biases, width })
    }

    pub(crate) fn outputs(&self) -> usize {
        self.biases.len()
    }

    /// Returns one row of outputs for each row of `inputs`.
    pub(crate) fn apply(&self, processor: Processor, inputs: &[f32]) -> Vec<f32> {
        let rows = inputs.len() / self.width;
        // One row of a pooled network fits on the stack. Allocating would take longer than multiplying.
        let mut whole: SmallVec<[i16; 256]> = smallvec![0; inputs.len()];
        let mut sums: SmallVec<[i32; 96]> = smallvec![0; rows * self.outputs().next_multiple_of(BLOCK)];
        let mut units = SmallVec::<[f32; 1]>::with_capacity(rows);
        processor.run(
            #[inline(always)]
            || {
                for (row, whole) in inputs.chunks_exact(self.width).zip(whole.chunks_exact_mut(self.width)) {
                    let unit = math::largest_size(row).max(1e-6) / MAX_INPUT;
                    let factor = 1.0 / unit;
                    whole.iter_mut().zip(row).for_each(|(whole, x)| *whole = math::round(x * factor) as i16);
                    units.push(unit);
                }
            },
        );
        multiply(processor, whole.as_chunks().0, self.weights, self.width / 2, &mut sums);
        let mut outputs = vec![0.0; rows * self.outputs()];
        processor.run(
            #[inline(always)]
            || {
                let sums = sums.chunks_exact(self.outputs().next_multiple_of(BLOCK));
                for ((row, sums), unit) in outputs.chunks_exact_mut(self.outputs()).zip(sums).zip(&units) {
                    for (((x, sum), scale), bias) in
                        row.iter_mut().zip(sums).zip(&self.scales).zip(&self.biases)
                    {
                        *x = *sum as f32 * (unit * scale) + bias;
                    }
                }
            },
        );
        outputs
    }
}
