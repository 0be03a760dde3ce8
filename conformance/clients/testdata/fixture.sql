-- Two freezers, four slots each. Freezer 1 was warm at second 10; freezer 2 lost its reading of second 20.
CREATE TABLE sites (id int PRIMARY KEY, name varchar(20) NOT NULL UNIQUE, opened date DEFAULT '2020-01-01');
CREATE TABLE freezers (id int PRIMARY KEY, site int REFERENCES sites, volume numeric(6, 2), tags text[]);
CREATE INDEX freezers_by_site ON freezers (site, volume);
COMMENT ON TABLE sites IS 'where freezers stand';
COMMENT ON COLUMN sites.name IS 'as on the door';
INSERT INTO sites (id, name) VALUES (1, 'north');
INSERT INTO freezers VALUES (1, 1, 250.5, '{new}'), (2, 1, NULL, NULL);

CREATE STREAM temps (freezer int, ts timestamptz, temp float8 CHECK (temp BETWEEN -40 AND 30), PRIMARY KEY (freezer, ts))
  WITH (period = '10s');
INSERT INTO temps VALUES
  (1, '2024-01-01 00:00:00Z', -20), (1, '2024-01-01 00:00:10Z', -9.5), (1, '2024-01-01 00:00:20Z', -19), (1, '2024-01-01 00:00:30Z', -20),
  (2, '2024-01-01 00:00:00Z', -21), (2, '2024-01-01 00:00:10Z', -22), (2, '2024-01-01 00:00:30Z', -21);

CREATE VIEW warm AS
  SELECT freezer, ts, temp FROM temps WHERE temp > -15 WITH HISTORY '40s' ENDING '2024-01-01 00:00:30Z';
