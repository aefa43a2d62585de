//! The facts that all rules share. They are worked out once, before any rule runs.

use foldhash::HashMap;
use mcpwarrant_analysis::{Assessment, Tool, assess_catalog, classify_tools_with_code};
use mcpwarrant_model::guard::Treatment;
use mcpwarrant_model::{Catalog, Profile, Server, ServerId, Setup, SourceId};

use crate::advisories::Advisories;
use crate::agents::{self, Agent};
use crate::parties::Party;

/// Only this many servers are remembered for one tool name. More would take quadratic time.
const MAX_SERVERS_PER_NAME: usize = 16;

pub(crate) struct Context<'a> {
    pub setup: &'a Setup,
    pub advisories: &'a Advisories,
    pub tools: &'a Tools<'a>,
    pub agents: Vec<Agent>,
    /// The party of each behavior, by the source of its extension. Only [`crate::check`] fills this in.
    pub parties: HashMap<SourceId, Vec<Party>>,
    /// The suspicious definitions of each server. [`Context::new`] leaves this empty, because it is slow to compute.
    pub assessments: Vec<Vec<Assessment<'a>>>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(setup: &'a Setup, advisories: &'a Advisories, tools: &'a Tools<'a>) -> Self {
        Self {
            setup,
            advisories,
            tools,
            agents: agents::of(setup),
            parties: HashMap::default(),
            assessments: Vec::new(),
        }
    }

    pub(crate) fn name(&self, id: ServerId) -> &'a str {
        &self.setup.server(id).name
    }

    /// Yields the tools of a server that its client shows to the model.
    pub(crate) fn shown(&self, id: ServerId) -> impl Iterator<Item = &'a Tool<'a>> + use<'a> {
        let tools = self.tools;
        tools.shown[id.0].iter().map(move |index| &tools.of(id)[*index])
    }
}

/// The classified tools of all servers.
pub(crate) struct Tools<'a> {
    setup: &'a Setup,
    by_server: Vec<Vec<Tool<'a>>>,
    /// For each server, the indexes of the tools that neither its client nor its guard hides.
    shown: Vec<Vec<usize>>,
    by_name: HashMap<&'a str, Vec<(ServerId, usize)>>,
}

impl<'a> Tools<'a> {
    pub(crate) fn new(setup: &'a Setup) -> Self {
        let by_server: Vec<_> = setup.servers.iter().map(|server| classify(server, setup)).collect();
        let mut shown = vec![Vec::new(); by_server.len()];
        let mut by_name: HashMap<_, Vec<(ServerId, usize)>> = HashMap::default();
        for (id, server) in setup.servers() {
            for (index, tool) in by_server[id.0].iter().enumerate() {
                let same_name = by_name.entry(tool.name).or_default();
                if same_name.len() < MAX_SERVERS_PER_NAME && same_name.last().is_none_or(|last| last.0 != id)
                {
                    same_name.push((id, index));
                }
                if server.tool_filter.shows(tool.name) && treatment(server, tool) != Treatment::Deny {
                    shown[id.0].push(index);
                }
            }
        }
        Self { setup, by_server, shown, by_name }
    }

    pub(crate) fn of(&self, server: ServerId) -> &[Tool<'a>] {
        &self.by_server[server.0]
    }

    /// Returns the tool that `name` means in a text of `server`: its own tool, or else one in the same agent.
    pub(crate) fn named(&self, name: &str, server: ServerId) -> Option<(ServerId, &Tool<'a>)> {
        let same_name = self.by_name.get(name)?;
        let in_agent = || same_name.iter().find(|(id, _)| agents::are_together(self.setup, *id, server));
        let (id, index) = same_name.iter().find(|(id, _)| *id == server).or_else(in_agent)?;
        Some((*id, &self.by_server[id.0][*index]))
    }

    pub(crate) fn assess(&self) -> Vec<Vec<Assessment<'a>>> {
        let of_server =
            |(id, server): (_, &'a Server)| Some(self.assess_as(id, server.listing.catalog.as_ref()?));
        self.setup.servers().map(|server| of_server(server).unwrap_or_default()).collect()
    }

    /// Assesses `catalog` as one of `server`, so its texts can name the tools of that server's agent.
    pub(crate) fn assess_as<'c>(&self, server: ServerId, catalog: &'c Catalog) -> Vec<Assessment<'c>> {
        assess_catalog(catalog, &|name| self.named(name, server).is_some())
    }

    pub(crate) fn into_profiles(self) -> Vec<Vec<Profile>> {
        self.by_server.into_iter().map(|tools| tools.into_iter().map(|tool| tool.profile).collect()).collect()
    }
}

pub(crate) fn classify<'a>(server: &'a Server, setup: &Setup) -> Vec<Tool<'a>> {
    let corrections = setup.corrections.iter().filter(|correction| correction.server == server.name);
    let Some(catalog) = &server.listing.catalog else { return Vec::new() };
    classify_tools_with_code(catalog, server.code.as_ref(), corrections)
}

/// Returns what the guard in front of `server` does with calls to `tool`. Without a guard, all calls are allowed.
pub(crate) fn treatment(server: &Server, tool: &Tool<'_>) -> Treatment {
    server.enforced().map_or(Treatment::Allow, |guard| {
        guard.tools.treat(tool.name, tool.profile.stated().class, tool.declares_destructive()).0
    })
}
