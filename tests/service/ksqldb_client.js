// Goes through all that npm's ksqldb-client can do, and prints what came of each step as JSON.
const KsqldbClient = require("ksqldb-client");

async function main(url) {
  const client = new KsqldbClient({ host: url.hostname, port: url.port });
  await client.connect();
  const seen = {};

  seen.created = await client.executeStatement(
    "CREATE STREAM ${name} (city STRING KEY, fare INT) WITH (KAFKA_TOPIC = 'trips', VALUE_FORMAT = 'JSON');",
    { sessionVariables: { name: "trips" } },
  );
  await client.executeStatement("CREATE TABLE fares AS SELECT city, SUM(fare) AS total FROM trips GROUP BY city;", {
    commandSequenceNumber: seen.created.data.rows[0].commandSequenceNumber,
  });
  seen.refused = await client.executeStatement("DROP STREAM nothing;");

  // The client calls back with the header, and then once for each row.
  let started;
  const header = new Promise((resolve) => (started = resolve));
  seen.pushed = [];
  const push = client.streamQuery("SELECT * FROM trips EMIT CHANGES;", async ({ metadata, rows }) => {
    started();
    if (rows && seen.pushed.push(...rows) === 3) await client.terminatePushQuery(metadata.queryId);
  });
  await header;
  seen.inserted = await client.insertInto("trips", { city: "Oslo", fare: 1 });
  seen.rejected = await client.insertInto("trips", { city: "Oslo", fare: "free" });
  await Promise.all([2, 3].map((fare) => client.insertInto("trips", { city: "Lima", fare })));
  await push;

  seen.pulled = (await client.query("SELECT * FROM trips;")).data.rows;
  seen.streamed = [];
  await client.streamQuery("SELECT * FROM trips;", ({ rows }) => seen.streamed.push(...(rows ?? [])));
  seen.streams = await client.listStreams();
  seen.tables = await client.listTables();
  seen.topics = await client.listTopics();
  seen.queries = await client.listQueries();
  seen.described = await client.describeSource("fares");
  await client.disconnect();
  console.log(JSON.stringify(seen));
}

main(new URL(process.argv[2]));
