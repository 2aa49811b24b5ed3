-- A card issuer's rules. This only declares things, so `wasmill apply` takes it.
SET 'auto.offset.reset' = 'earliest';

CREATE STREAM payments (
  card STRING KEY, amount DOUBLE, approved BOOLEAN, email STRING, ip STRING,
  latitude DOUBLE, longitude DOUBLE, paid_at BIGINT
) WITH (KAFKA_TOPIC = 'payments', VALUE_FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'paid_at');

-- Each terminal reports once a minute, and says whether its case is open.
CREATE STREAM beats (terminal STRING KEY, is_open BOOLEAN, sent_at BIGINT)
  WITH (KAFKA_TOPIC = 'beats', VALUE_FORMAT = 'JSON', PARTITIONS = 2, TIMESTAMP = 'sent_at');

-- The subject is a card or a terminal.
CREATE STREAM alerts (subject STRING KEY, rule STRING, detail STRING)
  WITH (KAFKA_TOPIC = 'alerts', VALUE_FORMAT = 'JSON', PARTITIONS = 1);

-- Process functions that wasmill ships.
CREATE FUNCTION sequence_within LANGUAGE WASM FROM 'rules.wasm';
CREATE FUNCTION impossible_travel LANGUAGE WASM FROM 'rules.wasm';
CREATE FUNCTION silence LANGUAGE WASM FROM 'rules.wasm';
CREATE FUNCTION alert_once LANGUAGE WASM FROM 'rules.wasm';

-- The team's own function in Rust, and the file that it looks addresses up in.
CREATE FUNCTION ip_risk LANGUAGE WASM FROM 'ip_risk.wasm';
CREATE RESOURCE ranges FROM 'ranges.csv';

-- These two need no toolchain.
CREATE FUNCTION band(amount DOUBLE) RETURNS STRING
  RETURN CASE WHEN amount < 5 THEN 'small' WHEN amount < 500 THEN 'usual' ELSE 'large' END;

CREATE FUNCTION is_throwaway(email STRING) RETURNS BOOLEAN LANGUAGE JAVASCRIPT AS $$
  const domain = email.slice(email.lastIndexOf('@') + 1);
  return /(^|\.)(temp|trash)-?mail\./i.test(domain);
$$;

-- A threshold needs no function: this is a card's fifth decline within ten minutes.
INSERT INTO alerts WITH (QUERY_ID = 'many_declines')
  SELECT card AS subject, 'many declines' AS rule, 'five in ten minutes' AS detail
  FROM payments
  QUALIFY NOT approved AND COUNT(*) FILTER (WHERE NOT approved)
    OVER (PARTITION BY card ORDER BY ROWTIME RANGE 10 MINUTES PRECEDING) = 5;

INSERT INTO alerts WITH (QUERY_ID = 'risky_address')
  SELECT card AS subject, 'risky address' AS rule, ip AS detail
  FROM payments WHERE IP_RISK(ip, 'ranges') >= 0.8;

INSERT INTO alerts WITH (QUERY_ID = 'throwaway_email')
  SELECT card AS subject, 'throwaway email' AS rule, email AS detail
  FROM payments WHERE BAND(amount) = 'large' AND IS_THROWAWAY(email);

-- Three small declines and then a large approval, all within ten minutes.
INSERT INTO alerts WITH (QUERY_ID = 'card_testing')
  SELECT card AS subject, 'card testing' AS rule, 'since ' + FORMAT_TIMESTAMP(
    SEQUENCE_WITHIN(NOT approved AND BAND(amount) = 'small', 3, approved AND BAND(amount) = 'large', 600)
      OVER (PARTITION BY card ORDER BY ROWTIME), 'HH:mm:ss') AS detail
  FROM payments;

INSERT INTO alerts WITH (QUERY_ID = 'impossible_travel')
  SELECT card AS subject, 'impossible travel' AS rule, CAST(ROUND(
    (IMPOSSIBLE_TRAVEL(latitude, longitude, 900) OVER (PARTITION BY card ORDER BY ROWTIME))->km
  ) AS STRING) + ' km' AS detail
  FROM payments;

-- A timer raises this one, as no row can say that none came.
INSERT INTO alerts WITH (QUERY_ID = 'silent_terminal')
  SELECT terminal AS subject, 'silent terminal' AS rule, 'since ' + FORMAT_TIMESTAMP(
    SILENCE(300) OVER (PARTITION BY terminal ORDER BY ROWTIME), 'HH:mm:ss') AS detail
  FROM beats;

-- A new roll of paper takes less than 150 seconds.
INSERT INTO alerts WITH (QUERY_ID = 'open_terminal')
  SELECT terminal AS subject, 'open terminal' AS rule,
    ALERT_ONCE(is_open, 150) OVER (PARTITION BY terminal ORDER BY ROWTIME) AS detail
  FROM beats;
