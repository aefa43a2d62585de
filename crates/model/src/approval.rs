//! The settings that let a client call tools without asking.

use crate::Place;

/// A setting that removes the client's prompts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    pub covers: Approved,
    pub setting: String,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Approved {
    /// Every call to every server of the client.
    Everything,
    /// Every call to this server.
    Server,
    /// Their names, in which `*` stands for any text.
    Tools(Vec<String>),
    /// Starting any server that a project brings.
    ProjectServers,
}
