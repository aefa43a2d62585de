//! Checks the calls that read or write a file.

use mcpwarrant_analysis::{Argument, Role};
use mcpwarrant_model::Act;

use super::{Hole, Sink};
use crate::flow::builtins::Call;
use crate::flow::safety::about;
use crate::flow::{Args, Flow, Part, Risks, Value};
use crate::has_word;
use crate::library::Does;
use crate::project::Site;

/// A library's method of one of these names writes to the path that it is given.
const WRITERS: &str = "save Save SaveAs save_as screenshot pdf export download_file save_screenshot";

impl<'a> Flow<'a> {
    pub(super) fn apply_to_file(&mut self, call: Call<'a>) -> Option<Value<'a>> {
        let Call { args, at, .. } = call;
        let path = call
            .written
            .keyword("file filename path source_file")
            .filter(|_| !call.is_method() && call.written.values.is_empty())
            .unwrap_or(call.subject);
        if call.is_method() && !path.options().any(|option| option.text().is_some()) {
            return None;
        }
        let mode = args.keyword("mode").unwrap_or(args.get(0));
        let is_write_mode = mode.options().any(|mode| match mode.fixed() {
            Some(mode) => mode.len() < 4 && mode.contains(['w', 'a', 'x']),
            None => mode
                .outside()
                .is_some_and(|mode| has_word("Create CreateNew Append Truncate OpenOrCreate", mode.name)),
        });
        self.check_path(path, call.does == Does::Write || (call.does == Does::Open && is_write_mode), at);
        if let Some(output) = args.keyword("outputfile") {
            self.check_path(output, true, at);
        } else if call.does == Does::Move {
            self.check_path(args.get(0), true, at);
        }
        self.pass_on(args.all());
        self.run_callbacks(call.written, at);
        // A workbook or an image can be saved again.
        Some(
            call.callee
                .filter(|_| call.does != Does::Write && !call.name.to_lowercase().starts_with("read"))
                .map_or(Value::Unknown, |callee| {
                    self.link(Some(callee), callee.name, Some(Args::default()), at)
                }),
        )
    }

    pub(super) fn check_unknown_writer(&mut self, name: &str, args: Args<'a>, at: Site<'a>) {
        if let Some(output) = args.keyword("outputfile") {
            return self.check_path(output, true, at);
        } else if !has_word(WRITERS, name) {
            return;
        }
        let path = self.option(args, "path filename").unwrap_or(args.get(0));
        let is_path = |taint: &crate::flow::Taint<'a>| {
            taint.part == Part::Path || Argument::named(taint.name()).role() == Role::Path
        };
        if path.options().filter_map(Value::text).any(|text| text.taints().any(is_path)) {
            self.check_path(path, true, at);
        }
    }

    fn check_path(&mut self, path: Value<'a>, writes: bool, at: Site<'a>) {
        self.act(if writes { Act::WritesFiles } else { Act::ReadsFiles });
        let is_open = |hole: &Hole<'a>| {
            let risks = self.safety(hole.taint).risks;
            let can_start_anew = hole.before.is_empty() || hole.taint.can_replace_folder;
            let stays_below =
                risks.contains(Risks::DOTS) && (!can_start_anew || risks.contains(Risks::ABSOLUTE));
            self.is_open_to(hole.taint, Risks::PATH) && !stays_below
        };
        // A caller who chooses the folder gains nothing from also choosing the file's name.
        let first_open = |text| Hole::all(text, "").into_iter().find(is_open);
        let holes = Vec::from_iter(self.texts(path).into_iter().filter_map(first_open));
        let is_any = holes.iter().any(|hole| hole.before.is_empty());
        for hole in holes.into_iter().filter(|hole| hole.before.is_empty() || !is_any) {
            let (sink, place) = match about(&self.facts, hole.taint.subject).weak.or(hole.taint.weak) {
                Some((check, why)) => (Sink::WeakCheck(why), check),
                None if is_any
                    && hole.after.last().is_some_and(|last| {
                        last.fixed().is_some()
                            || last.taint().is_some_and(|last| !self.is_open_to(last, Risks::PATH))
                    }) =>
                {
                    (Sink::Folder, at)
                }
                None => (
                    Sink::Path { writes, is_below: !is_any },
                    hole.taint.built.filter(|_| !is_any).unwrap_or(at),
                ),
            };
            self.hit(sink, Risks::PATH, hole.taint, place, at, None);
        }
    }
}
