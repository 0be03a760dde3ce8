-- A build from before roll-ups ran this, and was stopped. Its archive.db is in data.tar.gz, which is never made again.
CREATE STREAM raw (meter int, ts timestamptz, v int, PRIMARY KEY (meter, ts)) WITH (period = '30 min');
INSERT INTO raw VALUES (1, '2024-01-01 00:00Z', 1), (1, '2024-01-01 00:30Z', 2), (1, '2024-01-01 01:00Z', 4);
CREATE CONTINUOUS QUERY hourly AS SELECT meter, time_bucket('1h', ts) AS hour, sum(v) AS total FROM raw GROUP BY 1, 2;
