# One statement a line. Each gives the same rows on Lacuna and on MariaDB.
CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, a INT, b TINYINT, d DECIMAL(6, 2), f DOUBLE, s VARCHAR(20), c CHAR(5) DEFAULT 'x', ts DATETIME(1), day DATE)
INSERT INTO t (a, b, d, f, s, ts, day) VALUES (7, 2, 10.55, 2.5, 'Héllo', '2026-01-31 23:59:59.6', '2024-02-29'), (-7, 0, -0.5, -1.25e1, " a_b ", '2025-12-31 00:00:01', '2026-01-01')
INSERT INTO t (a, b, d, f, s, c) VALUES (0, -3, 2.5, 0, '', DEFAULT), (NULL, NULL, NULL, NULL, NULL, NULL), (7, 2, 1.005, 3.5, 'b', 'y')
INSERT IGNORE INTO t SET id = 1, a = 9
INSERT INTO t (id, a) VALUES (3, 4) ON DUPLICATE KEY UPDATE b = b + VALUES(a)
SELECT * FROM t WHERE id <> 2 ORDER BY id

# Operators.
SELECT a + b, a - d, a * f, a / b, d / a, f / b, a DIV b, d DIV 2, a % b, d % 2, MOD(a, 3), -a, 1 + 2 * 3 ^ 1, 2 - -1 FROM t ORDER BY id
SELECT a & b, a | b, a ^ b, ~a, d & 3 FROM t WHERE d > 0 OR a < 0 AND d IS NULL ORDER BY id
SELECT a && b, a || b, a XOR b, NOT a, !a + 1, NOT a = 7, a <=> NULL, a IS TRUE, b IS NOT FALSE, (a > b) IS UNKNOWN, a = b = 0 FROM t ORDER BY id
SELECT a BETWEEN 0 AND 7, a NOT IN (7, NULL), (a, b) = (7, 2), (a, b) IN ((7, 2), (0, 1)), s LIKE '%\_b%', s NOT LIKE 'h%', s LIKE '_a!_b_' ESCAPE '!' FROM t ORDER BY id
SELECT CASE a WHEN 7 THEN 'p' ELSE 'q' END, CASE WHEN b THEN a END, IF(f, 1, 2), IFNULL(a, -1), NULLIF(a, 7), ISNULL(a), COALESCE(s, c, 'z'), GREATEST(a, b, 1), LEAST(d, f) FROM t ORDER BY id

# Functions.
SELECT ABS(a), SIGN(d), CEIL(d), FLOOR(f), ROUND(d), ROUND(f), ROUND(d, 1), ROUND(a, -1), TRUNCATE(d, 1), POW(a, 2), SQRT(ABS(f)), EXP(b), LOG(8), LOG(2, 8), LOG10(100), ATAN(a, 2) FROM t ORDER BY id
SELECT CONCAT(s, a, c), CONCAT_WS('-', s, a, d), LENGTH(s), CHAR_LENGTH(s), UPPER(c), TRIM(s), RTRIM(s), REPLACE(s, 'l', 'L'), REVERSE(s), REPEAT(c, b) FROM t ORDER BY id
SELECT LOCATE('l', s), INSTR(s, '_'), POSITION('b' IN s), LEFT(s, 2), RIGHT(s, 2), SUBSTRING(s, 2), SUBSTR(s FROM 2 FOR 2), MD5(s), 'a' 'b', 'q\'\\' FROM t ORDER BY id
SELECT CAST(d AS SIGNED), CAST(f AS SIGNED), CAST(a AS CHAR), CAST(s AS CHAR(2)), CAST(d AS DECIMAL(5, 1)), CAST(d AS DECIMAL), CAST(ts AS DATE), CONVERT('1.5', DOUBLE) FROM t ORDER BY id
SELECT YEAR(ts), QUARTER(ts), MONTH(day), DAY(day), DAYOFYEAR(day), HOUR(ts), MINUTE(ts), SECOND(ts), EXTRACT(SECOND FROM ts), UNIX_TIMESTAMP(ts), DATE(ts) FROM t ORDER BY id
SELECT ts + INTERVAL 1 MONTH, DATE_SUB(ts, INTERVAL a HOUR), ADDDATE(ts, 2), ts + INTERVAL 0.2 SECOND, DATE(day + INTERVAL 1 YEAR), INTERVAL 1 QUARTER + ts FROM t WHERE id = 1
SELECT DATEDIFF(ts, day), TIMESTAMPDIFF(HOUR, ts, day), TIMESTAMPDIFF(WEEK, day, ts), DATE_FORMAT(ts, '%Y %y %m%c %d %e %j %H %k %h %l %i %s %f %p %T %M %b %W %a %% "x"'), ts > '2026-01-01' FROM t ORDER BY id

