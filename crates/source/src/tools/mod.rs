//! Describes the handlers that a server registers. `definition` reads one from the values that the SDK is given,
//! `schema` and `types` read its parameters, and `catalog` writes the tools as a saved catalog.

mod catalog;
mod definition;
mod marks;
mod roles;
mod schema;
mod types;

pub use catalog::Definitions;
pub(crate) use catalog::definitions;
pub(crate) use roles::{Role, looks_like_tool, role_of};
pub(crate) use schema::Shape;
pub(crate) use types::takes_all_arguments;

use crate::flow::{Effects, Text, Value};
use crate::library::Offer;
use crate::project::Site;

#[derive(Clone, Copy)]
pub(crate) struct Handler<'a> {
    pub offer: Offer,
    /// The name is empty if it is only known at run time.
    pub name: &'a str,
    pub at: Site<'a>,
    pub description: Option<&'a Text<'a>>,
    pub annotations: Option<Value<'a>>,
    pub shape: Option<&'a Shape<'a>>,
    pub function: Option<Value<'a>>,
    /// Tells apart the servers of one project.
    pub server: usize,
    /// Whether a client is told of it. A shared handler may also answer to names that it does not list.
    pub is_listed: bool,
    /// What its code does, once that has been followed to its end.
    pub followed: Option<Effects<'a>>,
}

impl<'a> Handler<'a> {
    pub(crate) fn new(offer: Offer, at: Site<'a>) -> Self {
        let (description, annotations, shape, function, followed) = Default::default();
        Self {
            offer,
            name: "",
            at,
            description,
            annotations,
            shape,
            function,
            server: 0,
            is_listed: true,
            followed,
        }
    }

    pub(crate) fn is_tool(&self) -> bool {
        self.offer == Offer::Tool && !self.name.is_empty()
    }
}
