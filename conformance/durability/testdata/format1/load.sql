-- Some of everything that is stored. What comes before CHECKPOINT is sealed; the rest is in the log.
SET timezone = 'UTC';
CREATE SCHEMA plant;

CREATE STREAM freezers (
  site text, unit int, ts timestamptz, serviced timestamptz,
  temp float8 CHECK (temp BETWEEN -40 AND 85), kwh numeric(12, 3), gust float4, obsolete int,
  PRIMARY KEY (site, unit, ts)
) WITH (time = ts, period = '10s', grace = '30s', retention = '200 years', earliest = '2020-01-01', max_future = '2 hours',
  temp.max_change = '0.5 per 1 min', kwh.nondecreasing = true, gust.optional = true, serviced.optional = true);
CREATE PRODUCER north ON freezers WHERE site = 'north' AND unit IN (1, 2, 3)
  WITH (starts = '2024-01-01', ends = '2024-02-01', lease = '5 min', source_retention = '1 hour');
CREATE PRODUCER south ON freezers WHERE site LIKE 'so%' WITH (period = '20s');
ALTER STREAM freezers EXPECT NOTHING WHERE unit = 3 FROM '2024-01-01 00:01';
ALTER STREAM freezers EXPECT READINGS WHERE unit = 3 FROM '2024-01-01 00:02' UNTIL '2024-01-01 00:03';
SET lacuna.producer = 'north';
INSERT INTO freezers
  SELECT 'north', unit, timestamptz '2024-01-01' + n * interval '10s', NULL, CASE WHEN n <> 50 THEN -20 + abs(n % 40 - 20) * 0.05 END,
    n * 0.004, CASE WHEN n % 9 = 0 THEN n / 7.0 END, n
  FROM generate_series(1, 2) unit, generate_series(0, 719) n WHERE n NOT BETWEEN 100 * unit AND 100 * unit + 4;
RESET lacuna.producer;
DELETE FROM freezers WHERE unit = 1 AND ts = '2024-01-01 01:00';
ALTER STREAM freezers DROP COLUMN obsolete;

CREATE STREAM plant.frames (device uuid, ts timestamptz, counter int, payload bytea, PRIMARY KEY (device, counter))
  WITH (sequence = counter, sequence_modulus = 256, repeat_window = '5s', trust_silence = true);
INSERT INTO plant.frames
  SELECT '00000000-0000-0000-0000-00000000002a', timestamptz '2024-01-01' + n * interval '1 min', counter, decode(md5(n::text), 'hex')
  FROM unnest(ARRAY[250, 251, 254, 255, 1, 2, 100, 3, 4]) WITH ORDINALITY AS sent (counter, n);

CREATE STREAM events (ts timestamp, what text);
INSERT INTO events VALUES ('2024-01-01', 'door opened'), ('2024-01-01', 'light on');

-- Retention discards the first ten days, and is then lifted so that time changes nothing more.
CREATE STREAM daily (ts timestamptz PRIMARY KEY, v int2) WITH (period = '1 day');
INSERT INTO daily SELECT timestamptz '2023-12-20' + n * interval '1 day', n FROM generate_series(0, 12) n;
SELECT format('ALTER STREAM daily SET (retention = %L)', now() - timestamptz '2023-12-29 12:00') \gexec

CREATE TABLE plant.sites (id serial PRIMARY KEY, name text NOT NULL UNIQUE, opened date DEFAULT '2020-01-01', CHECK (name <> ''));
CREATE TABLE plant.units (site int REFERENCES plant.sites ON DELETE CASCADE, unit int, contents varchar(20), PRIMARY KEY (site, unit));
CREATE INDEX by_contents ON plant.units (contents);
COMMENT ON TABLE plant.sites IS 'Where the freezers are';
INSERT INTO plant.sites (name) VALUES ('north'), ('south'), ('closed');
INSERT INTO plant.units VALUES (1, 1, 'vaccines'), (1, 2, 'fish'), (3, 1, 'nothing');

CREATE TABLE every_type (b bool, i2 int2, i4 int4, i8 int8, f4 float4, f8 float8, n numeric, t text, c char(3), bytes bytea,
  d date, clock time, stamp timestamp, instant timestamptz, span interval, u uuid, j json, jb jsonb, ints int[], words text[]);
INSERT INTO every_type VALUES
  (true, -32768, 2147483647, -9223372036854775808, 0.1, 'NaN', 12345678901234567890.000100, 'Zürich ❄', 'a', '\x00ff',
   '0044-03-15 BC', '23:59:59.999999', 'infinity', '2024-02-29 12:00:00.5+05:30', '1 mon -2 days 00:00:03',
   'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"b": 1,  "a": 2}', '{"b": [1.50, null], "a": "x"}', '{{1,2},{3,NULL}}', '{"a b",""}');
INSERT INTO every_type DEFAULT VALUES;

CREATE VIEW stocked AS SELECT s.name, u.unit, u.contents FROM plant.sites s JOIN plant.units u ON u.site = s.id;
CREATE VIEW warmest AS SELECT site, unit, max(temp) AS temp FROM freezers GROUP BY site, unit WITH HISTORY '2h';

CHECKPOINT;

ALTER STREAM daily RESET (retention);
INSERT INTO freezers VALUES
  ('north', 1, '2024-01-01 00:17:00', '2023-06-01', -19.1, 0.408, NULL),
  ('south', 1, '2024-01-01 01:58:00', NULL, -18, 7, 1.5), ('south', 1, '2024-01-01 01:59:00', NULL, -18.25, 7.5, NULL);
UPDATE freezers SET temp = -19.02 WHERE unit = 2 AND ts = '2024-01-01';
DELETE FROM freezers WHERE unit = 2 AND ts = '2024-01-01 01:30';
INSERT INTO plant.frames VALUES ('00000000-0000-0000-0000-00000000002a', '2024-01-01 00:20', 7, '');
INSERT INTO every_type SELECT * FROM every_type;
DELETE FROM plant.sites WHERE name = 'closed';
UPDATE plant.units SET contents = 'seeds' WHERE unit = 2;
