//! What the rules worked out about tools and agents, for a review to weigh.

use crate::{Class, Power, ServerId, Trait};

#[derive(Debug, Default)]
pub struct Outline {
    /// For each server, the tools that its client shows the model.
    pub tools: Vec<Vec<Ability>>,
    /// For each server, whether its entry points at production.
    pub in_production: Vec<bool>,
    /// For each server that was not listed, what it is known for.
    pub presumed: Vec<Vec<Trait>>,
    pub agents: Vec<Team>,
}

#[derive(Debug)]
pub struct Ability {
    pub name: String,
    pub class: Class,
    pub traits: Vec<Trait>,
    pub powers: Vec<Power>,
    pub is_idempotent: bool,
}

/// The servers that one model sees together.
#[derive(Debug)]
pub struct Team {
    pub name: &'static str,
    pub servers: Vec<ServerId>,
    /// The shortest path of the lethal trifecta: a server for each of [`Trait::ALL`].
    pub path: Option<[ServerId; 3]>,
}
