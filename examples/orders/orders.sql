-- Each new row of the table `orders` becomes a record of the topic `jdbc_orders`, keyed by its id.
CREATE SOURCE CONNECTOR shop WITH (
  'connector.class' = 'io.confluent.connect.jdbc.JdbcSourceConnector',
  'connection.url' = 'jdbc:postgresql://localhost:5432/shop',
  'connection.user' = 'reader',
  'connection.password' = 'change-me',
  'topic.prefix' = 'jdbc_',
  'table.whitelist' = 'orders',
  'mode' = 'incrementing',
  'incrementing.column.name' = 'id',
  'numeric.mapping' = 'best_fit',
  'key' = 'id'
);

CREATE STREAM orders (id STRING KEY, item STRING, total DOUBLE, billed_to STRING, shipped_to STRING)
  WITH (KAFKA_TOPIC = 'jdbc_orders', VALUE_FORMAT = 'JSON');

CREATE FUNCTION risk LANGUAGE WASM FROM 'risk.wasm';

SET 'auto.offset.reset' = 'earliest';
CREATE STREAM checked_orders WITH (KAFKA_TOPIC = 'checked_orders') AS
  SELECT id, item AS `item`, total AS `total`, RISK(total, billed_to, shipped_to) AS `risk`
  FROM orders;

-- The key is the document's id.
CREATE SINK CONNECTOR search WITH (
  'connector.class' = 'io.confluent.connect.elasticsearch.ElasticsearchSinkConnector',
  'connection.url' = 'http://localhost:9200',
  'topics' = 'checked_orders',
  'topic.index.map' = 'checked_orders:orders'
);
