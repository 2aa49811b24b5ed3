-- Two pumps each report six measurements once a minute.
CREATE STREAM readings (
  pump STRING, taken_at BIGINT,
  bearing DOUBLE, voltage DOUBLE, current DOUBLE, vibration DOUBLE, level DOUBLE, flow DOUBLE
) WITH (KAFKA_TOPIC = 'readings', VALUE_FORMAT = 'JSON', PARTITIONS = 1, TIMESTAMP = 'taken_at');

CREATE FUNCTION hysteresis LANGUAGE WASM FROM 'anomaly.wasm';
CREATE FUNCTION z_score LANGUAGE WASM FROM 'anomaly.wasm';
CREATE FUNCTION ewma_deviation LANGUAGE WASM FROM 'anomaly.wasm';
CREATE FUNCTION mad_score LANGUAGE WASM FROM 'anomaly.wasm';
CREATE FUNCTION rate_of_change LANGUAGE WASM FROM 'anomaly.wasm';
CREATE FUNCTION stuck_for LANGUAGE WASM FROM 'anomaly.wasm';

-- OVER gives each reading the verdict of an aggregate that has seen all of its pump's before it.
CREATE STREAM verdicts AS
  SELECT pump, ARRAY[
    CASE WHEN HYSTERESIS(bearing, 80, 75) OVER past THEN 'hot bearing' END,
    CASE WHEN ABS(Z_SCORE(voltage) OVER past) > 5 THEN 'odd voltage' END,
    CASE WHEN ABS(EWMA_DEVIATION(current, 0.1) OVER past) > 5 THEN 'shift in current' END,
    CASE WHEN MAD_SCORE(vibration) OVER past > 6 THEN 'knocking' END,
    CASE WHEN RATE_OF_CHANGE(level, ROWTIME, 60000) OVER past < -5 THEN 'leak' END,
    CASE WHEN STUCK_FOR(flow, ROWTIME) OVER past >= 5 * 60000 THEN 'frozen flow meter' END
  ] AS faults
  FROM readings
  WINDOW past AS (PARTITION BY pump ORDER BY ROWTIME);

CREATE STREAM alerts AS
  SELECT pump, EXPLODE(FILTER(faults, fault => fault IS NOT NULL)) AS fault FROM verdicts;

COPY readings FROM 'readings.jsonl';

SELECT FORMAT_TIMESTAMP(FROM_UNIXTIME(ROWTIME), 'HH:mm') AS taken, pump, fault FROM alerts EMIT CHANGES;
