-- One of each thing that only Lacuna has.
CREATE SCHEMA "Plant 2";
CREATE STREAM temps (
    freezer int,
    ts      timestamptz,
    temp    float8 CHECK (temp BETWEEN -40 AND 85),
    gone    int,
    door    bool DEFAULT false,
    kelvin  float8 GENERATED ALWAYS AS (temp + 273.15) STORED,
    PRIMARY KEY (freezer, ts)
) WITH (period = '10 min', grace = '0s', temp.max_change = '0.5 per 1 min', temp.unknown_when = 'temp = -999', door.optional);
ALTER STREAM temps DROP gone;
CREATE INDEX ON temps (temp DESC);
INSERT INTO temps (freezer, ts, temp)
    SELECT f, '2024-05-01 00:00+00'::timestamptz + n * interval '10 min', CASE n WHEN 7 THEN -999 ELSE -18 + n % 5 / 3.0 END
    FROM generate_series(1, 3) f, generate_series(0, 50) n WHERE n % 13 <> 12 AND (f <> 3 OR n < 20);
DELETE FROM temps WHERE freezer = 1 AND ts BETWEEN '2024-05-01 03:00+00' AND '2024-05-01 03:20+00';
COPY temps (freezer, ts, temp) FROM STDIN (FORMAT csv, ON_ERROR ignore);
2,2024-05-01 02:00+00,400
9,2024-05-01 02:00+00,400
\.
ALTER STREAM temps SET (earliest = '2024-05-01 01:00+00', max_future = '5 min');
CREATE TABLE fitted (id int);
INSERT INTO fitted VALUES (4), (5);
CREATE PRODUCER annex ON temps WHERE freezer IN (SELECT id FROM fitted) WITH (period = '1h', declared = '2024-05-01 04:00+00', temp.range = '-30 to infinity');
DROP TABLE fitted;
CREATE PRODUCER "Old, wing" ON temps WHERE freezer > 2 AND freezer < 4 WITH (starts = '2024-05-01', ends = '2024-05-01 05:00+00', source_retention = '2 days');
ALTER STREAM temps EXPECT NOTHING WHERE freezer = 2 FROM '2024-05-01 04:00+00' UNTIL '2024-05-01 05:00+00';
ALTER STREAM temps EXPECT NOTHING WHERE freezer = 5 FROM '2024-05-01 07:00+00';
ALTER STREAM temps EXPECT NOTHING WHERE freezer = 4 DAILY FROM '06:00' UNTIL '06:30';
ALTER STREAM temps EXPECT READINGS WEEKLY FROM 'sat 00:00' UNTIL 'mon 00:00';

CREATE STREAM "Plant 2"."Frames" ("dev EUI" text, at timestamp, n int, "kWh" numeric(9, 2), PRIMARY KEY ("dev EUI"), UNIQUE ("kWh"))
    WITH (sequence = n, sequence_modulus = 4, repeat_window = '5s', trust_silence, zone = 'Europe/Berlin', heartbeat = '1h', "kWh".nondecreasing);
INSERT INTO "Plant 2"."Frames" SELECT E'it''s\n\\.', '2024-05-01'::timestamp + n * interval '20 min', n % 4, n / 2 FROM generate_series(1, 12) n WHERE n <> 5;
DELETE FROM "Plant 2"."Frames" WHERE at = '2024-05-01 04:00';
CREATE STREAM meters (ts timestamptz PRIMARY KEY, kwh int) WITH (period = '1 day', zone = 'America/New_York', retire_after = '30 days');
CREATE STREAM events (ts timestamptz, site char(3), what bpchar) WITH (complete, key = 'site', origin = '{"Database": "telegraf", "CutTimes": true}');
INSERT INTO events VALUES ('2024-05-01', 'n', 'open'), ('2024-05-01', 'n', 'shut');

-- Retention has discarded some of these.
CREATE STREAM flows (pipe int, ts timestamptz, litres int CHECK (litres >= 0), PRIMARY KEY (pipe, ts));
INSERT INTO flows SELECT p, '2024-05-01 00:00+00'::timestamptz + n * interval '10 min', n FROM generate_series(1, 2) p, generate_series(0, 40) n WHERE p = 1 OR n < 9;
ALTER STREAM flows SET (retention = now() - '2024-05-01 02:05+00');
CHECKPOINT;
ALTER STREAM flows SET (retention = '100 years');

CREATE VIEW late AS SELECT 1 AS one;
CREATE VIEW warm AS SELECT freezer, max(temp) FROM temps GROUP BY 1 WITH HISTORY '8h';
CREATE VIEW over_warm AS SELECT freezer, answer_class FROM warm;
CREATE VIEW named (who, readings) AS SELECT * FROM (SELECT freezer, count(*) FROM temps WHERE ts > '2024-05-01 02:00' GROUP BY 1);
CREATE OR REPLACE VIEW late AS SELECT count(*)::int AS one FROM named;
CREATE VIEW buckets WITH (security_invoker) AS SELECT time_bucket('1h', ts) FROM temps;
CREATE VIEW holes AS SELECT stream FROM lacuna.gaps;
SET TIME ZONE 'Asia/Kolkata';
CREATE CONTINUOUS QUERY recent WITH (constraints = 'none') AS SELECT freezer, count(*) FROM temps [ROWS 10] GROUP BY freezer;
CREATE CONTINUOUS QUERY hourly WITH (retention = '90 years') AS
    SELECT freezer, time_bucket('1h', ts) AS hour, max(temp) AS top, count(*) AS n FROM temps GROUP BY 1, 2;
CREATE CONTINUOUS QUERY daily AS SELECT time_bucket('1 day', hour) AS day, sum(n) AS n FROM hourly GROUP BY 1;
CREATE VIEW busy AS SELECT day FROM daily WHERE n > 10;
CREATE RECEIVER "on-call" WITH (webhook = :'url', token = 'hush-token');
CREATE ALERT thawing WITH (notify = 'on-call', for = '5 min', possible = false, labels.severity = 'page') AS
    SELECT freezer FROM temps WHERE temp > 90 WITH LATEST;
COMMENT ON STREAM temps IS E'two\nlines';
COMMENT ON COLUMN temps.temp IS 'in °C';
COMMENT ON CONTINUOUS QUERY hourly IS 'by the hour';
COMMENT ON ALERT thawing IS 'wake someone';

SET lacuna.dialect = mysql;
CREATE TABLE staff (id int AUTO_INCREMENT PRIMARY KEY, name varchar(20) UNIQUE, code varchar(5) COLLATE utf8mb4_bin,
    loud varchar(20) AS (upper(name)) STORED, CHECK (name <> 'nobody')) COLLATE utf8mb4_general_ci;
INSERT INTO staff (name, code) VALUES ('Ada', 'x');
SET lacuna.dialect = postgresql;
