CREATE TABLE boilers (id int PRIMARY KEY, tag uuid);
INSERT INTO boilers VALUES (1, uuid());
CREATE TABLE readings (
  boiler smallint unsigned NOT NULL,
  taken timestamp NOT NULL DEFAULT current_timestamp() COMMENT 'when; not why',
  pressure decimal(6, 3) CHECK (pressure < 100),
  remark text CHARACTER SET utf8mb4,
  batch varchar(8) DEFAULT '007',
  PRIMARY KEY (boiler, taken),
  KEY (taken)
);
INSERT INTO readings (boiler, taken, pressure)
  SELECT 1 + seq % 2, '2024-03-12 10:00:00' + INTERVAL seq DIV 2 MINUTE, seq / 100 FROM seq_2_to_999 WHERE seq NOT IN (100, 102);
INSERT INTO readings (boiler, taken, pressure, remark)
  VALUES (1, '2024-03-12 10:00:00', -1.125, 'it''s "hot"; \\ é 🔥'), (2, '2024-03-12 10:00:00', NULL, NULL);
CREATE VIEW latest AS SELECT max(taken) FROM readings;
