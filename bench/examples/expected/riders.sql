WITH last_seen AS (
  SELECT rider, arg_max(latitude, seen_at) AS lat, arg_max(longitude, seen_at) AS lon FROM positions GROUP BY rider
), haversines AS (
  SELECT rider, sin(radians(lat - 38.7071) / 2) ^ 2
    + cos(radians(lat)) * cos(radians(38.7071)) * sin(radians(lon + 9.1359) / 2) ^ 2 AS h
  FROM last_seen
)
SELECT round(2 * asin(sqrt(h)) * 6371, -1) AS km, list(rider) AS riders, count(*) AS headcount
FROM haversines
GROUP BY km;
