package alert

import (
	"maps"
	"slices"
	"time"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/kmon/internal/watch"
)

const (
	// maxInstances bounds those of one alert. Half of the room is kept for those that fire.
	maxInstances = 500_000
	// takeover is how long a cluster may take to serve a partition again, before that is news.
	takeover = 30 * time.Second
)

// observation is the best row that an update has for an instance.
type observation struct {
	*instance
	row     int
	certain bool
}

// apply moves the instances by an update.
func (r *rule) apply(u *watch.Update) error {
	if u.Err != nil {
		return u.Err
	}
	c := &census{Update: u, query: r.query, style: r.style, indexes: map[indexKey]map[string][]archive.Channel{}, keys: map[*watch.Update]map[string]bool{}}
	whole := u.Only == nil && !u.Past
	if whole {
		r.crowded, r.ranWhole = false, u.At
		r.forgetChannels()
	}
	observed := r.observations(u)
	var vague []*instance
	for _, o := range slices.SortedFunc(maps.Values(observed), func(a, b observation) int { return a.row - b.row }) {
		if u.Past && !o.certain {
			continue
		}
		if err := r.observe(c, o); err != nil {
			return err
		}
		if o.Vague {
			vague = append(vague, o.instance)
		}
	}
	if u.Past {
		return nil
	}
	for _, in := range r.concerned(u) {
		if _, seen := observed[in.key]; seen {
			continue
		}
		if err := r.miss(c, in, slices.ContainsFunc(vague, func(other *instance) bool { return other.standsFor(in) })); err != nil {
			return err
		}
	}
	if r.crowded {
		return sqlerr.New(sqlerr.ConfigurationLimitExceeded, "the alert has more than %d instances, so some are not reported", maxInstances/2)
	}
	if in := r.instances[failureKey]; whole && in != nil && in.isOpen() {
		r.resolve(in, cleared, u.At)
	}
	r.current, r.troubled = true, time.Time{}
	return nil
}

// concerned returns the instances whose rows an update would have.
func (r *rule) concerned(u *watch.Update) (instances []*instance) {
	for _, channel := range u.Only {
		instances = append(instances, r.owned[channel.ID]...)
	}
	if u.Only != nil {
		return instances
	}
	for _, in := range r.instances {
		if in.key != failureKey {
			instances = append(instances, in)
		}
	}
	return instances
}

// observations takes, of an instance's rows, the last that is certain, or else the first.
func (r *rule) observations(u *watch.Update) map[string]observation {
	observed := map[string]observation{}
	class := u.Rows.Cols[len(u.Rows.Cols)-3]
	for i := range u.Rows.Len {
		identity, vague := r.identityOf(u.Rows, i)
		key, certain := keyOf(identity), class.Strings[i] == "certain"
		o, seen := observed[key]
		if seen && !certain {
			continue
		}
		if o.instance == nil {
			o.instance = r.instances[key]
		}
		if o.instance == nil {
			o.instance = &instance{Alert: r.id, Identity: identity, Vague: vague, key: key, owner: archive.NoChannel}
		}
		if o.State == "" {
			o.owner = u.Owners[i]
		} else {
			r.own(o.instance, u.Owners[i])
		}
		observed[key] = observation{o.instance, i, certain}
	}
	return observed
}

// identityOf leaves out a column that is NULL, or whose value is not exact, which makes the row vague.
func (r *rule) identityOf(rows *vector.Batch, i int) (identity map[string]string, vague bool) {
	identity = make(map[string]string, len(r.query.Identity))
	bounds := rows.Cols[len(rows.Cols)-2].Value(i)
	for _, at := range r.query.Identity {
		column, value := r.query.Columns[at], rows.Cols[at].Value(i)
		// A key is exact unless it is NULL, and so the bounds need not be parsed.
		if mayVary := value.IsNull() || !r.isKey[at]; mayVary && !bounds.IsNull() && bounds.JSON().Member(column.Name) != nil {
			vague = true
		} else if !value.IsNull() {
			identity[column.Name] = types.Format(column.Type, value, r.style)
		}
	}
	return identity, vague
}

// observe takes an instance's row.
func (r *rule) observe(c *census, o observation) error {
	in, at := o.instance, c.At.UnixMicro()
	gone, err := c.allRetired(in)
	if err != nil {
		return err
	}
	if in.awaited != 0 && at > in.awaited {
		// Its row may have been away meanwhile, so the wait begins again.
		in.Began, in.Certain = at, 0
	}
	if in.awaited, in.present = 0, in.present || !c.Past; in.isOpen() && gone && !in.Belated {
		return r.close(c, in, retired)
	}
	if !in.isOpen() {
		if opens, err := r.mayOpen(c, o, gone); !opens {
			return err
		}
		r.open(in, at, gone)
	} else if c.Past && in.State == firing {
		return nil
	}
	changed := o.certain != (in.Certain != 0)
	if changed {
		if in.Certain = 0; o.certain {
			in.Certain = at
		}
	}
	if changed || in.State == pending || at-in.AsOf >= r.refreshInterval().Microseconds() {
		r.describe(c, in, o.row)
		r.touch(in, changed)
	}
	if r.promote(in, c.At); in.State == firing || in.Certain != 0 {
		_, err = c.mark(in)
	}
	return err
}

