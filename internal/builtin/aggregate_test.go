package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// aggregate feeds the first rows to one accumulator and the rest to another, which it merges in.
// A neighbouring group gets each part too, and must not leak. Their saved states must give the same.
func (o *oracle) aggregate(r Resolved, rows [][]types.Value, split int) string {
	if r.Kind == KindOrderedSet {
		return o.orderedSet(r, rows)
	}
	var parts [2]Accumulator
	for i, part := range [][][]types.Value{rows[:split], rows[split:]} {
		parts[i] = r.NewAccumulator(&Call{Resolved: r, Env: o.env})
		parts[i].Grow(2)
		groups := slices.Concat(slices.Repeat([]int32{1}, len(part)), make([]int32, len(part)))
		if err := parts[i].Add(groups, columnsOf(r.ArgTypes, slices.Concat(part, part))); err != nil {
			return o.show(r.ResultType, nil, err)
		}
	}
	states := [][]types.Value{{types.NewString(string(parts[0].Save(nil, 1)))}, {types.NewString(string(parts[1].Save(nil, 1)))}}
	result := func(a Accumulator, err error) string {
		if err != nil {
			return o.show(r.ResultType, nil, err)
		}
		value, err := a.Result(1)
		return o.show(r.ResultType, []types.Value{value}, err)
	}
	final := Final(r).NewAccumulator(&Call{Env: o.env})
	final.Grow(2)
	merged := result(parts[0], parts[0].Merge(parts[1], []int32{0, 1}))
	if loaded := result(final, final.Add([]int32{1, 1}, columnsOf([]types.Type{types.Bytea}, states))); loaded != merged {
		return merged + ", but from saved states " + loaded
	}
	return merged
}

// orderedSet announces the number of values, and feeds them to two groups.
func (o *oracle) orderedSet(r Resolved, rows [][]types.Value) string {
	values := slices.DeleteFunc(slices.Clone(rows), func(row []types.Value) bool { return row[len(row)-1].IsNull() })
	a := r.NewAccumulator(&Call{Resolved: r, Env: o.env})
	a.Grow(2)
	for group := range int32(2) {
		if err := cmp.Or(a.AddTotal(int(group), int64(len(values)), types.Null), a.Add(slices.Repeat([]int32{group}, len(rows)), columnsOf(r.ArgTypes, rows))); err != nil {
			return o.show(r.ResultType, nil, err)
		}
	}
	value, err := a.Result(1)
	return o.show(r.ResultType, []types.Value{value}, err)
}

// conformance/queries compares these with queries that PostgreSQL has.
var notInPostgreSQL = []string{"first", "last", "histogram"}

func TestAggregatesAgreeWithPostgreSQL(t *testing.T) {
	o := newOracle(t)
	for _, f := range All() {
		if f.NewAccumulator == nil || len(f.Args) == 0 || strings.HasPrefix(f.Name, "json") || f.Schema != "" || slices.Contains(notInPostgreSQL, f.Name) {
			continue
		}
		random := seededBy(f)
		for range *callsPerOverload {
			argTypes, _ := o.concreteTypes(random, f)
			r, err := resolveLike(f, argTypes)
			if err != nil {
				t.Fatal(err)
			}
			rows, tuples := make([][]types.Value, 1+random.IntN(5)), []string{}
			names, direct := []string{"a", "b"}[:len(argTypes)], ""
			for i := range rows {
				sql := make([]string, len(argTypes))
				rows[i] = make([]types.Value, len(argTypes))
				for j, t := range argTypes {
					rows[i][j], sql[j] = o.sample(random, f.Name, j, t)
				}
				if i == 0 {
					direct = sql[0]
				}
				tuples = append(tuples, "("+strings.Join(sql, ", ")+")")
			}
			call := callSQL(f, names)
			if last := len(names) - 1; f.Kind == KindOrderedSet {
				call = callSQL(f, []string{direct}[:last]) + " WITHIN GROUP (ORDER BY " + names[last] + ")"
				for _, row := range rows {
					copy(row[:last], rows[0])
				}
				slices.SortStableFunc(rows, func(a, b []types.Value) int { return types.Compare(a[last], b[last]) })
			}
			query := fmt.Sprintf("SELECT %s FROM (VALUES %s) v(%s)", call, strings.Join(tuples, ", "), strings.Join(names, ", "))
			want := o.ask(query)
			if got := o.aggregate(r, rows, len(rows)); got != want {
				o.report(f.Name, query, got, want)
			}
			// Floats round differently in another order, which matters where they cancel or overflow.
			mayRound := r.ResultType.Rep() == types.RepFloat && f.Name != "min" && f.Name != "max"
			if got := o.aggregate(r, rows, random.IntN(len(rows))); got != want && !mayRound {
				o.report(f.Name, query+" -- merged", got, want)
			}
		}
	}
}

func TestMergedFloatAggregatesMatchOnePass(t *testing.T) {
	o := &oracle{env: &Env{}}
	var rows [][]types.Value
	for i := range 9 {
		rows = append(rows, []types.Value{types.NewFloat(float64(i*i) + 0.25), types.NewFloat(float64(100 - 7*i))})
	}
	for _, f := range All() {
		if f.Kind != KindAggregate || f.Result.Rep() != types.RepFloat {
			continue
		}
		r := Resolved{Function: f, ArgTypes: f.Args, ResultType: f.Result}
		for split := range rows {
			if got, want := o.aggregate(r, rows, split), o.aggregate(r, rows, len(rows)); !nearlyEqual(got, want) {
				t.Errorf("%s%v split at %d: got %s, want %s", f.Name, f.Args, split, got, want)
			}
		}
	}
}

func BenchmarkAggregates(b *testing.B) {
	groups := make([]int32, vector.BatchRows)
	for _, t := range []types.Type{types.Int4, types.Float8} {
		column := vector.New(t)
		for i := range groups {
			value, _ := types.Parse(t, fmt.Sprint(i*7919%101), nil)
			groups[i] = int32(i / 256)
			column.Append(value)
		}
		for _, name := range []string{"count", "avg", "max", "stddev"} {
			b.Run(name+"/"+t.Name(), func(b *testing.B) {
				r, _ := ResolveFunction("", name, []types.Type{t})
				accumulator := r.NewAccumulator(&Call{Resolved: r})
				accumulator.Grow(len(groups))
				for args := []*vector.Vector{column}; b.Loop(); {
					if err := accumulator.Add(groups, args); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(groups)), "ns/row")
			})
		}
	}
}
