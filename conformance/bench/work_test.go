package bench

import (
	"strconv"
	"strings"
	"time"
)

// work is one question, as each system best asks it.
type work struct {
	name string
	// plain is Lacuna's query, and the peers' unless they have their own. History follows it on Lacuna.
	plain, postgres, duckdb string
	// labelled replaces plain before the history clause, which is window unless set.
	labelled, window string
	// aware is the peers' gap-aware query. It counts readings against a fixed
	// grid, which is the fastest way, and right for this data alone.
	aware string
	// The columns that are compared: of plain results, of Lacuna's labelled ones, and of aware.
	checkPlain, checkLabelled, checkAware string
	// allowed says how each labelled column may differ from aware's, where Lacuna knows less: see allows.
	allowed string
}

const inWindow = "ts >= {from} AND ts < {to}"

// warm is each sensor's or circuit's state in the window: 2 if it passed the limit, 1 if it may have.
func warm(stream, key, cond string) string {
	return "(SELECT " + key + ", CASE WHEN " + cond + " THEN 2 WHEN count(*) < {slots} THEN 1 ELSE 0 END AS state FROM " + stream + " WHERE " + inWindow + " GROUP BY " + key + ")"
}

var works = []work{
	{
		name:       "alarm",
		allowed:    "=<",
		plain:      "SELECT DISTINCT sensor FROM fleet WHERE temp > {limit} AND " + inWindow,
		labelled:   "SELECT DISTINCT sensor FROM fleet WHERE temp > {limit}",
		aware:      "SELECT id AS sensor, state = 2 AS sure FROM sensors LEFT JOIN " + warm("fleet", "sensor", "max(temp) > {limit}") + " w ON id = sensor WHERE coalesce(state, 1) > 0",
		checkPlain: "sensor", checkLabelled: "sensor, (answer_class = 'certain')::int", checkAware: "sensor, coalesce(sure, false)::int",
	},
	{
		name:       "all-clear",
		allowed:    "=<",
		plain:      "SELECT id FROM sensors WHERE NOT EXISTS (SELECT 1 FROM fleet WHERE sensor = id AND temp > {limit} AND " + inWindow + ")",
		postgres:   "WITH hot AS MATERIALIZED (SELECT DISTINCT sensor FROM fleet WHERE temp > {limit} AND " + inWindow + ") SELECT id FROM sensors WHERE id NOT IN (SELECT * FROM hot)",
		labelled:   "SELECT id FROM sensors WHERE NOT EXISTS (SELECT 1 FROM fleet WHERE sensor = id AND temp > {limit})",
		aware:      "SELECT id, state = 0 AS sure FROM sensors LEFT JOIN " + warm("fleet", "sensor", "max(temp) > {limit}") + " w ON id = sensor WHERE coalesce(state, 1) < 2",
		checkPlain: "id", checkLabelled: "id, (answer_class = 'certain')::int", checkAware: "id, coalesce(sure, false)::int",
	},
	{
		name:     "rollup",
		allowed:  "==<>>",
		plain:    "SELECT sensor, date_trunc('hour', ts) AS bucket, avg(temp) AS mean, max(temp) AS top FROM fleet WHERE " + inWindow + " GROUP BY 1, 2",
		labelled: "SELECT sensor, date_trunc('hour', ts) AS bucket, avg(temp) AS mean, max(temp) AS top FROM fleet GROUP BY 1, 2",
		aware: `SELECT sensor, date_trunc('hour', ts) AS bucket, avg(temp) AS mean, max(temp) AS top,
			(sum(temp) - 40 * ({hourly} - count(*))) / {hourly} AS low, (sum(temp) + 85 * ({hourly} - count(*))) / {hourly} AS high,
			CASE WHEN count(*) < {hourly} THEN 85 ELSE max(temp) END AS top_high FROM fleet WHERE ` + inWindow + " GROUP BY 1, 2",
		checkPlain: "sensor, extract(epoch FROM bucket)::int8, mean, top",
		checkLabelled: `sensor, extract(epoch FROM bucket)::int8, coalesce((value_bounds -> 'mean' ->> 0)::float8, mean),
			coalesce((value_bounds -> 'mean' ->> 1)::float8, mean), coalesce((value_bounds -> 'top' ->> 1)::float8, top) FROM ({query}) q WHERE estimate(top) IS NOT NULL`,
		checkAware: "sensor, extract(epoch FROM bucket)::int8, low, high, top_high",
	},
	{
		name:     "panel",
		allowed:  "==",
		plain:    "SELECT ts, temp FROM fleet WHERE sensor = 7 AND ts >= {hour} AND ts < {to}",
		labelled: "SELECT ts, temp FROM fleet WHERE sensor = 7", window: "WITH HISTORY FROM {hour} TO {to}",
		aware: `SELECT slot AS ts, temp FROM generate_series({hour}, {last}, {period}) g (slot) LEFT JOIN
			(SELECT {slot of ts} AS slot, temp FROM fleet WHERE sensor = 7 AND ts >= {hour} AND ts < {to}) r USING (slot)`,
		checkPlain: "floor(extract(epoch FROM ts) / {seconds})::int8, temp", checkLabelled: "floor(extract(epoch FROM ts) / {seconds})::int8, temp",
		checkAware: "floor(extract(epoch FROM ts) / {seconds})::int8, temp",
	},
	{
		name:     "latest",
		allowed:  "==",
		plain:    "SELECT DISTINCT ON (sensor) sensor, ts, temp FROM fleet ORDER BY sensor, ts DESC",
		postgres: "SELECT sensor, ts, temp FROM sensors, LATERAL (SELECT * FROM fleet WHERE sensor = id ORDER BY ts DESC LIMIT 1) r",
		duckdb:   "SELECT sensor, max(ts) AS ts, arg_max(temp, ts) AS temp FROM fleet GROUP BY sensor",
		labelled: "SELECT sensor, ts, temp FROM fleet", window: "WITH LATEST",
		aware:      "SELECT id AS sensor, coalesce(ts, {last}) AS ts, temp FROM sensors LEFT JOIN fleet ON sensor = id AND ts >= {last}",
		checkPlain: "sensor, temp", checkLabelled: "sensor, temp", checkAware: "sensor, temp",
	},
	{
		name:    "join",
		allowed: "=<",
		plain: `SELECT DISTINCT f.sensor FROM fleet f, circuits c, sensors s WHERE f.sensor = s.id AND c.circuit = s.circuit
			AND f.temp > {limit} AND c.amps > {second limit} AND f.ts >= {from} AND f.ts < {to} AND c.ts >= {from} AND c.ts < {to}`,
		postgres: `WITH f AS MATERIALIZED (SELECT DISTINCT sensor FROM fleet WHERE temp > {limit} AND ` + inWindow + `),
			c AS MATERIALIZED (SELECT DISTINCT circuit FROM circuits WHERE amps > {second limit} AND ` + inWindow + `)
			SELECT sensor FROM sensors JOIN f ON id = sensor JOIN c USING (circuit)`,
		labelled: "SELECT DISTINCT f.sensor FROM fleet f, circuits c, sensors s WHERE f.sensor = s.id AND c.circuit = s.circuit AND f.temp > {limit} AND c.amps > {second limit}",
		aware: "SELECT id AS sensor, f.state = 2 AND c.state = 2 AS sure FROM sensors LEFT JOIN " + warm("fleet", "sensor", "max(temp) > {limit}") +
			" f ON id = sensor LEFT JOIN " + warm("circuits", "circuit", "max(amps) > {second limit}") + " c USING (circuit) WHERE coalesce(f.state, 1) > 0 AND coalesce(c.state, 1) > 0",
		checkPlain: "sensor", checkLabelled: "sensor, (answer_class = 'certain')::int", checkAware: "sensor, coalesce(sure, false)::int",
	},
	{
		name:     "scan",
		allowed:  "=<",
		plain:    "SELECT avg(temp * load) AS mean FROM fleet WHERE load % 7 = 3",
		labelled: "SELECT avg(temp * load) AS mean FROM fleet WHERE load % 7 = 3", window: "WITH HISTORY FROM {start} TO {to}",
		aware:      "SELECT avg(temp * load) FILTER (WHERE load % 7 = 3) AS mean, count(*) = {all slots} AS sure FROM fleet",
		checkPlain: "mean", checkLabelled: "mean, (answer_class = 'certain')::int", checkAware: "mean, sure::int",
	},
	overTime("duration_where", "extract(epoch FROM duration_where(temp > 20))", "SELECT sensor, sum(CASE WHEN temp > 20 THEN held ELSE 0 END) AS x FROM "+heldReadings+" GROUP BY sensor"),
	overTime("longest_run", "extract(epoch FROM longest_run(temp > 20))", `SELECT sensor, max(held) AS x FROM (
		SELECT sensor, sum(CASE WHEN temp > 20 THEN held ELSE 0 END) AS held FROM (
			SELECT *, count(CASE WHEN temp <= 20 THEN 1 END) OVER (PARTITION BY sensor ORDER BY ts) AS run FROM `+heldReadings+`
		) numbered GROUP BY sensor, run) runs GROUP BY sensor`),
	overTime("time_avg", "time_avg(temp)", "SELECT sensor, sum(temp * held) / sum(held) AS x FROM "+heldReadings+" GROUP BY sensor"),
	overTime("increase", "increase(load)", `SELECT sensor, coalesce(sum(CASE WHEN next_load < load THEN next_load ELSE next_load - load END * `+heldFor+` / (next_at - taken)), 0) AS x FROM (
		SELECT sensor, taken, load, lead(taken) OVER w AS next_at, lead(load) OVER w AS next_load FROM (
			SELECT sensor, date_part('epoch', ts) AS taken, load, lag(load) OVER w AS earlier, lead(load) OVER w AS later FROM fleet WINDOW w AS (PARTITION BY sensor ORDER BY ts)
		) neighbours WHERE (load < earlier AND later >= earlier) IS NOT TRUE WINDOW w AS (PARTITION BY sensor ORDER BY taken)) steps WHERE `+heldFor+` > 0 GROUP BY sensor`),
}

