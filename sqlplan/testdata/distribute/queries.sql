-- A query a line. One that ends in "-- ordered" must give its rows in the same order too.
SELECT * FROM fleet
SELECT * FROM meter
SELECT * FROM events
SELECT about::text, count(*) FROM events GROUP BY 1
SELECT FROM fleet WHERE temp > 28
SELECT ts, temp FROM fleet WHERE sensor = 7 -- ordered
SELECT sensor, temp * load, round(temp::numeric), greatest(load, 3), CASE WHEN temp > 20 THEN 'hot' ELSE 'cold' END FROM fleet WHERE load IN (1, 2) AND ts > '2026-01-01 00:02Z'
SELECT sensor, coalesce(temp, -1) FROM fleet WHERE load = ANY (ARRAY[1, sensor % 5]) OR temp IS NULL
SELECT site || note, upper(note)::varchar(1), kwh::numeric(5, 1), doc -> 'i', doc @> '{"i": 3}', btrim(note, 'n'), ROW(unit, ok) FROM meter WHERE note LIKE 'n%1'
SELECT sensor, load FROM fleet WHERE current_user = 'x' OR load < length(current_setting('TimeZone'))
SELECT sensor FROM fleet WHERE temp > 12 AND load >= length(current_database()) AND 100 / load > 20
SELECT count(*) FROM fleet WHERE random() < 2 AND load = 1
SELECT 1 / (load - 3) FROM fleet
SELECT count(*) FROM fleet WHERE ts < now() AND now() = transaction_timestamp() + (ts - ts)
SET TIME ZONE 'Asia/Kolkata'; SELECT sensor, date_trunc('hour', ts), max(ts::text), min(to_char(ts, 'HH24:MI')) FROM fleet GROUP BY 1, 2; RESET TIME ZONE
SET TIME ZONE -3.5; SELECT sensor, time_bucket('1 day', ts), avg(temp) FROM fleet GROUP BY 1, 2 WITH HISTORY '1h'; RESET TIME ZONE
SET extra_float_digits = -12; SELECT (temp / 7)::text FROM fleet WHERE load = 2; RESET extra_float_digits
PREPARE p(int, float8, int, int) AS SELECT sensor, ts FROM fleet WHERE load = $1 AND temp > $2 ORDER BY temp, sensor, ts LIMIT $3 OFFSET $4; EXECUTE p(1, 15, 4, 2); EXECUTE p(2, NULL, 1, 0); EXECUTE p(2, 29, NULL, 1); DEALLOCATE p -- ordered
PREPARE h(interval, int) AS SELECT sensor, max(temp) FROM fleet WHERE load > $2 GROUP BY 1 WITH HISTORY $1; EXECUTE h('2 min', 3); DEALLOCATE h
SELECT sensor, ts, temp FROM fleet ORDER BY temp DESC NULLS LAST, sensor, ts LIMIT 7 OFFSET 3 -- ordered
SELECT sensor, ts FROM fleet ORDER BY ts DESC, sensor LIMIT 5 -- ordered
SELECT load FROM fleet ORDER BY load DESC FETCH FIRST 2 ROWS WITH TIES
SELECT sensor, ts FROM fleet ORDER BY ts, sensor LIMIT (SELECT 3) -- ordered
SELECT count(*) FROM (SELECT * FROM fleet LIMIT 11 OFFSET 5) f
SELECT DISTINCT ON (sensor) sensor, ts, temp FROM fleet ORDER BY sensor, ts DESC -- ordered
SELECT DISTINCT ON (sensor) sensor, ts FROM fleet WHERE load < length(current_database()) ORDER BY sensor, ts DESC -- ordered
SELECT DISTINCT ON (load) load, sensor, ts FROM fleet ORDER BY load, temp, sensor, ts -- ordered
SELECT * FROM (SELECT sensor, ts, row_number() OVER (PARTITION BY sensor ORDER BY ts DESC) AS n FROM fleet) r WHERE n <= 2
SELECT * FROM (SELECT site, unit, ts, rank() OVER (PARTITION BY site ORDER BY ts DESC) AS n FROM meter) r WHERE n <= 2
SELECT sensor, ts, sum(load) OVER (PARTITION BY sensor ORDER BY ts RANGE BETWEEN '25s' PRECEDING AND CURRENT ROW EXCLUDE CURRENT ROW) FROM fleet
SELECT count(*), count(temp), sum(temp), avg(temp), min(temp), max(ts), sum(load), avg(load) FROM fleet
SELECT count(*), sum(temp), avg(load), bool_or(load > 2), max(temp) FROM fleet WHERE sensor > 99
SELECT count(*), sum(temp), avg(temp), avg(load) FROM fleet WHERE load > 99
SELECT count(*), stddev(temp) FROM fleet WHERE sensor = 99
SELECT count(*), percentile_cont(0.5) WITHIN GROUP (ORDER BY temp) FROM fleet WHERE sensor = 3
SELECT sum(v), array_agg(v) FROM lone
SELECT count(*), sum(v), max(v) FROM idle
SELECT sum(-0.0::float8 * load), avg(-0.0::float8 * load), avg(5e-324::float8 * (load = 1 AND sensor = 1)::int) FROM fleet
SELECT sum(1e308::float8 + load) FROM fleet
SELECT pg_typeof(sum(unit)), pg_typeof(sum(gust)), pg_typeof(avg(gust)), pg_typeof(avg(big)), pg_typeof(count(*)), sum(unit), sum(gust), avg(big), count(*) FROM meter
SELECT note, sum(big), avg(big), sum(kwh), avg(kwh), sum(gust), avg(gust), sum(pause), avg(pause), bool_and(ok), every(ok), min(site), max(ARRAY[unit]), count(doc) FROM meter GROUP BY 1
SELECT site, count(*) FILTER (WHERE ok), avg(kwh) FILTER (WHERE unit > 5), sum(100 / (unit - 1)) FILTER (WHERE unit > 1) FROM meter GROUP BY site HAVING count(*) > 27
SELECT site, unit, string_agg(note, ',' ORDER BY ts DESC), count(DISTINCT note), array_agg(kwh), jsonb_agg(doc) FROM meter GROUP BY site, unit
SELECT unit, count(DISTINCT note), max(DISTINCT kwh) FROM meter WHERE ok GROUP BY unit
SELECT unit, mode() WITHIN GROUP (ORDER BY note) FROM meter WHERE site = 'site b' GROUP BY unit
SELECT DISTINCT load FROM fleet WHERE temp > 20
SELECT max(n) FROM (SELECT sensor, count(*) AS n FROM fleet GROUP BY sensor) c
SELECT sensor, sum(load) FROM fleet GROUP BY sensor ORDER BY 2 DESC, 1 LIMIT 4 -- ordered
SELECT sum(load + (SELECT max(zone) FROM sensors)) FROM fleet WHERE temp > 20
SELECT id, (SELECT temp FROM fleet WHERE sensor = id AND load > zone ORDER BY ts DESC LIMIT 1) FROM sensors
SELECT id, f.* FROM sensors, LATERAL (SELECT count(*), max(temp + zone) FROM fleet WHERE sensor >= id AND load = zone OFFSET 0) f
SELECT id FROM sensors WHERE NOT EXISTS (SELECT FROM fleet WHERE sensor = id AND temp > 29)
SELECT EXISTS (SELECT FROM fleet WHERE temp > 29), EXISTS (SELECT FROM fleet WHERE temp > 80)
SELECT zone, count(*), sum(temp) FROM fleet JOIN sensors ON sensor = id WHERE id < 9 GROUP BY zone
SELECT a.sensor, count(*) FROM fleet a JOIN counted b ON a.sensor = b.id AND a.load = b.v GROUP BY 1
WITH hot AS MATERIALIZED (SELECT sensor, load FROM fleet WHERE temp > 29) SELECT * FROM hot UNION ALL SELECT * FROM hot WHERE load > 2
SELECT sensor, ts, temp FROM fleet WITH HISTORY '2 min'
SELECT * FROM meter WITH HISTORY ALL
SELECT * FROM counted WITH HISTORY ALL
SELECT * FROM events WITH HISTORY '1h'
SELECT source, ts, level FROM events WITH HISTORY '1h'
SELECT source, count(*), max(level) FROM events GROUP BY 1 WITH HISTORY ALL
SELECT * FROM idle WITH HISTORY ALL
SELECT count(*), sum(v) FROM lone WITH HISTORY ALL
SELECT sensor, ts, temp FROM fleet WITH LATEST
SELECT sensor, ts, temp FROM fleet WHERE ts < '2026-01-01 00:04:45Z' WITH HISTORY 3 ROWS
SELECT id, n, v FROM counted WITH HISTORY 2 ROWS
SELECT sensor, ts FROM fleet WITH HISTORY 0 ROWS
SELECT sensor, time_bucket('2 min', ts) AS bucket, avg(temp), max(temp) FROM fleet GROUP BY 1, 2 WITH HISTORY FROM '2026-01-01Z' TO '2026-01-01 00:04Z'
SELECT sensor, date_trunc('minute', ts) AS minute, count(*), min(load) FROM fleet GROUP BY 1, 2 WITH HISTORY ALL
SELECT time_bucket('2 min', ts) AS bucket, count(*), avg(temp), sum(load) FROM fleet GROUP BY 1 WITH HISTORY ALL
SELECT count(*), avg(temp * load), min(ts), max(ts) FROM fleet WHERE load % 7 = 3 WITH HISTORY ALL
SELECT sensor, max(temp) FROM fleet GROUP BY 1 HAVING max(temp) > 29 WITH HISTORY '1h' ANSWERS CERTAIN
SELECT max(temp) FROM fleet HAVING max(temp) > 29 WITH HISTORY '1h' ANSWERS CERTAIN
SELECT DISTINCT sensor FROM fleet WHERE temp > 29.5 WITH HISTORY '1h'
SELECT sensor FROM fleet WHERE temp > 29.5 WITH HISTORY '1h'
SELECT load FROM fleet WHERE temp > 29.5 WITH HISTORY '1h'
SELECT 1 AS one FROM fleet WHERE temp > 29.5 WITH HISTORY '1h'
SELECT unit FROM meter WHERE kwh > 14 WITH HISTORY '1h'
SELECT site, sum(kwh), count(gust), max(gust), max(big) FROM meter GROUP BY site WITH HISTORY ALL
SELECT site, unit, ts, gust FROM meter WHERE gust IS NULL WITH HISTORY ALL
SELECT sensor, ts FROM fleet WHERE temp IS NULL WITH HISTORY ALL
SELECT ts, temp FROM fleet WHERE sensor = 7 WITH HISTORY '1h'
SELECT count(*), avg(temp) FROM fleet WHERE sensor = 99 WITH HISTORY '1h'
SELECT count(*), avg(temp) FROM fleet WHERE sensor = 14 AND ts > '2027-01-01Z' WITH HISTORY '1h'
SELECT ts, temp FROM fleet WHERE sensor = 14 WITH HISTORY '1h' ORDER BY temp DESC, ts LIMIT 3 -- ordered
SELECT sensor, ts, temp FROM fleet WITH HISTORY '1h' ORDER BY temp DESC, sensor, ts LIMIT 5 -- ordered
SELECT sensor, ts FROM fleet WHERE temp > 29 WITH HISTORY '1h' ORDER BY answer_class, sensor, ts LIMIT 4 OFFSET 1 -- ordered
SELECT sensor, ts, temp FROM fleet WHERE temp > 25 WITH HISTORY '40s' ANSWERS WITH IMPOSSIBLE
SELECT sensor, ts, locf(temp), interpolate(temp) FROM fleet WITH HISTORY '2 min'
SELECT sensor, ts, lower_bound(temp), upper_bound(temp) FROM fleet WHERE is_missing(temp) WITH HISTORY ALL
SELECT sensor, coverage(temp) FROM fleet GROUP BY 1 WITH HISTORY ALL
SELECT lower_bound(count(*)) FROM fleet WITH HISTORY ALL
SELECT sensor, duration_where(temp > 20), longest_run(temp > 20) FROM fleet GROUP BY 1 WITH HISTORY '3 min'
SELECT duration_where(temp > 20), longest_run(temp > 20) FROM fleet WITH HISTORY ALL
SELECT time_bucket('2 min', ts) AS bucket, duration_where(temp > 20) FROM fleet GROUP BY 1 WITH HISTORY ALL
SELECT sensor, duration_where(load < 9) FROM fleet GROUP BY 1 WITH HISTORY 4 ROWS
SELECT sensor, count(DISTINCT load) AS loads, percentile_cont(0.5) WITHIN GROUP (ORDER BY temp) AS median FROM fleet GROUP BY 1 WITH HISTORY ALL
SELECT sensor, ts, temp - lag(temp) OVER (PARTITION BY sensor ORDER BY ts) AS step FROM fleet WITH HISTORY '1 min'
SELECT ts, row_number() OVER (PARTITION BY sensor ORDER BY ts) FROM fleet WITH HISTORY '1 min'
SELECT sensor, ts, row_number() OVER (ORDER BY ts, sensor) FROM fleet WITH HISTORY '20s'
SELECT DISTINCT ON (sensor) sensor, ts, temp FROM fleet WITH HISTORY '1 min' ORDER BY sensor, ts DESC
SELECT id FROM sensors WHERE NOT EXISTS (SELECT FROM fleet WHERE sensor = id AND temp > 29.5) WITH HISTORY '1h'
SELECT id FROM sensors WHERE id NOT IN (SELECT source FROM events WHERE level = 3) WITH HISTORY '30s'
SELECT id, (SELECT max(temp) FROM fleet WHERE sensor = id) AS hottest FROM sensors WITH HISTORY '1 min'
SELECT id, level FROM sensors LEFT JOIN events ON source = id AND level = 3 WITH HISTORY ALL
SELECT id FROM sensors EXCEPT SELECT sensor FROM fleet WHERE load = 8 WITH HISTORY '1 min'
SELECT a.sensor, a.ts, b.temp FROM fleet a JOIN fleet b ON b.sensor = a.sensor + 1 AND a.ts = b.ts WHERE a.temp > 28 WITH HISTORY '1 min'
SELECT sensor, ts FROM fleet WITH HISTORY '20s' ENDING (SELECT max(ts) FROM counted)
SELECT * FROM recent WHERE ts > '2026-01-01 00:04Z' AND sensor < 20
SELECT answer_class, count(*) FROM recent GROUP BY 1
SELECT id, (SELECT count(*) FROM recent WHERE sensor = id AND answer_class = 'candidate') FROM sensors
SELECT a.sensor, a.ts, b.ts, b.temp FROM fleet a ASOF LEFT JOIN fleet b ON b.sensor = a.sensor + 1 AND a.ts > b.ts
SELECT id, c.ts, temp FROM counted c ASOF JOIN fleet f ON c.ts <= f.ts + sensor * interval '1 ms'
SELECT id, c.ts, f.ts, temp FROM counted c ASOF JOIN fleet f ON sensor = id AND c.ts >= f.ts WITH HISTORY ALL
SELECT sensor, first(temp, ts), last(load, ts), histogram(temp, 10, 30, 4) FROM fleet GROUP BY 1
SELECT sensor, time_bucket_gapfill('15s', ts, '2026-01-01Z', '2026-01-01 00:06Z'), interpolate(max(temp)) FROM fleet WHERE sensor < 5 GROUP BY 1, 2 WITH HISTORY ALL
SELECT sensor, time_bucket('1 min', ts, "offset" => '7s'), time_avg(temp), increase(load) FROM fleet WHERE sensor < 5 GROUP BY 1, 2 WITH HISTORY ALL
SELECT sum(step) FROM (SELECT temp - lag(temp) OVER (PARTITION BY sensor ORDER BY ts) AS step FROM fleet) steps WITH HISTORY ALL
