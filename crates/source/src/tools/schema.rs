//! Reads the shape of a value from its schema, which is written with Zod, as JSON Schema or with `mcp-go`.

use crate::flow::{Anchor, Args, ClassId, Closure, Flow, Origin, Outside, Risks, Safety, Text, Value};
use crate::has_word;
use crate::project::Site;

pub(super) const MAX_DEPTH: usize = 12;
pub(super) const MAX_FIELDS: usize = 500;
pub(super) const LISTS: &str =
    "Array List list Vec Set set Sequence IEnumerable IList IReadOnlyList ICollection tuple";
/// A text of one of these types or formats can do no harm.
const HARMLESS: &str = "enum nativeEnum literal uuid guid datetime date cuid ulid ipv4 ipv6 Literal UUID Uuid Guid DateTime TimeSpan \
    LocalDate Instant Duration Time IPv4Address IpAddr timedelta";

/// The shape of a value. A tool's parameters are the fields of the shape of its arguments.
#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub name: &'a str,
    /// The name of the variable or field in the code, which can differ from the name in the schema.
    pub alias: &'a str,
    pub at: Site<'a>,
    /// The JSON type, if it is known.
    pub kind: &'static str,
    pub description: Option<&'a Text<'a>>,
    pub safety: Safety,
    pub fields: &'a [Shape<'a>],
    pub class: Option<ClassId>,
    /// Whether some of the schema could not be read.
    pub is_unread: bool,
}

impl<'a> Shape<'a> {
    pub(crate) fn new(name: &'a str, at: Site<'a>) -> Self {
        Self {
            name,
            alias: name,
            at,
            kind: "",
            description: None,
            safety: Safety::NONE,
            fields: &[],
            class: None,
            is_unread: false,
        }
    }

    pub(crate) fn field(&self, key: &str) -> Option<&'a Self> {
        self.fields.iter().find(|field| field.name == key || field.alias == key)
    }

    /// Returns whether the schema may say something about the field `key` that we could not read.
    pub(crate) fn hides(&self, key: &str) -> bool {
        self.field(key).map_or(self.is_unread, |field| {
            field.is_unread && field.kind.is_empty() && field.fields.is_empty()
        })
    }

    pub(super) fn set_type(&mut self, name: &str) {
        let kind = json_type(name).unwrap_or_default();
        if self.kind.is_empty() {
            self.kind = kind;
        }
        if has_word("number integer boolean", kind) || has_word(HARMLESS, name) {
            self.safety = Safety::ALL;
        }
    }
}

pub(super) fn json_type(name: &str) -> Option<&'static str> {
    match name.to_lowercase().trim_end_matches(char::is_numeric) {
        "number" | "float" | "f" | "double" | "bigint" | "decimal" | "confloat" => Some("number"),
        "integer" | "int" | "uint" | "i" | "u" | "long" | "ulong" | "short" | "usize" | "isize"
        | "conint" | "positiveint" => Some("integer"),
        "boolean" | "bool" => Some("boolean"),
        _ if has_word(LISTS, name) || name == "array" => Some("array"),
        "object" | "dict" | "record" | "map" | "hashmap" | "dictionary" => Some("object"),
        "string" | "str" => Some("string"),
        _ => None,
    }
}

impl<'a> Flow<'a> {
    pub(crate) fn shape_of_value(&mut self, schema: Value<'a>, at: Site<'a>) -> &'a Shape<'a> {
        let mut shape = Shape::new("", at);
        self.read_schema(&mut shape, schema, 0);
        self.arena.alloc(shape)
    }