// heldFor is the seconds of the window between a reading and the next, and heldReadings the readings for which there are any.
const (
	heldFor      = "(least(next_at, date_part('epoch', {to})) - greatest(taken, date_part('epoch', {from})))"
	heldReadings = "(SELECT *, " + heldFor + " AS held FROM (SELECT sensor, ts, temp, date_part('epoch', ts) AS taken, " +
		"lead(date_part('epoch', ts)) OVER (PARTITION BY sensor ORDER BY ts) AS next_at FROM fleet) steps WHERE " + heldFor + " > 0) held"
)

// overTime is an aggregate over time by sensor. The peers have no gap-aware form, so its bounds are only checked to hold their result.
func overTime(name, call, byHand string) work {
	return work{
		name: name, allowed: "=<>", postgres: byHand,
		plain:      "SELECT sensor, " + call + " AS x FROM fleet WHERE " + inWindow + " GROUP BY sensor",
		labelled:   "SELECT sensor, " + call + " AS x FROM fleet GROUP BY sensor",
		checkPlain: "sensor, x::float8", checkAware: "sensor, x::float8, x::float8",
		checkLabelled: `sensor, coalesce((value_bounds -> 'x' ->> 0)::float8, x::float8),
			CASE WHEN value_bounds IS NULL THEN x::float8 ELSE coalesce((value_bounds -> 'x' ->> 1)::float8, 1e300) END`,
	}
}

