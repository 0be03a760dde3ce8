package pgcatalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"lacuna/internal/ast"
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

func init() {
	defineTable(1255, "pg_proc", `oid oid, proname name, pronamespace oid, proowner oid = 10, prolang oid = 12,
		procost float4 = 1, prorows float4, provariadic oid, prosupport regproc = 0, prokind char, prosecdef bool = f,
		proleakproof bool = f, proisstrict bool, proretset bool, provolatile char, proparallel char = s, pronargs int2,
		pronargdefaults int2, prorettype oid, proargtypes oidvector, proallargtypes _oid = null, proargmodes _char = null,
		proargnames _text, proargdefaults pg_node_tree = null, protrftypes _oid = null, prosrc text, probin text = null,
		prosqlbody pg_node_tree = null, proconfig _text = null, proacl _aclitem = null`, procRows)
	defineTable(2617, "pg_operator", `oid oid, oprname name, oprnamespace oid = 11, oprowner oid = 10, oprkind char,
		oprcanmerge bool = f, oprcanhash bool = f, oprleft oid, oprright oid, oprresult oid, oprcom oid = 0, oprnegate oid = 0,
		oprcode regproc = 0, oprrest regproc = 0, oprjoin regproc = 0`, operatorRows)
	defineTable(2612, "pg_language", `oid oid, lanname name, lanowner oid = 10, lanispl bool = f, lanpltrusted bool = f,
		lanplcallfoid oid = 0, laninline oid = 0, lanvalidator oid = 0, lanacl _aclitem = null`,
		func(_ *scope, out *output) { out.add(number(12), text("internal")) })
}

// functions is pg_proc: what SQL can call, and the types' support functions. Those cannot be called,
// but drivers recognise a kind of type by their names.
var functions = sync.OnceValue(func() []*builtin.Function {
	all := slices.DeleteFunc(builtin.All(), func(f *builtin.Function) bool {
		return f.Kind == builtin.KindOperator || f.Kind == builtin.KindCast || f.Schema == builtin.MySQLSchema
	})
	support := func(name string, arg, result types.Type) {
		if !slices.ContainsFunc(all, func(f *builtin.Function) bool { return f.Name == name }) {
			all = append(all, &builtin.Function{Name: name, Args: []types.Type{arg}, Result: result})
		}
	}
	support(arraySubscripting, types.AnyArray, types.AnyElement)
	for _, info := range types.All() {
		t := either(strings.HasPrefix(info.Name, "_"), types.AnyArray, info.Type)
		support(info.Input(), types.CString, t)
		support(info.Output(), t, types.CString)
		support(info.Receive(), types.Bytea, t)
		support(info.Send(), t, types.Bytea)
	}
	return all
})

var functionIDs = sync.OnceValue(func() map[string]catalog.ID {
	ids := map[string]catalog.ID{}
	for i, function := range functions() {
		ids[function.Name] = functionID(i)
	}
	return ids
})

func supportFunction(name string) catalog.ID { return functionIDs()[name] }

func functionID(index int) catalog.ID { return firstFunctionID + catalog.ID(index) }

func functionByID(id catalog.ID) *builtin.Function {
	if all := functions(); id >= firstFunctionID && id < functionID(len(all)) {
		return all[id-firstFunctionID]
	}
	return nil
}

func schemaOf(function *builtin.Function) string { return cmp.Or(function.Schema, pgCatalog) }

func typeID(t types.Type) types.Value { return number(t.OID) }

func procRows(s *scope, out *output) {
	const rowsGuess = 1000
	for i, f := range functions() {
		if !s.shows(schemaOf(f)) {
			continue
		}
		kind, variadic := "f", number(0)
		switch f.Kind {
		case builtin.KindAggregate, builtin.KindOrderedSet, builtin.KindHistoryAggregate, builtin.KindTimeAggregate:
			kind = "a"
		case builtin.KindWindow:
			kind = "w"
		}
		if f.Variadic {
			variadic = typeID(f.Args[len(f.Args)-1])
		}
		set := f.Kind == builtin.KindSet
		volatility := [...]string{builtin.Immutable: "i", builtin.Stable: "s", builtin.Volatile: "v"}[f.Volatility]
		out.add(number(functionID(i)), text(f.Name), number(s.schemaID(schemaOf(f))), types.NewFloat(either(set, rowsGuess, 0.0)),
			variadic, text(kind), flag(!f.TakesNull), flag(set), text(volatility), number(len(f.Args)), number(len(f.Defaults)),
			typeID(f.Result), catalogVector(types.OID, lists.Map(f.Args, typeID)), textArray(f.ArgNames), text(f.Name))
	}
}

func operatorRows(_ *scope, out *output) {
	for i, f := range builtin.All() {
		if f.Kind == builtin.KindOperator {
			infix := len(f.Args) == 2
			out.add(number(functionID(i)), text(f.Name), text(either(infix, "b", "l")), number(either(infix, f.Args[0].OID, 0)),
				typeID(f.Args[len(f.Args)-1]), typeID(f.Result))
		}
	}
}

func functionArguments(f *builtin.Function) string {
	args := lists.Map(f.Args, types.Type.String)
	for i, name := range f.ArgNames {
		args[i] = ast.QuoteIdent(name) + " " + args[i]
	}
	if f.Variadic {
		args[len(args)-1] = "VARIADIC " + args[len(args)-1]
	}
	return strings.Join(args, ", ")
}

func functionResult(f *builtin.Function) string {
	if len(f.Columns) > 1 {
		columns := lists.Map(f.Columns, func(c builtin.Column) string { return ast.QuoteIdent(c.Name) + " " + c.Type.String() })
		return "TABLE(" + strings.Join(columns, ", ") + ")"
	}
	return either(f.Kind == builtin.KindSet, "SETOF ", "") + f.Result.String()
}
