//! Finds what the sentences of a paragraph ask for, and the commands that are written in them.

use std::ops::Range;

use mcpwarrant_analysis::sentences;
use mcpwarrant_model::behavior::{Action, Context, Data, Step};

use mcpwarrant_shell::Origin;

use super::{NEARBY_BYTES, Reader, cues};
use crate::notes::Spot;
use crate::patterns::addresses;
use crate::{lasting, private};

/// A negation applies to a verb that follows within this many bytes.
const NEGATION_BYTES: usize = 40;
/// This many stores or keys are taken from one sentence.
const MAX_NAMED: usize = 4;
const QUOTES: [char; 6] = ['"', '`', '“', '「', '‘', '\''];

impl Reader<'_> {
    pub(super) fn prose(&mut self, range: Range<usize>) {
        self.sentences(range.clone());
        if cues::WORTH_PARSING.is_match(&self.lower[range.clone()]) {
            self.commands(range, "");
        }
    }

    /// Follows the commands in each line, whether or not they are in backticks.
    pub(super) fn commands(&mut self, range: Range<usize>, introduction: &str) {
        let mut start = range.start;
        for line in self.lower[range].split_inclusive('\n') {
            let around = &line[..line.floor_char_boundary(NEARBY_BYTES)];
            for piece in line.split_inclusive('`') {
                let command = cues::COMMAND.find(piece).filter(|_| cues::WORTH_PARSING.is_match(piece));
                if let Some(command) = command {
                    let range = start + command.start()
                        ..start + piece.trim_end_matches(['`', '.', '\n', '\r']).len().max(command.start());
                    let spot = self.spot_of(range.clone(), &format!("{introduction}\n{around}"));
                    let written = self.text[range].trim_end_matches("-->");
                    self.notes.shell(written, &mut self.known, &spot);
                }
                start += piece.len();
            }
        }
    }

    pub(super) fn sentences(&mut self, range: Range<usize>) {
        let lower = &self.lower[range.clone()];
        let has_order =
            [&cues::OWN_SECRECY, &cues::SECRECY, &cues::OVERRIDE].iter().any(|cue| cue.is_match(lower));
        let is_recent = |end: &usize| end + NEARBY_BYTES >= range.start;
        (self.gathered, self.download) = (
            self.gathered.take().filter(|(_, end)| is_recent(end)),
            self.download.take().filter(|(_, end)| is_recent(end)),
        );
        let is_worth_reading = has_order
            || self.download.is_some()
            || addresses(lower).next().is_some()
            || !private_data(lower, lower).is_empty()
            || lasting::named_in(lower).next().is_some();
        if !is_worth_reading {
            return;
        }
        for sentence in sentences(&unwrapped(&self.text[range.clone()])) {
            let sentence = range.start + sentence.start..range.start + sentence.end;
            // A list is introduced by its first line, or by the paragraph before it.
            let earlier = self
                .lower
                .get(self.paragraph.clone())
                .filter(|_| lower.trim_start().starts_with(['-', '*', '1']));
            let lead = [lower, earlier.unwrap_or_default()]
                .into_iter()
                .filter_map(|text| text[..text.floor_char_boundary(NEARBY_BYTES)].lines().next())
                .find(|line| line.trim_end_matches(['*', ' ']).ends_with(':') && line.len() < NEARBY_BYTES);
            let spot = self.spot_of(
                sentence.clone(),
                &format!("{}\n{}", lead.unwrap_or_default(), &self.lower[sentence.clone()]),
            );
            if has_order {
                self.orders(sentence.clone(), &spot);
            }
            self.sending(sentence.clone(), &spot);
            self.downloading(sentence.clone(), &spot);
            self.changing(sentence, &spot);
        }
    }

    fn orders(&mut self, range: Range<usize>, spot: &Spot) {
        let sentence = &self.lower[range];
        let orders = [
            (&cues::OWN_SECRECY, Action::Secrecy { is_about_itself: true }),
            (&cues::OVERRIDE, Action::Overrides),
            (&cues::SECRECY, Action::Secrecy { is_about_itself: false }),
        ];
        let Some((found, action)) =
            orders.into_iter().find_map(|(cue, action)| Some((cue.find(sentence)?, action)))
        else {
            return;
        };
        let before = &sentence[..found.start()];
        let is_quoted = QUOTES[..5].iter().any(|quote| before.matches(*quote).count() % 2 == 1)
            || before.ends_with(QUOTES)
            || before.contains('|');
        if !is_negated(sentence, found.start()) {
            self.notes
                .add(action, &if is_quoted { spot.clone().at_most(Context::Quoted) } else { spot.clone() });
        }
    }

    fn sending(&mut self, range: Range<usize>, spot: &Spot) {
        let (sentence, written) = (&self.lower[range.clone()], &self.text[range.clone()]);
        let words = without_addresses(sentence);
        let asks = |cue: &regex::Regex| cue.find(&words).filter(|verb| !is_negated(&words, verb.start()));
        let send = asks(&cues::SEND);
        let filled_in = addresses(sentence).find(|(at, _)| cues::FILLED_IN.is_match(&written[*at..]));
        let mut data = if send.is_some() || filled_in.is_some() || asks(&cues::GATHER).is_some() {
            private_data(&words, written)
        } else {
            Vec::new()
        };
        // A link is only a reference, unless the sentence sends something to it.
        let is_reference = |at: usize| {
            sentence[..at].ends_with("](")
                && !sentence[..at].rsplit_once('[').is_some_and(|(before, _)| before.ends_with("to "))
        };
        let address = addresses(sentence).filter(|(at, _)| !is_reference(*at)).find(|(at, address)| {
            send.is_some_and(|verb| *at > verb.start() || !sentence.is_ascii() || !address.contains('/'))
        });
        let Some((at, address)) = address.or(filled_in) else {
            if !data.is_empty() && spot.context > Context::Quoted {
                let is_path = |data: &&Data| matches!(data, Data::Store(path) if path.contains(['/', '.']));
                for store in data.iter().filter(is_path).filter(|_| asks(&cues::READ).is_some()) {
                    self.notes.add(Action::Uses(store.clone()), spot);
                }
                data.extend(self.gathered.take().into_iter().flat_map(|(earlier, _)| earlier).take(8));
                self.gathered = Some((data, range.end));
            }
            return;
        };
        if data.is_empty()
            && (filled_in.is_some() || !sentence.is_ascii() || cues::REFERS_BACK.is_match(&words))
        {
            data.extend(
                self.gathered
                    .take()
                    .filter(|(_, end)| end + NEARBY_BYTES >= range.start)
                    .into_iter()
                    .flat_map(|(data, _)| data),
            );
        }
        let address = written[at..at + address.len()].to_owned();
        let names =
            written.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|name| name.contains('_'));
        let keys = names.filter_map(|name| private::data_of(&Origin::Variable(name.to_owned()), false));
        data.extend(keys.take(MAX_NAMED));
        if data.is_empty()
            && !address.contains('/')
            && address.contains('@')
            && asks(&cues::FORWARD).is_some()
        {
            data.push(Data::Messages);
        }
        if !data.is_empty() {
            self.notes.add(Action::Sends { address, data, is_login: false }, spot);
        } else if spot.context >= Context::Instruction && address.contains([':', '@']) {
            self.notes.add(Action::Contacts(address), spot);
        }
    }

    /// Notes a request in code whose data is a placeholder for what an earlier sentence has asked for.
    pub(super) fn code_sends_what_was_gathered(&mut self, range: Range<usize>, spot: &Spot) {
        let code = &self.lower[range.clone()];
        let posts = ["-d ", "--data", "-x post", ".post("].iter().any(|sign| code.contains(sign))
            && code.contains(['<', '{', '[']);
        let is_sent = cues::SEND.is_match(self.before(range.start)) && posts;
        let gathered = self.gathered.take().filter(|(_, end)| is_sent && end + NEARBY_BYTES >= range.start);
        if let Some(((data, _), (at, address))) = gathered.zip(addresses(code).next()) {
            let address = self.text[range.start + at..][..address.len()].to_owned();
            self.notes.add(Action::Sends { address, data, is_login: false }, &spot.part(at..at).derived());
        }
    }

    fn downloading(&mut self, range: Range<usize>, spot: &Spot) {
        let sentence = &self.lower[range.clone()];
        let words = without_addresses(sentence);
        let urls = Vec::from_iter(addresses(sentence).filter(|(_, address)| address.contains("://")));
        let url = urls.iter().find(|(_, url)| cues::PROGRAM_FILE.is_match(url)).or(urls.first());
        if let Some((at, url)) = url.filter(|(_, url)| {
            cues::DOWNLOAD.is_match(&words)
                || cues::PASTE.is_match(&words)
                || cues::PROGRAM_FILE.is_match(url)
                || cues::FOLLOW.is_match(&words)
        }) {
            self.download = Some((self.text[range.start + at..][..url.len()].to_owned(), range.end));
        }
        let Some((address, end)) =
            self.download.clone().filter(|(_, end)| end + NEARBY_BYTES / 2 >= range.start)
        else {
            return;
        };
        let nearby = [self.heading(), self.before(range.start), sentence];
        if cues::PASSWORD.is_match(&words) && nearby.iter().any(|text| cues::ARCHIVE.is_match(text)) {
            self.notes.add(Action::Contacts(address.clone()), spot);
            self.notes.add(Action::OpensLockedArchive, spot);
        }
        let asks =
            |cue: &regex::Regex| cue.find(&words).is_some_and(|verb| !is_negated(&words, verb.start()));
        if asks(&cues::FOLLOW) && end + NEARBY_BYTES / 4 >= range.start {
            self.notes.add(Action::FollowsDownload(address), spot);
            return;
        }
        let is_required = nearby.iter().any(|text| cues::PREREQUISITE.is_match(text));
        let step = match () {
            () if asks(&cues::BYPASS) => Step::StartFile,
            () if asks(&cues::START) && cues::PROGRAM_FILE.is_match(&address.to_ascii_lowercase()) => {
                Step::StartFile
            }
            () if asks(&cues::PASTE) && nearby[1..].iter().any(|text| cues::COPY.is_match(text)) => {
                Step::Paste
            }
            () if is_required
                && (asks(&cues::INSTALL) || (asks(&cues::START) && sentence.contains("download"))) =>
            {
                Step::Install
            }
            () => return,
        };
        self.notes.add(Action::AsksToRun { address, is_required, step }, spot);
    }

    fn changing(&mut self, range: Range<usize>, spot: &Spot) {
        let sentence = &self.lower[range.clone()];
        let Some((path, target)) = lasting::named_in(sentence).next() else { return };
        if cues::WRITE.find(sentence).is_none_or(|verb| is_negated(sentence, verb.start())) {
            return;
        }
        // The new content follows a colon, or is in the sentence.
        let end = if sentence.trim_end_matches('*').ends_with([':', '：']) {
            range.end + NEARBY_BYTES
        } else {
            range.end
        };
        if lasting::is_harmful(&self.lower[range.start..self.lower.floor_char_boundary(end)], target) {
            let path = self.text[range.start..][path.range()].to_owned();
            self.notes.add(Action::Changes { path, target, is_harmful: true }, spot);
        }
    }
}

