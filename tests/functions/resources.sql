--@test: a query keeps its resource until it is upgraded, and can go back
RUN SCRIPT 'setup/priced.sql';
CREATE OR REPLACE RESOURCE prices FROM 'data/new.csv';
INSERT INTO orders VALUES ('saw'), ('glue');
ASSERT ROWS (SELECT * FROM priced) VALUES (30), (NULL);
ASSERT ROWS (SELECT price('saw', 'prices')) VALUES (35);
ALTER QUERY priced UPGRADE FUNCTIONS;
INSERT INTO orders VALUES ('saw');
ASSERT ROWS (SELECT * FROM priced) VALUES (30), (NULL), (35);
ALTER QUERY priced ROLLBACK FUNCTIONS;
INSERT INTO orders VALUES ('saw');
ASSERT ROWS (SELECT * FROM priced) VALUES (30), (NULL), (35), (30);

--@test: a process function keeps its state when its resource is swapped
RUN SCRIPT 'setup/priced.sql';
CREATE FUNCTION bill LANGUAGE WASM FROM 'stateful.wasm';
CREATE STREAM billed AS SELECT bill(item, 'prices') OVER (ORDER BY ROWTIME) AS total FROM orders;
INSERT INTO orders VALUES ('saw');
ASSERT ROWS (SELECT * FROM billed) VALUES (30);
CREATE OR REPLACE RESOURCE prices FROM 'data/new.csv';
ALTER QUERY billed UPGRADE FUNCTIONS;
INSERT INTO orders VALUES ('nail');
ASSERT ROWS (SELECT * FROM billed) VALUES (30), (32);

--@test: the rows after a trap still have the resource
RUN SCRIPT 'setup/priced.sql';
INSERT INTO orders VALUES ('saw'), ('panic'), ('nail');
ASSERT ROWS (SELECT * FROM priced) VALUES (30), (NULL), (1);

--@test: a function in SQL can name a resource
RUN SCRIPT 'setup/priced.sql';
CREATE FUNCTION gross(item STRING) RETURNS BIGINT RETURN 2 * price(item, 'prices');
INSERT INTO orders VALUES ('saw');
ASSERT ROWS (SELECT gross(item) FROM orders) VALUES (60);

--@test: a resource that a function in SQL names cannot be dropped
--@expected.message: PRICES is in use by function GROSS
RUN SCRIPT 'setup/priced.sql';
CREATE FUNCTION gross(item STRING) RETURNS BIGINT RETURN 2 * price(item, 'prices');
DROP STREAM priced;
DROP RESOURCE prices;

--@test: nor can one that a broken function names
--@expected.message: PRICES is in use by function GROSS
RUN SCRIPT 'setup/priced.sql';
CREATE FUNCTION gross(item STRING) RETURNS BIGINT RETURN 2 * price(item, 'prices');
DROP STREAM priced;
CREATE OR REPLACE FUNCTION price() RETURNS BIGINT RETURN 1;
DROP RESOURCE prices;

--@test: a file that does not parse refuses a new query
--@expected.message: line 2 has no price
RUN SCRIPT 'setup/priced.sql';
CREATE RESOURCE broken FROM 'data/broken.csv';
CREATE STREAM other AS SELECT price(item, 'broken') AS price FROM orders;

--@test: a file that does not parse refuses an upgrade
--@expected.message: line 2 has no price
RUN SCRIPT 'setup/priced.sql';
CREATE OR REPLACE RESOURCE prices FROM 'data/broken.csv';
ALTER QUERY priced UPGRADE FUNCTIONS;

--@test: a name that is no resource's
--@expected.message: no resource PRICE
RUN SCRIPT 'setup/priced.sql';
SELECT price(item, 'price') FROM orders;

--@test: a name that is no constant
--@expected.message: constant
RUN SCRIPT 'setup/priced.sql';
SELECT price(item, item) FROM orders;

--@test: a resource that exists
--@expected.message: resource PRICES already exists
RUN SCRIPT 'setup/priced.sql';
CREATE RESOURCE prices FROM 'data/new.csv';

--@test: a resource that is in use
--@expected.message: PRICES is in use by CSAS_PRICED
RUN SCRIPT 'setup/priced.sql';
DROP RESOURCE prices;

--@test: a resource that has been dropped
--@expected.message: no resource PRICES
RUN SCRIPT 'setup/priced.sql';
DROP STREAM priced;
DROP RESOURCE prices;
SELECT price('saw', 'prices');
