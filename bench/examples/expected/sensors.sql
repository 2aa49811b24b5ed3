SELECT sensor, taken_at // 300000 * 300000 AS windowstart,
  avg(temperature) AS avg_temperature, avg(humidity) AS avg_humidity
FROM readings
GROUP BY ALL;
