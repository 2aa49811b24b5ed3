SELECT name, count(*) AS clicks, sum(amount) AS total FROM clicks GROUP BY name;
