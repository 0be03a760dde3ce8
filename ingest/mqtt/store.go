package mqtt

import (
	"bytes"
	"context"
	"slices"

	"lacuna/ingest/intake"
	"lacuna/ingest/records"
	"lacuna/ingest/survey"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan"
)

const (
	maxPayloadBytes = 4 << 20
	// maxLoggedBytes of a bad message are logged, and maxNotes notes in all.
	maxLoggedBytes = 200
	maxNotes       = 100
)

// store commits the good messages of a batch, and counts and logs the bad ones.
// After an error nothing is stored, and the fault is not the messages'.
func (s *subscriber) store(ctx context.Context, batch []arrival) error {
	session, err := s.engine.NewSession(s.Session)
	if err != nil {
		return err
	}
	defer session.Close()
	var total sqlplan.Counts
	faults := make([]*sqlerr.Error, len(batch))
	err = intake.Transact(ctx, session, func() error {
		total = sqlplan.Counts{}
		relation, err := s.target(ctx, session)
		for i := 0; i < len(batch) && err == nil; i++ {
			faults[i], err = intake.Try(ctx, session, func() error {
				counts, err := s.load(ctx, session, relation, batch[i])
				intake.Add(&total, counts)
				return err
			})
		}
		return err
	})
	if err != nil {
		return err
	}
	s.Tally.Count(total)
	for i, fault := range faults {
		if fault != nil {
			payload := batch[i].Payload()
			s.Logger.Warn().Str("topic", batch[i].Topic()).Bytes("payload", payload[:min(len(payload), maxLoggedBytes)]).
				Str("code", string(fault.Code)).Err(fault).Str("where", fault.Where).Int64("bad_messages", s.Tally.Refused.Add(1)).Msg("bad MQTT message")
		}
	}
	return nil
}

// target returns the stream, or an error if the flags, the declarations or the user's role would fail every message.
func (s *subscriber) target(ctx context.Context, session *sqlplan.Session) (*catalog.Relation, error) {
	relation, err := intake.Find(session, intake.ResolveName(session, s.stream))
	if err != nil {
		return nil, err
	}
	for _, route := range s.Routes {
		for _, level := range route.levels {
			if column, isColumn := columnOf(level); isColumn && relation.ColumnIndex(column) < 0 {
				return nil, sqlerr.New(sqlerr.UndefinedColumn, "stream %q has no column %q, which --mqtt-topic names", relation.Name, column)
			}
		}
	}
	_, err = session.Load(ctx, s.loadOptions(relation, nil), func(*sqlplan.Writer) error { return nil })
	return relation, err
}

func (s *subscriber) loadOptions(relation *catalog.Relation, columns []string) sqlplan.LoadOptions {
	return sqlplan.LoadOptions{Schema: relation.Schema, Relation: relation.Name, Columns: columns, OnConflict: s.OnConflict, Producer: s.Producer}
}

// load writes the readings of one message.
func (s *subscriber) load(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, message arrival) (sqlplan.Counts, error) {
	payload := bytes.TrimSpace(message.Payload())
	if len(payload) == 0 {
		return sqlplan.Counts{}, nil // that is how a retained message is cleared
	}
	target := intake.Target(relation)
	var given givenColumns
	if err := s.readTopic(&given, relation, message.Topic()); err != nil {
		return sqlplan.Counts{}, err
	}
	target.Columns = slices.DeleteFunc(target.Columns, func(c sqlplan.Column) bool { return slices.Contains(given.names, c.Name) })
	if slices.Contains(given.names, target.Time) {
		target.Time = ""
	}
	file, err := readPayload(payload, target)
	if err != nil {
		return sqlplan.Counts{}, err
	}
	mapping, err := file.Match(target, true)
	if sqlerr.Is(err, sqlerr.UndefinedColumn) && target.Time != "" {
		// The payload may lack only the time.
		given.add(target.Time, types.NewInt(message.stamp))
		target.Columns = slices.DeleteFunc(target.Columns, func(c sqlplan.Column) bool { return c.Name == target.Time })
		target.Time = ""
		if mapping, err = file.Match(target, true); err == nil && message.Retained() {
			s.note("a retained message with no time was left out, since its age is unknown")
			return sqlplan.Counts{}, nil
		}
		file.Notef("a message has no time, and was given that of its arrival")
	}
	if err != nil {
		return sqlplan.Counts{}, err
	}
	counts, err := session.Load(ctx, s.loadOptions(relation, append(mapping.Names(), given.names...)), func(w *sqlplan.Writer) error {
		return mapping.Load(widener{w, given.values})
	})
	for _, note := range file.Notes {
		s.note(note)
	}
	return counts, err
}

func (s *subscriber) note(note string) {
	if !s.noted[note] && len(s.noted) < maxNotes {
		s.noted[note] = true
		s.Logger.Info().Str("note", note).Msg("read an MQTT message")
	}
}

// givenColumns are those that do not come from the payload.
type givenColumns struct {
	names  []string
	values []types.Value
}

func (g *givenColumns) add(name string, value types.Value) {
	g.names, g.values = append(g.names, name), append(g.values, value)
}

func (s *subscriber) readTopic(given *givenColumns, relation *catalog.Relation, topic string) error {
	for _, route := range s.Routes {
		parts, matches := route.match(topic)
		if !matches {
			continue
		}
		for _, p := range parts {
			columnType := relation.Columns[relation.ColumnIndex(p.column)].Type
			value, err := types.Parse(columnType, p.text, types.DefaultStyle())
			if err == nil {
				value, err = types.ApplyModifier(columnType, value, false)
			}
			if err != nil {
				fault := sqlerr.From(err)
				fault.Where = "the topic's {" + p.column + "}"
				return fault
			}
			given.add(p.column, value)
		}
		return nil
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "the topic fits no pattern; the broker may still hold an earlier subscription")
}

// readPayload takes JSON, or a bare value of the one column that is left to fill.
func readPayload(payload []byte, target survey.Target) (*survey.File, error) {
	if len(payload) > maxPayloadBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "the message has more than %d bytes", maxPayloadBytes)
	}
	if !intake.IsJSON(payload) {
		open := slices.DeleteFunc(slices.Clone(target.Columns), func(c sqlplan.Column) bool { return c.Name == target.Time })
		if len(open) != 1 {
			return nil, sqlerr.New(sqlerr.BadCopyFileFormat, "the message is not JSON, and %d columns of %s are left to fill", len(open), target.Name)
		}
		if _, err := types.Parse(types.Text, string(payload), nil); err != nil {
			return nil, err
		}
		if !types.IsJSONNumber(string(payload)) {
			payload = types.AppendJSONString(nil, string(payload))
		}
		payload = slices.Concat(types.AppendJSONString([]byte("{"), open[0].Name), []byte(":"), payload, []byte("}"))
	}
	return intake.Survey(payload, records.Options{Format: records.FormatJSON}, survey.Options{})
}

// widener adds the given values to the end of each row.
type widener struct {
	*sqlplan.Writer
	values []types.Value
}

func (w widener) Write(batch *vector.Batch, lines []int64) error {
	wide := &vector.Batch{Cols: slices.Clone(batch.Cols), Len: batch.Len}
	for _, value := range w.values {
		column := vector.New(w.Columns()[len(wide.Cols)].Type)
		for range batch.Len {
			column.Append(value)
		}
		wide.Cols = append(wide.Cols, column)
	}
	return w.Writer.Write(wide, lines)
}
