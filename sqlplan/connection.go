package sqlplan

// An execution is the pgcatalog.Connection that its functions and catalog relations see.

import (
	"lacuna/internal/builtin"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/names"
)

func (x *execution) User() string     { return x.session.options.User }
func (x *execution) Database() string { return x.session.options.Database }
func (x *execution) ProcessID() int32 { return x.session.processID }
func (x *execution) Users() []User    { return x.session.engine.users(x.Snapshot()) }

func (x *execution) SearchPath() []string {
	resolver := *x.Names()
	resolver.Path = x.session.settings.Current().SearchPath
	return resolver.SearchPath()
}

func (x *execution) TempSchema() string {
	if _, exists := x.Snapshot().Schema(x.session.tempSchema); exists {
		return x.session.tempSchema
	}
	return ""
}

func (x *execution) HistoryEnd() (int64, bool) {
	if end := x.values.HistoryEnd; end != nil {
		return *end, true
	}
	return 0, false
}

func (x *execution) Setting(name string) (string, bool) {
	return x.session.settings.Current().Get(name)
}

func (x *execution) Set(name, value string, local bool) error {
	return x.session.set(name, value, local)
}

// sequence finds one on which the user has any of some privileges.
func (x *execution) sequence(id uint32, privileges catalog.Privileges) (*catalog.Relation, error) {
	relation := x.Snapshot().RelationByID(catalog.ID(id))
	switch {
	case relation == nil:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "there is no sequence with OID %d", id)
	case relation.Kind != catalog.KindSequence:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a sequence", relation.Name)
	}
	rights := x.Rights()
	if rights.On(relation)&privileges != 0 {
		return relation, nil
	}
	// Whoever may insert a row may fill its identity column.
	table := x.Snapshot().RelationByID(relation.Counter.Owner)
	if table != nil && table.Columns[relation.Counter.OwnerColumn].Identity != 0 && privileges&catalog.Usage != 0 && rights.On(table)&catalog.Insert != 0 {
		return relation, nil
	}
	return nil, rights.Check(relation, privileges&-privileges)
}

// moveSequence runs one of the functions that change a sequence. Move reports the new currval, if there is one.
func (x *execution) moveSequence(function string, id uint32, privileges catalog.Privileges, move func(*catalog.Relation) (int64, bool, error)) (int64, error) {
	sequence, err := x.sequence(id, privileges)
	if err != nil {
		return 0, err
	}
	if err := x.permit(AnyUser, function, names.IsTemporary(sequence.Schema)); err != nil {
		return 0, err
	}
	x.session.mu.Lock()
	defer x.session.mu.Unlock()
	value, current, err := move(sequence)
	if err == nil && current {
		x.session.currval[sequence.ID] = value
	}
	return value, err
}

func (x *execution) NextValue(id uint32) (int64, error) {
	return x.moveSequence("nextval()", id, catalog.Usage|catalog.Update, func(sequence *catalog.Relation) (int64, bool, error) {
		value, err := x.txn.store.NextValue(x.env.Context, sequence)
		if err == nil {
			x.session.lastSequence = sequence.ID
		}
		return value, true, err
	})
}

func (x *execution) SetValue(id uint32, value int64, called bool) error {
	_, err := x.moveSequence("setval()", id, catalog.Update, func(sequence *catalog.Relation) (int64, bool, error) {
		return value, called, x.txn.store.SetValue(x.env.Context, sequence, value, called)
	})
	return err
}

// autoIncrement is what an AUTO_INCREMENT column gets for a value: the next one for NULL
// or 0, and else that value, past which the sequence moves.
func autoIncrement(call *builtin.Call, args []types.Value) (types.Value, error) {
	x, id, given := CallOf(call.Env).x, uint32(args[0].Int()), args[1].Int()
	if given == 0 {
		next, err := x.NextValue(id)
		return types.NewInt(next), err
	}
	_, err := x.moveSequence("setval()", id, catalog.Usage|catalog.Update, func(sequence *catalog.Relation) (int64, bool, error) {
		if last, _ := x.Snapshot().LastValue(sequence); given < last {
			return 0, false, nil
		}
		return 0, false, x.txn.store.SetValue(x.env.Context, sequence, given, true)
	})
	return args[1], err
}

func init() {
	builtin.Register(&builtin.Function{Schema: builtin.MySQLSchema, Name: "auto_increment", Args: []types.Type{types.RegClass, types.Int8},
		Result: types.Int8, Volatility: builtin.Volatile, TakesNull: true, Scalar: autoIncrement})
}

func (x *execution) CurrentValue(id uint32) (int64, error) {
	sequence, err := x.sequence(id, catalog.Usage|catalog.Select)
	if err != nil {
		return 0, err
	}
	x.session.mu.Lock()
	defer x.session.mu.Unlock()
	value, defined := x.session.currval[sequence.ID]
	if !defined {
		return 0, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "currval of sequence %q is not yet defined in this session", sequence.Name)
	}
	return value, nil
}

func lastValue(call *builtin.Call, _ []types.Value) (types.Value, error) {
	s := sessionOf(call.Env)
	s.mu.Lock()
	defer s.mu.Unlock()
	value, defined := s.currval[s.lastSequence]
	if !defined {
		return types.Null, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "lastval is not yet defined in this session")
	}
	return types.NewInt(value), nil
}
