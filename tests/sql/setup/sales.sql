-- A stream with no rows, whose event time is its first column.
CREATE STREAM sales (ms BIGINT, shop STRING, item STRING, amount INT) WITH (KAFKA_TOPIC = 'sales', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ms');
