// The official MCP Apps example servers, and the tool calls of each that work offline.

/**
 * @typedef {object} Example
 * @property {string} name The package's name, after `@modelcontextprotocol/server-`.
 * @property {Record<string, object>} calls The arguments for each tool.
 * @property {string[]} [args] More arguments for the server.
 */

const FRAMEWORKS = ["preact", "react", "solid", "svelte", "vanillajs", "vue"];

/**
 * @param {string} pdf The path of a PDF file.
 * @returns {Example[]}
 */
export const examples = (pdf) => [
  ...FRAMEWORKS.map((framework) => ({ name: `basic-${framework}`, calls: { "get-time": {} } })),
  { name: "budget-allocator", calls: { "get-budget-data": {} } },
  { name: "cohort-heatmap", calls: { "get-cohort-data": {} } },
  { name: "customer-segmentation", calls: { "get-customer-data": {} } },
  { name: "map", calls: { "show-map": {} } },
  { name: "pdf", args: [pdf], calls: { list_pdfs: {}, display_pdf: { url: pdf }, read_pdf_bytes: { url: pdf } } },
  { name: "scenario-modeler", calls: { "get-scenario-data": {} } },
  { name: "shadertoy", calls: { "render-shadertoy": {} } },
  { name: "sheet-music", calls: { "play-sheet-music": {} } },
  { name: "system-monitor", calls: { "get-system-info": {}, "poll-system-stats": {} } },
  { name: "threejs", calls: { show_threejs_scene: {}, learn_threejs: {} } },
  { name: "transcript", calls: { transcribe: {} } },
  { name: "video-resource", calls: { play_video: {} } },
  // Its only tool fetches a page from the internet.
  { name: "wiki-explorer", calls: {} },
];
