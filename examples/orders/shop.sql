-- For psql: the shop's table, with a few orders.
CREATE TABLE orders (
  id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  item TEXT NOT NULL,
  total NUMERIC(10, 2) NOT NULL,
  billed_to CHAR(2) NOT NULL,
  shipped_to CHAR(2) NOT NULL
);

INSERT INTO orders (item, total, billed_to, shipped_to) VALUES
  ('kettle', 39.90, 'DE', 'DE'),
  ('laptop', 1450.00, 'FR', 'PL'),
  ('bicycle', 899.00, 'NL', 'NL'),
  ('piano', 7200.00, 'AT', 'AT');
