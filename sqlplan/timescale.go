package sqlplan

// TimescaleDB's functions for managing hypertables. Those about chunks, compression and refreshing
// check their relation and change nothing: a stream is always compressed, and a roll-up always current.

import (
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/ddl"
)

// alongside runs, for a function that a query calls, an admin's change in the query's transaction.
func alongside(call *builtin.Call, change func(x *execution) error) error {
	caller := CallOf(call.Env).x
	caller.changing.Lock()
	defer caller.changing.Unlock()
	if caller.txn != caller.session.txn {
		return sqlerr.Unsupported("calling %s from a cursor that has outlived its transaction", call.Name)
	}
	x := caller.session.newExecution()
	defer x.close()
	defer x.follow(caller.env.Context)()
	if err := x.startWriting(RoleAdmin, call.Name+"()", false); err != nil {
		return err
	}
	return change(x)
}

// relationArgument returns the stored relation that a regclass stands for.
func (x *execution) relationArgument(arg types.Value) (*catalog.Relation, error) {
	if !arg.IsNull() {
		if relation := x.Snapshot().RelationByID(catalog.ID(arg.Int())); relation != nil && !relation.IsHidden() && x.Rights().On(relation) != 0 {
			return x.Names().Stored(ast.Name{Pos: ast.NoPos, Schema: relation.Schema, Name: relation.Name})
		}
	}
	return nil, sqlerr.New(sqlerr.UndefinedTable, "the relation does not exist")
}

// hypertable is relationArgument for a stream or a roll-up.
func (x *execution) hypertable(arg types.Value) (*catalog.Relation, error) {
	relation, err := x.relationArgument(arg)
	if err == nil && relation.Stream == nil && relation.Rollup() == nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a hypertable or a continuous aggregate", relation.Name)
	}
	return relation, err
}

// columnsIn reads a list such as "relation regclass, if_exists bool".
func columnsIn(list string) []builtin.Column {
	return lists.Map(strings.Split(list, ","), func(column string) builtin.Column {
		name, typeName, _ := strings.Cut(strings.TrimSpace(column), " ")
		t, err := types.Lookup(typeName, nil)
		if err != nil {
			panic(err)
		}
		return builtin.Column{Name: name, Type: t}
	})
}

// withParameters gives a function the parameters in such a list. All after the required ones default to NULL.
func withParameters(f *builtin.Function, required int, list string) {
	for _, parameter := range columnsIn(list) {
		f.ArgNames, f.Args = append(f.ArgNames, parameter.Name), append(f.Args, parameter.Type)
	}
	f.WithDefaults(make([]types.Value, len(f.Args)-required)...).WithNulls().AsVolatile()
}

// dimension is the result of by_range or by_hash: the function's name and the column's.
func dimension(call *builtin.Call, args []types.Value) (types.Value, error) {
	return types.NewObject(types.NewArray(types.Name, []types.Value{types.NewString(call.Name), types.NewString(args[0].Str())})), nil
}

func columnOfDimension(arg types.Value) string {
	if array, ok := arg.Object().(*types.Array); ok && len(array.Values) == 2 {
		return array.Values[1].Str()
	}
	return ""
}

func createHypertable(call *builtin.Call, table types.Value, wish ddl.Hypertable) (relation *catalog.Relation, created bool, _ error) {
	err := alongside(call, func(x *execution) (err error) {
		if relation, err = x.relationArgument(table); err == nil {
			created, err = ddl.CreateHypertable(x, relation, wish)
		}
		return err
	})
	return relation, created, err
}

func addDimension(call *builtin.Call, table types.Value, name string, emit emitter) error {
	return alongside(call, func(x *execution) error {
		stream, err := x.hypertable(table)
		if err != nil {
			return err
		}
		column := stream.ColumnIndex(name)
		if column < 0 || stream.Stream == nil {
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q of hypertable %q does not exist", name, stream.Name)
		}
		if err := ddl.PartitionBy(x, stream, []int{column}); err != nil {
			return err
		}
		return emit([]types.Value{types.NewInt(int64(column + 1)), types.NewBool(true)})
	})
}

