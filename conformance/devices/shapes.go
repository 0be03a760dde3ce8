package devices

import "lacuna/conformance/internal/held"

// shape is a kind of query over the stream s and the table d, with blanks in braces.
type shape struct {
	name, sql string
	// order follows the history clause.
	order string
	// oracle is the plain query, where sql reads roll-ups.
	oracle string
	// overTime is set if package held is the oracle. Function is then nil for episodes.
	overTime bool
	function *held.Function
	// byDevice is set if the first column is a device, and its rows depend on no other device.
	byDevice bool
	// clears is how many of the first columns say what is clear, if the query is an all-clear.
	clears int
	// aboutChannels is whether its rows are about channels: by constants, the outer row or the group's key.
	aboutChannels bool
	// buckets is how many of the first columns make a key that ends with a time bucket.
	buckets int
	// ordered is set if it needs the slots' order.
	ordered bool
	// matches is set if it matches readings up by time, so that all windows start together.
	matches bool
}

func eachClear(name, sql string) shape {
	return shape{name: name, sql: sql, byDevice: true, clears: 1, aboutChannels: true}
}

func namedClear(name, sql string) shape {
	return shape{name: name, sql: sql, clears: 1, aboutChannels: true}
}

const warm = "s.value > {x}"

// listAndInterval is its own oracle, which keeps it from being asked outside a view: lower_bound takes no array.
const listAndInterval = "SELECT dev AS c1, percentile_cont(ARRAY[0.1, 0.9]) WITHIN GROUP (ORDER BY value) AS c2, sum(interval '1s') FILTER (WHERE " + warm + ") AS c3 FROM s GROUP BY dev"

