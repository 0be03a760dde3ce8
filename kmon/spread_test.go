package kmon

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive/archivetest"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

var errAnswered = errors.New("the subscription has answered")

// firstRows is a subscriber that stops at its first rows.
type firstRows struct {
	totals
	began func()
}

func (f *firstRows) Columns([]sqlplan.Column) error {
	f.began()
	return nil
}

func (f *firstRows) Rows(batch *vector.Batch) error {
	return errors.Join(f.totals.Rows(batch), errAnswered)
}

// The silence is over before the subscription next looks for commits, so only trying again can end its wait.
func TestSubscriptionOutlastsABriefSilence(t *testing.T) {
	var network archivetest.Network
	open := func(name string) (*sqlplan.Engine, string) {
		membership := network.Membership(name, 1)
		engine, err := sqlplan.Open(t.TempDir(), sqlplan.Options{Membership: membership})
		must(t, err)
		t.Cleanup(func() { must(t, engine.Close()) })
		t.Cleanup(Start(engine, zerolog.Nop()).Close)
		network.Serve(membership.Instance, engine.Archive().Serve)
		return engine, membership.Instance
	}
	owner, instance := open("owner")
	must(t, archivetest.Assign(t.Context(), owner.Archive(), "owner", 0))
	asker, _ := open("asker")
	session, err := asker.NewSession(sqlplan.SessionOptions{})
	must(t, err)
	defer session.Close()
	for _, sql := range []string{"CREATE STREAM s (ts timestamptz, v int)", "INSERT INTO s VALUES ('2020-01-01', 7)"} {
		must(t, session.Query(t.Context(), sql, &totals{}))
	}
	// The first is kept up to date, and the second is run again and again.
	for _, query := range []string{"SELECT v FROM s", "SELECT v FROM s ORDER BY v LIMIT 1"} {
		client := &firstRows{began: func() {
			network.Serve(instance, func(ctx context.Context, request []byte, reply func([]byte) error) error {
				network.Serve(instance, nil)
				defer network.Serve(instance, owner.Archive().Serve)
				return owner.Archive().Serve(ctx, request, reply)
			})
		}}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		err := session.Query(ctx, "SUBSCRIBE "+query, client)
		if cancel(); client.sums != [2]int64{1, 7} {
			t.Errorf("%s: got changes that add up to %v, and %v", query, client.sums, err)
		}
	}
}
