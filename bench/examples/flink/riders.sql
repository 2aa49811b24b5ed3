-- Key: km
INSERT INTO sink
SELECT km, ARRAY_AGG(rider), COUNT(*)
FROM (
  SELECT rider, ROUND(geo_distance(latitude, longitude, 38.7071e0, -9.1359e0) / 10) * 10 AS km
  FROM (SELECT rider, latitude, longitude, ROW_NUMBER() OVER (PARTITION BY rider ORDER BY PROCTIME() DESC) AS n FROM positions)
  WHERE n = 1
)
GROUP BY km;