# Queries.
SELECT COUNT(*), COUNT(a), COUNT(DISTINCT a), SUM(a > 0), AVG(d), MIN(s), STDDEV(f), VARIANCE(f), ROUND(VAR_SAMP(a), 4), GROUP_CONCAT(a, c ORDER BY id DESC SEPARATOR ';') FROM t
SELECT a, SUM(d) total FROM t GROUP BY a HAVING total > 0 OR a IS NULL ORDER BY a
SELECT a > 0 AS positive, COUNT(*) FROM t GROUP BY positive HAVING NOT positive ORDER BY 1 DESC
SELECT a + 1, COUNT(*) FROM t GROUP BY a + 1 ORDER BY a + 1
SELECT DISTINCT a FROM t ORDER BY a DESC LIMIT 1, 5
SELECT id, RANK() OVER (ORDER BY a), LAG(a) OVER w, SUM(a) OVER (ORDER BY id ROWS 1 PRECEDING), COUNT(*) OVER () FROM t WINDOW w AS (PARTITION BY b ORDER BY id) ORDER BY id
SELECT x.id, y.id, z.id FROM t x JOIN t y USING (a) LEFT JOIN t z ON z.b AND z.id = y.id + 1, (SELECT 1) o ORDER BY 1, 2, 3
SELECT id, EXISTS (SELECT 1 FROM t u WHERE u.a < t.a), a >= ALL (SELECT a FROM t WHERE a), (SELECT MAX(id) FROM t u WHERE u.a = t.a) FROM t WHERE id NOT IN (SELECT 2) ORDER BY id
SELECT a FROM t UNION SELECT b FROM t INTERSECT SELECT 2 UNION ALL (SELECT id FROM t ORDER BY id DESC LIMIT 1) ORDER BY 1
(SELECT a FROM t ORDER BY id LIMIT 2) ORDER BY a
WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT n FROM r ORDER BY n
CREATE TABLE u AS SELECT id, a * 2 AS twice FROM t WHERE b
INSERT INTO u SELECT id + 10, twice FROM u
SELECT * FROM u ORDER BY id
SELECT day = '2026-01-01 12:00:00', day < '2026-01-01 12:00', day IN ('2026-01-01 00:00:01', '2024-02-29'), day BETWEEN '2026-01-01 01:00:00' AND '2027-01-01' FROM t ORDER BY id

# Floats are computed in double precision, integers in 64 bits, and decimals show the places that their expression gives.
CREATE TABLE w (id INT PRIMARY KEY, s VARCHAR(20), x VARCHAR(20) COLLATE utf8mb4_bin, g FLOAT, n INT, h SMALLINT, d DECIMAL(6, 2), f DOUBLE, c CHAR(5), ts DATETIME(3), tz TIMESTAMP NULL, day DATE, tm TIME)
INSERT INTO w VALUES (1, 'pump', 'pump', 16777216, 2000000000, 30000, 10.55, 2.5, 'ab  ', '2026-01-31 23:59:59.6', '2026-01-31 10:00:00', '2024-02-29', '10:20:30'), (2, 'Pump', 'Pump', 1, 2000000000, 30000, -0.5, 1e20, 'AB', '2025-12-31 00:00:01', NULL, '2026-01-01', '23:59:59')
INSERT INTO w (id, s, x, g, n, h, d, f, c) VALUES (3, 'Émile', 'Émile', 1, 7, 2, 2.5, 0.125, 'b'), (4, 'fan', 'fan', 0.1, -7, 3, 1, 1e-7, ''), (5, 'Zed', 'Zed', 1234.567, 1, 0, 0, 2, NULL), (6, '_a', '_a', NULL, NULL, NULL, NULL, NULL, NULL)
SELECT SUM(g), AVG(g), SUM(n), CONCAT('[', AVG(n), ' ', AVG(d), ' ', SUM(d), ']') FROM w
SELECT g + g, g * g, g / 3, -g, ABS(g), ROUND(g, 2), TRUNCATE(g, 2), g = 0.1, g IN (0.1, 1), COALESCE(g, 1), IF(id > 2, g, d), GREATEST(g, n), SUM(g) OVER (ORDER BY id) FROM w ORDER BY id
SELECT n + n, n * h, h * h, n / h, d / 3, 1 / 3 * 3, n / 3 + 0.123456, ROUND(n / 3, 6), AVG(n) OVER (ORDER BY id), (SELECT AVG(h) FROM w), '1.5' + 1, '1' / 3 FROM w ORDER BY id
SELECT CONCAT('[', 200000000000000000 / 3, ']'), ROUND(9007199254740993), FLOOR(9007199254740993), ROUND(0.125e0, 2), TRUNCATE(0.29e0, 2), ROUND(25e0, -1), POW(1.1, 2), SQRT(2.0), LOG(2, 10), CAST(0.1e0 + 0.2e0 AS DECIMAL(20, 18))
SELECT CONCAT_WS(' ', '[', n / 3, IFNULL(n, 1.50), GREATEST(n, d), ROUND(n, 2), ROUND(d, 4), ROUND(f, 2), f, g, CAST(g AS DECIMAL(20, 6)), IF(id > 2, 1, '02'), c, ']') FROM w ORDER BY id
SELECT CONCAT_WS(' ', 1e15, 1e14, 1e-5, 1.5e-15, 1.5e-16, 1234567890123456e0)
SELECT CONCAT('[', v, ']') FROM (SELECT n / 3 v FROM w WHERE id = 3 UNION ALL SELECT 1 UNION ALL SELECT d FROM w WHERE id = 1) u ORDER BY v
WITH RECURSIVE r (n, s) AS (SELECT 1, CAST('a' AS CHAR(9)) UNION ALL SELECT n + 1, CONCAT(s, n) FROM r WHERE n < 3) SELECT * FROM r ORDER BY n
SELECT CONCAT_WS(' ', '[', ts, tz, day, tm, day + INTERVAL 1 DAY, day + INTERVAL 1 HOUR, ts + INTERVAL 1 HOUR, '2026-01-31' + INTERVAL 1 MONTH, ts + INTERVAL 9000 YEAR, CAST(ts AS DATETIME), ']') FROM w ORDER BY id
SELECT UNIX_TIMESTAMP('1960-01-01'), FROM_UNIXTIME(-1), FROM_UNIXTIME(86400)

