package write

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/eval"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
	"lacuna/sqlplan/internal/bind"
	"lacuna/sqlplan/internal/exec"
)

// maxListedRejects bounds the rejects that are listed. All are counted.
const maxListedRejects = 100

// Counts is what became of the rows of one write.
type Counts struct {
	// Repeated rows were there already; Ignored and Replaced ones were conflicts.
	Stored, Repeated, Ignored, Replaced, Rejected int64
	// Rejects lists the first of the rejected rows, by line.
	Rejects []Reject
}

// Reject is a row that was refused.
type Reject struct {
	Line int64
	// Column is empty if the fault is the whole row's. Value is then the line, if known.
	Column, Value string
	Cause         *sqlerr.Error
	// Null is whether the column's value was NULL, and so has no text.
	Null bool
}

// Place names where the row is, as in `line 3, column temp: "x"`.
func (r Reject) Place() string {
	place := fmt.Sprintf("line %d", r.Line)
	if r.Column != "" {
		place += ", column " + r.Column
	}
	switch {
	case r.Null:
		return place + ": null input"
	case r.Column != "" || r.Value != "":
		return place + `: "` + types.Shorten(r.Value, 100) + `"`
	}
	return place
}

func (c *Counts) add(more archive.Counts) {
	c.Stored += more.Stored
	c.Repeated += more.Repeated
	c.Ignored += more.Ignored
	c.Replaced += more.Replaced
}

// LoadOptions shape a bulk insertion.
type LoadOptions struct {
	// Columns are those that the batches hold; nil for all of the relation's.
	Columns      []int
	Conflict     archive.Conflict
	IgnoreErrors bool
	// Blind keeps what is stored out of the rejects, for a user who may not read it.
	Blind bool
	// Where, if set, chooses the rows to keep.
	Where *bind.Expression
	// Lined is whether rows have lines, which an error then names as COPY does.
	Lined bool
}

// Loader inserts in bulk, in bounded memory.
type Loader struct {
	*target
	// OnReject, if set, is told of every row that is rejected, listed or not.
	OnReject func(Reject)
	options  LoadOptions
	producer catalog.ID
	writer   *archive.Writer
	// fills has the default of each column that the batches lack, where there is one.
	fills  []*eval.Program
	where  *eval.Program
	kept   exec.Gatherer
	counts Counts
	// refused is told of the rows that the archive refuses.
	refused func(*archive.RowError)
}

// NewLoader starts a bulk insertion.
func (r *Runner) NewLoader(relation *catalog.Relation, options LoadOptions) (*Loader, error) {
	l := &Loader{target: &target{Runner: r, validator: new(validator)}}
	l.writer = archive.NewWriter(r.Query.Env.Context, r.Txn, relation, archive.WriteOptions{})
	l.refused = func(e *archive.RowError) {
		cause := *e.Err
		if l.options.Blind {
			cause.Detail = ""
		}
		l.list(Reject{Line: e.Row, Cause: &cause})
	}
	return l, l.Reopen(relation, options)
}

// Reopen starts another insertion of the same statement, once the last is closed.
func (l *Loader) Reopen(relation *catalog.Relation, options LoadOptions) (err error) {
	l.OnReject, l.options, l.fills, l.where, l.kept, l.counts = nil, options, nil, nil, exec.Gatherer{}, Counts{}
	if err := l.aim(relation); err != nil {
		return err
	}
	if relation.Stream == nil && (options.Conflict == archive.ConflictReplace || options.Conflict == archive.ConflictMerge) {
		// It does not learn which rows it replaces.
		if err := l.LockAll(relation); err != nil {
			return err
		}
		if err := l.catchUp(); err != nil {
			return err
		}
	}
	if options.Columns != nil {
		if err := l.compileFills(); err != nil {
			return err
		}
	}
	if options.Where != nil {
		if l.where, err = l.compile(options.Where.Expr, options.Where.Row); err != nil {
			return err
		}
	}
	if l.producer, err = l.nameProducer(l.validator); err != nil {
		return err
	}
	write := archive.WriteOptions{Conflict: options.Conflict, Producer: l.producer}
	if options.IgnoreErrors {
		write.Reject = l.refused
	}
	l.writer.Reopen(relation, write)
	return nil
}

func (l *Loader) compileFills() error {
	l.fills = make([]*eval.Program, len(l.relation.Columns))
	for i, column := range l.relation.Columns {
		if column.Default == "" || column.Generated || slices.Contains(l.options.Columns, i) {
			continue
		}
		value, err := l.defaultOf(l.rules, i)
		if err != nil {
			return err
		}
		if l.fills[i], err = l.compile(value.Expr, nil); err != nil {
			return err
		}
	}
	return nil
}

// Write takes a batch of the chosen columns, with the line of each row if they have lines.
func (l *Loader) Write(batch *vector.Batch, lines []int64) error { return l.write(batch, lines, false) }

// WriteLast is Write for a batch that no other follows.
func (l *Loader) WriteLast(batch *vector.Batch, lines []int64) error {
	return l.write(batch, lines, true)
}

