//! The flags that choose a report's format and destination, and the code that writes it there.

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mcpwarrant_model::Threshold;
use mcpwarrant_model::report::{Outcome, Report};
use mcpwarrant_report::{export, html, json, markdown, sarif, text};

use crate::output::{self, Colour};

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct ReportFlags {
    /// The format of the report
    #[arg(long, value_parser = usual_formats(), default_value = "text")]
    format: Format,

    /// Write the report to this file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show every finding in full, with its fingerprint
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Sarif,
    Markdown,
    Html,
    Csv,
    Cyclonedx,
}

/// The formats of a command whose output is not a report.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum TextOrJson {
    Text,
    Json,
}

/// Only `inventory` also offers CSV and CycloneDX.
fn usual_formats() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(["text", "json", "sarif", "markdown", "html"])
        .try_map(|name| Format::from_str(&name, false))
}

pub(crate) fn threshold() -> impl TypedValueParser<Value = Threshold> {
    PossibleValuesParser::new(Threshold::NAMED.map(|(name, _)| name)).map(|wanted| {
        let named = Threshold::NAMED.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted));
        named.map_or(Threshold::High, |(_, threshold)| threshold)
    })
}

impl ReportFlags {
    /// Whether stdout is for a person to read.
    pub(crate) fn is_plain(&self) -> bool {
        self.format == Format::Text && self.output.is_none()
    }

    pub(crate) fn write(&self, report: &Report) -> Result<Outcome> {
        let path = self.output.as_deref();
        output::refuse_to_overwrite_input(path, report)?;
        match self.format {
            Format::Text => output::write(path, Colour::Used, |out| text::write(report, self.verbose, out))?,
            Format::Json => output::write(path, Colour::Unused, |out| json::write(report, out))?,
            Format::Sarif => output::write(path, Colour::Unused, |out| sarif::write(report, out))?,
            Format::Markdown => output::write(path, Colour::Unused, |out| markdown::write(report, out))?,
            Format::Html => output::write(path, Colour::Unused, |out| html::write(report, out))?,
            Format::Csv => output::write(path, Colour::Unused, |out| export::csv(report, out))?,
            Format::Cyclonedx => output::write(path, Colour::Unused, |out| export::cyclonedx(report, out))?,
        }
        // Someone who reads only a CI log should still see the reason for the exit code.
        if path.is_some() || (self.format != Format::Text && report.outcome == Outcome::Incomplete) {
            let mut stderr = anstream::stderr();
            let _ = text::failures(report, &mut stderr).and_then(|()| text::verdict(report, 0, &mut stderr));
        }
        Ok(report.outcome)
    }
}