// setRetention adds a policy, or with no length removes it. Its job's id is the relation's, or -1 if it is skipped.
func setRetention(call *builtin.Call, table types.Value, length *types.Duration, lenient bool) (job int64, _ error) {
	err := alongside(call, func(x *execution) error {
		relation, err := x.hypertable(table)
		if err != nil {
			return err
		}
		option := ast.Option{Pos: ast.NoPos, ValuePos: ast.NoPos, Name: "retention", HasValue: length != nil}
		refusal := sqlerr.New(sqlerr.UndefinedObject, "%q has no retention policy", relation.Name)
		if job = -1; length != nil {
			option.Value = string(types.AppendText(nil, types.Interval, types.NewObject(*length), &x.style))
			refusal = sqlerr.New(sqlerr.DuplicateObject, "%q has a retention policy already", relation.Name)
		}
		switch {
		case (x.storeOf(relation).Stream.Retention == 0) == (length != nil):
		case lenient:
			x.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%s, skipping", refusal.Message))
			return nil
		default:
			return refusal
		}
		job = int64(relation.ID)
		_, err = ddl.Run(x, &ast.Alter{Kind: ast.TableObject, Name: ast.Name{Pos: ast.NoPos, Schema: relation.Schema, Name: relation.Name},
			Actions: []ast.AlterAction{&ast.SetOptions{Pos: ast.NoPos, Options: []ast.Option{option}, Reset: length == nil}}})
		return err
	})
	return job, err
}

