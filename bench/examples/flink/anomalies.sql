INSERT INTO sink
SELECT sensor, temperature, humidity, anomaly(temperature, humidity)
FROM readings
WHERE anomaly(temperature, humidity) IS NOT NULL;