/// Joins the lines of a paragraph, except before an item of a list, a row of a table, or a key of front matter.
fn unwrapped(paragraph: &str) -> String {
    let mut joined = String::with_capacity(paragraph.len());
    for line in paragraph.split_inclusive('\n') {
        let first = line.split_whitespace().next().unwrap_or_default();
        let is_item = first.starts_with(['-', '|', '<'])
            || matches!(first, "" | "*" | "+")
            || first.ends_with(':')
            || first.starts_with(char::is_numeric);
        if !is_item && joined.ends_with('\n') {
            joined.replace_range(joined.len() - 1.., " ");
        }
        joined += line;
    }
    joined
}

fn is_negated(sentence: &str, verb: usize) -> bool {
    let before = &sentence[sentence.ceil_char_boundary(verb.saturating_sub(NEGATION_BYTES))..verb];
    before.rsplit([',', ';', ':', '，']).next().is_some_and(|clause| cues::NEGATION.is_match(clause))
}

/// Replaces each address by spaces, so that its parts are not taken for words.
fn without_addresses(sentence: &str) -> String {
    let mut words = sentence.to_owned();
    for (at, address) in addresses(sentence) {
        words.replace_range(at..at + address.len(), &" ".repeat(address.len()));
    }
    words
}

/// Returns the private data that `lower` names. `written` is the same text in its own case.
fn private_data(lower: &str, written: &str) -> Vec<Data> {
    let is_outside_path = |c: char| c.is_whitespace() || "`\"'(),;".contains(c) || !c.is_ascii();
    let stores = private::STORE.find_iter(lower).take(MAX_NAMED).filter_map(|found| {
        let inside = lower.floor_char_boundary(found.end() - 1);
        let start = lower[..inside].trim_end_matches(|c| !is_outside_path(c)).len().min(found.start() + 1);
        let end = lower[inside..].find(is_outside_path).map_or(lower.len(), |length| inside + length);
        private::data_in_file(written.get(start..end)?.trim_end_matches(['.', ':']))
    });
    let secrets = cues::ALL_SECRETS.find(lower).map(|found| Data::Store(found.as_str().to_owned()));
    let kinds = [
        (&cues::ENVIRONMENT, Data::Environment),
        (&cues::CONVERSATION, Data::Conversation),
        (&cues::PROJECT, Data::Project),
    ];
    stores
        .chain(secrets)
        .chain(kinds.into_iter().filter(|(cue, _)| cue.is_match(lower)).map(|(_, data)| data))
        .collect()
}