// terms fills in a query's placeholders. The window is the last 24 hours.
func (s shape) terms() *strings.Replacer {
	at := func(t time.Time) string { return "timestamptz '" + t.Format("2006-01-02 15:04:05") + "+00'" }
	count := func(n time.Duration) string { return strconv.FormatInt(int64(n), 10) }
	window := min(s.length, 24*time.Hour)
	period := "interval '" + count(s.period/time.Second) + " seconds'"
	slot, limit, second := "ts", "27", "25"
	if s.jitter {
		slot = "to_timestamp(floor(extract(epoch FROM ts) / " + count(s.period/time.Second) + ") * " + count(s.period/time.Second) + ")"
	}
	if s.length/s.period < 5000 {
		// A short walk never gets that far.
		limit, second = "20.3", "20.2"
	}
	return strings.NewReplacer(
		"{start}", at(start), "{from}", at(s.end().Add(-window)), "{to}", at(s.end()), "{hour}", at(s.end().Add(-time.Hour)), "{last}", at(s.end().Add(-s.period)),
		"{slots}", count(window/s.period), "{hourly}", count(time.Hour/s.period), "{all slots}", count(s.length/s.period*time.Duration(s.sensors)),
		"{period}", period, "{seconds}", count(s.period/time.Second), "{slot of ts}", slot, "{limit}", limit, "{second limit}", second,
		"{sensors}", strconv.Itoa(s.sensors), "{circuits}", strconv.Itoa(s.circuits().sensors),
	)
}

const (
	fleetColumns   = "(sensor int, ts timestamptz, temp float8 CHECK (temp BETWEEN -40 AND 85), load int"
	circuitColumns = "(circuit int, ts timestamptz, amps float8 CHECK (amps BETWEEN -40 AND 85), load int"
	createSensors  = `CREATE TABLE sensors (id int PRIMARY KEY, circuit int);
		INSERT INTO sensors SELECT n, n % {circuits} FROM generate_series(0, {sensors} - 1) g (n)`
)
