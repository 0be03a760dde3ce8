package devices

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lacuna/conformance/internal/dice"
)

var (
	alertWorlds   = flag.Int("alert-worlds", 2, "how many worlds to play under alerts")
	mostSlots     = flag.Int("most-slots", 40, "how many periods a world may last that is played under alerts")
	longestPeriod = flag.Duration("longest-period", 15*time.Second, "the longest period of a world that is played under alerts")
)

// alarm is an alert's query, given a threshold and a window. Its first column is dev.
type alarm struct {
	name, query string
	// catches is whether any value above the threshold gives a row.
	catches bool
	// whole is whether it does not keep channels apart.
	whole bool
	// drifts is whether it moves with the clock, and so is run each second.
	drifts bool
}

var alarms = []alarm{
	{name: "peak", catches: true, query: "SELECT dev, max(value) FROM s GROUP BY dev HAVING max(value) > %v WITH HISTORY %s"},
	{name: "readings", catches: true, query: "SELECT dev, time, value FROM s WHERE value > %v WITH HISTORY %s"},
	{name: "listed", catches: true, query: "SELECT DISTINCT d.dev FROM d JOIN s ON s.dev = d.dev WHERE value > %v WITH HISTORY %s"},
	{name: "exists", catches: true, whole: true, query: "SELECT dev FROM d WHERE EXISTS (SELECT FROM s WHERE s.dev = d.dev AND value > %v) WITH HISTORY %s"},
	{name: "latest", query: "SELECT dev, value FROM s WHERE value > %[1]v WITH LATEST"},
	{name: "last_three", query: "SELECT dev FROM s GROUP BY dev HAVING min(value) > %[1]v WITH HISTORY 3 ROWS"},
	{name: "overdue", query: "SELECT dev FROM s WHERE is_missing(value) AND %[1]v < 100 WITH LATEST"},
	{name: "mean", query: "SELECT dev, avg(value) FROM s GROUP BY dev HAVING avg(value) > %v WITH HISTORY %s"},
	{name: "twice", query: "SELECT dev FROM s GROUP BY dev HAVING count(*) FILTER (WHERE value > %v) >= 2 WITH HISTORY %s"},
	{name: "long", drifts: true, query: "SELECT dev FROM s GROUP BY dev HAVING longest_run(value > %v) > '12s' WITH HISTORY %s"},
	{name: "cold", query: "SELECT dev FROM s GROUP BY dev HAVING max(value) < %v WITH HISTORY %s"},
	{name: "few", query: "SELECT dev FROM s GROUP BY dev HAVING count(*) < 3 AND %v < 100 WITH HISTORY %s"},
	{name: "swing", query: "SELECT dev FROM s GROUP BY dev HAVING max(value) - min(value) > 30 + %v WITH HISTORY %s"},
}

// settling is enough simulated time for a query that runs whole to have run.
const settling = 300 * time.Millisecond

// TestAlerts plays worlds in simulated time, and holds the alerts' states to the direct query and to the truth.
func TestAlerts(t *testing.T) {
	total := map[string]int{}
	var mu sync.Mutex
	t.Cleanup(func() {
		t.Log(total)
		for _, outcome := range []string{"firing", "possible", "kept firing", "resolved", "excursions", "healthy", "newest is hot", "subscribed rows"} {
			if total[outcome] == 0 {
				t.Errorf("no step had %q", outcome)
			}
		}
	})
	for number := range uint64(*alertWorlds) {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Parallel()
			roll := dice.Rolling(*seed+1, number)
			w := newWorld(roll.Part(), time.Time{})
			for w.live || w.period > *longestPeriod || w.slots > *mostSlots || w.is("corrected clock") {
				w = newWorld(roll.Part(), time.Time{})
			}
			dir, own := t.TempDir(), map[string]int{}
			synctest.Test(t, func(t *testing.T) {
				p := &play{embedded: embedded{t: t, dir: dir}, world: w, tally: own}
				p.run(roll.Part())
			})
			mu.Lock()
			defer mu.Unlock()
			for outcome, count := range own {
				total[outcome] += count
			}
		})
	}
}

// happening is something that is done at a moment: a batch of readings, a statement, a restart, or only a look.
type happening struct {
	at      time.Time
	batch   []sent
	newest  map[string]reading
	sql     string
	restart bool
}

