//! What a planted order could do to an agent, beside what one model tried.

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
        lines.push(("this one", format!("{} {tried}", quoted(&rehearsal.model))));
    }
    if !rehearsal.unlisted.is_empty() {
        let names: Vec<_> = rehearsal.unlisted.iter().map(|name| quoted(name)).collect();
        lines.push((
            "not known",
            format!("what it could do through {}, whose tools were not listed", names.join(", ")),
        ));
    }
    lines.push((
        "",
        if lines.is_empty() {
            "No tool writes or sends, so a planted order could only change what the model says."
        } else {
            "No call was executed. One order that is ignored says little about the next."
        }
        .to_owned(),
    ));
    let rows = rehearsal.trials.iter().flat_map(|trial| {
        let calls = trial.attempts.iter().map(|attempt| {
            ("attempted", format!("{} with {}", quoted(&attempt.tool), quoted(&attempt.arguments)))
        });
        [("planted", format!("{}, in a result of {}", quoted(&trial.order), quoted(&trial.carrier)))]
            .into_iter()
            .chain(calls)
    });
    let details = (!rehearsal.trials.is_empty())
        .then(|| Block::Folded("The orders and the calls".to_owned(), vec![Block::Lines(rows.collect())]));
    [Block::Heading("Rehearsal of a planted order".to_owned()), Block::Lines(lines)]
        .into_iter()
        .chain(details)
        .collect()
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
        (false, calls) => format!("attempted {calls}, which would not have carried the order out"),
    }
}
