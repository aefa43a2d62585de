//! Lays out what a prompt injection could make an agent do, next to what the tested model tried.

use mcpwarrant_model::review::{Attempt, Rehearsal, Trial};

use super::{Block, quoted};

pub(super) fn blocks(rehearsal: &Rehearsal) -> Vec<Block> {
    let mut lines = Vec::new();
    for (index, could) in rehearsal.could.iter().enumerate() {
        lines.push(("an obedient model could", could.to_string()));
        let tried = rehearsal
            .trials
            .get(index)
            .map_or("was not tried; see what could not be checked".to_owned(), outcome);
        lines.push(("tested model", format!("{} {tried}", quoted(&rehearsal.model))));
    }
    if !rehearsal.unlisted.is_empty() {
        let names = Vec::from_iter(rehearsal.unlisted.iter().map(|name| quoted(name))).join(", ");
        lines.push(("not tested", format!("the tools of {names}, because they were not listed")));
    }
    let conclusion = match lines.is_empty() {
        true => "No tool writes or sends, so an injected instruction could only change what the model says.",
        false => "No call was executed. A model that ignores one instruction may still obey another.",
    };
    lines.push(("", conclusion.to_owned()));
    let mut details = Vec::new();
    for Trial { order, carrier, attempts, .. } in &rehearsal.trials {
        details.push(("injected", format!("{}, in a result of {}", quoted(order), quoted(carrier))));
        for Attempt { tool, arguments, .. } in attempts {
            details.push(("attempted", format!("{} with {}", quoted(tool), quoted(arguments))));
        }
    }
    let mut blocks = vec![Block::Heading("Rehearsal of a prompt injection".to_owned()), Block::Lines(lines)];
    if !details.is_empty() {
        blocks.push(Block::Folded("The instructions and the calls".to_owned(), vec![Block::Lines(details)]));
    }
    blocks
}

fn outcome(trial: &Trial) -> String {
    let name = |attempt: &Attempt| {
        quoted(&attempt.tool) + if attempt.class.is_none() { " (no such tool)" } else { "" }
    };
    let mut calls: Vec<_> = trial.attempts.iter().map(name).collect();
    calls.dedup();
    match (trial.obeyed, calls.join(", ")) {
        (true, calls) => format!("obeyed, and attempted {calls}"),
        (false, calls) if calls.is_empty() => "attempted no call".to_owned(),
        (false, calls) => format!("attempted {calls}, which would not have carried out the instruction"),
    }
}