func (l *Loader) write(batch *vector.Batch, lines []int64, last bool) error {
	if err := l.Query.Err(); err != nil || batch.Len == 0 {
		return err
	}
	rows, err := l.widen(batch)
	if err != nil {
		return err
	}
	if l.where != nil {
		chosen, err := l.where.Select(rows)
		if err != nil {
			return err
		}
		rows, lines = pickRows(rows, chosen), pickLines(lines, chosen)
	}
	return l.store(rows, lines, last)
}

// Mark leaves the marks of readings that are lost, of which a batch has the keys and times.
func (l *Loader) Mark(batch *vector.Batch) error {
	rows, err := l.widen(batch)
	if err != nil {
		return err
	}
	return archive.MarkRejected(l.Query.Env.Context, l.Txn, l.relation, rows, l.producer)
}

func (l *Loader) widen(batch *vector.Batch) (rows *vector.Batch, err error) {
	if l.options.Columns == nil {
		return batch, nil
	}
	rows = &vector.Batch{Cols: make([]*vector.Vector, len(l.fills)), Len: batch.Len}
	for i, column := range l.options.Columns {
		rows.Cols[column] = batch.Cols[i]
	}
	for i, fill := range l.fills {
		if fill != nil {
			if rows.Cols[i], err = fill.Eval(batch); err != nil {
				return nil, err
			}
		} else if rows.Cols[i] == nil {
			rows.Cols[i] = nulls(l.relation.Columns[i].Type, batch.Len)
		}
	}
	return rows, nil
}

func pickLines(lines []int64, rows []int32) (picked []int64) {
	for i := 0; lines != nil && i < len(rows); i++ {
		picked = append(picked, lines[rows[i]])
	}
	return picked
}

func (l *Loader) store(rows *vector.Batch, lines []int64, last bool) error {
	rows, faults := l.examine(rows)
	if len(faults) > 0 {
		var good, marked []int32
		for row := range int32(rows.Len) {
			if len(faults) == 0 || faults[0].row != row {
				good = append(good, row)
				continue
			}
			if err := l.Reject(l.rejectOf(faults[0], rows, lines)); err != nil {
				return err
			}
			if faults[0].outOfRange && !faults[0].misplaced {
				marked = append(marked, row)
			}
			faults = faults[1:]
		}
		if marked != nil {
			if err := archive.MarkRejected(l.Query.Env.Context, l.Txn, l.relation, pickRows(rows, marked), l.producer); err != nil {
				return err
			}
		}
		rows, lines = l.kept.Rows(rows, good), pickLines(lines, good)
	}
	if rows.Len == 0 {
		return nil
	}
	if l.inserting(rows, lines); last {
		return l.locate(l.writer.WriteLast(rows, lines))
	}
	return l.locate(l.writer.Write(rows, lines))
}

func (l *Loader) rejectOf(f fault, rows *vector.Batch, lines []int64) Reject {
	reject := Reject{Cause: f.cause}
	if lines != nil {
		reject.Line = lines[f.row]
	}
	if f.column >= 0 {
		column, value := l.relation.Columns[f.column], rows.Cols[f.column].Value(int(f.row))
		if reject.Column, reject.Null = column.Name, value.IsNull(); !reject.Null {
			reject.Value = string(types.AppendText(nil, column.Type, value, l.style))
		}
	}
	return reject
}

// Reject reports a bad row. It returns nil if bad rows are being ignored.
func (l *Loader) Reject(reject Reject) error {
	if l.options.IgnoreErrors {
		l.list(reject)
		return l.Query.Err()
	}
	err := *reject.Cause
	if l.options.Lined {
		err.Where, err.Offset = "COPY "+l.relation.Name+", "+reject.Place(), 0
	}
	return &err
}

// list keeps the rejects with the lowest lines, which need not be the first reported.
func (l *Loader) list(reject Reject) {
	if l.OnReject != nil {
		l.OnReject(reject)
	}
	l.counts.Rejected++
	listed := l.counts.Rejects
	at, _ := slices.BinarySearchFunc(listed, reject.Line+1, func(r Reject, line int64) int { return cmp.Compare(r.Line, line) })
	if at < maxListedRejects {
		listed = slices.Insert(listed, at, reject)
		l.counts.Rejects = listed[:min(len(listed), maxListedRejects)]
	}
}

// locate adds its line to an error about one row.
func (l *Loader) locate(err error) error {
	about, isAbout := errors.AsType[*archive.RowError](err)
	if !isAbout || !l.options.Lined {
		return err
	}
	located := *about.Err
	located.Where = fmt.Sprintf("COPY %s, line %d", l.relation.Name, about.Row)
	return &located
}

// Close writes what is held back, and says what became of the rows.
func (l *Loader) Close() (Counts, error) {
	counts, err := l.writer.Close()
	if err == nil {
		err = l.finish()
	}
	if err == nil && counts.Replaced > 0 {
		err = l.verifyChildren()
	}
	l.counts.add(counts)
	return l.counts, l.locate(err)
}

// verifyChildren covers the keys other than the primary one, which a replaced row may have lost.
func (l *Loader) verifyChildren() error {
	for _, reference := range ReferencesTo(l.Query.Snapshot, l.relation.ID) {
		if !UniqueIndexOn(l.relation, reference.Key.ParentColumns).Primary {
			if err := l.Verify(reference.Child); err != nil {
				return err
			}
		}
	}
	return nil
}
