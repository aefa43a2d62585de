//! A cheap network that pools the vectors of tokens.
//!
//! Its input is a fixed number of fields, each a list of tokens. A token has a vector, and so has each pair of
//! neighbours. The largest and the mean values of each field's vectors go through one hidden layer.

use crate::Token;
use crate::linear::Linear;
use crate::processor::Processor;
use crate::weights::Weights;

const WIDTH: usize = 32;
/// The values in the tables are multiples of this.
const UNIT: f32 = 1.0 / 32.0;

pub struct PooledNetwork<'a, const FIELDS: usize> {
    processor: Processor,
    tokens: &'a [[i8; WIDTH]],
    pairs: &'a [[i8; WIDTH]],
    hidden: Linear<'a>,
    output: Linear<'a>,
}

impl<'a, const FIELDS: usize> PooledNetwork<'a, FIELDS> {
    /// Loads the network `name`. All the networks of one file share their vectors.
    pub fn load(file: &'a [u8], name: &str) -> Option<Self> {
        let file = Weights::parse(file)?;
        let table = |name| Some(bytemuck::cast_slice(file.bytes(name)?).as_chunks().0);
        let hidden = Linear::load(&file, &format!("{name}.hidden"), FIELDS * 2 * WIDTH)?;
        let output = Linear::load(&file, &format!("{name}.output"), hidden.outputs())?;
        let pairs = table("pairs").filter(|pairs| pairs.len().is_power_of_two())?;
        Some(Self { processor: Processor::fastest(), tokens: table("tokens")?, pairs, hidden, output })
    }

    pub fn run(&self, fields: [&[Token]; FIELDS]) -> Vec<f32> {
        let pooled = fields.map(|tokens| {
            self.processor.run(
                #[inline(always)]
                || self.pool(tokens),
            )
        });
        let mut hidden = self.hidden.apply(self.processor, pooled.as_flattened().as_flattened());
        hidden.iter_mut().for_each(|x| *x = x.max(0.0));
        self.output.apply(self.processor, &hidden)
    }

    #[inline(always)]
    fn pool(&self, tokens: &[Token]) -> [[f32; WIDTH]; 2] {
        let (mut largest, mut sums, mut previous) = ([0_i16; WIDTH], [0_i32; WIDTH], 0);
        for token in tokens.iter().copied().map(usize::from) {
            let own = self.tokens.get(token).unwrap_or(&[0; WIDTH]);
            let pair = &self.pairs[(previous * 7919 + token) & (self.pairs.len() - 1)];
            for at in 0..WIDTH {
                let value = i16::from(own[at]) + i16::from(pair[at]);
                largest[at] = largest[at].max(value);
                sums[at] = sums[at].wrapping_add(value.into());
            }
            previous = token;
        }
        let share = UNIT / tokens.len().max(1) as f32;
        let mut pooled = [[0.0; WIDTH]; 2];
        for at in 0..WIDTH {
            (pooled[0][at], pooled[1][at]) = (f32::from(largest[at]) * UNIT, sums[at] as f32 * share);
        }
        pooled
    }
}
