//! A BERT encoder with a linear layer on top.
//!
//! It differs from BERT in two ways that save work. After the first layer, an early score can end the run. In the last
//! layer, only the mean of all tokens attends to the tokens.

use crate::Token;
use crate::linear::Linear;
use crate::math;
use crate::processor::Processor;
use crate::weights::Weights;

const WIDTH: usize = 384;
const HEAD_WIDTH: usize = 32;

pub struct Encoder<'a> {
    processor: Processor,
    /// A token's vector has four bits for each value. The low bits of the bytes hold its first half.
    tokens: &'a [[u8; WIDTH / 2]],
    token_scales: Vec<f32>,
    positions: Vec<f32>,
    norm: Norm,
    layers: Vec<Layer<'a>>,
    early: Linear<'a>,
    output: Linear<'a>,
}

struct Layer<'a> {
    queries: Linear<'a>,
    keys_and_values: Linear<'a>,
    attended: Linear<'a>,
    attended_norm: Norm,
    up: Linear<'a>,
    down: Linear<'a>,
    down_norm: Norm,
}

struct Norm {
    scales: Vec<f32>,
    biases: Vec<f32>,
}

impl<'a> Encoder<'a> {
    pub const MAX_TOKENS: usize = 64;

    pub fn load(file: &'a [u8]) -> Option<Self> {
        let file = Weights::parse(file)?;
        let names = (0..).map(|index| format!("layers.{index}"));
        let names = names.take_while(|name| file.bytes(&format!("{name}.up.bias")).is_some());
        Some(Self {
            processor: Processor::fastest(),
            tokens: file.bytes("tokens.weight")?.as_chunks().0,
            token_scales: file.floats("tokens.scale")?,
            positions: file.floats("positions").filter(|all| all.len() == Self::MAX_TOKENS * WIDTH)?,
            norm: Norm::load(&file, "norm")?,
            layers: names.map(|name| Layer::load(&file, &name)).collect::<Option<_>>()?,
            early: Linear::load(&file, "early", WIDTH)?,
            output: Linear::load(&file, "output", WIDTH)?,
        })
    }

    /// Returns the outputs for the first [`Self::MAX_TOKENS`] of `tokens`, or `None` if the early score is below zero.
    pub fn run(&self, tokens: &[Token]) -> Option<Vec<f32>> {
        let mut rows = self.embed(tokens);
        for (index, layer) in self.layers.iter().enumerate() {
            if index == 1 && self.early.apply(self.processor, &mean(&rows)).iter().all(|score| *score < 0.0) {
                return None;
            }
            let keys_and_values = layer.keys_and_values.apply(self.processor, &rows);
            if index + 1 == self.layers.len() {
                rows = mean(&rows);
            }
            rows = layer.apply(self.processor, &rows, &keys_and_values);
        }
        Some(self.output.apply(self.processor, &rows))
    }

    /// Loads one encoder for each kind of vector instructions that this machine has, to compare their results.
    pub fn load_each_kind(file: &'a [u8]) -> Option<Vec<Self>> {
        Processor::available().map(|processor| Some(Self { processor, ..Self::load(file)? })).collect()
    }

    fn embed(&self, tokens: &[Token]) -> Vec<f32> {
        let mut rows = vec![0.0; tokens.len().clamp(1, Self::MAX_TOKENS) * WIDTH];
        for (row, token) in rows.chunks_exact_mut(WIDTH).zip(tokens.iter().copied().map(usize::from)) {
            let Some((bytes, scale)) = self.tokens.get(token).zip(self.token_scales.get(token)) else {
                continue;
            };
            for (at, byte) in bytes.iter().enumerate() {
                row[at] = (f32::from(byte & 15) - 7.5) * scale;
                row[at + WIDTH / 2] = (f32::from(byte >> 4) - 7.5) * scale;
            }
        }
        self.norm.apply_to_sum(self.processor, rows, &self.positions)
    }
}

impl<'a> Layer<'a> {
    fn load(file: &Weights<'a>, name: &str) -> Option<Self> {
        let linear = |part: &str, width| Linear::load(file, &format!("{name}.{part}"), width);
        let up = linear("up", WIDTH)?;
        Some(Self {
            queries: linear("queries", WIDTH)?,
            keys_and_values: linear("keys_and_values", WIDTH)?,
            attended: linear("attended", WIDTH)?,
            attended_norm: Norm::load(file, &format!("{name}.attended_norm"))?,
            down: linear("down", up.outputs())?,
            down_norm: Norm::load(file, &format!("{name}.down_norm"))?,
            up,
        })
    }