// mayOpen keeps the same readings from raising an instance twice, by a replay or after its channels were retired.
func (r *rule) mayOpen(c *census, o observation, gone bool) (bool, error) {
	if gone && !o.certain {
		return false, nil
	}
	if (gone || c.Past) && o.Newest != nil {
		if newest, err := c.mark(o.instance); newest <= *o.Newest || err != nil {
			return false, err
		}
	}
	if full := len(r.instances) >= maxInstances || len(r.instances) >= maxInstances/2 && !o.certain; full && o.State == "" {
		r.crowded = true
		return false, nil
	}
	return true, nil
}

func (r *rule) open(in *instance, at int64, belated bool) {
	if in.State == "" {
		in.ID, r.instances[in.key] = r.term.ledger.newID(), in
		owner := in.owner
		in.owner = archive.NoChannel
		r.own(in, owner)
	}
	in.Name, in.Labels = r.name, labelsOf(r.name, r.declared.Labels, in.Identity)
	in.State, in.Reason, in.Since, in.Began, in.Certain, in.Belated, in.Sent, in.marks = pending, "", at, at, 0, belated, nil, nil
	r.opened = append(r.opened, in)
	r.touch(in, true)
}

// refreshInterval is how stale an instance's row may be. It keeps the rows that are stored to about 100 a second.
func (r *rule) refreshInterval() time.Duration {
	return max(10*time.Second, time.Duration(len(r.instances))*10*time.Millisecond)
}

func (r *rule) describe(c *census, in *instance, i int) {
	text, rows := []byte{'{'}, c.Rows
	for at, column := range r.query.Columns {
		// The class is in the state.
		if at == len(rows.Cols)-3 {
			continue
		}
		if len(text) > 1 {
			text = append(text, ", "...)
		}
		text = builtin.AppendJSON(append(types.AppendJSONString(text, column.Name), ": "...), column.Type, rows.Cols[at].Value(i), r.style)
	}
	in.Row, in.AsOf = string(append(text, '}')), c.At.UnixMicro()
	in.Message, in.Unserved = explain(rows.Cols[len(rows.Cols)-1].Value(i), func() string { return c.lastGap(in) })
}

// promote moves an instance on, if its row has lasted long enough.
func (r *rule) promote(in *instance, at time.Time) {
	lasted := func(since int64, wait time.Duration) bool { return at.UnixMicro()-since >= wait.Microseconds() }
	switch wait := r.declared.For; {
	case in.State != pending && in.State != possible:
	case in.Certain != 0 && lasted(in.Certain, wait):
		r.enter(in, firing, at)
	case in.Certain == 0 && in.State == pending && lasted(in.Began, wait) && (!in.Unserved || lasted(in.Began, takeover)):
		r.enter(in, possible, at)
	}
}

// miss takes an update that has no row for an instance. Covered is whether a vague row may be its own.
func (r *rule) miss(c *census, in *instance, covered bool) error {
	if in.present = false; in.owner == archive.NoChannel && c.query.Stream != nil {
		members, err := c.membersOf(in)
		if err != nil {
			return err
		} else if len(members) == 1 {
			r.own(in, members[0].channel)
		}
	}
	if !in.isOpen() {
		return nil
	}
	gone, err := c.allRetired(in)
	switch {
	case err != nil:
		return err
	case gone:
		return r.close(c, in, retired)
	case in.State != firing && !covered:
		// A window that is shorter than a period runs empty between readings, which shows no recovery.
		if in.awaited, err = c.nextReadingBy(in); in.awaited != 0 || err != nil {
			return err
		}
		return r.close(c, in, cleared)
	case in.Certain != 0:
		in.Certain = 0
		r.touch(in, true)
	}
	// After a restart nobody knows when the row left, so it is taken to have just now.
	if covered || in.marks == nil {
		if _, err := c.mark(in); err != nil || covered {
			return err
		}
	}
	reported, err := c.allReported(in)
	if reported {
		reported, err = r.staysAway(c, in)
	}
	if !reported {
		if in.Message != awaiting && err == nil {
			in.Message = awaiting
			r.touch(in, true)
		}
		return err
	}
	if len(in.members) == 0 {
		return r.close(c, in, retired)
	}
	return r.close(c, in, cleared)
}

