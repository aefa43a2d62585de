//! Lowers a whole file, its imports and exports, and namespaces.

use mcpwarrant_model::Span;
use oxc_ast::ast::{
    self, Declaration, ExportDefaultDeclarationKind, ImportDeclarationSpecifier, ModuleDeclaration,
    Statement, TSModuleReference, TSNamespaceDeclarationBody,
};

use super::patterns::bound;
use super::{Lowerer, span};
use crate::nodes::{assign, at, import, member, name, nothing, sequence, spread};
use crate::{Expr, Kind, Language, Receiver};

impl Lowerer {
    /// Skips bundled dependencies, which a bundler marks with a comment that names a file in `node_modules`.
    pub(super) fn program(&mut self, node: &ast::Program<'_>) -> Expr {
        let mut comments = node.comments.iter().peekable();
        let (mut own, mut is_vendored, mut end) = (Vec::with_capacity(node.body.len()), false, 0);
        for statement in &node.body {
            let here = span(statement);
            while let Some(comment) = comments.next_if(|comment| (comment.span.start as usize) < here.start())
            {
                if comment.span.start as usize >= end
                    && let Some(path) = origin(comment.span.source_text(node.source_text))
                {
                    is_vendored = path.contains("node_modules/");
                }
            }
            if !is_vendored || matches!(statement, Statement::ImportDeclaration(_)) {
                own.push(statement);
            }
            end = here.end();
        }
        at(span(node), Kind::Sequence(self.statements(own.iter().copied())))
    }

    pub(super) fn import_or_export(&mut self, node: &ModuleDeclaration<'_>) -> Expr {
        let here = span(node);
        match node {
            ModuleDeclaration::ImportDeclaration(all) => imports(all),
            ModuleDeclaration::ExportDeclaration(export) => self.declaration(&export.declaration),
            ModuleDeclaration::ExportDefaultDeclaration(export) => {
                self.default_export(here, &export.declaration)
            }
            ModuleDeclaration::ExportNamedDeclaration(all) => exports(here, &all.specifiers, name),
            ModuleDeclaration::ExportFromDeclaration(all) => {
                exports(here, &all.specifiers, |here, key| member(here, import(here, &all.source.value), key))
            }
            ModuleDeclaration::ExportAllDeclaration(all) => match &all.exported {
                Some(alias) => export(here, &alias.name(), import(here, &all.source.value)),
                None => spread(here, import(here, &all.source.value)),
            },
            ModuleDeclaration::TSExportAssignment(whole) => assign(
                here,
                member(here, name(here, "module"), "exports"),
                self.expr(&whole.expression),
                false,
            ),
            ModuleDeclaration::TSNamespaceExportDeclaration(_) => nothing(here),
        }
    }

    fn default_export(&mut self, here: Span, node: &ExportDefaultDeclarationKind<'_>) -> Expr {
        let (word, value) = match node {
            ExportDefaultDeclarationKind::FunctionDeclaration(function) if function.body.is_none() => {
                return nothing(here);
            }
            ExportDefaultDeclarationKind::FunctionDeclaration(function) => (
                function.id.as_ref(),
                at(span(node), Kind::Function(self.function(function, Receiver::Object))),
            ),
            ExportDefaultDeclarationKind::ClassDeclaration(class) => (class.id.as_ref(), self.class(class)),
            ExportDefaultDeclarationKind::TSInterfaceDeclaration(interface) => {
                (Some(&interface.id), self.interface(interface))
            }
            _ => (None, self.maybe(here, node.as_expression())),
        };
        let Some(word) = word else { return export(here, "default", value) };
        sequence(here, vec![assign(here, bound(word), value, true), export(here, "default", bound(word))])
    }

    /// Lowers the right side of `import a = …`.
    pub(super) fn aliased(&mut self, node: &TSModuleReference<'_>) -> Expr {
        let here = span(node);
        match node {
            TSModuleReference::ExternalModuleReference(module) => import(here, &module.expression.value),
            TSModuleReference::IdentifierReference(word) => name(here, &word.name),
            TSModuleReference::QualifiedName(path) => {
                member(here, self.type_name(&path.left), &path.right.name)
            }
        }
    }

    /// Lowers a namespace to a block that ends with a record of what it exports.
    pub(super) fn namespace(&mut self, node: &ast::TSNamespaceDeclaration<'_>) -> Expr {
        let here = span(node);
        let field = |word: &ast::BindingIdentifier<'_>, value| {
            at(span(word), Kind::Pair(word.name.as_str().into(), Box::new(value)))
        };
        let statements = match &node.body {
            TSNamespaceDeclarationBody::TSModuleBlock(block) => &block.body,
            TSNamespaceDeclarationBody::TSNamespaceDeclaration(inner) => {
                let value = self.nested(here, |this| this.namespace(inner));
                return at(here, Kind::Record(None, vec![field(&inner.id, value)]));
            }
        };
        let mut words = Vec::new();
        for statement in statements {
            let Statement::ExportDeclaration(export) = statement else { continue };
            match &export.declaration {
                Declaration::VariableDeclaration(all) => {
                    words.extend(all.declarations.iter().flat_map(|one| one.id.get_binding_identifiers()));
                }
                Declaration::TSTypeAliasDeclaration(_) => {}
                other => words.extend(other.id()),
            }
        }
        let mut block = self.body(here, statements);
        if let Kind::Block(all) = &mut block.kind {
            all.push(at(
                here,
                Kind::Record(None, words.into_iter().map(|word| field(word, bound(word))).collect()),
            ));
        }
        block
    }
}

/// Returns the path in a comment that consists of the path of a source file.
fn origin(comment: &str) -> Option<&str> {
    let path = comment.strip_prefix("//")?.trim_start_matches("#region").trim();
    (!path.contains(' ') && Language::of(path).is_some()).then_some(path)
}

fn imports(node: &ast::ImportDeclaration<'_>) -> Expr {
    let module = |here| import(here, &node.source.value);
    let Some(specifiers) = node.specifiers.as_ref().filter(|all| !all.is_empty()) else {
        return module(span(node));
    };
    let one = |specifier: &ImportDeclarationSpecifier<'_>| {
        let here = span(specifier);
        let value = match specifier {
            ImportDeclarationSpecifier::ImportSpecifier(named) => {
                member(here, module(here), &named.imported.name())
            }
            ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => member(here, module(here), "default"),
            ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => module(here),
        };
        assign(here, bound(specifier.local()), value, true)
    };
    sequence(span(node), specifiers.iter().map(one).collect())
}

fn exports(here: Span, all: &[ast::ExportSpecifier<'_>], value: impl Fn(Span, &str) -> Expr) -> Expr {
    let one = |one: &ast::ExportSpecifier<'_>| {
        export(span(one), &one.exported.name(), value(span(one), &one.local.name()))
    };
    sequence(here, all.iter().map(one).collect())
}

fn export(here: Span, key: &str, value: Expr) -> Expr {
    assign(here, member(here, name(here, "exports"), key), value, false)
}
