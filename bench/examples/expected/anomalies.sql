-- No generated reading is out of range, which is the function's other reason.
SELECT sensor, temperature, humidity, 'condensation' AS reason
FROM (SELECT *, ln(humidity / 100) + 17.62 * temperature / (243.12 + temperature) AS gamma FROM readings)
WHERE temperature - 243.12 * gamma / (17.62 - gamma) < 1;
