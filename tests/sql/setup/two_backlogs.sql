-- Two queries that have written `visits` one after the other: 1000, 2000, 9000, and then 1100, 2100.
RUN SCRIPT 'visits.sql';
CREATE STREAM web (page STRING KEY, ms BIGINT) WITH (KAFKA_TOPIC = 'web', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ms');
CREATE STREAM app (page STRING KEY, ms BIGINT) WITH (KAFKA_TOPIC = 'app', VALUE_FORMAT = 'JSON', TIMESTAMP = 'ms');
INSERT INTO web VALUES ('home', 1000);
INSERT INTO web VALUES ('home', 2000);
INSERT INTO web VALUES ('home', 9000);
INSERT INTO app VALUES ('home', 1100);
INSERT INTO app VALUES ('home', 2100);
INSERT INTO visits WITH (QUERY_ID = 'from_web') SELECT * FROM web;
INSERT INTO visits WITH (QUERY_ID = 'from_app') SELECT * FROM app;
