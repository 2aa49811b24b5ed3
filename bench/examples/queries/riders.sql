CREATE TABLE riders AS
SELECT ROUND(GEO_DISTANCE(lat, lon, 38.7071, -9.1359), -1) AS km,
  COLLECT_LIST(rider) AS riders, COUNT(*) AS headcount
FROM (
  SELECT rider, LATEST_BY_OFFSET(latitude) AS lat, LATEST_BY_OFFSET(longitude) AS lon
  FROM positions
  GROUP BY rider
)
GROUP BY ROUND(GEO_DISTANCE(lat, lon, 38.7071, -9.1359), -1);