// staysAway reports whether an instance has no row either in the windows of its channels' newest readings.
// One that had left the window when it came says nothing of a recovery until it has been judged.
func (r *rule) staysAway(c *census, in *instance) (bool, error) {
	for _, m := range in.members {
		at, _, err := c.newest(m)
		var past *watch.Update
		if err == nil && at != catalog.Always {
			past, err = c.Holding(m.channel, m.stream.FromStored(at))
		}
		if err != nil {
			return false, err
		} else if past == nil {
			continue
		}
		if c.keys[past] == nil {
			c.keys[past] = map[string]bool{}
			for i := range past.Rows.Len {
				identity, _ := r.identityOf(past.Rows, i)
				c.keys[past][keyOf(identity)] = true
			}
		}
		if c.keys[past][in.key] && at > in.marks[m.id()] {
			in.marks[m.id()] = at
			return false, nil
		}
	}
	return true, nil
}

// awaiting is the message of an instance that only the rule keeps firing.
const awaiting = "Its row has left the answer, but not every channel has reported since."

func (r *rule) close(c *census, in *instance, reason string) error {
	if in.State == firing {
		newest, err := c.mark(in)
		if in.Newest = &newest; err != nil {
			return err
		}
	}
	r.resolve(in, reason, c.At)
	return nil
}

func (r *rule) resolve(in *instance, reason string, at time.Time) {
	in.Reason, in.Message, in.Certain, in.marks, in.awaited = reason, "", 0, nil, 0
	r.enter(in, resolved, at)
}

// fail raises the instance that stands for an error, and leaves the others as they are.
func (r *rule) fail(cause error, transient bool, at time.Time) {
	if r.current = false; r.troubled.IsZero() {
		r.troubled = at
	}
	in := r.instances[failureKey]
	if transient && at.Sub(r.troubled) < takeover || in != nil && in.isOpen() {
		return
	}
	if in == nil {
		in = &instance{ID: r.term.ledger.newID(), Alert: r.id, key: failureKey, owner: archive.NoChannel}
		r.instances[failureKey] = in
	}
	in.Name, in.Labels = r.name, labelsOf(failureName, r.declared.Labels, map[string]string{"alert": r.name})
	in.State, in.Reason, in.Sent, in.Message, in.AsOf = "", "", nil, sqlerr.From(cause).Message, at.UnixMicro()
	r.term.log.Warn().Str("alert", r.name).Err(cause).Msg("an alert's query fails")
	r.enter(in, failed, at)
}

// failureName is the alertname of a query that fails.
const failureName = "alert_failed"

// enter records a change of state, and what receivers must be told of it.
func (r *rule) enter(in *instance, next state, at time.Time) {
	previous := in.State
	if i := len(r.opened) - 1; i >= 0 && r.opened[i] == in {
		// It was pending for no time.
		previous, r.opened = "", r.opened[:i]
	}
	in.State, in.Since = next, at.UnixMicro()
	r.record(in, previous)
	if next != resolved {
		r.announce(in, at)
		return
	}
	for _, to := range in.Sent {
		r.send(in, to)
	}
}

func (r *rule) record(in *instance, previous state) {
	r.touch(in, true)
	r.unsaved.history = append(r.unsaved.history, []types.Value{
		types.NewInt(in.Since), types.NewString(r.name), jsonOfLabels(in.Identity), types.NewString(string(in.State)),
		textOrNull(string(previous)), textOrNull(in.Reason), jsonOrNull(in.Row), textOrNull(in.Message),
	})
}

// announce tells an open instance's state to those of the alert's receivers that have not heard it.
func (r *rule) announce(in *instance, at time.Time) {
	if in.State != firing && in.State != failed && (in.State != possible || !r.declared.Possible) {
		return
	}
	for _, receiver := range r.declared.Notify {
		to := sent{Receiver: receiver, Certain: in.State != possible, At: min(in.Since, at.UnixMicro())}
		if !slices.ContainsFunc(in.Sent, func(s sent) bool { return s.Receiver == receiver && s.Certain == to.Certain }) {
			in.Sent = append(in.Sent, to)
			r.send(in, to)
		}
	}
}

func (r *rule) send(in *instance, to sent) {
	m := in.message(to)
	m.ID = r.term.ledger.newID()
	r.unsaved.queued = append(r.unsaved.queued, m)
	r.touch(in, true)
}

// DisplayName leaves out the usual schema, as the views of the schema lacuna do.
func DisplayName(relation *catalog.Relation) string {
	if relation.Schema == "public" {
		return relation.Name
	}
	return relation.Schema + "." + relation.Name
}
