//! Reads the shape of a value from its type, its class and their annotations.

use super::schema::{MAX_DEPTH, MAX_FIELDS, Shape, json_type};
use crate::flow::{ClassId, Closure, Flow, Safety, Value};
use crate::project::{Site, type_name};
use mcpwarrant_syntax::{Expr, Form, Kind, Language, Slot};

impl<'a> Flow<'a> {
    pub(crate) fn shape_of_type(&mut self, annotation: Site<'a>) -> &'a Shape<'a> {
        let mut shape = Shape::new("", annotation);
        self.read_type(&mut shape, annotation, 0);
        self.arena.alloc(shape)
    }

    fn read_type(&mut self, shape: &mut Shape<'a>, annotation: Site<'a>, depth: usize) {
        let name = type_name(annotation.expr);
        let mut union = |flow: &mut Self, parts: &'a [Expr]| {
            let each = |part: &'a Expr| {
                let mut own = Shape::new("", annotation);
                flow.read_type(&mut own, annotation.to(part), depth + 1);
                own
            };
            let all = Vec::from_iter(parts.iter().filter(|part| !matches!(part.kind, Kind::Null)).map(each));
            flow.unite(shape, &all);
        };
        match &annotation.expr.kind {
            _ if depth > MAX_DEPTH || !self.take_step() => {}
            Kind::Binary(_, sides) => union(self, &sides[..]),
            Kind::List(parts) => union(self, parts),
            Kind::Index(sides) => match (&sides[1].kind, name) {
                (_, "Literal") => shape.set_type(name),
                (Kind::List(parts), "Annotated") => {
                    parts.iter().for_each(|part| self.read_type(shape, annotation.to(part), depth + 1))
                }
                // The keys of a map are the caller's, whatever its values are.
                _ if json_type(name) == Some("object") => shape.set_type(name),
                _ => {
                    shape.set_type(name);
                    self.read_type(shape, annotation.to(&sides[1]), depth + 1);
                }
            },
            Kind::Text(_) => shape.description = self.eval(annotation).text(),
            Kind::Call(..) => self.read_decorator(shape, annotation),
            Kind::Name(_)
                if json_type(name).is_some()
                    && (name.starts_with(char::is_lowercase) || name == "String") =>
            {
                shape.set_type(name)
            }
            _ => match self.type_named(annotation) {
                Value::Class(class) => self.read_class(shape, class),
                // This is an alias of a type.
                Value::Outside(alias) if matches!(alias.at.expr.kind, Kind::Index(_)) => {
                    self.in_place(alias.at.file, alias.at.file, |flow| {
                        flow.read_type(shape, alias.at, depth + 1)
                    })
                }
                _ => shape.set_type(name),
            },
        }
    }

    /// Reads an annotation of a field or a parameter, or pydantic's `Field`.
    fn read_decorator(&mut self, shape: &mut Shape<'a>, decorator: Site<'a>) {
        let Some((callee, arguments)) = decorator.expr.call() else { return };
        for argument in arguments {
            let key = if let Kind::Pair(key, _) = &argument.kind { key } else { callee.last_name() };
            let key = if key == "value" || key == "regexp" { callee.last_name() } else { key };
            let value = self.eval(decorator.to(argument));
            match value.closure().filter(|_| key.ends_with("Validator")) {
                Some(validator) => shape.safety = shape.safety.and(self.proved_by(validator, false, true)),
                None => self.read_keyword(shape, key, value, MAX_DEPTH),
            }
        }
    }

    fn shape_of_slot(&mut self, slot: &'a Slot, at: Site<'a>) -> Shape<'a> {
        let mut shape = Shape::new(slot.target.last_name(), at.to(&slot.target));
        self.read_type(&mut shape, at.to(&slot.annotation), 0);
        let default = Some(&slot.value).filter(|value| value.callee().last_name() == "Field");
        slot.decorators
            .iter()
            .chain(default)
            .for_each(|decorator| self.read_decorator(&mut shape, at.to(decorator)));
        shape
    }

    pub(super) fn read_class(&mut self, shape: &mut Shape<'a>, class: ClassId) {
        if let Some(own) = self.shape_of_class(class) {
            self.unite(shape, &[*own]);
        }
    }

    /// Returns `None` for a class that is part of itself.
    pub(crate) fn shape_of_class(&mut self, class: ClassId) -> Option<&'a Shape<'a>> {
        if let Some(known) = self.shapes.get(&class) {
            return *known;
        }
        self.shapes.insert(class, None);
        let mut shape = Shape { class: Some(class), ..Shape::new("", self.classes[class].at) };
        let mut fields = Vec::new();
        for member in self
            .fields_of(class)
            .into_iter()
            .take(MAX_FIELDS)
            .filter(|member| !member.slot.annotation.is_nothing())
        {
            let field = self.at_top_level(member.file, |flow| {
                flow.in_place(member.file, member.frame, |flow| {
                    flow.shape_of_slot(member.slot, member.value())
                })
            });
            fields.push(field);
        }
        for member in self.classes[class].members.clone() {
            let decorators = member
                .slot
                .value
                .function()
                .into_iter()
                .flat_map(|method| &method.decorators)
                .filter_map(Expr::call);
            let checked = Vec::from_iter(
                decorators
                    .filter(|(callee, _)| callee.last_name().ends_with("validator"))
                    .flat_map(|(_, names)| names)
                    .filter_map(Expr::text),
            );
            if let Some(validator) =
                (!checked.is_empty()).then(|| self.method(member, Value::Class(class))).flatten()
            {
                let safety = self.proved_by(
                    self.arena.alloc(Closure { this: Some(Value::Class(class)), ..*validator }),
                    false,
                    true,
                );
                fields
                    .iter_mut()
                    .filter(|field| checked.contains(&field.alias))
                    .for_each(|field| field.safety = field.safety.and(safety));
            }
        }
        match (self.classes[class].form, self.classes[class].bases.first().and_then(|base| base.outside())) {
            (Form::Enum, _) => shape.safety = Safety::ALL,
            (_, Some(base)) if fields.is_empty() => shape.set_type(base.name),
            _ => self.add_fields(&mut shape, &fields),
        }
        let shape = &*self.arena.alloc(shape);
        self.shapes.insert(class, Some(shape));
        Some(shape)
    }

    /// Returns the shape of the arguments that a framework derives from a handler's parameters.
    pub(crate) fn shape_of_signature(&mut self, handler: &'a Closure<'a>) -> Option<&'a Shape<'a>> {
        let closure = self.unwrapped(handler);
        let (at, language) = (closure.at, self.project.unit(closure.at).language);
        let mut shape = Shape::new("", at);
        for slot in closure
            .function
            .parameters
            .iter()
            .skip(closure.bound.values.len())
            .filter(|_| !language.is_script())
        {
            let field = self.in_place(at.file, closure.frame, |flow| {
                (!flow.is_supplied(slot, at)).then(|| flow.shape_of_slot(slot, at))
            });
            match field.filter(|field| closure.bound.keyword(field.alias).is_none()) {
                Some(field) if takes_all_arguments(slot, language) => self.unite(&mut shape, &[field]),
                Some(field) if slot.target.name().is_some() => self.add_fields(&mut shape, &[field]),
                _ => {}
            }
        }
        (!language.is_script()).then(|| &*self.arena.alloc(shape))
    }
}

/// Returns whether a handler's parameter gets the record of all arguments, and not one of them.
pub(crate) fn takes_all_arguments(slot: &Slot, language: Language) -> bool {
    let is_single = |decorator: &Expr| decorator.has(&|inner| inner.name() == Some("param"));
    match language {
        Language::Go => true,
        Language::Rust => !slot.decorators.iter().any(is_single),
        _ => false,
    }
}
