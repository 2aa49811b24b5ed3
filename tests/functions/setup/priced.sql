CREATE FUNCTION price LANGUAGE WASM FROM '../stateful.wasm';
CREATE RESOURCE prices FROM '../data/old.csv';
CREATE STREAM orders (item STRING) WITH (KAFKA_TOPIC = 'orders', VALUE_FORMAT = 'JSON', PARTITIONS = 1);
CREATE STREAM priced AS SELECT price(item, 'prices') AS price FROM orders;
