package mqtt

import (
	"context"
	"slices"
	"strings"

	"lacuna/ingest/intake"
	"lacuna/ingest/records"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

const (
	maxPayloadBytes = 4 << 20
	// A message of up to wholePayloadBytes is kept whole with each reading that is rejected.
	wholePayloadBytes = 4 << 10
)

// documents fills one stream from messages that are JSON or a bare value.
type documents struct {
	*subscriber
	routes []Route
}

func (d *documents) filters() (filters []string) {
	for _, route := range d.routes {
		filters = append(filters, route.filter())
	}
	return filters
}

func (d *documents) hasStored() bool {
	session, err := d.engine.NewSession(d.Session)
	if err != nil {
		return false
	}
	defer session.Close()
	relation, err := intake.Find(session, d.name)
	snapshot := d.engine.Archive().Stored()
	defer snapshot.Release()
	return err == nil && snapshot.RowCount(relation) > 0
}

// leave has nothing to record, since the broker keeps the session.
func (d *documents) leave(context.Context) error { return nil }

func (d *documents) store(ctx context.Context, batch []arrival) error {
	// An empty message is how a retained one is cleared.
	batch = slices.DeleteFunc(slices.Clone(batch), func(a arrival) bool { return a.Message == nil || len(a.Payload()) == 0 })
	if len(batch) == 0 {
		return nil
	}
	session, err := d.engine.NewSession(d.Session)
	if err != nil {
		return err
	}
	defer session.Close()
	var results []intake.Result
	err = intake.Transact(ctx, session, func() error {
		relation, err := d.target(ctx, session)
		if err == nil {
			results, err = d.load(ctx, session, relation, batch)
		}
		return err
	})
	for i := 0; i < len(results) && err == nil; i++ {
		err = d.settle(ctx, results[i])
	}
	return err
}

func (d *documents) options() intake.Options {
	return intake.Options{Spelling: d.Spelling, Extra: intake.ExtraIgnore,
		LoadOptions: sqlplan.LoadOptions{OnConflict: d.OnConflict, Producer: d.Producer, IgnoreErrors: true}}
}

// target returns the stream, or an error if the flags or the declarations would fail every message.
func (d *documents) target(ctx context.Context, session *sqlplan.Session) (*catalog.Relation, error) {
	relation, err := intake.Find(session, d.name)
	if err != nil {
		return nil, err
	}
	for _, route := range d.routes {
		for _, level := range route.levels {
			name, isColumn := columnOf(level)
			if column := relation.ColumnIndex(name); isColumn && (column < 0 || relation.Columns[column].Generated) {
				return nil, sqlerr.New(sqlerr.UndefinedColumn, "stream %q has no column %q to fill, which --mqtt-topic names", relation.Name, name)
			}
		}
	}
	_, err = intake.Load(ctx, session, relation, d.options().LoadOptions, func(*intake.Rows) error { return nil })
	return relation, err
}

// load writes messages as one statement. If a fault that is no row's fails that, as a foreign key does, it halves them to find the message.
func (d *documents) load(ctx context.Context, session *sqlplan.Session, relation *catalog.Relation, batch []arrival) ([]intake.Result, error) {
	var result intake.Result
	fault, err := intake.Try(session, func() (err error) {
		result, err = intake.Decode(ctx, session, relation, d.options(), func(decoder *intake.Decoder) error {
			for _, message := range batch {
				if err := d.read(decoder, relation, message); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	})
	switch {
	case fault == nil:
		return []intake.Result{result}, err
	case len(batch) == 1:
		result = intake.Result{}
		result.Reject(intake.Reject{Reject: sqlplan.Reject{Cause: fault}, Source: sourceOf(batch[0]), Stream: relation.Name, Payload: string(batch[0].Payload())})
		d.Tally.Refused.Add(1)
		return []intake.Result{result}, nil
	}
	first, err := d.load(ctx, session, relation, batch[:len(batch)/2])
	if err != nil {
		return nil, err
	}
	second, err := d.load(ctx, session, relation, batch[len(batch)/2:])
	return append(first, second...), err
}

func sourceOf(message arrival) string { return "mqtt " + message.Topic() }

// read returns only an error that is not the message's.
func (d *documents) read(decoder *intake.Decoder, relation *catalog.Relation, message arrival) error {
	document := &intake.Document{Body: message.Payload(), Layout: records.Options{Format: records.FormatJSON}, Source: sourceOf(message),
		Arrival: message.stamp, Untimed: intake.UntimedArrival, KeepWhole: len(message.Payload()) <= wholePayloadBytes}
	if message.Retained() {
		document.Untimed = intake.UntimedSkip
	}
	var err error
	if document.Given, err = d.readTopic(relation, message.Topic()); err == nil {
		err = readPayload(decoder, relation, document)
	}
	if err == nil || intake.IsTransient(err) {
		return err
	}
	decoder.Refuse(document, err)
	d.Tally.Refused.Add(1)
	return nil
}

func (d *documents) readTopic(relation *catalog.Relation, topic string) (given []intake.Given, _ error) {
	for _, route := range d.routes {
		parts, matches := route.match(topic)
		if !matches {
			continue
		}
		for _, p := range parts {
			column := relation.ColumnIndex(p.column)
			value, err := types.Parse(relation.Columns[column].Type, p.text, types.DefaultStyle())
			if err != nil {
				fault := sqlerr.From(err)
				fault.Where = "the topic's {" + p.column + "}"
				return nil, fault
			}
			given = append(given, intake.Given{Column: column, Value: value})
		}
		return given, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the topic fits no pattern; the broker may still hold an earlier subscription")
}

// readPayload takes JSON, or a bare value of the one column that is left to fill.
func readPayload(decoder *intake.Decoder, relation *catalog.Relation, document *intake.Document) error {
	if len(document.Body) > maxPayloadBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the message has more than %d bytes", maxPayloadBytes)
	}
	text, err := records.Decode(document.Body, "")
	if text = strings.TrimSpace(text); err != nil || text == "" {
		return err
	} else if text[0] == '{' || text[0] == '[' {
		return decoder.Read(document)
	}
	var open []int
	for i, column := range relation.Columns {
		isGiven := slices.ContainsFunc(document.Given, func(g intake.Given) bool { return g.Column == i })
		if !column.Dropped && !column.Generated && !isGiven && (relation.Stream == nil || i != relation.Stream.Time) {
			open = append(open, i)
		}
	}
	if len(open) != 1 {
		return sqlerr.New(sqlerr.BadCopyFileFormat, "the message is not JSON, and %d columns of %s are left to fill", len(open), relation.Name)
	}
	return decoder.ReadValue(document, open[0], text)
}
