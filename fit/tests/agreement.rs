//! The product must make the same tokens and get the same scores as training did. If it does not, run `fit/retrain`.

use fit::{Request, Tokens, answer};
use mcpwarrant_neural::{Encoder, PooledNetwork, Token};
use serde::Deserialize;

/// Training computes in floats, and the product rounds to whole numbers.
const TOLERANCE: f32 = 0.1;

#[derive(Deserialize)]
struct Sample {
    request: Request,
    tokens: Vec<Tokens>,
    /// The outputs of each model in turn.
    outputs: Vec<f32>,
}

fn read(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn weights(name: &str) -> Vec<u8> {
    read(&format!("../crates/analysis/data/{name}.safetensors"))
}

fn check(name: &str, run: impl Fn(&[&[Token]]) -> Vec<f32>) {
    let lines = String::from_utf8(read(&format!("samples/{name}.jsonl"))).unwrap();
    assert!(lines.lines().count() >= 100);
    for line in lines.lines() {
        let sample: Sample = serde_json::from_str(line).unwrap();
        assert_eq!(answer(&sample.request).unwrap(), sample.tokens, "the tokens have changed: {line}");
        let outputs = run(&Vec::from_iter(sample.tokens.iter().map(|found| &found.2[..])));
        let agrees = outputs.iter().zip(&sample.outputs).all(|(now, then)| (now - then).abs() <= TOLERANCE);
        assert!(agrees && outputs.len() == sample.outputs.len(), "the scores are now {outputs:?}: {line}");
    }
}

#[test]
fn text_is_scored_as_in_training() {
    let (filter, encoder) = (weights("filter"), weights("encoder"));
    let (filter, encoder) =
        (PooledNetwork::load(&filter, "filter").unwrap(), Encoder::load(&encoder).unwrap());
    check("text", |windows| [filter.run([windows[0]]), encoder.run(windows[0]).unwrap_or_default()].concat());
}

#[test]
fn tools_and_arguments_are_scored_as_in_training() {
    let file = weights("tools");
    for name in ["tools", "arguments"] {
        let network = PooledNetwork::<4>::load(&file, name).unwrap();
        check(name, |fields| network.run(fields.try_into().unwrap()));
    }
}
