//! Defines classes, finds their members, and makes their instances.

use foldhash::HashMap;
use mcpwarrant_syntax::{Form, Kind, Language, Slot};

use super::Flow;
use super::objects::Object;
use super::value::{Args, ClassId, FrameId, ObjectId, Outside, Value};
use super::variables::Frame;
use crate::has_word;
use crate::project::{Site, type_name};

/// The most classes that are searched for a member.
const MAX_ANCESTORS: usize = 40;
const MAX_MEMBERS: usize = 300;
const MAX_SUBCLASSES: usize = 1_000;
pub(super) const LISTS: &str = "Array List list IEnumerable IList IReadOnlyList ICollection Collection Set Iterable Sequence Vec Instance";
/// A value of one of these types is used as a value of its argument.
const WRAPPERS: &str =
    "Optional Option Arc Rc Box Mutex RwLock Lazy Promise Task Result Annotated Awaitable Provider IOptions";

pub(crate) struct Class<'a> {
    pub at: Site<'a>,
    pub name: &'a str,
    pub form: Form,
    pub bases: Vec<Value<'a>>,
    /// Its own members, in their order.
    pub members: Vec<Member<'a>>,
    by_name: HashMap<&'a str, Vec<Member<'a>>>,
    /// The class and its own ancestors, nearest first.
    pub(super) ancestors: Vec<ClassId>,
    pub(super) statics: ObjectId,
    /// An instance that stands in where the real one is not known.
    pub(super) instance: Option<ObjectId>,
}

#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub slot: &'a Slot,
    pub file: usize,
    pub class: ClassId,
    pub frame: FrameId,
}

impl<'a> Member<'a> {
    pub(crate) fn name(&self) -> &'a str {
        self.slot.target.last_name()
    }

    pub(crate) fn value(&self) -> Site<'a> {
        Site { file: self.file, expr: &self.slot.value }
    }
}

impl<'a> Flow<'a> {
    pub(super) fn define_class(&mut self, at: Site<'a>) -> Value<'a> {
        let Some(written) = at.class() else { return Value::Unknown };
        let (id, statics) = (self.classes.len(), self.record(&[], at));
        let (name, form, ancestors) = (&*written.name, written.form, vec![id]);
        let (bases, members, by_name, instance) = Default::default();
        self.classes.push(Class { at, name, form, bases, members, by_name, ancestors, statics, instance });
        if self.frame == at.file && !self.library().runs_top_level && form != Form::Addition {
            self.frames[at.file].names.set(name, Value::Class(id));
        }
        self.frames[self.frame].is_captured = true;
        for part in [at].into_iter().chain(self.project.additions(at, written)) {
            let (frame, parent) =
                (self.frames.len(), if part.key() == at.key() { self.frame } else { part.file });
            self.frames.push(Frame {
                parent: Some(parent),
                class: Some(id),
                is_captured: true,
                ..Frame::default()
            });
            self.declared_classes.insert(part.key(), id);
            for slot in part.class().into_iter().flat_map(|part| &part.members) {
                let member = Member { slot, file: part.file, class: id, frame };
                self.steps += 1;
                self.classes[id].members.push(member);
                self.classes[id].by_name.entry(member.name()).or_default().push(member);
            }
            for base in part.class().into_iter().flat_map(|part| &part.bases) {
                let base = self.in_place(part.file, parent, |flow| match base.kind {
                    Kind::Call(..) => flow.eval(part.to(base)),
                    _ => flow.type_named(part.to(base)),
                });
                self.classes[id].bases.push(base);
                let Value::Class(base) = base else { continue };
                let more = self.classes[base].ancestors.clone();
                let own = &mut self.classes[id].ancestors;
                own.extend(Vec::from_iter(more.into_iter().filter(|ancestor| !own.contains(ancestor))));
                own.truncate(MAX_ANCESTORS);
            }
        }
        let is_python = self.project.unit(at).language == Language::Python;
        for member in self.classes[id].members.clone() {
            let is_decorated =
                member.slot.value.function().is_some_and(|method| !method.decorators.is_empty());
            if (is_python && is_decorated) || (member.slot.is_static && member.slot.target.is_nothing()) {
                self.static_value(member);
            }
        }
        let class = Value::Class(id);
        if self.library().runs_top_level {
            self.decorate(class, &written.decorators, at);
            let hook = self.slot(id, "__init_subclass__").filter(|hook| hook.class != id);
            if let Some(closure) = hook.and_then(|hook| self.method(hook, class)) {
                self.enter(closure, self.unknown_args(), None);
            }
        }
        class
    }

    /// Runs `work` in another file and frame.
    pub(crate) fn in_place<T>(
        &mut self,
        file: usize,
        frame: FrameId,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = (std::mem::replace(&mut self.file, file), std::mem::replace(&mut self.frame, frame));
        let result = work(self);
        (self.file, self.frame) = outer;
        result
    }

    /// Returns the class that the declaration `at` makes.
    pub(crate) fn class_at(&mut self, at: Site<'a>) -> Option<ClassId> {
        if !self.declared_classes.contains_key(&at.key()) {
            self.at_top_level(at.file, |flow| {
                flow.global(&at.class()?.name, at);
                (!flow.declared_classes.contains_key(&at.key())).then(|| flow.define_class(at))
            });
        }
        self.declared_classes.get(&at.key()).copied()
    }

    pub(crate) fn class_of(&self, value: Value<'a>) -> Option<ClassId> {
        match value {
            Value::Object(id) => self.objects[id].class,
            Value::Class(class) => Some(class),
            _ => value.bare()?.shape?.class,
        }
    }

    pub(super) fn inherits(&self, class: ClassId, base: ClassId) -> bool {
        self.classes[class].ancestors.contains(&base)
    }

    /// Returns the members of this name, from the nearest class on.
    pub(super) fn slots(&self, class: ClassId, name: &str) -> impl Iterator<Item = Member<'a>> {
        let ancestors = self.classes[class].ancestors.iter();
        ancestors.filter_map(move |class| self.classes[*class].by_name.get(name)).flatten().copied()
    }

