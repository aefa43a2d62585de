//! What is worked out once about every catalog, for all rules to share.

use foldhash::HashMap;
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Catalog, Definition, Part, Server, ServerId, Setup};

use crate::agents;
use crate::tools::{self, Tool};

/// Servers that are remembered for one tool name. More would make a shared name cost quadratic time.
const MOST_NAMESAKES: usize = 16;

pub(crate) struct Survey<'a> {
    setup: &'a Setup,
    /// For each server.
    tools: Vec<Vec<Tool<'a>>>,
    by_name: HashMap<&'a str, Vec<(ServerId, usize)>>,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(setup: &'a Setup) -> Self {
        let of_server = |server: &'a Server| tools::of(server, setup);
        let tools: Vec<_> = setup.servers.iter().map(of_server).collect();
        let mut by_name: HashMap<_, Vec<(ServerId, usize)>> = HashMap::default();
        for (id, _) in setup.servers() {
            for (index, tool) in tools[id.0].iter().enumerate() {
                let namesakes = by_name.entry(tool.name).or_default();
                if namesakes.len() < MOST_NAMESAKES && namesakes.last().is_none_or(|(last, _)| *last != id) {
                    namesakes.push((id, index));
                }
            }
        }
        Self { setup, tools, by_name }
    }

    pub(crate) fn tools(&self, server: ServerId) -> &[Tool<'a>] {
        &self.tools[server.0]
    }

    /// All that a server defines, each with what is known of it if it is a tool.
    pub(crate) fn definitions(
        &self,
        server: ServerId,
    ) -> impl Iterator<Item = (Definition<'a>, Option<&Tool<'a>>)> {
        let all = self.setup.server(server).listing.catalog.iter().flat_map(Catalog::all_definitions);
        let others = all.filter(|found| found.part != Part::Tool).map(|definition| (definition, None));
        self.tools(server).iter().map(|tool| (tool.definition, Some(tool))).chain(others)
    }

    /// The tools that the client shows its model.
    pub(crate) fn shown(&self, server: ServerId) -> impl Iterator<Item = &Tool<'a>> + Clone {
        let entry = self.setup.server(server);
        self.tools(server)
            .iter()
            .filter(|tool| entry.tool_filter.shows(tool.name) && tool.treatment != Treatment::Deny)
    }

    /// The tool that `name` means in a text of `server`: its own, or else one beside it in an agent.
    pub(crate) fn named(&self, name: &str, server: ServerId) -> Option<(ServerId, &Tool<'a>)> {
        let namesakes = self.by_name.get(name)?;
        let own = namesakes.iter().find(|(id, _)| *id == server);
        let (id, index) =
            own.or_else(|| namesakes.iter().find(|(id, _)| agents::are_together(self.setup, *id, server)))?;
        Some((*id, &self.tools[id.0][*index]))
    }

    pub(crate) fn into_profiles(self) -> Vec<Vec<mcpwarrant_model::Profile>> {
        self.tools.into_iter().map(|tools| tools.into_iter().map(|tool| tool.profile).collect()).collect()
    }
}
