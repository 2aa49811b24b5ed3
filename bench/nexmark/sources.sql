-- Nexmark's three streams: the people of an auction site, what they offer, and what they bid.
CREATE STREAM person (
  id BIGINT, name STRING, email_address STRING, credit_card STRING, city STRING, state STRING,
  date_time BIGINT, extra STRING
) WITH (KAFKA_TOPIC = 'person', VALUE_FORMAT = 'JSON', TIMESTAMP = 'date_time');

CREATE STREAM auction (
  id BIGINT, item_name STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
  date_time BIGINT, expires BIGINT, seller BIGINT, category BIGINT, extra STRING
) WITH (KAFKA_TOPIC = 'auction', VALUE_FORMAT = 'JSON', TIMESTAMP = 'date_time');

CREATE STREAM bid (
  auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, date_time BIGINT, extra STRING
) WITH (KAFKA_TOPIC = 'bid', VALUE_FORMAT = 'JSON', TIMESTAMP = 'date_time');
