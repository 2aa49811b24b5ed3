INSERT INTO sink
SELECT sensor, millis(window_start), AVG(temperature), AVG(humidity)
FROM TUMBLE(TABLE readings, DESCRIPTOR(row_time), INTERVAL '5' MINUTES)
GROUP BY sensor, window_start, window_end;