    fn apply(&self, processor: Processor, rows: &[f32], keys_and_values: &[f32]) -> Vec<f32> {
        let mut queries = self.queries.apply(processor, rows);
        processor.run(
            #[inline(always)]
            || attend(&mut queries, keys_and_values),
        );
        let rows = self.attended_norm.apply_to_sum(processor, self.attended.apply(processor, &queries), rows);
        let mut inner = self.up.apply(processor, &rows);
        processor.run(
            #[inline(always)]
            || inner.iter_mut().for_each(|x| *x = math::gelu(*x)),
        );
        self.down_norm.apply_to_sum(processor, self.down.apply(processor, &inner), &rows)
    }
}

impl Norm {
    fn load(file: &Weights<'_>, name: &str) -> Option<Self> {
        let part = |part: &str| file.floats(&format!("{name}.{part}"));
        Some(Self { scales: part("weight")?, biases: part("bias")? })
    }

    fn apply_to_sum(&self, processor: Processor, mut rows: Vec<f32>, added: &[f32]) -> Vec<f32> {
        processor.run(
            #[inline(always)]
            || {
                rows.iter_mut().zip(added).for_each(|(x, added)| *x += added);
                for row in rows.chunks_exact_mut(WIDTH) {
                    let mean = math::sum(row, |x| x) / WIDTH as f32;
                    let variance = math::sum(row, |x| (x - mean) * (x - mean)) / WIDTH as f32;
                    let factor = 1.0 / (variance + 1e-12).sqrt();
                    for ((x, scale), bias) in row.iter_mut().zip(&self.scales).zip(&self.biases) {
                        *x = (*x - mean) * factor * scale + bias;
                    }
                }
            },
        );
        rows
    }
}

fn mean(rows: &[f32]) -> Vec<f32> {
    let (mut mean, share) = (vec![0.0; WIDTH], WIDTH as f32 / rows.len() as f32);
    for row in rows.chunks_exact(WIDTH) {
        mean.iter_mut().zip(row).for_each(|(mean, x)| *mean += x * share);
    }
    mean
}

/// Replaces each query with the mix of values that it attends to.
#[inline(always)]
fn attend(queries: &mut [f32], keys_and_values: &[f32]) {
    const HEADS: usize = WIDTH / HEAD_WIDTH;
    const GROUP: usize = 32;
    let tokens = keys_and_values.as_chunks::<HEAD_WIDTH>().0.as_chunks::<{ 2 * HEADS }>().0;
    let scale = 1.0 / (HEAD_WIDTH as f32).sqrt();
    // The keys are transposed in groups, so that vector instructions work on a whole group at once.
    let mut keys = vec![[[0.0; GROUP]; HEAD_WIDTH]; tokens.len().div_ceil(GROUP)];
    let mut scores = vec![[0.0; GROUP]; keys.len()];
    for head in 0..HEADS {
        for (index, token) in tokens.iter().enumerate() {
            for at in 0..HEAD_WIDTH {
                keys[index / GROUP][at][index % GROUP] = token[head][at] * scale;
            }
        }
        for query in queries.as_chunks_mut::<HEAD_WIDTH>().0.iter_mut().skip(head).step_by(HEADS) {
            for (scores, keys) in scores.iter_mut().zip(&keys) {
                let mut sums = [0.0; GROUP];
                for at in 0..HEAD_WIDTH {
                    for lane in 0..GROUP {
                        sums[lane] += query[at] * keys[at][lane];
                    }
                }
                *scores = sums;
            }
            let shares = &mut scores.as_flattened_mut()[..tokens.len().next_multiple_of(math::LANES)];
            shares[tokens.len()..].fill(f32::MIN);
            math::softmax(shares);
            let mut mix = [0.0; HEAD_WIDTH];
            for (share, token) in shares.iter().zip(tokens) {
                for at in 0..HEAD_WIDTH {
                    mix[at] += share * token[HEADS + head][at];
                }
            }
            *query = mix;
        }
    }
}
