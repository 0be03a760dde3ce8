-- What a copy of plant.sql must answer as the original does.
SET lacuna.history_end = '2024-05-01 09:00+00';
SELECT * FROM lacuna.streams ORDER BY 1;
SELECT producer, stream, period, starts, ends, source_retention, declared, measure_options FROM lacuna.producers ORDER BY 1;
SELECT * FROM lacuna.expectations ORDER BY 1, 2;
SELECT * FROM lacuna.channels ORDER BY 1, 2;
SELECT * FROM lacuna.gaps ORDER BY 1, 2, 3, 4;
SELECT alert, definition, notify, wait, possible, labels FROM lacuna.alert_rules;
SELECT rollup, stream, retention FROM lacuna.rollups ORDER BY 1;
SELECT query, definition FROM lacuna.continuous_queries ORDER BY 1;
SELECT * FROM temps WITH HISTORY '10h' ORDER BY 1, 2;
SELECT pipe, count(*), sum(litres) FROM flows GROUP BY 1 WITH HISTORY '10h' ORDER BY 1;
SELECT count(*), max("kWh") FROM "Plant 2"."Frames" WITH HISTORY '12h';
SELECT * FROM hourly WITH HISTORY '10h' ORDER BY 1, 2;
TABLE warm ORDER BY 1;
TABLE named ORDER BY 1;
TABLE late;
TABLE daily;
TABLE recent ORDER BY 1;
TABLE events ORDER BY 3;
\d+ temps
\d+ "Plant 2"."Frames"
\d+ events
\d+ staff
\d+ buckets
SELECT obj_description(oid) FROM pg_class WHERE relname IN ('temps', 'hourly', 'thawing') ORDER BY 1;
\set VERBOSITY sqlstate
INSERT INTO staff (name) VALUES ('ADA');
INSERT INTO staff (name) VALUES ('NOBODY');
INSERT INTO temps (freezer, ts) VALUES (1, '2024-05-01 00:05+00');
INSERT INTO flows VALUES (1, '2024-05-01 00:05+00', 1);