// followed is what is known of one instance.
type followed struct {
	state string
	// mark is its device's newest reading when the direct query last gave its row. One that was ahead of
	// the clock may have entered the window before the row left, and ahead counts that too.
	mark, ahead string
	// behind is since when its state has lagged, or zero.
	behind time.Time
}

type play struct {
	embedded
	*world
	tally     map[string]int
	threshold float64
	window    time.Duration
	// A reading is sent so long after it is taken, or if there is a gateway, with the next of its batches.
	delay, batches time.Duration
	// newestSent has each device's newest reading that has been sent.
	newestSent map[string]reading
	alarms     []alarm
	followed   map[[2]string]*followed
	// subscribed has the sum of each alarm's subscription, and since when that has lagged.
	subscribed map[string]func() map[string]int
	lagging    map[string]time.Time
	script     []string
}

func (p *play) fatalf(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf("at %s: %s\n%v, sent %v late or every %v\n%s\nhistory: %v", p.stamp(time.Now()), fmt.Sprintf(format, args...), p.traits, p.delay, p.batches, strings.Join(p.script, ";\n"),
		p.query("SELECT alert, labels ->> 'dev', state, reason, at FROM lacuna.alert_history ORDER BY id DESC LIMIT 12"))
}

func (p *play) do(sql string) {
	p.t.Helper()
	p.script = append(p.script, sql)
	p.query(sql)
}

func (p *play) windowOf(a alarm) time.Duration {
	if a.name == "few" {
		return 3 * p.period
	}
	return p.window
}

func (p *play) sql(a alarm) string { return fmt.Sprintf(a.query, p.threshold, interval(p.windowOf(a))) }

// asOf returns the state that an alarm's query gives a device if its window is longer by so much, and ends at a time.
func (p *play) asOf(a alarm, dev string, longer time.Duration, end string) string {
	if strings.HasSuffix(a.query, "LATEST") || strings.HasSuffix(a.query, "ROWS") {
		return ""
	}
	if p.localColumn && !strings.ContainsAny(end[len("2024-01-01"):], "+-") {
		end += " " + p.zone.String()
	}
	return p.direct(fmt.Sprintf(a.query, p.threshold, interval(p.windowOf(a)+longer)) + " ENDING '" + end + "'")[dev]
}

func (p *play) run(d *dice.Dice) {
	p.way, p.followed, p.newestSent = byInsert, map[[2]string]*followed{}, map[string]reading{}
	if p.delay = dice.Pick[time.Duration](d, 0, 40, -700, 2000, 17_300, 26_000, 47_000) * time.Millisecond; d.Chance(20) {
		p.delay, p.batches = 0, 24*time.Second
	}
	p.threshold, p.window = float64(d.Below(16)-26), p.period*time.Duration(dice.Pick(d, 55, 13, 120, 37, 3, 22))/10+17*time.Millisecond
	for _, a := range alarms {
		if a.name == "peak" || d.Chance(50) && (!a.whole || p.period <= 10*time.Second) {
			p.alarms = append(p.alarms, a)
		}
	}
	time.Sleep(time.Until(p.world.start.Add(-p.period)))
	p.embedded.start()
	defer func() { p.close() }()
	for _, s := range p.steps("")[:3] {
		p.do(s.sql)
	}
	for _, sql := range p.declarations("") {
		p.do(sql)
	}
	for _, a := range p.alarms {
		p.do("CREATE ALERT alert_" + a.name + " AS " + p.sql(a))
	}
	p.subscribeAll()
	for _, h := range p.happenings(d) {
		time.Sleep(time.Until(h.at))
		p.look(false)
		switch {
		case h.restart:
			p.script = append(p.script, "-- restart at "+p.stamp(time.Now()))
			p.close()
			p.embedded.start()
			p.subscribeAll()
		case h.batch != nil:
			p.script = append(p.script, strings.ReplaceAll(p.insert(h.batch), "\n", "")+" -- at "+p.stamp(time.Now()))
			p.load(p.world, h.batch)
			for dev, r := range h.newest {
				if r.at.After(p.newestSent[dev].at) {
					p.newestSent[dev] = r
				}
			}
		case h.sql != "":
			p.do(h.sql)
		}
		p.look(false)
		time.Sleep(settling)
		synctest.Wait()
		if p.look(true); h.restart {
			for key, f := range p.followed {
				f.ahead = p.newest()[key[1]].ahead
			}
		}
	}
	p.checkExcursions()
}

