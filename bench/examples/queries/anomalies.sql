-- The function is the one in examples/sensors/rule.
CREATE STREAM anomalies AS
SELECT sensor, temperature, humidity, anomaly(temperature, humidity) AS reason
FROM readings
WHERE anomaly(temperature, humidity) IS NOT NULL;
