--@test: a window over two queries' backlogs has every row, and closes
RUN SCRIPT 'setup/two_backlogs.sql';
CREATE TABLE counts AS SELECT page, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL;
ASSERT ROWS (SELECT WINDOWSTART, n FROM counts) VALUES (1000, 2), (2000, 2);
ASSERT ROWS (SELECT WINDOWSTART, COUNT(*) FROM visits WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL)
  VALUES (1000, 2), (2000, 2);
ASSERT NO ROWS (SELECT * FROM ksql_processing_log);

--@test: a row for a window that has closed is late all the same
RUN SCRIPT 'setup/two_backlogs.sql';
CREATE TABLE counts AS SELECT page, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL;
INSERT INTO app VALUES ('home', 1900);
ASSERT ROWS (SELECT WINDOWSTART, n FROM counts) VALUES (1000, 2), (2000, 2);
ASSERT ROWS (SELECT `OFFSET`, cause LIKE '%late%' FROM ksql_processing_log) VALUES (5, TRUE);

--@test: the order stays mixed through a further query, and after the writers have ended
RUN SCRIPT 'setup/two_backlogs.sql';
CREATE STREAM copied AS SELECT * FROM visits;
TERMINATE ALL;
CREATE TABLE counts AS SELECT page, COUNT(*) AS n FROM copied WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL;
ASSERT ROWS (SELECT WINDOWSTART, n FROM counts) VALUES (1000, 2), (2000, 2);

--@test: a join of streams finds the partners in both backlogs
RUN SCRIPT 'setup/two_backlogs.sql';
CREATE STREAM pairs AS SELECT v.page AS page, v.ms AS visited, w.ms AS near
  FROM visits v LEFT JOIN web w WITHIN 100 MILLISECONDS GRACE PERIOD 0 SECONDS ON v.page = w.page;
ASSERT ROWS (SELECT visited, near FROM pairs) VALUES (1000, 1000), (2000, 2000), (1100, 1000), (2100, 2000), (9000, 9000);
ASSERT NO ROWS (SELECT * FROM ksql_processing_log);

--@test: a paused writer keeps the windows open for its rows
RUN SCRIPT 'setup/two_backlogs.sql';
CREATE TABLE counts AS SELECT page, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL;
PAUSE from_app;
INSERT INTO app VALUES ('home', 9100);
INSERT INTO web VALUES ('home', 20000);
ASSERT NO ROWS (SELECT n FROM counts WHERE WINDOWSTART = 9000);
RESUME from_app;
ASSERT ROWS (SELECT n FROM counts WHERE WINDOWSTART = 9000) VALUES (2);

--@test: so does one whose rows get another time on the way
CREATE STREAM raw (page STRING KEY, ms BIGINT) WITH (KAFKA_TOPIC = 'raw', VALUE_FORMAT = 'JSON');
RUN SCRIPT 'setup/two_backlogs.sql';
INSERT INTO visits WITH (QUERY_ID = 'from_raw') SELECT * FROM raw;
CREATE TABLE counts AS SELECT page, COUNT(*) AS n FROM visits WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL;
INSERT INTO raw VALUES ('home', 9100);
PAUSE from_raw;
INSERT INTO raw VALUES ('home', 9200);
INSERT INTO web VALUES ('home', 20000);
RESUME from_raw;
ASSERT ROWS (SELECT n FROM counts WHERE WINDOWSTART = 9000) VALUES (3);

--@test: the rows that an outer join holds back are not late for the next query
RUN SCRIPT 'setup/two_backlogs.sql';
CREATE STREAM pairs AS SELECT w.page AS page, a.ms AS near
  FROM web w LEFT JOIN app a WITHIN 100 MILLISECONDS GRACE PERIOD 5 SECONDS ON w.page = a.page;
CREATE TABLE counts AS SELECT page, COUNT(*) AS n FROM pairs WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL;
INSERT INTO web VALUES ('home', 11000);
INSERT INTO app VALUES ('home', 11000);
INSERT INTO web VALUES ('home', 30000);
INSERT INTO app VALUES ('home', 30000);
ASSERT ROWS (SELECT WINDOWSTART, n FROM counts) VALUES (1000, 1), (2000, 1), (9000, 1), (11000, 1);
ASSERT NO ROWS (SELECT * FROM ksql_processing_log);

--@test: one query that reads one partition keeps its order, and so a late row stays late
RUN SCRIPT 'setup/visits.sql';
INSERT INTO visits VALUES ('home', 1000);
INSERT INTO visits VALUES ('home', 9000);
INSERT INTO visits VALUES ('home', 1100);
CREATE STREAM copied AS SELECT * FROM visits;
CREATE TABLE counts AS SELECT page, COUNT(*) AS n FROM copied WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page EMIT FINAL;
ASSERT ROWS (SELECT WINDOWSTART, n FROM counts) VALUES (1000, 1);