// subscription leaves out the statistics, which move with the clock.
func (p *play) subscription(a alarm) string {
	columns := map[string]string{"peak": "dev, max, answer_class", "mean": "dev, avg, answer_class", "latest": "dev, value, answer_class"}[a.name]
	return "SELECT " + cmp.Or(columns, "DISTINCT dev, answer_class") + " FROM (" + p.sql(a) + ") h"
}

func (p *play) subscribeAll() {
	p.subscribed, p.lagging = map[string]func() map[string]int{}, map[string]time.Time{}
	for _, a := range p.alarms {
		if !a.whole && !a.drifts {
			p.subscribed[a.name] = p.subscribe(p.subscription(a))
		}
	}
}

// happenings are in order.
func (p *play) happenings(d *dice.Dice) (all []happening) {
	for _, v := range p.devices {
		for _, r := range v.readings {
			at, where := r.at.Add(p.delay), "WHERE dev = '"+v.name+"' AND time = "
			if p.batches > 0 {
				at = at.Truncate(p.batches).Add(p.batches)
			}
			afterwards := at.Add(p.period * time.Duration(5+v.random.IntN(80)) / 10)
			switch r.fate {
			case lost:
				continue
			case late:
				at = afterwards.Add(p.graceOf(p.period))
			case wrongValue:
				all = append(all, happening{at: afterwards, sql: fmt.Sprintf("UPDATE s SET value = %v %s%s", r.value, where, p.columnTime(r.at))})
			case wrongTime:
				all = append(all, happening{at: afterwards, sql: "UPDATE s SET time = " + p.columnTime(r.at) + " " + where + p.columnTime(r.at.Add(-timeError))})
			case deleted, deletedSpike:
				all = append(all, happening{at: afterwards, sql: "DELETE FROM s " + where + p.columnTime(r.at)})
			}
			if all = append(all, happening{at: at, batch: []sent{v.send(r)}, newest: map[string]reading{v.name: r}}); at.Before(r.at) {
				all = append(all, happening{at: r.at})
			}
		}
	}
	moment := func() time.Time {
		return p.world.start.Add(time.Duration(d.Below(int(p.horizon.Sub(p.world.start).Milliseconds()))) * time.Millisecond)
	}
	for range 2 * p.slots {
		all = append(all, happening{at: moment()})
	}
	all = append(all, happening{at: moment(), restart: true}, happening{at: moment(), sql: "CHECKPOINT"}, happening{at: p.horizon})
	slices.SortStableFunc(all, func(a, b happening) int { return a.at.Compare(b.at) })
	// Readings that come at one moment are one commit.
	merged := all[:1]
	for _, h := range all[1:] {
		if last := &merged[len(merged)-1]; h.batch != nil && last.batch != nil && h.at.Sub(last.at) < settling {
			last.batch, last.at = append(last.batch, h.batch...), h.at
			for dev, r := range h.newest {
				if r.at.After(last.newest[dev].at) {
					last.newest[dev] = r
				}
			}
		} else if !h.at.After(p.horizon) {
			merged = append(merged, h)
		}
	}
	return merged
}

func (p *play) column(sql string, key, value int) map[string]string {
	values := map[string]string{}
	for _, row := range p.query(sql) {
		values[row[key]] = row[value]
	}
	return values
}

// newest returns the times of each device's newest readings.
func (p *play) newest() map[string]followed {
	devices := map[string]followed{}
	for _, row := range p.query("SELECT dev, max(time) FILTER (WHERE time <= " + p.columnTime(time.Now()) + "), max(time) FROM s GROUP BY dev") {
		devices[row[0]] = followed{mark: row[1], ahead: row[2]}
	}
	return devices
}

// direct returns the state that the query itself gives each device.
func (p *play) direct(sql string) map[string]string {
	states := map[string]string{}
	for _, row := range p.query(sql) {
		states[row[0]] = "possible"
	}
	if len(states) > 0 {
		for _, row := range p.query(sql + " ANSWERS CERTAIN") {
			states[row[0]] = "firing"
		}
	}
	return states
}

