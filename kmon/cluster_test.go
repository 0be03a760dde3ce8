package kmon

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"lacuna/archive/cluster"
	"lacuna/archive/cluster/clustertest"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
	"lacuna/sqlplan/sqltest"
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
	var network clustertest.Network
	open := func(name string) (*sqlplan.Engine, *cluster.Archive) {
		engine, node, err := sqltest.Join(t.TempDir(), sqlplan.Options{}, &network, name, 1)
		must(t, err)
		t.Cleanup(func() { must(t, engine.Close()) })
		t.Cleanup(Start(engine, zerolog.Nop()).Close)
		return engine, node
	}
	_, owner := open("owner")
	instance, serve := owner.Instance, owner.Handler(sqlplan.Worker(sqlplan.Options{})).Serve
	must(t, clustertest.Assign(t.Context(), owner, 0))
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
				defer network.Serve(instance, serve)
				return serve(ctx, request, reply)
			})
		}}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		err := session.Query(ctx, "SUBSCRIBE "+query, client)
		if cancel(); client.sums != [2]int64{1, 7} {
			t.Errorf("%s: got changes that add up to %v, and %v", query, client.sums, err)
		}
	}
}
