package builtin

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"lacuna/internal/ast"
	"lacuna/internal/sqlerr"
	"lacuna/internal/testpg"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

var callsPerOverload = flag.Int("calls", 20, "how many calls of each overload to compare with PostgreSQL")

// oracle is a real PostgreSQL, and the sample arguments to try on it and on us.
type oracle struct {
	t        *testing.T
	conn     *pgconn.PgConn
	byType   map[string][]string
	byName   []namedSamples
	env      *Env
	reported map[string]int
}

type namedSamples struct {
	names    *regexp.Regexp
	position int
	values   []string
}

func newOracle(t *testing.T) *oracle {
	o := &oracle{
		t: t, conn: testpg.New(t, testpg.Options{}).Connect(t).PgConn(),
		byType: map[string][]string{}, reported: map[string]int{},
		env: &Env{Context: context.Background(), Style: types.DefaultStyle()},
	}
	text, err := os.ReadFile("testdata/samples.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		head, list, _ := strings.Cut(line, ": ")
		values := strings.Split(list, " | ")
		if names, position, ok := strings.Cut(head, " "); ok {
			n, _ := strconv.Atoi(position)
			o.byName = append(o.byName, namedSamples{regexp.MustCompile(names), n - 1, values})
		} else {
			o.byType[head] = values
		}
	}
	return o
}

// seededBy keeps one function's samples from changing when another function is added.
func seededBy(f *Function) *rand.Rand {
	h := fnv.New64()
	fmt.Fprint(h, f.Name, f.Args)
	return rand.New(rand.NewPCG(h.Sum64(), 0))
}

// sample returns a value of type t for an argument of a function, and its SQL.
func (o *oracle) sample(random *rand.Rand, name string, position int, t types.Type) (types.Value, string) {
	cast := "::" + ast.QuoteIdent(t.Name())
	if random.IntN(15) == 0 {
		return types.Null, "NULL" + cast
	}
	pool := o.byType[t.Name()]
	for _, named := range o.byName {
		if named.position != position || !named.names.MatchString(name) || t.Is(types.Bytea) {
			continue
		}
		if !slices.ContainsFunc(named.values, func(text string) bool { _, err := types.Parse(t, text, nil); return err != nil }) {
			pool = named.values
		}
	}
	text := pool[random.IntN(len(pool))]
	value, err := types.Parse(t, text, nil)
	if err != nil {
		o.t.Fatalf("sample for %s: %v", name, err)
	}
	return value, QuoteLiteral(text) + cast
}

// concreteTypes picks types for f's arguments, and reports whether there are samples of them all.
func (o *oracle) concreteTypes(random *rand.Rand, f *Function) ([]types.Type, bool) {
	elements := []types.Type{types.Int4, types.Int4, types.Text, types.Numeric}
	element := elements[random.IntN(len(elements))]
	args := append([]types.Type{}, f.Args[:len(f.Args)-random.IntN(len(f.Defaults)+1)]...)
	if f.Variadic {
		args = append(args, repeated(args[len(args)-1], random.IntN(3))...)
	}
	for i, t := range args {
		switch {
		case t == types.AnyArray || t == types.AnyCompatibleArray:
			args[i] = types.ArrayOf(element)
		case t == types.Any:
			args[i] = []types.Type{types.Int4, types.Text, types.Bool, types.Float8}[random.IntN(4)]
		case isPolymorphic(t):
			args[i] = element
		}
		if o.byType[args[i].Name()] == nil {
			return nil, false
		}
	}
	return args, true
}

// outcome is a type and the rows of one column, or an SQLSTATE.
func outcome(oid uint32, rows []string, err error) string {
	var theirs *pgconn.PgError
	if errors.As(err, &theirs) {
		return "error " + theirs.Code
	}
	if err != nil {
		return "error " + string(sqlerr.From(err).Code)
	}
	t, _ := types.ByOID(oid)
	return fmt.Sprintf("%s %q", t, rows)
}

func (o *oracle) ask(query string) string {
	reader := o.conn.ExecParams(o.t.Context(), query, nil, nil, nil, nil)
	var oid uint32
	if fields := reader.FieldDescriptions(); len(fields) > 0 {
		oid = fields[0].DataTypeOID
	}
	result := reader.Read()
	var rows []string
	for _, row := range result.Rows {
		if rows = append(rows, string(row[0])); row[0] == nil {
			rows[len(rows)-1] = "NULL"
		}
	}
	return outcome(oid, rows, result.Err)
}

func (o *oracle) show(t types.Type, values []types.Value, err error) string {
	var rows []string
	for _, v := range values {
		if v.IsNull() || err != nil {
			rows = append(rows, "NULL")
		} else {
			rows = append(rows, types.Format(t, v, o.env.Style))
		}
	}
	return outcome(t.OID, rows, err)
}

// report fails the test, but lists only a few faults a function.
func (o *oracle) report(name, query, got, want string) {
	if o.reported[name]++; o.reported[name] <= 3 {
		o.t.Errorf("%s\n got %.200s\nwant %.200s", query, got, want)
	}
}

func columnsOf(argTypes []types.Type, rows [][]types.Value) []*vector.Vector {
	batch := vector.NewBatch(argTypes)
	for _, row := range rows {
		batch.AppendRow(row)
	}
	return batch.Cols
}

func callSQL(f *Function, args []string) string {
	switch {
	case f.Kind != KindOperator:
		return fmt.Sprintf(`"%s"(%s)`, f.Name, strings.Join(args, ", "))
	case len(args) == 1:
		return f.Name + " " + args[0]
	}
	return args[0] + " " + f.Name + " " + args[1]
}

func resolveLike(f *Function, args []types.Type) (Resolved, error) {
	if f.Kind == KindOperator {
		return ResolveOperator(f.Name, args)
	}
	return ResolveFunction("", f.Name, args)
}
