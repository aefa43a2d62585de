//! Tells when a dangerous tool is urgent: its calls need no approval, or it has access to production.

use mcpwarrant_document::text::glob;
use mcpwarrant_model::{Approved, Connection, Server};
use mcpwarrant_redact::secret::{is_secret_name, name_words};

/// Returns the reason why `tools` are urgent, as a clause for a message.
pub(crate) fn urgency<'a>(server: &Server, mut tools: impl Iterator<Item = &'a str>) -> Option<&'static str> {
    if tools.any(|tool| is_approved(server, tool)) {
        Some("its calls are approved automatically")
    } else {
        reaches_production(server).then_some("it holds production credentials")
    }
}

pub(crate) fn is_approved(server: &Server, tool: &str) -> bool {
    server.approvals.iter().any(|approval| match &approval.covers {
        Approved::Everything | Approved::Server => true,
        Approved::Tools(names) => names.iter().any(|name| glob(name, tool)),
        Approved::ProjectServers => false,
    })
}

/// `NODE_ENV=production` says nothing, so the word must be on a credential or a connection string.
pub(crate) fn reaches_production(server: &Server) -> bool {
    let (variables, words) = match &server.connection {
        Connection::Command(command) => (&command.env[..], &command.words[..]),
        other => (other.settings(), &[][..]),
    };
    let says_production = |text: &str| {
        let words = name_words(text);
        words.iter().any(|word| matches!(&**word, "prod" | "production" | "prd"))
            && !words.iter().any(|word| matches!(&**word, "non" | "pre"))
    };
    let is_login = |text: &str| text.contains("://") && text.contains('@');
    let mut credentials = variables.iter().filter(|set| {
        is_secret_name(&set.name)
            || is_login(&set.value.text)
            || ["DATABASE_UR", "_DSN", "CONNECTION_STRING"].iter().any(|part| set.name.contains(part))
    });
    credentials.any(|set| {
        [&set.name, &set.value.text, &server.name].into_iter().any(|text| says_production(text))
            || set.value.text.contains("k_live_")
    }) || words.iter().any(|word| is_login(&word.text) && says_production(&word.text))
}
