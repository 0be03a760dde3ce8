package sqlplan

import (
	"time"

	"lacuna/archive"
	"lacuna/internal/builtin"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/dump"
)

func init() {
	builtin.Register(&builtin.Function{Schema: "lacuna", Name: "dump", Kind: builtin.KindSet, Result: types.Record, Volatility: builtin.Volatile,
		Columns: []builtin.Column{{Name: "kind", Type: types.Text}, {Name: "text", Type: types.Text}}, Rows: dumpSteps})
	builtin.Register(&builtin.Function{Schema: "lacuna", Name: "restore_removals", Result: types.Void, Volatility: builtin.Volatile,
		Args: []types.Type{types.RegClass, types.Text.Info().Array, types.Bytea}, Scalar: restoreRemovals})
}

func dumpSteps(call *builtin.Call, _ []types.Value, emit emitter) error {
	x := CallOf(call.Env).x
	if err := x.session.CheckRole(RoleAdmin); err != nil {
		return err
	}
	if len(x.SearchPath()) > 0 {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "a dump needs an empty search_path").WithHint("Run the command lacuna dump.")
	}
	return dump.Write(x, func(kind dump.Kind, text string) error {
		return emit([]types.Value{types.NewString(string(kind)), types.NewString(text)})
	})
}

// restoreRemovals takes a stream, the texts of a channel's key, and what archive.Snapshot.Removals gave.
func restoreRemovals(call *builtin.Call, args []types.Value) (types.Value, error) {
	return types.NewString(""), alongside(call, func(x *execution) error {
		stream, err := x.relationArgument(args[0])
		if err != nil {
			return err
		}
		key := args[1].Object().(*types.Array).Values
		if stream.Stream == nil || len(key) != len(stream.Stream.Key) || args[2].Str() == "" {
			return sqlerr.New(sqlerr.InvalidParameterValue, "that is not the record of a channel of %q", stream.Name)
		}
		// The row only says which channel.
		row := make([]types.Value, len(stream.Columns))
		row[stream.Stream.Time] = types.NewInt(stream.ToStored(time.Now().UnixMicro()))
		if stream.Stream.Sequence >= 0 {
			row[stream.Stream.Sequence] = types.NewInt(0)
		}
		for i, column := range stream.Stream.Key {
			if row[column], err = types.Parse(stream.Columns[column].Type, key[i].Str(), &x.style); err != nil {
				return err
			}
		}
		batch := vector.NewBatch(stream.ColumnTypes())
		batch.AppendRow(row)
		_, err = x.txn.store.Insert(x.env.Context, stream, batch, archive.WriteOptions{Removals: []byte(args[2].Str())})
		return err
	})
}

// Portable implements pgcatalog.Connection. What pg_dump writes is for PostgreSQL, and it would write any option that it was shown.
func (x *execution) Portable() archive.Snapshot {
	if application, _ := x.values.Get("application_name"); application != "pg_dump" {
		return nil
	}
	x.changing.Lock()
	defer x.changing.Unlock()
	t, snapshot := x.txn, x.Snapshot()
	if t.portable == nil || t.portableOf != snapshot.CatalogVersion() {
		t.portable, t.portableOf = dump.NewPortable(snapshot, x.BindOptions()), snapshot.CatalogVersion()
	}
	return t.portable.Over(snapshot)
}