# Text ignores case, accents and trailing spaces, unless its collation is binary.
SELECT 'a' = 'A', 'ß' = 's', 'æ' = 'ae', 'й' = 'и', 'ё' = 'Е', 'ς' = 'σ', 'が' = 'か', '😀' = '😁', 'a\t' < 'a', 'a' = 'A' COLLATE utf8mb4_bin
SELECT s = 'PUMP', s = 'pump ', x = 'pump ', x = 'PUMP', s = x, s > 'g', s BETWEEN 'A' AND 'G', s <=> 'FAN', c = 'ab', s IN ('PUMP', 'emile'), x IN ('pump', 'emile'), (s, id) = ('PUMP', 2), CONCAT(x, '!') = 'PUMP!' FROM w ORDER BY id
SELECT s LIKE 'P%', s LIKE 'emi_e', s LIKE 'pump ', x LIKE 'P%', n LIKE '2%', LOCATE('M', s), INSTR(x, 'M'), REPLACE(s, 'P', '-'), NULLIF(s, 'PUMP'), CASE s WHEN 'PUMP' THEN 1 END, GREATEST(s, 'g'), LEAST(x, 'g') FROM w ORDER BY id
SELECT MIN(s), MAX(s), MIN(x), MAX(x), COUNT(DISTINCT s), COUNT(DISTINCT x), GROUP_CONCAT(s ORDER BY s, id), GROUP_CONCAT(DISTINCT x ORDER BY x), GROUP_CONCAT(DISTINCT n ORDER BY n) FROM w
SELECT s, COUNT(*), (SELECT COUNT(*) FROM w v WHERE v.s = w.s) FROM w GROUP BY s
SELECT s, h, COUNT(*) FROM w GROUP BY s, h HAVING s <> 'FAN' ORDER BY s DESC
SELECT n, COUNT(*) FROM w GROUP BY n LIMIT 2
SELECT x, COUNT(*) FROM w GROUP BY x
SELECT DISTINCT s FROM w ORDER BY 1
SELECT v FROM (SELECT x v FROM w) u WHERE v = 'Pump'
SELECT id FROM w ORDER BY s COLLATE utf8mb4_bin
SELECT s FROM w UNION SELECT 'FAN' ORDER BY 1
SELECT s FROM w WHERE id > 2 EXCEPT SELECT 'fan' ORDER BY 1
SELECT a.id, b.id, a.s IN (SELECT UPPER(s) FROM w WHERE id < 4) FROM w a JOIN w b USING (s) ORDER BY 1, 2
SELECT ROW_NUMBER() OVER (PARTITION BY s ORDER BY id), RANK() OVER (ORDER BY s), MAX(s) OVER (ORDER BY id) FROM w ORDER BY id

# So do keys, checks and generated columns. A value given to AUTO_INCREMENT moves it.
CREATE TABLE k (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(9) UNIQUE, code VARCHAR(9) BINARY UNIQUE, n INT, kind VARCHAR(9) CHECK (kind IN ('a', 'b')), third DECIMAL(9, 6) AS (n / 4) STORED, is_a INT AS (kind = 'a') STORED)
INSERT INTO k (id, name, code, n, kind) VALUES (NULL, 'pump', 'p', 1, 'A'), (0, 'fan', 'P', 1, 'b'), (10, 'vent', NULL, 1, NULL), (5, 'duct', NULL, 1, NULL), (NULL, 'coil', NULL, 1, NULL)
INSERT IGNORE INTO k (id, name) VALUES (6, 'PUMP '), (7, 'pümp')
INSERT INTO k (id, name, n) VALUES (8, 'FAN', 5) ON DUPLICATE KEY UPDATE n = n + VALUES(n)
SELECT * FROM k ORDER BY id
CREATE TABLE child (name VARCHAR(9), FOREIGN KEY (name) REFERENCES k (name))
INSERT INTO child VALUES ('pump')
SELECT IFNULL(day, '2025-12-31 10:00:00') > '2025-12-31 09:00:00', 'PUMP' IN (s, x), CONCAT('[', IFNULL(c, 'fan '), ']'), (SELECT MAX(h / 7) FROM w) / 2, 1 / LEAST(1.5, '7'), 1 / '3', 'n' BETWEEN s AND x FROM w ORDER BY id