var shapes = []shape{
	{name: "summary", sql: "SELECT dev AS c1, count(*) AS c2, max(value) AS c3 FROM s GROUP BY dev", byDevice: true},
	{name: "aggregates", sql: "SELECT dev AS c1, min(value) AS c2, sum(value) AS c3, avg(value) AS c4 FROM s GROUP BY dev", byDevice: true},
	{name: "count", sql: "SELECT count(*) AS c1 FROM s"},
	{name: "count where", sql: "SELECT count(*) AS c1, sum(value) AS c2 FROM s WHERE " + warm},
	{name: "count since", sql: "SELECT dev AS c1, count(*) AS c2 FROM s WHERE time >= {time} GROUP BY dev", byDevice: true},
	{name: "named aggregates", sql: "SELECT count(value) AS c1, max(value) - min(value) AS c2 FROM s WHERE dev = {dev}"},
	{name: "first and last", sql: "SELECT dev AS c1, min(time) AS c2, max(time) AS c3 FROM s GROUP BY dev", byDevice: true},
	{name: "median", sql: "SELECT dev AS c1, percentile_cont(0.5) WITHIN GROUP (ORDER BY value) AS c2 FROM s GROUP BY dev", byDevice: true},
	{name: "variance", sql: "SELECT dev AS c1, variance(value) AS c2, stddev_pop(value) AS c3 FROM s GROUP BY dev", byDevice: true},
	{name: "first and last values", byDevice: true,
		sql:    "SELECT dev AS c1, first(value, time) AS c2, last(value, time) AS c3 FROM s GROUP BY dev",
		oracle: "SELECT DISTINCT dev, first_value(value) OVER (PARTITION BY dev ORDER BY time), first_value(value) OVER (PARTITION BY dev ORDER BY time DESC) FROM s"},
	{name: "rank", sql: "SELECT dev AS c1, rank() OVER (ORDER BY max(value) DESC) AS c2, row_number() OVER (ORDER BY min(value), dev) AS c3 FROM s GROUP BY dev"},
	{name: "ASOF JOIN", byDevice: true, matches: true,
		sql: "SELECT s.dev AS c1, s.time AS c2, t.value AS c3 FROM s ASOF JOIN s t ON t.dev = s.dev AND s.time > t.time WHERE s.time >= {time}",
		oracle: `SELECT dev, time, value FROM (SELECT dev, time, lag(value) OVER w AS value, lag(time) OVER w AS before FROM s
			WINDOW w AS (PARTITION BY dev ORDER BY time)) pairs WHERE before IS NOT NULL AND time >= {time}`},
	{name: "histogram", sql: "SELECT dev AS c1, histogram(value, -20, 0, 2) AS c2 FROM s GROUP BY dev", byDevice: true,
		oracle: `SELECT dev, ARRAY[count(*) FILTER (WHERE value < -20), count(*) FILTER (WHERE value BETWEEN -20 AND -10),
			count(*) FILTER (WHERE value BETWEEN -10 AND 0), count(*) FILTER (WHERE value > 0)] FROM s GROUP BY dev`},
	{name: "percentiles and intervals", byDevice: true, sql: listAndInterval, oracle: listAndInterval},
	{name: "gapfill", sql: "SELECT dev AS c1, {gapfill} AS c2, max(value) AS c3 FROM s GROUP BY 1, 2",
		oracle: `SELECT dev, at, top FROM (SELECT dev, time_bucket({width}, time) AS at, max(value) AS top FROM s GROUP BY 1, 2) groups
			FULL JOIN (SELECT DISTINCT dev, time_bucket({width}, {last} - n * {width}) AS at FROM s, generate_series(0, 4) n) grid USING (dev, at)`},
	{name: "enough readings", sql: "SELECT dev AS c1 FROM s GROUP BY dev HAVING count(*) >= {n}", byDevice: true},

	{name: "readings", sql: "SELECT dev AS c1, time AS c2, value AS c3 FROM s", byDevice: true},
	{name: "times", sql: "SELECT dev AS c1, time AS c2 FROM s WHERE time <= {time}", byDevice: true},
	{name: "alarm rows", sql: "SELECT dev AS c1, time AS c2, value AS c3 FROM s WHERE " + warm, byDevice: true},
	{name: "named alarms", sql: "SELECT dev AS c1, value AS c2 FROM s WHERE dev IN ({dev}, {other}) AND " + warm},
	{name: "alarm DISTINCT", sql: "SELECT DISTINCT dev AS c1 FROM s WHERE " + warm, byDevice: true},
	{name: "alarm EXISTS", sql: "SELECT dev AS c1 FROM d WHERE EXISTS (SELECT FROM s WHERE s.dev = d.dev AND " + warm + ")", byDevice: true},
	{name: "alarm HAVING", sql: "SELECT dev AS c1 FROM s GROUP BY dev HAVING max(value) > {x}", byDevice: true},
	{name: "inner join", sql: "SELECT d.dev AS c1, count(*) AS c2, min(value) AS c3 FROM d JOIN s ON s.dev = d.dev GROUP BY d.dev", byDevice: true},
	{name: "join on time", sql: "SELECT count(*) AS c1 FROM s JOIN s t ON t.time = s.time AND t.dev > s.dev", matches: true},

	eachClear("NOT EXISTS", "SELECT dev AS c1 FROM d WHERE NOT EXISTS (SELECT FROM s WHERE s.dev = d.dev AND "+warm+")"),
	eachClear("NOT IN", "SELECT dev AS c1 FROM d WHERE dev NOT IN (SELECT dev FROM s WHERE "+warm+")"),
	eachClear("EXCEPT", "SELECT dev AS c1 FROM d EXCEPT SELECT dev FROM s WHERE "+warm),
	eachClear("LEFT JOIN", "SELECT d.dev AS c1 FROM d LEFT JOIN s ON s.dev = d.dev AND "+warm+" WHERE s.dev IS NULL"),
	eachClear("LEFT JOIN and count", "SELECT d.dev AS c1 FROM d LEFT JOIN s ON s.dev = d.dev AND "+warm+" GROUP BY d.dev HAVING count(s.dev) = 0"),
	eachClear("HAVING max", "SELECT dev AS c1, max(value) AS c2 FROM s GROUP BY dev HAVING max(value) <= {x}"),
	eachClear("HAVING bool_and", "SELECT dev AS c1 FROM s GROUP BY dev HAVING bool_and(value <= {x})"),
	eachClear("HAVING count", "SELECT dev AS c1 FROM s GROUP BY dev HAVING count(*) FILTER (WHERE "+warm+") = 0"),
	eachClear("WHERE on a max", "SELECT dev AS c1 FROM (SELECT dev, max(value) AS top FROM s GROUP BY dev) tops WHERE top <= {x}"),
	eachClear("count = 0", "SELECT dev AS c1 FROM d WHERE (SELECT count(*) FROM s WHERE s.dev = d.dev AND "+warm+") = 0"),
	eachClear("scalar max", "SELECT dev AS c1 FROM d WHERE coalesce((SELECT max(value) FROM s WHERE s.dev = d.dev), -99) <= {x}"),
	eachClear("ALL", "SELECT dev AS c1 FROM d WHERE {x} >= ALL (SELECT value FROM s WHERE s.dev = d.dev)"),
	eachClear("CASE", "SELECT dev AS c1 FROM d WHERE CASE WHEN EXISTS (SELECT FROM s WHERE s.dev = d.dev AND "+warm+") THEN 0 ELSE 1 END = 1"),
	eachClear("LATERAL", "SELECT dev AS c1 FROM d, LATERAL (SELECT count(*) AS alarms FROM s WHERE s.dev = d.dev AND "+warm+") l WHERE alarms < 1"),
	{name: "ASOF LEFT JOIN", byDevice: true, clears: 1, aboutChannels: true,
		sql:    "SELECT d.dev AS c1 FROM (SELECT dev, {last} AS at FROM d) d ASOF LEFT JOIN s ON s.dev = d.dev AND at >= time WHERE (" + warm + ") IS NOT TRUE",
		oracle: "SELECT dev FROM d WHERE (SELECT " + warm + " FROM s WHERE s.dev = d.dev AND {last} >= time ORDER BY time DESC LIMIT 1) IS NOT TRUE"},
	eachClear("silent", "SELECT dev AS c1 FROM d WHERE NOT EXISTS (SELECT FROM s WHERE s.dev = d.dev)"),
	namedClear("named NOT EXISTS", "SELECT 'clear' AS c1 WHERE NOT EXISTS (SELECT FROM s WHERE dev = {dev} AND "+warm+")"),
	namedClear("listed NOT EXISTS", "SELECT 'clear' AS c1 WHERE NOT EXISTS (SELECT FROM s WHERE dev IN ({dev}, {other}) AND "+warm+")"),
	namedClear("named HAVING", "SELECT 'clear' AS c1 FROM s WHERE dev = {dev} HAVING max(value) <= {x}"),
	{name: "stream NOT EXISTS", sql: "SELECT 'clear' AS c1 WHERE NOT EXISTS (SELECT FROM s WHERE " + warm + ")", clears: 1},
	{name: "stream count = 0", sql: "SELECT 'clear' AS c1 WHERE (SELECT count(*) FROM s WHERE " + warm + ") = 0", clears: 1},

	{name: "buckets", sql: "SELECT dev AS c1, {bucket} AS c2, count(*) AS c3, max(value) AS c4 FROM s GROUP BY 1, 2", byDevice: true, buckets: 2},
	{name: "stream buckets", sql: "SELECT {bucket} AS c1, sum(value) AS c2, avg(value) AS c3 FROM s GROUP BY 1", buckets: 1, matches: true},
	{name: "clear buckets", sql: "SELECT dev AS c1, {bucket} AS c2 FROM s GROUP BY 1, 2 HAVING max(value) <= {x}", byDevice: true, buckets: 2, clears: 2, aboutChannels: true},

	{name: "lag", sql: "SELECT dev AS c1, time AS c2, value - lag(value) OVER (PARTITION BY dev ORDER BY time) AS c3 FROM s", byDevice: true, ordered: true},
	{name: "largest step", byDevice: true, ordered: true,
		sql: "SELECT dev AS c1, max(step) AS c2 FROM (SELECT dev, value - lag(value) OVER (PARTITION BY dev ORDER BY time) AS step FROM s) steps GROUP BY dev"},
	{name: "sum of steps", byDevice: true, ordered: true,
		sql: "SELECT dev AS c1, sum(step) AS c2 FROM (SELECT dev, value - lag(value) OVER (PARTITION BY dev ORDER BY time) AS step FROM s) steps GROUP BY dev"},
	{name: "top n", sql: "SELECT dev AS c1, time AS c2, value AS c3 FROM s", order: "ORDER BY 3 DESC, 1, 2 LIMIT {n}"},
	{name: "top n inside", sql: "SELECT min(value) AS c1, count(*) AS c2 FROM (SELECT value FROM s ORDER BY value DESC LIMIT {n}) top"},
	{name: "newest", sql: "SELECT value AS c1 FROM (SELECT value FROM s WHERE dev = {dev} ORDER BY time DESC LIMIT 1) newest"},
}
