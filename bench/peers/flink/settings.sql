-- What Flink's pages on performance tuning advise. A query's own file may set otherwise.
SET 'pipeline.object-reuse' = 'true';
SET 'state.backend.type' = 'hashmap';
SET 'table.exec.mini-batch.enabled' = 'true';
SET 'table.exec.mini-batch.allow-latency' = '1 s';
SET 'table.exec.mini-batch.size' = '50000';
SET 'table.exec.sink.upsert-materialize' = 'NONE';
SET 'table.local-time-zone' = 'UTC';
SET 'restart-strategy.type' = 'none';

CREATE TEMPORARY FUNCTION anomaly AS 'peer.Functions$Anomaly';
CREATE TEMPORARY FUNCTION geo_distance AS 'peer.Functions$GeoDistance';
CREATE TEMPORARY FUNCTION millis AS 'peer.Functions$Millis';