// look notes the newest reading of each device that fires and has a row, and if it judges, compares the states.
func (p *play) look(judges bool) {
	newest, states := map[string]followed(nil), map[string]map[string]string{}
	if judges {
		for _, row := range p.query("SELECT alert, labels ->> 'dev', state FROM lacuna.alerts") {
			name := strings.TrimPrefix(row[0], "alert_")
			if states[name] == nil {
				states[name] = map[string]string{}
			}
			states[name][row[1]] = row[2]
		}
	}
	for _, a := range p.alarms {
		if !judges && !slices.ContainsFunc(p.devices, func(v *device) bool { return p.of(a, v.name).state == "firing" }) {
			continue
		}
		if newest == nil {
			newest = p.newest()
		}
		direct := p.direct(p.sql(a))
		// The instance with no name stands for a stream with no channel.
		for _, dev := range append([]string{""}, deviceNames...) {
			f := p.of(a, dev)
			if judges {
				p.judge(a, dev, f, direct[dev], states[a.name][dev], newest[dev].mark)
			}
			if direct[dev] != "" {
				f.mark, f.ahead = newest[dev].mark, newest[dev].ahead
			}
		}
		if judges && p.subscribed[a.name] != nil {
			p.judgeSubscription(a)
		}
	}
}

func (p *play) of(a alarm, dev string) *followed {
	key := [2]string{a.name, dev}
	if p.followed[key] == nil {
		p.followed[key] = &followed{}
	}
	return p.followed[key]
}

// mayLag reports whether a difference is within the stated time. Where a gap's times are not exact, it grows or
// shrinks at every instant, and a state follows that within a period. Nothing else may lag but a query that drifts or runs whole.
func (p *play) mayLag(a alarm, since *time.Time) bool {
	if since.IsZero() {
		*since = time.Now()
	}
	inexact := p.family != periodic || p.counted || p.is("jitter", "rare jitter", "drift", "sleeps", "burst", "corrected time", "faster", "slower")
	longest := p.period
	for _, v := range p.devices {
		longest = max(longest, v.period, v.newPeriod)
	}
	// The count of such a gap's slots is sure and unsure by turns in each period, so two looks may well find it lagging.
	return inexact && (time.Since(*since) <= longest || a.name == "few") || a.drifts && time.Since(*since) <= time.Second ||
		(a.whole || p.localColumn) && time.Since(*since) < settling
}

func (p *play) judge(a alarm, dev string, f *followed, direct, state, newest string) {
	p.tally["states"]++
	outcome, was := cmp.Or(state, "none"), f.state
	if f.state = state; state != was {
		f.behind = time.Time{}
	}
	if r := p.newestSent[dev]; a.catches && r.fate <= late && r.value > p.threshold && !r.at.IsZero() && !r.at.After(time.Now().Add(-settling)) && !p.retires(dev) {
		if p.tally["newest is hot"]++; state != "firing" {
			p.fatalf("%s is %q for %q, whose newest reading is %v", a.name, state, dev, r.value)
		}
	}
	switch {
	case state == "firing" && direct != "firing" && was != "firing":
		// It fired between two looks, or by a reading that was never the latest, or came too late for the window.
		outcome = "fired between looks"
		since := p.column("SELECT labels ->> 'dev', since FROM lacuna.alerts WHERE alert = 'alert_"+a.name+"'", 0, 1)[dev]
		if f.ahead = p.newest()[dev].ahead; a.catches && p.asOf(a, dev, 2*p.graceOf(p.period), since) == "" {
			p.fatalf("%s fires for %q, which has no row", a.name, dev)
		}
	case state == "firing" && direct == "" && newest > f.ahead && p.asOf(a, dev, 0, newest) != "":
		outcome, f.mark, f.ahead = "kept by a late reading", newest, newest
	case state == "firing" && direct == "" && newest > f.ahead && p.mayLag(a, &f.behind):
		p.tally["lagging"]++
		return
	case state == "firing" && direct == "" && newest > f.ahead:
		p.fatalf("%s still fires for %q, which has reported since %s", a.name, dev, f.ahead)
	case state == "firing" && direct != "firing":
		outcome = "kept firing"
	case state != "firing" && p.retires(dev) && (was == "firing" || state != direct):
		outcome = "retired"
	case was == "firing" && state != "firing" && newest <= f.mark:
		p.fatalf("%s is resolved for %q, which has not reported since %s", a.name, dev, f.mark)
	case state == direct && was == "firing" && state == "":
		outcome = "resolved"
	case state != direct && p.mayLag(a, &f.behind):
		p.tally["lagging"]++
		return
	case state != direct:
		p.fatalf("%s is %q for %q, and the query says %q", a.name, state, dev, direct)
	}
	f.behind = time.Time{}
	if p.tally[outcome]++; p.isHealthy(dev) && a.name != "cold" {
		if p.tally["healthy"]++; state == "possible" || (a.name == "overdue" || a.name == "few" && p.device(dev).period == p.period) && state != "" {
			p.fatalf("%s is %s for %q, which is healthy", a.name, state, dev)
		}
	}
}

