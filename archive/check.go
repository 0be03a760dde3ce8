package archive

import (
	"context"
	"errors"
	"maps"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/series"
	"lacuna/archive/internal/store"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// checkCacheBytes is small, since Check reads blocks in turn.
const checkCacheBytes = 16 << 20

// Report is what Check found.
type Report struct {
	Blocks, Runs, Rows, LogRecords int64
	// Problems each name what is damaged.
	Problems []error
}

// Check reads the whole of a data directory, which a server may be using, or of a backup.
// The error says why it could not; damage is in the report.
func Check(ctx context.Context, path string) (report Report, err error) {
	if path, err = databasePath(path); err != nil {
		return report, err
	}
	database, err := store.OpenReadOnly(path, checkCacheBytes)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	report.Problems = database.CheckStructure()
	a := newArchive("", Options{}.withDefaults(), database)
	if problem := a.load(); problem != nil {
		report.Problems = append(report.Problems, problem)
		return report, ctx.Err()
	}
	report.add(database.Log(func(uint64, uint32, []byte) error {
		report.LogRecords++
		return nil
	}))
	owners := map[int64]*definition{}
	for id, c := range a.latest.Load().contents.All() {
		report.Rows += c.count
		for _, p := range a.head(catalog.ID(id)).sealed.parts.All() {
			for _, run := range p.rows.Runs() {
				owners[run.Place().Block.ID] = c.def
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(a.manifest)) {
		if err := ctx.Err(); err != nil {
			return report, err
		}
		report.Blocks++
		report.add(a.manifest[id].check(owners[id], &report))
	}
	for _, c := range a.latest.Load().contents.All() {
		if len(report.Problems) == 0 {
			report.add(c.checkIndexes())
		}
	}
	return report, ctx.Err()
}

func (r *Report) add(problem error) {
	if problem != nil {
		r.Problems = append(r.Problems, problem)
	}
}

// check decodes a block's live runs, and holds them against its directory.
func (l *liveBlock) check(def *definition, report *Report) error {
	w := series.NewWorker(nil)
	defer w.Release()
	var rows vector.Batch
	for _, run := range l.runs {
		if run.Run == nil {
			continue
		}
		report.Runs++
		w.Layout = def.layoutOf(run.part)
		alone, _ := series.Of([]*series.Run{run.Run})
		if err := w.AppendSpan(series.Reset(&rows, w.Layout.Types), alone, 0); err != nil {
			return err
		}
		keys := rows.Cols[0].Ints
		agrees := keys[0] == run.First && keys[len(keys)-1] == run.Last && slices.IsSorted(keys)
		for place := 1; place < len(rows.Cols) && agrees; place++ {
			stored, complete := alone.Summary(w.Layout, 0, place)
			actual := block.Summarize(rows.Cols[place], 0, rows.Len)
			agrees = w.Layout.Dropped[place] || (stored.Count == actual.Count &&
				(!complete || (types.Compare(stored.Min, actual.Min) == 0 && types.Compare(stored.Max, actual.Max) == 0)))
		}
		if !agrees {
			return l.block.Damaged(errors.New("its rows do not agree with its directory"))
		}
	}
	return nil
}

// checkIndexes holds each unique index of a table against its rows.
func (c *content) checkIndexes() error {
	r := c.readKeys()
	defer r.release()
	for _, index := range c.def.unique {
		var indexed int64
		sound := true
		err := eachDifference(&c.def.layout, series.Series{}, c.rows(tableRows), func(_, rows *vector.Batch) error {
			for _, entry := range c.def.entriesOf(index, series.All(rows)) {
				ids, err := r.candidates(index, entry.hash)
				if err != nil {
					return err
				}
				indexed, sound = indexed+1, sound && slices.Contains(ids, entry.id)
			}
			return nil
		})
		if err != nil {
			return err
		}
		if !sound || indexed != c.rows(uint32(index.ID)).Count() {
			return sqlerr.New(sqlerr.DataCorrupted, "index %q does not agree with table %q", index.Name, c.def.relation.Name).
				WithHint("Drop the index and create it again.")
		}
	}
	return nil
}
