//! Tells whether running any command, code or query is the job that a tool states. Then it is no injection.

use mcpwarrant_redact::secret::name_words;

use crate::flow::Flow;
use crate::has_word;

const VERBS: &str = "run runs running execute executes executing exec eval evaluate evaluates start starts launch launches spawn \
    perform performs send sends explain explains analyze analyzes inject";
/// Only the start of a description says what a tool is for.
const STATEMENT_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub(super) enum Job {
    Command,
    Code,
    Query,
}

impl Flow<'_> {
    pub(super) fn is_job(&self, job: Job) -> bool {
        let Some(handler) = self.request.handler.map(|index| &self.handlers[index]) else { return false };
        // A name can say so with one word.
        let (objects, names) = match job {
            Job::Command => (
                "command commands cmd shell terminal bash script scripts process program powershell",
                "shell bash terminal exec powershell",
            ),
            Job::Code => (
                "code script scripts javascript js python applescript jxa lua snippet program function playwright",
                "eval evaluate repl",
            ),
            Job::Query => {
                ("query queries sql statement statements cypher kql dql spl soql", "query sql cypher kql dql")
            }
        };
        let description = handler.description.map(|text| text.shown()).unwrap_or_default();
        let description = description.trim_start();
        let start = description[..description.floor_char_boundary(STATEMENT_BYTES)]
            .split(". ")
            .next()
            .unwrap_or_default();
        let name = name_words(handler.name);
        let says_so = |words: &[String]| {
            let verb = words.iter().position(|word| has_word(VERBS, word));
            verb.is_some_and(|verb| words[verb..].iter().take(8).any(|word| has_word(objects, word)))
        };
        let stated = Vec::from_iter(
            start
                .split(|one: char| !one.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(str::to_lowercase),
        );
        name.iter().any(|word| has_word(names, word)) || says_so(&name) || says_so(&stated)
    }
}
