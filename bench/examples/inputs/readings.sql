-- A thousand sensors take turns, a millisecond apart. About one reading in sixteen is an anomaly.
SELECT 'sensor-' || n % 1000 AS sensor,
  (1000 + hash(n, 'temperature') % 3000) / 100 AS temperature,
  (2000 + hash(n, 'humidity') % 7900) / 100 AS humidity,
  $start + n AS taken_at,
  'hall-' || 10 + n % 40 AS site,
  (10 + hash(n, 'battery') % 90)::BIGINT AS battery
FROM range($records) AS numbers(n)
