// Node reads its memory use from /proc, which Landlock alone cannot open to a server's child processes without also
// showing the arguments of every other process. This script gives Node the same figures from elsewhere.
"use strict";

const process = require("node:process");

try {
  process.memoryUsage.rss();
} catch {
  const rss = () => process.resourceUsage().maxRSS * 1024;
  const usage = () => {
    const heap = require("node:v8").getHeapStatistics();
    const sizes = { heapTotal: heap.total_heap_size, heapUsed: heap.used_heap_size, external: heap.external_memory };
    return { rss: rss(), ...sizes, arrayBuffers: 0 };
  };
  process.memoryUsage = Object.assign(usage, { rss });
}
