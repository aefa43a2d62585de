// The servers that call a service's API. Each is sent to a mock by its own setting, and the mock checks its credential.
import { npx, uvx } from "./case.js";
import { certificateIn, mock } from "./mock.js";

const TOKEN = ["not", "a", "real", "token"].join("-");
const SENTRY = "https://localhost:9001";
const GITLAB = "http://localhost:9002";
const NOTION = "http://127.0.0.1:9003";
const CONTEXT7 = "http://127.0.0.1:9004";
const JIRA = "http://localhost:9005";
const GRAFANA = "http://localhost:3000";

const ISSUE = { id: "1", key: "SHOP-1", fields: { summary: "The kettle leaks", status: { name: "Open" } } };

/**
 * @param {import("./scratch.js").Places} places
 * @returns {import("./case.js").Case[]}
 */
export const apiCases = (places) => [
  {
    name: "sentry",
    ...npx("@sentry/mcp-server@0.36.0", [], {
      SENTRY_ACCESS_TOKEN: TOKEN,
      SENTRY_HOST: SENTRY.replace("https://", ""),
      NODE_EXTRA_CA_CERTS: certificateIn(places),
    }),
    service: mock(SENTRY, {
      "GET /api/0/organizations/": [{ id: "1", slug: "kettles", name: "Kettles", links: { regionUrl: SENTRY, organizationUrl: SENTRY } }],
      "GET /api/0/organizations/kettles/projects/": [{ id: "2", slug: "web-shop", name: "Web shop", platform: "node" }],
    }, TOKEN),
    calls: [
      ["find_organizations", {}, /kettles/],
      ["find_projects", { organizationSlug: "kettles" }, /web-shop/],
    ],
  },
  {
    name: "gitlab",
    ...npx("@zereight/mcp-gitlab@3.5.3", [], { GITLAB_PERSONAL_ACCESS_TOKEN: TOKEN, GITLAB_API_URL: `${GITLAB}/api/v4`, GITLAB_TOOLSETS: "labels" }),
    service: mock(GITLAB, {
      "GET /api/v4/projects/7/labels": [{ id: 1, name: "leak", color: "#0000ff" }],
      "POST /api/v4/projects/7/labels": (/** @type {object} */ label) => ({ id: 2, ...label }),
    }, TOKEN),
    calls: [
      ["list_labels", { project_id: "7" }, /leak/],
      ["create_label", { project_id: "7", name: "rust", color: "#aa5500" }, /rust/],
    ],
  },
  {
    name: "notion",
    ...npx("@notionhq/notion-mcp-server@2.5.2", [], { NOTION_TOKEN: TOKEN, BASE_URL: NOTION }),
    service: mock(NOTION, {
      "GET /v1/users/me": { object: "user", name: "Shop bot" },
      "POST /v1/search": (/** @type {{query: string}} */ { query }) => ({ results: [{ object: "page", title: `All about ${query}` }] }),
    }, TOKEN),
    calls: [
      ["API-get-self", {}, /Shop bot/],
      ["API-post-search", { query: "kettles" }, /All about kettles/],
    ],
  },
  {
    name: "context7",
    ...npx("@upstash/context7-mcp@4.7.1", ["--api-key", TOKEN], { CONTEXT7_API_URL: `${CONTEXT7}/api` }),
    service: mock(CONTEXT7, {
      "GET /api/v2/libs/search": { results: [{ id: "/shop/kettle", title: "Kettle", description: "It boils water." }] },
      "GET /api/v2/context": "A kettle has one method, which is boil().",
    }, TOKEN),
    calls: [
      ["resolve-library-id", { libraryName: "kettle", query: "boiling" }, /\/shop\/kettle/],
      ["query-docs", { libraryId: "/shop/kettle", query: "boiling" }, /one method/],
    ],
  },
  {
    name: "atlassian",
    ...uvx("mcp-atlassian==0.23.1", [], { JIRA_URL: JIRA, JIRA_PERSONAL_TOKEN: TOKEN }),
    service: mock(JIRA, {
      "GET /rest/api/2/issue/SHOP-1": ISSUE,
      "GET /rest/api/2/issue/SHOP-1/comment": { comments: [] },
      "POST /rest/api/2/issue/SHOP-1/comment": (/** @type {object} */ comment) => ({ id: "5", ...comment }),
      "GET /rest/api/2/field": [],
    }, TOKEN),
    calls: [
      ["jira_get_issue", { issue_key: "SHOP-1" }, /The kettle leaks/],
      ["jira_add_comment", { issue_key: "SHOP-1", body: "It has a new seal" }, /new seal/],
    ],
  },
  {
    // This one is a Go program inside a wheel.
    name: "grafana",
    ...uvx("mcp-grafana==2.1.1", [], { GRAFANA_URL: GRAFANA, GRAFANA_SERVICE_ACCOUNT_TOKEN: TOKEN }),
    service: mock(GRAFANA, {
      "GET /api/search": [{ id: 1, uid: "sales", title: "Kettle sales", type: "dash-db" }],
      "GET /api/datasources": [{ id: 1, uid: "till", name: "Till", type: "postgres" }],
    }, TOKEN),
    calls: [
      ["search_dashboards", { query: "sales" }, /Kettle sales/],
      ["list_datasources", {}, /Till/],
    ],
  },
];
