INSERT INTO sales VALUES (10, 'north', 'tea', 5);
INSERT INTO sales VALUES (20, 'north', 'jam', 9);
INSERT INTO sales VALUES (30, 'south', 'tea', 4);
INSERT INTO sales VALUES (40, 'north', 'tea', 2);
INSERT INTO sales VALUES (90, 'north', 'oil', 9);
INSERT INTO sales VALUES (95, 'south', 'jam', NULL);
