-- The end of the input closes every session, so those that an endless input would leave open are left out.
INSERT INTO sink
SELECT bidder, millis(window_start), millis(window_end) - 10000, COUNT(*)
FROM SESSION(TABLE bid PARTITION BY bidder, DESCRIPTOR(row_time), INTERVAL '10' SECONDS)
GROUP BY bidder, window_start, window_end
HAVING millis(window_end) < $end;
