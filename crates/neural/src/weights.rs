//! Looks up the tensors of a `safetensors` file.

use safetensors::SafeTensors;

pub(crate) struct Weights<'a>(SafeTensors<'a>);

impl<'a> Weights<'a> {
    pub(crate) fn parse(file: &'a [u8]) -> Option<Self> {
        SafeTensors::deserialize(file).ok().map(Self)
    }

    pub(crate) fn bytes(&self, name: &str) -> Option<&'a [u8]> {
        Some(self.0.tensor(name).ok()?.data())
    }

    pub(crate) fn floats(&self, name: &str) -> Option<Vec<f32>> {
        Some(self.bytes(name)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }
}
