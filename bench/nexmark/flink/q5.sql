CREATE VIEW counts AS
SELECT auction, window_start, window_end, window_time, COUNT(*) AS bids
FROM HOP(TABLE bid, DESCRIPTOR(row_time), INTERVAL '2' SECONDS, INTERVAL '10' SECONDS)
GROUP BY auction, window_start, window_end, window_time;

-- A window's ranking has no RANK(), and ROW_NUMBER() would lose ties. The end of the input closes
-- every window, so those that an endless input would leave open are left out.
INSERT INTO sink
SELECT c.auction, millis(c.window_start), c.bids
FROM counts c JOIN (
  SELECT window_start, window_end, MAX(bids) AS bids FROM counts GROUP BY window_start, window_end
) m ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids = m.bids
WHERE millis(c.window_end) <= $end;
