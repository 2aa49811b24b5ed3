-- Who joined and opened an auction in the same ten seconds.
CREATE TABLE q8 AS
SELECT p.id AS id, p.name
FROM (
  SELECT id, LATEST_BY_OFFSET(name) AS name FROM person WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY id
) p JOIN (
  SELECT seller FROM auction WINDOW TUMBLING (SIZE 10 SECONDS) GROUP BY seller
) a ON p.id = a.seller;