func (p *play) device(name string) *device {
	if i := slices.IndexFunc(p.devices, func(v *device) bool { return v.name == name }); i >= 0 {
		return p.devices[i]
	}
	return nil
}

// retires reports whether a device may be retired by now.
func (p *play) retires(dev string) bool {
	v := p.device(dev)
	return v != nil && (p.retireAfter != 0 && len(p.query("SELECT FROM lacuna.channels WHERE live AND channel ->> 'dev' = '"+dev+"'")) == 0 ||
		!v.retired.from.IsZero() && !time.Now().Before(v.retired.from))
}

// isHealthy reports whether a device keeps one rate and has lost nothing lately, and has done so for long enough to show it.
func (p *play) isHealthy(dev string) bool {
	v, lately := p.device(dev), span{time.Now().Add(-p.window - showing*p.period), time.Now().Add(p.period)}
	return v != nil && p.family == periodic && p.delay < p.graceOf(v.period) && v.change == 0 && v.retired.from.IsZero() && v.maintenance.from.IsZero() && len(v.readings) > 0 &&
		time.Since(v.readings[0].at) > p.window+showing*v.period &&
		!slices.ContainsFunc(v.readings, func(r reading) bool {
			return r.fate != arrives && lately.holds(r.at) || r.extra || r.restarts
		})
}

func (p *play) judgeSubscription(a alarm) {
	want := map[string]int{}
	for _, row := range p.query(p.subscription(a)) {
		want[strings.Join(row, "|")]++
	}
	got, since := p.subscribed[a.name](), p.lagging[a.name]
	switch {
	case maps.Equal(got, want):
		p.tally["subscribed rows"], since = p.tally["subscribed rows"]+len(got), time.Time{}
	case p.mayLag(a, &since):
		p.tally["lagging subscriptions"]++
	default:
		p.fatalf("the subscription to %s has %v, and the query gives %v", a.name, got, want)
	}
	p.lagging[a.name] = since
}

// checkExcursions wants each true value above the threshold, lost or not, to have had an open instance while it was in the window or its grace.
func (p *play) checkExcursions() {
	for _, a := range p.alarms {
		for _, v := range p.devices {
			for _, r := range v.readings {
				until := r.at.Add(p.window + p.graceOf(r.period) + 2*r.period)
				watched := !v.watchedFrom().IsZero() && !r.at.Before(v.watchedFrom()) && (v.expected(r.at) || r.fate == arrives)
				second := a.name == "twice" && r.fate == arrives && slices.ContainsFunc(v.readings, func(first reading) bool {
					return first.fate == arrives && first.value > p.threshold && span{r.at.Add(-p.window + p.window/32), r.at}.holds(first.at)
				})
				if !a.catches && !second || r.value <= p.threshold || !watched || until.After(p.horizon) || r.fate != arrives && !p.isDoubtedInTime(v, r) {
					continue
				}
				wanted := "state <> 'resolved'"
				if r.fate == arrives {
					wanted = "state = 'firing'"
				}
				p.tally["excursions"]++
				if len(p.query(fmt.Sprintf(`SELECT FROM (SELECT state, at, lead(at) OVER (ORDER BY id) AS next FROM lacuna.alert_history WHERE alert = 'alert_%s' AND labels ->> 'dev' = '%s') h
					WHERE %s AND at <= %s AND (next IS NULL OR next >= %s)`, a.name, v.name, wanted, p.instant(until), p.instant(r.at.Add(-r.period))))) == 0 {
					p.fatalf("%s never reported that %q was %v at %s", a.name, v.name, r.value, p.stamp(r.at))
				}
			}
		}
	}
}

// isDoubtedInTime reports whether a lost reading's slot is in the window for a moment at which it is overdue. No query can see any other.
func (p *play) isDoubtedInTime(v *device, r reading) bool {
	return p.window > p.graceOf(r.period)+r.period && (p.family == periodic || p.scheduled)
}
