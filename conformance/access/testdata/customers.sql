CREATE STREAM readings (sensor text, ts timestamptz, customer text, temp float8 CHECK (temp BETWEEN -50 AND 50), PRIMARY KEY (sensor, ts))
  WITH (period = '1 min', temp.max_change = '1 per 1 min');
CREATE STREAM unscheduled (sensor text, ts timestamptz, temp float8, PRIMARY KEY (sensor, ts));
CREATE TABLE owners (sensor text PRIMARY KEY, who text);
INSERT INTO owners VALUES ('1', 'nobody'), ('2', 'nobody');
INSERT INTO readings SELECT s, '2024-01-01 00:00Z'::timestamptz + m * interval '1 min', 'nobody', 1 + m % 2
  FROM unnest('{1,2}'::text[]) s, generate_series(0, 9) m WHERE (s, m) NOT IN (('1', 4), ('2', 9));
INSERT INTO unscheduled VALUES ('1', '2024-01-01 00:01Z', 1);

-- These show whole channels.
CREATE VIEW by_key AS SELECT sensor, ts, temp FROM readings WHERE sensor IN ('1', '2');
CREATE VIEW by_pattern AS SELECT sensor, ts, temp FROM readings WHERE sensor ~ '^\d$';
CREATE VIEW by_join AS SELECT sensor, ts, temp FROM owners JOIN readings USING (sensor) WHERE who = current_user;
CREATE VIEW by_subquery AS SELECT sensor, ts, temp FROM readings WHERE sensor IN (SELECT sensor FROM owners WHERE who = current_user);
CREATE VIEW stacked AS SELECT * FROM by_subquery;
CREATE VIEW by_union AS SELECT * FROM by_join UNION ALL SELECT sensor, ts, temp FROM unscheduled JOIN owners USING (sensor) WHERE who = current_user;
CREATE CONTINUOUS QUERY rolled AS SELECT sensor, time_bucket('5 min', ts) ts, max(temp) temp FROM readings WHERE sensor IN ('1', '2') GROUP BY 1, 2;
CREATE CONTINUOUS QUERY published AS SELECT sensor, ts, temp FROM readings WHERE sensor IN ('1', '2');
-- These do not.
CREATE VIEW by_measure AS SELECT sensor, ts, temp FROM readings WHERE customer = 'nobody';
CREATE VIEW by_having AS SELECT sensor, ts, max(temp) temp FROM readings GROUP BY 1, 2 HAVING min(customer) = 'nobody';
CREATE VIEW by_except AS SELECT sensor, ts, temp FROM readings EXCEPT SELECT sensor, ts, temp FROM readings WHERE customer <> 'nobody';
CREATE VIEW by_limit AS SELECT sensor, ts, temp FROM readings ORDER BY sensor, ts LIMIT 18;
-- These have labels of their own.
CREATE VIEW labelled AS SELECT * FROM by_join WITH HISTORY '10 min' ENDING '2024-01-01 00:09:30Z';
CREATE VIEW picked AS SELECT sensor, ts, temp FROM readings WHERE customer = 'nobody' WITH HISTORY ALL;
CREATE VIEW recent AS SELECT sensor, ts, temp FROM by_key WHERE ts >= '2024-01-01 00:04Z' WITH HISTORY '10 min' ENDING '2024-01-01 00:09:30Z';
CREATE VIEW nameless AS SELECT ts, temp FROM labelled;
CREATE VIEW everything AS SELECT * FROM by_subquery WITH HISTORY ALL ENDING '2024-01-01 00:09:30Z';
CREATE VIEW coarse AS SELECT sensor, ts, temp > 0 warm FROM by_key;
CREATE VIEW gaps AS SELECT channel, first_ts FROM lacuna.gaps JOIN owners ON sensor = channel ->> 'sensor' WHERE who = current_user;
CREATE ALERT own AS SELECT sensor FROM by_key WHERE temp > 100 WITH HISTORY '1 min' ENDING '2024-01-01 00:03Z';

GRANT SELECT ON ALL TABLES IN SCHEMA public TO nobody;
REVOKE SELECT ON readings, unscheduled, owners FROM nobody;