    pub(crate) fn slot(&self, class: ClassId, name: &str) -> Option<Member<'a>> {
        self.slots(class, name).next()
    }

    /// Returns the members that hold data, with those of the bases first.
    pub(crate) fn fields_of(&self, class: ClassId) -> Vec<Member<'a>> {
        let members =
            self.classes[class].ancestors.iter().rev().flat_map(|class| &self.classes[*class].members);
        let is_field = |member: &&Member<'a>| {
            !member.name().is_empty() && !matches!(member.slot.value.kind, Kind::Function(_) | Kind::Class(_))
        };
        members.inspect(|_| self.work.update(|work| work + 1)).filter(is_field).copied().collect()
    }

    /// Returns the names of an object's fields, and of the members of its class from the nearest one on.
    pub(crate) fn member_names(&self, id: ObjectId) -> Vec<&'a str> {
        let ancestors = self.objects[id].class.into_iter().flat_map(|class| &self.classes[class].ancestors);
        let members = ancestors.flat_map(|class| &self.classes[*class].members).map(Member::name);
        self.objects[id].fields.all.iter().map(|(name, _)| *name).chain(members).take(MAX_MEMBERS).collect()
    }

    /// Returns the library classes that `class` is built on.
    pub(crate) fn outside_bases(&self, class: ClassId) -> impl Iterator<Item = &'a Outside<'a>> {
        let bases = self.classes[class].ancestors.iter().flat_map(|class| &self.classes[*class].bases);
        bases
            .filter_map(|base| base.outside())
            .filter(|base| !has_word("ABC object Generic Protocol", base.name))
    }

    /// Returns the classes that have `class` as a base, directly or not.
    pub(super) fn subclasses(&mut self, class: ClassId) -> Vec<ClassId> {
        let (mut all, mut next) = (vec![class], 0);
        while next < all.len().min(MAX_SUBCLASSES) && !self.is_over_limit() {
            let base = &self.classes[all[next]];
            for at in Vec::from_iter(self.project.subclasses(base.name, base.at.file)) {
                self.steps += 1 + all.len() / 16;
                all.extend(self.class_at(at).filter(|found| !all.contains(found)));
            }
            next += 1;
        }
        all.split_off(1)
    }

    /// Returns the members of an enum, or the constants of another class.
    pub(super) fn constants(&mut self, class: ClassId) -> Vec<(&'a str, Value<'a>)> {
        let fields = self.fields_of(class).into_iter().filter(|member| member.slot.is_static);
        fields.map(|member| (member.name(), self.static_value(member))).collect()
    }

    pub(super) fn static_value(&mut self, member: Member<'a>) -> Value<'a> {
        let statics = self.classes[member.class].statics;
        if let Some(value) =
            self.objects[statics].fields.get(member.name()).filter(|_| !member.name().is_empty())
        {
            return value;
        }
        self.objects[statics].fields.set(member.name(), Value::Unknown);
        let value = self.at_top_level(member.file, |flow| {
            flow.in_place(member.file, member.frame, |flow| flow.initial_value(member))
        });
        self.objects[statics].fields.set(member.name(), value);
        value
    }

    /// Evaluates a field's initial value, or makes one from its type. The field's frame must be the current one.
    pub(super) fn initial_value(&mut self, member: Member<'a>) -> Value<'a> {
        let (mut value, at) = (self.eval(member.value()), member.value());
        if let Some(args) =
            value.outside().filter(|made| has_word("Field field", made.name)).and_then(|made| made.args)
        {
            value = match args.keyword("default_factory") {
                Some(factory) => self.call_value(factory, Args::default(), at),
                None => args.keyword("default").unwrap_or(args.get(0)),
            };
        }
        if self.outside_bases(member.class).any(|base| base.name.ends_with("Settings"))
            && value.closure().is_none()
        {
            value = self.setting(value);
        }
        self.typed(value, at.to(&member.slot.annotation))
    }

    pub(super) fn construct(&mut self, class: ClassId, args: Args<'a>, at: Site<'a>) -> Value<'a> {
        if self.classes[class].form == Form::Enum && self.slot(class, "constructor").is_none() {
            return if self.is_tainted(args.get(0)) {
                self.strictly_parsed(args.get(0))
            } else {
                args.get(0)
            };
        }
        let constructor = self.slot(class, "constructor");
        if let (None, Some(all)) = (constructor, args.other_keywords().and_then(Value::bare)) {
            return self
                .shape_of_class(class)
                .map_or(self.tainted(*all), |shape| self.with_shape(all, shape));
        }
        let id = self.add_object(Object { class: Some(class), ..Object::new(at) });
        let (this, fields) = (Value::Object(id), self.fields_of(class));
        if !self.request.is_running {
            self.classes[class].instance = Some(id);
        }
        let is_nested = self.depth > 300;
        for member in fields
            .iter()
            .filter(|member| !member.slot.is_static && !member.slot.value.is_nothing() && !is_nested)
        {
            let value = self.in_place(member.file, member.frame, |flow| {
                flow.in_frame(member.frame, |flow| {
                    flow.declare("this", this);
                    flow.initial_value(*member)
                })
            });
            self.objects[id].fields.set(member.name(), value);
        }
        let closure = constructor.and_then(|member| self.method(member, this));
        let base = self.outside_bases(class).next();
        match closure {
            Some(closure) => drop(self.enter(closure, args, Some(at))),
            // In Go, this converts a value to a named type.
            None if fields.is_empty()
                && args.values.len() == 1
                && self.project.unit(at).language == Language::Go =>
            {
                return args.get(0);
            }
            None if fields.is_empty()
                && let Some(base) = base =>
            {
                self.objects[id].outside = self.call_outside(base, args, at).outside()
            }
            None => fields
                .iter()
                .zip(args.values)
                .for_each(|(member, value)| self.set_field(id, member.name(), *value)),
        }
        // Keywords set fields in a class without a constructor, and in a C# initializer.
        for (name, value) in
            args.keywords.iter().filter(|(name, _)| closure.is_none() || name.starts_with(char::is_uppercase))
        {
            if name.is_empty() { self.merge_into(id, *value) } else { self.set_field(id, name, *value) }
        }
        if let Some(closure) = self.slot(class, "__post_init__").and_then(|member| self.method(member, this))
        {
            self.enter(closure, Args::default(), Some(at));
        }
        this
    }

    /// Returns an instance for a value of which only the class is known.
    pub(crate) fn instance_of(&mut self, class: ClassId) -> Value<'a> {
        let at = self.classes[class].at;
        let has_methods =
            self.classes[class].members.iter().any(|member| member.slot.value.function().is_some());
        match self.classes[class].instance {
            _ if self.classes[class].form == Form::Enum => Value::Unknown,
            Some(id) if has_methods => Value::Object(id),
            _ if has_methods => {
                self.at_top_level(at.file, |flow| flow.construct(class, flow.unknown_args(), at))
            }
            _ => {
                let rest = Some(Value::Unknown);
                Value::Object(self.add_object(Object { class: Some(class), rest, ..Object::new(at) }))
            }
        }
    }

    /// Evaluates a type without its arguments.
    pub(crate) fn type_named(&mut self, annotation: Site<'a>) -> Value<'a> {
        match &annotation.expr.kind {
            Kind::Index(sides) => self.type_named(annotation.to(&sides[0])),
            // A member often has the name of its type.
            Kind::Name(name) if self.library().sees_members => {
                let classes = self.frames_from(self.frame).filter_map(|frame| self.frames[frame].class);
                let inner = classes
                    .filter_map(|class| self.slot(class, name))
                    .find(|member| member.value().class().is_some());
                match inner {
                    Some(member) => self.static_value(member),
                    None => self.global(name, annotation),
                }
            }
            Kind::Name(_) | Kind::Member(..) | Kind::Class(_) => self.eval(annotation),
            _ => Value::Unknown,
        }
    }

    /// Adds what the type `annotation` says about `value`.
    pub(crate) fn typed(&mut self, value: Value<'a>, annotation: Site<'a>) -> Value<'a> {
        if annotation.expr.is_nothing() {
            return value;
        }
        if self.library().enforces_types && value.options().any(|option| option.bare().is_some()) {
            let shape = self.shape_of_type(annotation);
            return self.each(value, |flow, value| {
                value.bare().map_or(value, |taint| flow.with_shape(taint, shape))
            });
        }
        if !value.is_opaque() {
            return value;
        }
        match &annotation.expr.kind {
            Kind::Binary(_, sides) => return self.typed(value, annotation.to(&sides[0])),
            Kind::Index(sides) if has_word(WRAPPERS, type_name(annotation.expr)) => {
                let inner = if let Kind::List(all) = &sides[1].kind {
                    all.first().unwrap_or(&sides[0])
                } else {
                    &sides[1]
                };
                return self.typed(value, annotation.to(inner));
            }
            // A framework fills a list of an interface with each class that implements it.
            Kind::Index(sides) if has_word(LISTS, type_name(annotation.expr)) => {
                let Value::Class(base) = self.type_named(annotation.to(&sides[1])) else { return value };
                let classes = if self.request.is_running { Vec::new() } else { self.subclasses(base) };
                let instances = Vec::from_iter(classes.into_iter().map(|class| self.instance_of(class)));
                return if instances.is_empty() { value } else { self.list(instances, annotation) };
            }
            _ => {}
        }
        match (self.type_named(annotation), value) {
            (Value::Class(class), _)
                if self.classes[class].form != Form::Enum && !self.classes[class].members.is_empty() =>
            {
                self.instance_of(class)
            }
            (Value::Outside(outside), Value::Unknown)
                if outside.parent.is_some() || self.library().sees_members =>
            {
                let is_primitive = outside.name.starts_with(char::is_lowercase)
                    || has_word("String Any Boolean Integer Object", outside.name);
                if is_primitive {
                    value
                } else {
                    self.link(Some(outside), outside.name, Some(Args::default()), annotation)
                }
            }
            _ => value,
        }
    }
}
