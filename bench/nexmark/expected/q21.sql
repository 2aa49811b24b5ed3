SELECT auction, bidder, price, channel,
  coalesce(
    (list_position(['apple', 'google', 'facebook', 'baidu'], lower(channel)) - 1)::VARCHAR,
    string_split(url, '&channel_id=')[2]
  ) AS channel_id
FROM bid
WHERE channel_id IS NOT NULL;
