package sqlplan

import (
	"strings"

	"lacuna/internal/ast"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/ddl"
	"lacuna/sqlplan/internal/settings"
)

func (s *Session) set(name, value string, local bool) error {
	if err := s.checkModeChange(strings.ToLower(name), value); err != nil {
		return err
	}
	if err := s.settings.Set(name, value, local); err != nil || !strings.EqualFold(name, "lacuna.query_memory") {
		return err
	}
	return s.checkQueryMemory(s.settings.Current()) // an error rolls the setting back
}

// checkModeChange refuses a change of the transaction's modes that comes too late to hold for all of it.
func (s *Session) checkModeChange(name, value string) error {
	values := s.settings.Current()
	if s.txn == nil || !s.txn.queried && len(s.txn.savepoints) == 0 {
		return nil
	}
	if level, _ := values.Get("transaction_isolation"); name == "transaction_isolation" && !strings.EqualFold(value, level) {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query")
	}
	if on, _ := settings.ParseBool(value); name == "transaction_read_only" && values.ReadOnly && !on {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "transaction read-write mode must be set before any query")
	}
	return nil
}

func (s *Session) runSet(set *ast.Set) error {
	if set.Local && !s.txn.inBlock() {
		s.notify("WARNING", needsBlock("SET LOCAL"))
	}
	if len(set.Values) == 0 {
		return s.set(set.Name, s.settings.Initial(set.Name), set.Local)
	}
	value, err := settings.Join(set.Name, set.Values)
	if err != nil {
		return err
	}
	return s.set(set.Name, value, set.Local)
}

func (s *Session) runSetTransaction(set *ast.SetTransaction) error {
	if set.Session {
		return s.setModes("default_transaction_", set.Modes)
	}
	if !s.txn.inBlock() {
		s.notify("WARNING", needsBlock("SET TRANSACTION"))
	}
	return s.setModes("transaction_", set.Modes)
}

func (s *Session) runReset(name string) error {
	if name == "all" {
		s.settings.ResetAll()
		return nil
	}
	return s.set(name, s.settings.Initial(name), false)
}

func textColumns(names ...string) []Column {
	return lists.Map(names, func(name string) Column { return Column{Name: name, Type: types.Text} })
}

// textResult gives rows of strings. Cells has each row's in turn.
func textResult(tag string, columns []Column, cells []string) Result {
	rows := vector.NewBatch(ColumnTypes(columns))
	rows.Len = len(cells) / len(columns)
	for i, cell := range cells {
		rows.Cols[i%len(columns)].Append(types.NewString(cell))
	}
	return Result{Tag: tag, Columns: columns, Rows: func(sink func(*vector.Batch) error) error { return rows.EachPart(0, rows.Len, sink) }}
}

func showColumns(name string) []Column {
	if name == "all" {
		return textColumns("name", "setting", "description")
	}
	if definition := settings.Lookup(name); definition != nil {
		name = definition.Name
	}
	return textColumns(name)
}

func (x *execution) runShow(name string) (Result, error) {
	var cells []string
	if name == "all" {
		for _, definition := range settings.All() {
			value, _ := x.values.Get(definition.Name)
			cells = append(cells, definition.Name, value, definition.Description)
		}
	} else if value, known := x.values.Get(name); known {
		cells = []string{value}
	} else {
		return Result{}, settings.Unrecognized(name)
	}
	return textResult("SHOW", showColumns(name), cells), nil
}

func (x *execution) runDiscard(what string) error {
	s, all := x.session, what == "ALL"
	if all {
		if err := x.txn.refuseInBlock("DISCARD ALL"); err != nil {
			return err
		}
		s.spare(x)
		s.closePortals(func(*Portal) bool { return true })
		s.settings.ResetAll()
		clear(s.statements)
	}
	if all || what == "PLANS" {
		clear(s.texts)
		for _, statement := range s.statements {
			statement.plan = nil
		}
	}
	if all || what == "SEQUENCES" {
		s.mu.Lock()
		clear(s.currval)
		s.mu.Unlock()
	}
	if s.usedTemp && (all || what == "TEMP") {
		x.quiet, x.txn.wrote = true, true
		return ddl.DropTemporary(x, s.tempSchema)
	}
	return nil
}
