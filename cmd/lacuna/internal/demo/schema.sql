-- Marks a data directory that holds the demo.
CREATE TABLE lacuna_demo ();

-- A computing grid, from the paper on incomplete stream histories that Lacuna builds on.
CREATE STREAM compEle (CEId int, freeCPUs int, runningJobs int, ts timestamptz, PRIMARY KEY (CEId, ts));
CREATE STREAM storEle (SEId int, currentIO int, ts timestamptz, PRIMARY KEY (SEId, ts));
CREATE TABLE CESEBind (CEId int, SEId int, PRIMARY KEY (CEId, SEId));
CREATE PRODUCER ce1  ON compEle WHERE CEId = 1  WITH (period = '1s', starts = '2026-01-01 00:00:01+00');
CREATE PRODUCER ce2  ON compEle WHERE CEId = 2  WITH (period = '2s', starts = '2026-01-01 00:00:01+00');
CREATE PRODUCER se10 ON storEle WHERE SEId = 10 WITH (period = '2s', starts = '2026-01-01 00:00:01+00');
CREATE PRODUCER se20 ON storEle WHERE SEId = 20 WITH (period = '3s', starts = '2026-01-01 00:00:02+00');
INSERT INTO compEle VALUES
  (1, 4, 1, '2026-01-01 00:00:01+00'), (2, 1, 6, '2026-01-01 00:00:01+00'), (1, 3, 2, '2026-01-01 00:00:02+00'),
  (1, 2, 5, '2026-01-01 00:00:04+00'), (1, 1, 5, '2026-01-01 00:00:05+00'), (2, 3, 4, '2026-01-01 00:00:05+00');
INSERT INTO storEle VALUES
  (10, 30, '2026-01-01 00:00:01+00'), (20, 81, '2026-01-01 00:00:02+00'),
  (10, 27, '2026-01-01 00:00:03+00'), (20, 73, '2026-01-01 00:00:05+00');
INSERT INTO CESEBind VALUES (2, 10);

-- The range and max_change bound what a missing reading could have been.
CREATE TABLE freezers (freezer int PRIMARY KEY, contents text NOT NULL);
INSERT INTO freezers VALUES (1, 'vaccines'), (2, 'plasma'), (3, 'ice cream'), (4, 'seeds'), (5, 'fish'), (6, 'reagents');
CREATE STREAM freezer_temps (
  freezer int,
  ts      timestamptz,
  temp    float8 CHECK (temp BETWEEN -40 AND 30),
  PRIMARY KEY (freezer, ts)
) WITH (period = '10s', temp.max_change = '0.5 per 1 min');

CREATE STREAM meter (ts timestamptz PRIMARY KEY, kwh numeric(12, 3)) WITH (period = '1 min', kwh.nondecreasing = true);

-- Nothing is declared here, so each room's period is learned.
CREATE TABLE rooms (room text PRIMARY KEY);
INSERT INTO rooms VALUES ('attic'), ('cellar'), ('hall');
CREATE STREAM room_air (room text, ts timestamptz, co2 int, PRIMARY KEY (room, ts));

-- An ISP's customer link, backbone and outgoing link, and the query from the slides on k-Mon.
-- Packets are events, so silence is no sign of loss.
CREATE STREAM C (ts timestamptz, pid int8 UNIQUE, size int) WITH (complete = true, retention = '1 hour');
CREATE STREAM B (ts timestamptz, pid int8 UNIQUE, size int) WITH (complete = true, retention = '1 hour');
CREATE STREAM O (ts timestamptz, pid int8 UNIQUE, size int) WITH (complete = true, retention = '1 hour');
CREATE CONTINUOUS QUERY through AS
Select sum(C.size)
From C[Range 10 min], B[Range 10 min], O[Range 10 min]
Where C.pid = B.pid and B.pid = O.pid;
