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
SELECT COUNT(*), COUNT(a), COUNT(DISTINCT a), SUM(a > 0), AVG(d), MIN(s), STDDEV(a), VARIANCE(f), VAR_SAMP(a), GROUP_CONCAT(a, c ORDER BY id DESC SEPARATOR ';') FROM t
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
