// The servers that work on a database, in a file or on loopback.
import { npx, uvx, venv } from "./case.js";
import { POSTGRES_URL, REDIS_URL, startPostgres, startRedis } from "./databases.js";

/** Two of these servers allow any release of the SDK, but only work with its first major version. */
const FIRST_SDK = "mcp==1.26.0";

/**
 * @param {import("./scratch.js").Places} places
 * @returns {import("./case.js").Case[]}
 */
export function databaseCases(places) {
  const { work, home, project } = places;
  const specs = ["postgres-mcp==0.3.0", FIRST_SDK, "--overrides=overrides.txt"];
  const postgres = venv(places, `${work}/python/bin/python`, specs, ["postgres-mcp", "--access-mode=unrestricted"], { DATABASE_URI: POSTGRES_URL });
  return [
    {
      name: "sqlite",
      ...uvx("mcp-server-sqlite==2025.4.25", ["--db-path", `${home}/test.db`], undefined, ["--with", FIRST_SDK]),
      calls: [
        ["create_table", { query: "CREATE TABLE stock (item TEXT, count INTEGER)" }, /created/],
        ["write_query", { query: "INSERT INTO stock VALUES ('kettle', 4), ('teapot', 7)" }, /affected_rows\W+2/],
      ],
      afterRestart: [["read_query", { query: "SELECT sum(count) AS total FROM stock" }, /total\W+11/]],
      lasting: [["grep", "-ao", "teapot", `${home}/test.db`], /teapot/],
    },
    {
      name: "duckdb",
      ...uvx("mcp-server-motherduck==1.1.0", ["--db-path", `${project}/shop.duckdb`, "--read-write"]),
      calls: [["execute_query", { sql: "CREATE TABLE stock AS SELECT * FROM 'stock.csv'" }, /success\W+true/]],
      afterRestart: [["execute_query", { sql: "SELECT item FROM stock WHERE count = 7" }, /teapot/]],
      lasting: [["ls", "shop.duckdb"], /shop/],
    },
    {
      name: "postgres-node",
      ...npx("@modelcontextprotocol/server-postgres@0.6.2", [POSTGRES_URL]),
      service: startPostgres,
      calls: [
        ["query", { sql: "select * from stock order by item" }, /kettle.*teapot/],
        ["query", { sql: "select sum(count) as total from stock" }, /total\W+11/],
      ],
    },
    {
      name: "postgres-python",
      entry: postgres.entry,
      // It pins a release of its SQL parser that not every index has.
      install: [["sh", "-c", "echo pglast==7.25 > overrides.txt"], ...postgres.install],
      service: startPostgres,
      calls: [
        ["list_objects", { schema_name: "public" }, /stock/],
        ["execute_sql", { sql: "insert into stock values ('cup', 9) returning item" }, /'item': 'cup'/],
        ["execute_sql", { sql: "select sum(count) as total from stock" }, /total\W+20/],
      ],
      lasting: [["psql", POSTGRES_URL, "-Atc", "select count from stock where item = 'cup'"], /^9/],
    },
    {
      name: "redis",
      ...uvx("redis-mcp-server==0.5.1", ["--url", REDIS_URL]),
      service: startRedis,
      calls: [
        ["get", { key: "kettle" }, /four/],
        ["set", { key: "teapot", value: "seven" }, /Successfully/],
        ["get", { key: "teapot" }, /seven/],
      ],
      lasting: [["redis-cli", "get", "teapot"], /seven/],
    },
  ];
}