    /// Returns the shape as it is if nothing enforces it.
    pub(crate) fn unenforced(&self, shape: &Shape<'a>) -> Shape<'a> {
        let fields = self.arena.alloc_slice_fill_iter(
            shape
                .fields
                .iter()
                .map(|field| if field.class.is_some() { *field } else { self.unenforced(field) }),
        );
        Shape {
            safety: Safety { unread_schema: shape.safety.risks, ..Safety::NONE },
            fields,
            is_unread: false,
            ..*shape
        }
    }

    /// Reads an option of `mcp-go`, such as `WithString(name, Description(…), Enum(…))`.
    pub(super) fn shape_of_option(&mut self, kind: &str, args: Args<'a>) -> Option<Shape<'a>> {
        let mut shape = Shape::new(args.get(0).fixed()?, args.get(0).text()?.at);
        shape.set_type(json_type(kind)?);
        for option in args.values.iter().filter_map(|value| value.outside()) {
            self.read_keyword(&mut shape, option.name, option.args.unwrap_or_default().get(0), 0);
        }
        // The library does not check arguments, but its getters of numbers do.
        Some(if shape.kind == "string" { self.unenforced(&shape) } else { shape })
    }

    pub(super) fn add_fields(&self, shape: &mut Shape<'a>, more: &[Shape<'a>]) {
        let kept = shape.fields.iter().filter(|field| !more.iter().any(|new| new.name == field.name));
        shape.fields =
            self.arena.alloc_slice_copy(&Vec::from_iter(kept.chain(more).copied().take(MAX_FIELDS)));
    }

    fn read_schema(&mut self, shape: &mut Shape<'a>, schema: Value<'a>, depth: usize) {
        if depth > MAX_DEPTH || !self.take_step() {
            shape.is_unread = true;
            return;
        }
        match schema {
            Value::Either(_) => self.read_union(
                shape,
                &Vec::from_iter(schema.options().filter(|option| !option.is_null())),
                depth,
            ),
            Value::Class(class) => self.read_class(shape, class),
            Value::Outside(last) => {
                Vec::from_iter(last.links())
                    .into_iter()
                    .rev()
                    .for_each(|link| self.read_zod(shape, link, depth));
                shape.is_unread |=
                    shape.kind.is_empty() && shape.fields.is_empty() && !has_word("any unknown", last.name);
            }
            Value::Function(closure) if closure.function.parameters.is_empty() => {
                let made = self.enter(closure, Args::default(), None);
                self.read_schema(shape, made, depth + 4);
            }
            // This is a schema of a library that is bundled with the code.
            Value::Object(id) if self.objects[id].class.is_some() => shape.is_unread = true,
            Value::Object(id) => {
                let fields = self.entries(schema);
                let is_keyword = |(name, value): &(&str, Value<'a>)| match *name {
                    "type" | "Type" => value.fixed().is_some() || self.is_list(*value),
                    "properties" | "Properties" | "enum" | "anyOf" | "oneOf" => value.object().is_some(),
                    _ => false,
                };
                shape.is_unread |= self.objects[id].rest.is_some();
                match fields.iter().any(is_keyword) {
                    true => fields
                        .into_iter()
                        .for_each(|(name, value)| self.read_keyword(shape, name, value, depth)),
                    false => self.read_properties(shape, schema, depth),
                }
            }
            _ => shape.is_unread = true,
        }
    }

    fn read_properties(&mut self, shape: &mut Shape<'a>, record: Value<'a>, depth: usize) {
        let at = record.object().map_or(shape.at, |id| self.objects[id].at);
        let entries = Vec::from_iter(
            record
                .options()
                .filter_map(Value::object)
                .flat_map(|id| self.objects[id].fields.all.clone())
                .take(MAX_FIELDS),
        );
        let field = |(name, value): (&'a str, Value<'a>)| {
            let mut field = Shape::new(name, at.field(name).unwrap_or(at));
            self.read_schema(&mut field, value, depth + 2);
            field
        };
        let fields = Vec::from_iter(entries.into_iter().map(field));
        shape.is_unread |= record.is_opaque();
        self.add_fields(shape, &fields);
    }

    /// Reads a keyword of JSON Schema, or one that pydantic's `Field` or an annotation shares with it.
    pub(super) fn read_keyword(&mut self, shape: &mut Shape<'a>, name: &str, value: Value<'a>, depth: usize) {
        match name {
            "type" | "Type" => shape.set_type(value.fixed().unwrap_or_default()),
            "description" | "Description" | "describe" | "doc" | "jsonschema" => {
                shape.description = value.defaults().find_map(Value::text).or(shape.description)
            }
            "enum" | "Enum" | "const" => shape.safety = Safety::ALL,
            "pattern" | "Pattern" | "regex" | "RegularExpression" => {
                let pattern =
                    if let Value::Regex(regex) = value { Some(regex.pattern) } else { value.fixed() };
                let proof = pattern.and_then(|pattern| self.proof(pattern, Anchor::Anywhere));
                shape.safety = shape.safety.and(
                    proof.map_or(Safety { unread_schema: Risks::HARMS, ..Safety::NONE }, |proof| {
                        proof.matched
                    }),
                );
            }
            "properties" | "Properties" => self.read_properties(shape, value, depth),
            "items" | "Items" => self.read_schema(shape, value, depth + 1),
            "anyOf" | "oneOf" => {
                let alternatives = self.items(value);
                self.read_union(shape, &alternatives, depth)
            }
            "alias" | "rename" | "name" | "JsonProperty" | "JsonPropertyName" | "json" => {
                shape.name = value
                    .fixed()
                    .and_then(|name| name.split(',').next())
                    .filter(|name| !name.is_empty())
                    .unwrap_or(shape.name)
            }
            _ => {}
        }
    }

    /// Reads one link of a Zod chain, or of a conversion to JSON Schema.
    fn read_zod(&mut self, shape: &mut Shape<'a>, link: &'a Outside<'a>, depth: usize) {
        let Some(args) = link.args else { return };
        let first = args.get(0);
        match link.name {
            "describe" | "regex" => self.read_keyword(shape, link.name, first, depth),
            "meta" => self
                .entries(first)
                .into_iter()
                .for_each(|(name, value)| self.read_keyword(shape, name, value, depth)),
            "object" | "strictObject" | "looseObject" | "extend" | "Object" if first.object().is_some() => {
                shape.set_type("object");
                self.read_properties(shape, first, depth)
            }
            "union" | "discriminatedUnion" => {
                let alternatives = self.items(args.values.last().copied().unwrap_or_default());
                self.read_union(shape, &alternatives, depth);
            }
            "or" => {
                let other = self.shape_of_value(first, shape.at);
                shape.safety = shape.safety.or(other.safety);
            }
            "refine" | "transform" | "superRefine" if let Some(closure) = first.closure() => {
                shape.safety =
                    shape.safety.and(self.proved_by(closure, link.name == "refine", link.name == "transform"))
            }
            "url" => shape.safety = shape.safety.and(Safety::of(Risks::OPTION)),
            _ if has_word(
                "default catch pick omit min max length startsWith endsWith includes",
                link.name,
            ) => {}
            name => {
                shape.set_type(name);
                let inner = args.values.iter().rev().find(|value| {
                    value.outside().is_some()
                        || matches!(value, Value::Class(_))
                        || (value.object().is_some() && name.contains("chema"))
                });
                let inner = if name.contains("chema") {
                    args.values.first()
                } else {
                    inner.filter(|_| !has_word("string number enum nativeEnum", name))
                };
                inner.into_iter().for_each(|inner| self.read_schema(shape, *inner, depth + 1));
            }
        }
    }

    /// A union is only as safe as its least safe alternative.
    fn read_union(&mut self, shape: &mut Shape<'a>, alternatives: &[Value<'a>], depth: usize) {
        let each = |alternative: &Value<'a>| {
            let mut own = Shape::new("", shape.at);
            self.read_schema(&mut own, *alternative, depth + 1);
            own
        };
        let all = Vec::from_iter(alternatives.iter().take(50).map(each));
        self.unite(shape, &all);
    }

    pub(super) fn unite(&self, shape: &mut Shape<'a>, all: &[Shape<'a>]) {
        shape.safety =
            shape.safety.and(all.iter().map(|one| one.safety).reduce(Safety::or).unwrap_or_default());
        let has_one_class = all.iter().filter(|one| one.class.is_some()).count() == 1;
        for one in all {
            let least_safe = |field: &Shape<'a>| Shape {
                safety: shape.field(field.name).map_or(field.safety, |known| known.safety.or(field.safety)),
                ..*field
            };
            let fields = Vec::from_iter(one.fields.iter().map(least_safe));
            self.add_fields(shape, &fields);
            (shape.class, shape.description, shape.is_unread) = (
                shape.class.or(one.class.filter(|_| has_one_class)),
                shape.description.or(one.description),
                shape.is_unread || one.is_unread,
            );
            shape.kind = if shape.kind.is_empty() || (shape.kind, one.kind) == ("string", "array") {
                one.kind
            } else {
                shape.kind
            };
        }
    }

    /// Runs a validator of the project's with a caller's value, and returns what is known of that value afterwards.
    pub(super) fn proved_by(&mut self, validator: &'a Closure<'a>, is_test: bool, replaces: bool) -> Safety {
        self.on_trial(|flow| {
            let taint = flow.source(Origin::Argument, "$value", validator.at);
            let result = flow.enter(validator, flow.args(&[flow.tainted(taint), Value::Unknown]), None);
            if is_test {
                flow.require(result);
            }
            let left = if replaces { flow.taints(result) } else { vec![&*flow.arena.alloc(taint)] };
            left.into_iter().map(|taint| flow.safety(taint)).reduce(Safety::or).unwrap_or(Safety::ALL)
        })
    }
}
