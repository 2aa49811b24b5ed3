CREATE STREAM readings (machine STRING KEY, minute INT, volts DOUBLE)
  WITH (KAFKA_TOPIC = 'voltage-reading', VALUE_FORMAT = 'JSON', PARTITIONS = 4);

CREATE FUNCTION z_score LANGUAGE WASM FROM 'anomaly.wasm';

-- With no cache, the table's topic gets a score for every reading, and not only for a commit's last.
SET 'cache.max.bytes.buffering' = '0';
CREATE TABLE scores WITH (KAFKA_TOPIC = 'voltage-score') AS
  SELECT machine, LATEST_BY_OFFSET(minute) AS minute, LATEST_BY_OFFSET(volts) AS volts,
    Z_SCORE(volts) AS score
  FROM readings
  GROUP BY machine;

-- The same topic, read as a series of events.
CREATE STREAM each_score (machine STRING KEY, minute INT, volts DOUBLE, score DOUBLE)
  WITH (KAFKA_TOPIC = 'voltage-score', VALUE_FORMAT = 'JSON');

CREATE STREAM anomalies WITH (KAFKA_TOPIC = 'voltage-anomaly') AS
  SELECT machine, AS_VALUE(machine) AS `machine`, minute AS `minute`, volts AS `volts`, score AS `score`
  FROM each_score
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
