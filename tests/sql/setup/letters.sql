-- The shop, and the dead letters of the queries that are created after this.
RUN SCRIPT 'shop.sql';
RUN SCRIPT 'raw_items.sql';
CREATE STREAM letters (
  k STRING KEY, body STRING, query_id BYTES HEADER('wasmill.query'), topic BYTES HEADER('wasmill.topic'),
  place BYTES HEADER('wasmill.offset'), ms BYTES HEADER('wasmill.timestamp'),
  stage BYTES HEADER('wasmill.stage'), cause BYTES HEADER('wasmill.cause')
) WITH (KAFKA_TOPIC = 'letters', FORMAT = 'KAFKA');
SET 'wasmill.dead.letter.topic' = 'letters';