func init() {
	set := func(name string, required int, parameters, result string, rows builtin.RowsBody) {
		withParameters(builtin.DefineSet(name, types.Record, rows).WithColumns(columnsIn(result)...), required, parameters)
	}
	withParameters(builtin.Define("by_range", types.Name.Info().Array, dimension), 1, "column_name name, partition_interval any")
	withParameters(builtin.Define("by_hash", types.Name.Info().Array, dimension), 2, "column_name name, number_partitions int4")
	set("create_hypertable", 2, `relation regclass, time_column_name name, partitioning_column name, number_partitions int4, associated_schema_name name,
		associated_table_prefix name, chunk_time_interval any, create_default_indexes bool, if_not_exists bool, migrate_data bool`,
		"hypertable_id int4, schema_name name, table_name name, created bool", func(call *builtin.Call, args []types.Value, emit emitter) error {
			r, created, err := createHypertable(call, args[0], ddl.Hypertable{Time: args[1].Str(), Partition: args[2].Str(), IfNotExists: args[8].Bool(), Migrate: args[9].Bool()})
			if err != nil {
				return err
			}
			return emit([]types.Value{types.NewInt(int64(r.ID)), types.NewString(r.Schema), types.NewString(r.Name), types.NewBool(created)})
		})
	set("create_hypertable", 2, "relation regclass, dimension _name, create_default_indexes bool, if_not_exists bool, migrate_data bool",
		"hypertable_id int4, created bool", func(call *builtin.Call, args []types.Value, emit emitter) error {
			r, created, err := createHypertable(call, args[0], ddl.Hypertable{Time: columnOfDimension(args[1]), IfNotExists: args[3].Bool(), Migrate: args[4].Bool()})
			if err != nil {
				return err
			}
			return emit([]types.Value{types.NewInt(int64(r.ID)), types.NewBool(created)})
		})
	set("add_dimension", 2, "hypertable regclass, column_name name, number_partitions int4, chunk_time_interval any, if_not_exists bool",
		"dimension_id int4, created bool", func(call *builtin.Call, args []types.Value, emit emitter) error {
			return addDimension(call, args[0], args[1].Str(), emit)
		})
	set("add_dimension", 2, "hypertable regclass, dimension _name, if_not_exists bool",
		"dimension_id int4, created bool", func(call *builtin.Call, args []types.Value, emit emitter) error {
			return addDimension(call, args[0], columnOfDimension(args[1]), emit)
		})

	const schedule = ", schedule_interval interval, initial_start timestamptz, timezone text"
	withParameters(builtin.Define("add_retention_policy", types.Int4, func(call *builtin.Call, args []types.Value) (types.Value, error) {
		if args[1].IsNull() {
			return types.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "drop_after cannot be NULL")
		}
		job, err := setRetention(call, args[0], new(args[1].Duration()), args[2].Bool())
		return types.NewInt(job), err
	}), 2, "relation regclass, drop_after interval, if_not_exists bool"+schedule)
	withParameters(builtin.Define("remove_retention_policy", types.Void, func(call *builtin.Call, args []types.Value) (types.Value, error) {
		_, err := setRetention(call, args[0], nil, args[1].Bool())
		return types.NewString(""), err
	}), 1, "relation regclass, if_exists bool")

	// describing defines a function that changes nothing.
	describing := func(name string, result types.Type, required int, parameters string, value func(*execution, *catalog.Relation) (types.Value, error)) {
		withParameters(builtin.Define(name, result, func(call *builtin.Call, args []types.Value) (types.Value, error) {
			x := CallOf(call.Env).x
			relation, err := x.hypertable(args[0])
			if err != nil {
				return types.Null, err
			}
			return value(x, relation)
		}), required, parameters)
	}
	needless := func(name string, result types.Type, required int, parameters, why string) {
		describing(name, result, required, parameters, func(x *execution, relation *catalog.Relation) (types.Value, error) {
			x.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "%s has nothing to do, since %s", name, why))
			return map[types.Type]types.Value{types.Int4: types.NewInt(int64(relation.ID)), types.Bool: types.NewBool(true), types.Void: types.NewString("")}[result], nil
		})
	}
	const compressed, current = "readings are always compressed", "a roll-up is always current"
	needless("set_chunk_time_interval", types.Void, 2, "hypertable regclass, chunk_time_interval any", "a stream has no chunks")
	needless("add_compression_policy", types.Int4, 2, "hypertable regclass, compress_after interval, if_not_exists bool"+schedule, compressed)
	needless("add_columnstore_policy", types.Void, 2, "hypertable regclass, after interval, if_not_exists bool"+schedule, compressed)
	needless("remove_compression_policy", types.Bool, 1, "hypertable regclass, if_exists bool", compressed)
	needless("remove_columnstore_policy", types.Void, 1, "hypertable regclass, if_exists bool", compressed)
	needless("compress_chunk", types.RegClass, 1, "uncompressed_chunk regclass, if_not_compressed bool", compressed)
	needless("add_continuous_aggregate_policy", types.Int4, 4, `continuous_aggregate regclass, start_offset interval, end_offset interval,
		schedule_interval interval, if_not_exists bool, initial_start timestamptz, timezone text`, current)
	needless("remove_continuous_aggregate_policy", types.Void, 1, "continuous_aggregate regclass, if_exists bool", current)
	needless("refresh_continuous_aggregate", types.Void, 3, "continuous_aggregate regclass, window_start any, window_end any, force bool", current)
	describing("hypertable_size", types.Int8, 1, "hypertable regclass", func(x *execution, relation *catalog.Relation) (types.Value, error) {
		return types.NewInt(x.Snapshot().Size(x.storeOf(relation))), nil
	})
	set("hypertable_compression_stats", 1, "hypertable regclass", "before_compression_total_bytes int8, after_compression_total_bytes int8",
		func(call *builtin.Call, args []types.Value, emit emitter) error {
			x := CallOf(call.Env).x
			relation, err := x.hypertable(args[0])
			if err != nil {
				return err
			}
			return emit([]types.Value{types.Null, types.NewInt(x.Snapshot().Size(x.storeOf(relation)))})
		})
	const ages = "relation regclass, older_than any, newer_than any"
	withParameters(builtin.DefineSet("show_chunks", types.RegClass, func(call *builtin.Call, args []types.Value, _ emitter) error {
		_, err := CallOf(call.Env).x.hypertable(args[0])
		return err
	}), 1, ages)
	withParameters(builtin.DefineSet("drop_chunks", types.Text, func(*builtin.Call, []types.Value, emitter) error {
		return sqlerr.Unsupported("drop_chunks").WithHint("add_retention_policy discards old readings and keeps their roll-ups. DELETE takes readings out of both.")
	}), 1, ages)
}

// storeOf returns the stream that holds a stream's readings or a roll-up's buckets.
func (x *execution) storeOf(relation *catalog.Relation) *catalog.Relation {
	if rollup := relation.Rollup(); rollup != nil {
		return x.Snapshot().RelationByID(rollup.Store)
	}
	return relation
}
