-- A thousand riders take turns, anywhere up to 50 km from the depot.
SELECT 'rider-' || n % 1000 AS rider,
  (387071 + hash(n, 'latitude') % 4400) / 10000 AS latitude,
  (90859 + hash(n, 'longitude') % 1000) / -10000 AS longitude,
  $start + n AS seen_at
FROM range($records) AS numbers(n)
