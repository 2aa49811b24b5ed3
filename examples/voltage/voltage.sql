CREATE STREAM readings (machine STRING KEY, minute INT, volts DOUBLE)
  WITH (KAFKA_TOPIC = 'voltage-reading', VALUE_FORMAT = 'JSON', PARTITIONS = 4);

CREATE FUNCTION z_score LANGUAGE WASM FROM 'anomaly.wasm';

-- Each reading is scored against all of its machine's before it.
CREATE STREAM scores AS
  SELECT machine, minute, volts, Z_SCORE(volts) OVER (PARTITION BY machine ORDER BY ROWTIME) AS score
  FROM readings;

CREATE STREAM anomalies WITH (KAFKA_TOPIC = 'voltage-anomaly') AS
  SELECT machine, AS_VALUE(machine) AS `machine`, minute AS `minute`, volts AS `volts`, score AS `score`
  FROM scores
  WHERE ABS(score) > 5;

-- Each topic has the index of its name, and each record is a document.
CREATE SINK CONNECTOR search WITH (
  'connector.class' = 'io.confluent.connect.elasticsearch.ElasticsearchSinkConnector',
  'topics' = 'voltage-reading, voltage-anomaly',
  'connection.url' = 'http://localhost:9200',
  'key.ignore' = 'true',
  'schema.ignore' = 'true',
  'type.name' = '',
  'key.converter' = 'org.apache.kafka.connect.storage.StringConverter'
);
