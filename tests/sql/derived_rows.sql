--@test: a derived row has the time of a stored one, also after a row from the future
RUN SCRIPT 'setup/clocks.sql';
CREATE TABLE derived AS SELECT id, COUNT(*) AS n FROM pings GROUP BY id;
CREATE TABLE stored AS SELECT id, COUNT(*) + 0 AS n FROM pings GROUP BY id;
INSERT INTO pings VALUES ('a', '2023-03-01T08:00:00');
INSERT INTO pings VALUES ('a', '2200-01-01T00:00:01'), ('b', '2200-01-01T00:00:00');
ASSERT ROWS (SELECT id, n, ROWTIME FROM stored) VALUES ('a', 2, 7258118401000), ('b', 1, 7258118400000);
ASSERT ROWS (SELECT id, n, ROWTIME FROM derived) VALUES ('a', 2, 7258118401000), ('b', 1, 7258118400000);
INSERT INTO pings VALUES ('a', '2200-01-01T00:00:00');
ASSERT ROWS (SELECT n, ROWTIME FROM stored WHERE id = 'a') VALUES (3, 7258118400000);
ASSERT ROWS (SELECT n, ROWTIME FROM derived WHERE id = 'a') VALUES (3, 7258118400000);

--@test: a timely row takes a derived row's time back from the future
RUN SCRIPT 'setup/clocks.sql';
CREATE TABLE derived AS SELECT id, COUNT(*) AS n FROM pings GROUP BY id;
CREATE TABLE stored AS SELECT id, COUNT(*) + 0 AS n FROM pings GROUP BY id;
INSERT INTO pings (ROWTIME, id, sent) VALUES (1677657600000, 'a', '2023-03-01T08:00:00');
INSERT INTO pings (ROWTIME, id, sent) VALUES (1677657602000, 'a', '2023-03-01T09:00:00');
ASSERT ROWS (SELECT n, ROWTIME FROM stored) VALUES (2, 1677661200000);
ASSERT ROWS (SELECT n, ROWTIME FROM derived) VALUES (2, 1677661200000);
INSERT INTO pings (ROWTIME, id, sent) VALUES (1677657603000, 'a', '2023-03-01T08:00:01');
ASSERT ROWS (SELECT n, ROWTIME FROM stored) VALUES (3, 1677657602000);
ASSERT ROWS (SELECT n, ROWTIME FROM derived) VALUES (3, 1677657602000);

--@test: a derived first row has the time of a stored one, also if it is from the future
RUN SCRIPT 'setup/clocks.sql';
CREATE TABLE derived AS SELECT id, sent FROM pings QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY sent DESC) = 1;
CREATE TABLE stored AS SELECT id, sent, 1 AS one FROM pings QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY sent DESC) = 1;
INSERT INTO pings VALUES ('a', '2023-03-01T08:00:00'), ('a', '2200-01-01T00:00:00'), ('a', '2023-03-01T08:00:01');
ASSERT ROWS (SELECT id, ROWTIME FROM stored) VALUES ('a', 7258118400000);
ASSERT ROWS (SELECT id, ROWTIME FROM derived) VALUES ('a', 7258118400000);
