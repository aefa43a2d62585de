//! The types that mcpwarrant's crates share. Nothing here does I/O.
//!
//! A run collects configs and servers into a [`Setup`]. Rules read it and report [`Finding`]s, and whatever could not
//! be checked is a [`Gap`]. These become a [`report::Report`], in which secrets are masked (see [`SafeText`]).
//!
//! This crate is internal to the `mcpwarrant` binary and has no stable interface.

mod approval;
pub mod behavior;
mod catalog;
mod client;
mod confinement;
mod diagnosis;
pub mod extension;
mod finding;
mod gap;
pub mod guard;
mod launch;
mod leak;
mod outline;
pub mod probe;
mod profile;
pub mod report;
pub mod review;
mod rule;
pub mod sandbox;
mod server;
mod setup;
mod severity;
mod source;

pub use approval::{Approval, Approved};
pub use catalog::{Catalog, Definition, Field, Part};
pub use client::{Client, Inheritance, JsonTolerance, OffSwitch, UntypedUrl};
pub use confinement::{Confinement, Decoy, Process, Protection, Started};
pub use diagnosis::Diagnosis;
pub use extension::{Extension, ExtensionFile, ExtensionId, ExtensionKind};
pub use finding::{Acceptance, Change, Drift, Finding, FlowStep, Restatement};
pub use gap::{Cause, Gap, GapKind};
pub use launch::{Ecosystem, Grant, Launch, Package, Program, Reach, Run};
pub use leak::{Leak, SecretLocation};
pub use mcpwarrant_document::{Member, Node, Span, Value};
pub use mcpwarrant_redact::{Confidence, Redactor, SafeText};
pub use outline::{AgentOverview, AgentServers, ToolSummary};
pub use profile::{Class, Correction, Power, Profile, Trait};
pub use rule::{Family, Meaning, Needs, Requirement, Row, RuleId, RuleInfo};
pub use server::{
    Act, CatalogVariant, Code, Command, Conduct, Connection, Endpoint, Listing, MachineValue,
    MachineValueKind, Plugin, Scope, Server, ServerEntry, ServerId, ToolFilter, Transport, Variable,
};
pub use setup::{ConfigFile, ConfigProblem, Export, Setup};
pub use severity::{Severity, Threshold};
pub use source::{Origin, Place, Source, SourceId, Word};
