-- Paris changes its clocks at night, Havana at midnight, and Lord Howe Island by half an hour.

--@table days_in_paris
SELECT shop, COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE 'Europe/Paris', RETENTION 99 DAYS) GROUP BY shop;
--@duckdb
SELECT shop, WINDOWSTART, WINDOWEND, COUNT(*) AS n FROM zoned('Europe/Paris', 1440, 1440) GROUP BY ALL;

--@table days_in_havana
SELECT COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 1 DAY, TIME ZONE 'America/Havana', RETENTION 99 DAYS);
--@duckdb
SELECT WINDOWSTART, WINDOWEND, COUNT(*) AS n FROM zoned('America/Havana', 1440, 1440) GROUP BY ALL;

--@table uneven_with_the_change
SELECT COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 45 MINUTES, TIME ZONE 'Europe/Paris', RETENTION 99 DAYS);
--@duckdb
SELECT WINDOWSTART, WINDOWEND, COUNT(*) AS n FROM zoned('Europe/Paris', 45, 45) GROUP BY ALL;

--@table hopping_in_paris
SELECT COUNT(DISTINCT amount) AS n FROM sales
WINDOW HOPPING (SIZE 3 HOURS, ADVANCE BY 30 MINUTES, TIME ZONE 'Europe/Paris', RETENTION 99 DAYS);
--@duckdb
SELECT WINDOWSTART, WINDOWEND, COUNT(DISTINCT amount) AS n FROM zoned('Europe/Paris', 180, 30) GROUP BY ALL;

--@table final_on_lord_howe
SELECT COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 2 HOURS, TIME ZONE 'Australia/Lord_Howe', RETENTION 99 DAYS) EMIT FINAL;
--@duckdb
SELECT WINDOWSTART, WINDOWEND, COUNT(*) AS n FROM zoned('Australia/Lord_Howe', 120, 120) WHERE WINDOWEND <= time_of('sales') GROUP BY ALL;

-- An hour that comes twice has two windows.
--@table hours_in_havana
SELECT COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 1 HOUR, TIME ZONE 'America/Havana', RETENTION 99 DAYS);
--@duckdb
SELECT WINDOWSTART, WINDOWEND, COUNT(*) AS n FROM hopping(3600000, 3600000) GROUP BY ALL;

-- An hour that is only partly skipped or repeated is one window, of another length.
--@table hours_on_lord_howe
SELECT COUNT(*) AS n FROM sales WINDOW TUMBLING (SIZE 1 HOUR, TIME ZONE 'Australia/Lord_Howe', RETENTION 99 DAYS);
--@duckdb
SELECT WINDOWSTART, WINDOWEND, COUNT(*) AS n FROM zoned('Australia/Lord_Howe', 60, 60) GROUP BY ALL;

--@table at_an_offset
SELECT COUNT(*) AS n FROM sales WINDOW HOPPING (SIZE 1 DAY, ADVANCE BY 6 HOURS, TIME ZONE '+05:45', RETENTION 99 DAYS);
--@duckdb
SELECT WINDOWSTART, WINDOWEND, COUNT(*) AS n FROM zoned('Asia/Kathmandu', 1440, 360) GROUP BY ALL;
