-- Each paragraph is a query for Lacuna, and then one for PostgreSQL that must give the same rows.

SELECT l.t, r FROM l ASOF LEFT JOIN r ON l.k = r.k AND l.t >= r.t;
SELECT l.t, (SELECT r FROM r WHERE l.k = r.k AND l.t >= r.t ORDER BY r.t DESC LIMIT 1) FROM l

SELECT l.t, a FROM l ASOF LEFT JOIN (SELECT t, ARRAY[k, z] AS a FROM r) r ON l.t >= r.t;
SELECT l.t, (SELECT ARRAY[k, z] FROM r WHERE l.t >= r.t ORDER BY r.t DESC LIMIT 1) FROM l

SELECT l.t, a.t, b.t FROM l ASOF JOIN r a ON l.t >= a.t ASOF LEFT JOIN r b ON a.t < b.t AND b.k = l.k JOIN r c ON c.t = a.t;
SELECT l.t, a.t, (SELECT min(b.t) FROM r b WHERE a.t < b.t AND b.k = l.k) FROM l JOIN r a ON a.t = (SELECT max(t) FROM r WHERE l.t >= r.t)

SELECT asof.t FROM l asof WHERE asof.x = 1;
SELECT t FROM l WHERE x = 1

SELECT k, first(y, t), last(y, t), last(t, t::text), last(z, t) FILTER (WHERE z > 0) FROM r GROUP BY k;
SELECT k, (array_agg(y ORDER BY t))[1], (array_agg(y ORDER BY t DESC))[1], max(t::text COLLATE "C")::int,
  (array_agg(z ORDER BY t DESC) FILTER (WHERE z > 0))[1] FROM r WHERE t IS NOT NULL GROUP BY k

SELECT first(y, t), histogram(t, 0, 1, 1) FROM r WHERE t IS NULL;
SELECT NULL, NULL

SELECT k, histogram(t, 10, 40, 3) FROM l GROUP BY k;
SELECT k, ARRAY(SELECT count(*) FILTER (WHERE width_bucket(t::float8, 10, 40, 3) = b) FROM l, generate_series(0, 4) b
  WHERE k IS NOT DISTINCT FROM o.k GROUP BY b ORDER BY b) FROM l o GROUP BY k

SELECT time_bucket(7, t - 20), time_bucket(7, t - 20, -9), time_bucket(ts => t::int8, "offset" => 2, bucket_width => 5) FROM l;
SELECT floor((t - 20) / 7.0) * 7, floor((t - 11) / 7.0) * 7 - 9, floor((t - 2) / 5.0) * 5 + 2 FROM l

SELECT time_bucket('5h', ts, timestamptz '2030-01-01 00:07'), time_bucket('1 day', ts, "offset" => '-90 min'), time_bucket('1 week', ts::date, date '2024-01-07'),
  time_bucket('3 months', ts::timestamp, origin => '2020-02-01'), time_bucket('1 month', ts, interval '14 days 6h')
  FROM generate_series(timestamptz '2024-01-01', '2024-06-01', '7h') ts;
SELECT date_bin('5h', ts, '2030-01-01 00:07'), date_trunc('day', ts + '90 min') - interval '90 min', date_trunc('week', ts + '1 day')::date - 1,
  date_trunc('quarter', ts::timestamp - interval '1 month') + '1 month', date_trunc('month', ts - interval '14 days 6h') + '14 days 6h'
  FROM generate_series(timestamptz '2024-01-01', '2024-06-01', '7h') ts

SELECT time_bucket('1 day', ts, 'Europe/Berlin', "offset" => '6h'), time_bucket('1 day', ts, origin => '2024-01-01 05:00Z', timezone => 'Europe/Berlin'),
  time_bucket('1 day', ts, 'Europe/Berlin', NULL, '6h') FROM generate_series(timestamptz '2024-03-29', '2024-11-01', '5h') ts;
SELECT day, day, day FROM generate_series(timestamptz '2024-03-29', '2024-11-01', '5h') ts,
  timezone('Europe/Berlin', date_trunc('day', timezone('Europe/Berlin', ts) - interval '6h') + '6h') day

SELECT time_bucket('1 day', timestamptz '2024-03-31 01:10Z', 'Europe/Berlin', "offset" => '150 min');
SELECT timestamptz '2024-03-31 01:00Z'

SELECT k, time_bucket_gapfill(4, t) AS b, count(*), coalesce(sum(z), -1) FROM r WHERE t > 6 AND 44 >= t GROUP BY k, b;
SELECT keys.k, b, nullif(count(t), 0), coalesce(sum(z), -1) FROM (SELECT DISTINCT k FROM r WHERE t > 6 AND t <= 44) keys CROSS JOIN generate_series(4, 44, 4) b
  LEFT JOIN r ON r.k IS NOT DISTINCT FROM keys.k AND t / 4 * 4 = b AND t > 6 AND t <= 44 GROUP BY 1, 2

SELECT * FROM (SELECT time_bucket_gapfill(2, t, 10, 30) AS b, max(z) AS z FROM r WHERE k = 1 AND t >= 0 GROUP BY 1) g WHERE z IS NULL OR b > 20;
SELECT * FROM (SELECT b, z FROM generate_series(10, 28, 2) b FULL JOIN (SELECT t / 2 * 2 AS b, max(z) AS z FROM r WHERE k = 1 AND t >= 0 GROUP BY 1) g USING (b)) g WHERE z IS NULL OR b > 20

SELECT time_bucket_gapfill('1 month', ts, 'Europe/Berlin', '2024-01-15', '2024-12-01'), count(*) FROM (SELECT now() AS ts FROM l WHERE x > 9) none GROUP BY 1;
SELECT timezone('Europe/Berlin', month), NULL FROM generate_series(timestamp '2024-01-01', '2024-12-01', '1 month') month

SELECT time_bucket_gapfill('1h', ts), locf(max(v)) FROM (VALUES (timestamptz '2024-01-01 01:30', 1)) v (ts, v) WHERE ts BETWEEN '2024-01-01' AND '2024-01-01 03:00' GROUP BY 1;
SELECT ts, CASE WHEN ts > '2024-01-01' THEN 1 END FROM generate_series(timestamptz '2024-01-01', '2024-01-01 03:00', '1h') ts

SELECT locf(max(v)), time_bucket_gapfill(1, t, 0, 8), locf(max(v), 5, treat_null_as_missing => true), interpolate(max(v)::float8), interpolate(max(v))
  FROM (VALUES (1, 10), (4, 16), (6, NULL)) v (t, v) GROUP BY 2;
VALUES (NULL, 0, 5, NULL, NULL), (10, 1, 10, 10, 10), (10, 2, 10, 12, 12), (10, 3, 10, 14, 14), (16, 4, 16, 16, 16), (16, 5, 16, NULL, NULL),
  (NULL, 6, 16, NULL, NULL), (NULL, 7, 16, NULL, NULL)

SELECT k, time_bucket_gapfill(5, t) AS b, locf(max(t)) FROM r WHERE t >= 0 AND t < 50 AND k > 0 GROUP BY 1, 2;
SELECT k, b, (SELECT max(t) FROM r WHERE r.k = keys.k AND t < b + 5) FROM generate_series(1, 3) keys (k), generate_series(0, 45, 5) b
