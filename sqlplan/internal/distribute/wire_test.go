package distribute

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/plan"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/parse"
)

var stream = &catalog.Relation{Name: "s", Kind: catalog.KindStream, Stream: &catalog.Stream{Sequence: -1}, Columns: []catalog.Column{
	{Name: "ts", Type: types.TimestampTZ}, {Name: "n", Type: types.Int4}, {Name: "note", Type: types.Text},
}}

func projection(t *testing.T, sql string) plan.Node {
	syntax, err := parse.Expression(sql)
	if err != nil {
		t.Fatal(err)
	}
	bound, err := bind.Expr(syntax, bind.Standalone{Relation: stream}, bind.Options{Style: types.DefaultStyle()})
	if err != nil {
		t.Fatal(sql, err)
	}
	scan := &plan.Scan{Relation: stream, Output: bound.Row, Source: []int{0, 1, 2}}
	return &plan.Project{Input: scan, Output: []plan.Column{{ID: 99, Type: bound.Expr.Type()}}, Exprs: []plan.Expr{bound.Expr}}
}

func TestOnlyWhatResolvesAlikeIsShipped(t *testing.T) {
	for sql, want := range map[string]bool{
		"CASE WHEN n > 1 AND NOT note IS NULL OR n IN (1, 2) THEN coalesce(n, 3) END": true,
		"n = ANY (ARRAY[1, n]) AND greatest(n, 2) > least(n, 1.5)":                    true,
		"time_bucket('1h', ts + '1 day') < now()":                                     true,
		"round(n::numeric(5, 2))::text || btrim(note) || ts":                          true,
		"note::varchar(2)":              false,
		"make_interval(days => n)":      false,
		"n + random()":                  false,
		"current_setting(note)":         false,
		"current_user":                  false,
		"n::regclass::text":             false,
		"to_json(ROW(n, n::oid))::text": false,
	} {
		data, ok := encodePlan(projection(t, sql))
		if ok != want {
			t.Errorf("%s: shipped is %v", sql, ok)
		}
		if !ok {
			continue
		}
		node, err := decodePlan(data, stream)
		if err != nil {
			t.Fatal(sql, err)
		}
		if again, _ := encodePlan(node); !bytes.Equal(again, data) {
			t.Errorf("%s\nleft as %s\narrived as %s", sql, data, again)
		}
	}
}

func TestEveryImmutableFunctionIsFoundAgain(t *testing.T) {
	for _, f := range builtin.All() {
		if f.Volatility != builtin.Immutable || !canSendTypes(f.Args) || !canSendType(f.Result) {
			continue
		}
		name, ok := nameOf(builtin.Resolved{Function: f, ArgTypes: f.Args, ResultType: f.Result})
		if !ok {
			t.Errorf("%s%v is not shipped", f.Name, f.Args)
		} else if found, _ := name.resolve(); found.Function != f {
			t.Errorf("%s%v arrives as another function", f.Name, f.Args)
		}
	}
}

func TestAnotherVersionsPlanIsRefused(t *testing.T) {
	data, _ := encodePlan(projection(t, "abs(n) > 1"))
	for _, word := range []string{"abs", "compare", "project", "scan"} {
		if _, err := decodePlan(bytes.ReplaceAll(data, []byte(word), []byte("novel")), stream); !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			t.Errorf("with another %s: %v", word, err)
		}
	}
	if _, err := unmarshalRequest(t.Context(), fmt.Appendf(nil, `{"Version": %d, "Zone": {"Name": "UTC"}}`, version+1)); !sqlerr.Is(err, sqlerr.FeatureNotSupported) {
		t.Errorf("with another version: %v", err)
	}
}

func TestRequestsKeepTheirZoneAndValues(t *testing.T) {
	zones := []*time.Location{time.FixedZone("-03:30", -12600)}
	for _, name := range []string{"UTC", "america/new_york", "-3.5", "GMT+02:00", "AAA5BBB,M3.2.0,M11.1.0"} {
		zone, err := types.LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		zones = append(zones, zone)
	}
	for _, zone := range zones {
		name, july := zone.String(), time.Date(2026, 7, 1, 0, 0, 0, 1000, time.UTC)
		sent := request{
			Env:    &builtin.Env{Style: &types.Style{Zone: zone, Notation: types.Notation{Order: types.DMY}}, TransactionStart: july},
			Params: []types.Value{types.NewString("\xff"), types.Null}, ParamTypes: []types.Type{types.Bytea, types.Int4},
		}
		data, err := sent.marshal()
		if err != nil || !canSendEnv(sent.Env) {
			t.Fatal(name, err)
		}
		got, err := unmarshalRequest(t.Context(), data)
		if err != nil {
			t.Fatal(name, err)
		}
		if got.Env.TransactionStart.In(got.Env.Style.Zone).String() != july.In(zone).String() || got.Env.Style.Order != types.DMY || !slices.Equal(got.Params, sent.Params) {
			t.Errorf("in %s: got %+v with %+v", name, got, got.Env)
		}
	}
}
