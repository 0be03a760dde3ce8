-- Measures are multiples of a quarter, so that sums don't depend on their order. Channels
-- are created out of the order of their keys.
CREATE STREAM fleet (sensor int, ts timestamptz, temp float8 CHECK (temp BETWEEN -40 AND 85), load int NOT NULL, PRIMARY KEY (sensor, ts)) WITH (period = '10s');
INSERT INTO fleet SELECT s * 7 % 30, '2026-01-01Z'::timestamptz + i * interval '10s', CASE WHEN (s * 31 + i) % 199 <> 5 THEN 10 + (s * 13 + i * 7) % 80 / 4.0 END, (s + i * i) % 9
  FROM generate_series(0, 29) s, generate_series(0, 29) i WHERE (s * 17 + i * 3) % 29 <> 4 OR s % 4 = 0;
CREATE STREAM meter (site text, unit smallint, ts timestamptz, kwh numeric(12, 2) CHECK (kwh >= 0), big bigint, gust real, pause interval, ok bool, note text, doc jsonb, PRIMARY KEY (site, unit, ts))
  WITH (period = '30s', kwh.nondecreasing = true, gust.optional = true, big.max_change = '100 per 1 min');
INSERT INTO meter SELECT 'site ' || chr(97 + s), u, '2026-01-01Z'::timestamptz + i * interval '30s', s + u + i * 1.25, 9000000000000000000 + i * u, nullif(i % 4, 0) / 4.0, i * interval '1 day 7s', (i + u) % 5 > 0, 'n' || i % 3, jsonb_build_object('i', i)
  FROM generate_series(0, 3) s, generate_series(1, 3) u, generate_series(0, 9) i WHERE (s * 5 + u * 3 + i) % 13 <> 7;
CREATE STREAM counted (id int, n int, ts timestamptz, v int CHECK (v BETWEEN 0 AND 9), PRIMARY KEY (id, n)) WITH (sequence = 'n', trust_silence = true);
INSERT INTO counted SELECT id, n, '2026-01-01Z'::timestamptz + n * interval '25s', (id + n) % 10 FROM generate_series(1, 9) id, generate_series(1, 8) n WHERE (id + n) % 7 <> 0;
CREATE STREAM events (source int, ts timestamptz, level int, about regclass, PRIMARY KEY (source, ts));
INSERT INTO events SELECT s, '2026-01-01Z'::timestamptz + i * i * interval '7s', (s + i) % 4, 'fleet' FROM generate_series(1, 9) s, generate_series(1, 5) i;
CREATE STREAM lone (ts timestamptz PRIMARY KEY, v int) WITH (period = '1 min');
INSERT INTO lone VALUES ('2026-01-01 00:00Z', 1), ('2026-01-01 00:01Z', 2), ('2026-01-01 00:03Z', 4);
CREATE STREAM idle (id int, ts timestamptz, v float8, PRIMARY KEY (id, ts)) WITH (period = '2 min');
CREATE PRODUCER waiting ON idle WHERE id IN (1, 2, 3, 4) WITH (starts = '2026-01-01Z');
CREATE TABLE sensors AS SELECT id, id % 3 AS zone FROM generate_series(0, 31) id;
CREATE VIEW recent AS SELECT sensor, ts, temp FROM fleet WITH HISTORY '1h';
