//! Describes what is known about a value of a Python or JavaScript program.

use mcpwarrant_shell::{ENVIRONMENT, Origin, Origins};

/// A value keeps at most this many texts, each of at most this length.
const MAX_TEXTS: usize = 24;
pub(super) const MAX_TEXT_BYTES: usize = 4096;

#[derive(Clone, Debug, Default)]
pub(super) struct Value {
    /// The texts that it may be, or the items of a list. A part that is not known is a shell variable, as in `${v1}`.
    pub texts: Vec<String>,
    pub is_list: bool,
    pub origins: Origins,
    /// The origins of the headers in it.
    pub login: Origins,
    pub object: Object,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Object {
    #[default]
    Other,
    /// A module, or something in one, such as `os.path.join`.
    Library(String),
    /// A request, its answer, or a connection, with the address.
    Connection(String),
    /// An open file, with its path.
    File(String),
    Process,
    /// A text that was decoded from a constant.
    Decoded,
}

impl Value {
    pub(super) fn text(text: &str) -> Self {
        Self { texts: vec![text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()], ..Self::default() }
    }

    pub(super) fn from_origin(origin: Origin) -> Self {
        Self { origins: Origins::from_iter([origin]), ..Self::default() }
    }

    pub(super) fn library(name: &str) -> Self {
        let origin = match name {
            "os.environ" | "process.env" | "Bun.env" | "Deno.env" => {
                Some(Origin::File(ENVIRONMENT.to_owned()))
            }
            "sys.stdin" | "process.stdin" | "Bun.stdin" => Some(Origin::Input),
            _ => None,
        };
        Self {
            origins: Origins::from_iter(origin),
            object: Object::Library(name.to_owned()),
            ..Self::default()
        }
    }

    pub(super) fn first_text(&self) -> &str {
        self.texts.first().map_or("", String::as_str)
    }

    /// Adds the data of `other`, but not its texts.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.origins.add(&other.origins);
        self.login.add(&other.login);
    }

    pub(super) fn add_texts(&mut self, texts: impl IntoIterator<Item = String>) {
        for text in texts {
            if self.texts.len() < MAX_TEXTS
                && text.len() <= MAX_TEXT_BYTES
                && (self.is_list || !self.texts.contains(&text))
            {
                self.texts.push(text);
            }
        }
    }

    /// Returns a value that may be this one or `other`.
    pub(super) fn or(mut self, other: Self) -> Self {
        self.absorb(&other);
        self.is_list |= self.texts.is_empty() && other.is_list;
        self.add_texts(other.texts);
        if self.object == Object::Other {
            self.object = other.object;
        }
        self
    }

    /// Whether it is the environment or an environment file, in which each part is one variable.
    pub(super) fn has_variables(&self) -> bool {
        self.origins.iter().any(is_set_of_variables)
    }

    /// Returns one part of it. `names` are the keys that the part may have.
    pub(super) fn part(&self, names: &[String]) -> Self {
        let others = self.origins.iter().filter(|origin| !is_set_of_variables(origin)).cloned();
        let variables = names.iter().filter(|_| self.has_variables()).cloned().map(Origin::Variable);
        let is_home =
            self.has_variables() && names.iter().any(|name| name == "HOME" || name == "USERPROFILE");
        Self {
            texts: if is_home { vec!["~".to_owned()] } else { Vec::new() },
            origins: others.chain(variables).collect(),
            login: self.login.clone(),
            ..Self::default()
        }
    }
}

fn is_set_of_variables(origin: &Origin) -> bool {
    matches!(origin, Origin::File(path) if path == ENVIRONMENT || path.rsplit('/').next().is_some_and(|name| name.starts_with(".env")))
}
