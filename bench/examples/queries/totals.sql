CREATE TABLE totals AS
SELECT name, COUNT(*) AS clicks, SUM(amount) AS total FROM clicks GROUP BY name;
