package local

import (
	"context"
	"errors"
	"maps"
	"slices"

	"lacuna/archive/internal/block"
	"lacuna/archive/internal/mvcc"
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
	database, err := store.OpenReadOnly(path, checkCacheBytes)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	if err := database.Verify(); sqlerr.Is(err, sqlerr.IOError) {
		return report, err
	} else if err != nil {
		report.add(err)
	}
	report.Problems = append(report.Problems, database.CheckStructure()...)
	a := newStorage("", Options{}.withDefaults(), database)
	if problem := a.load(nil); problem != nil {
		report.Problems = append(report.Problems, problem)
		return report, ctx.Err()
	}
	report.add(database.Log(func(uint64, store.LogKey, []byte) error {
		report.LogRecords++
		return nil
	}))
	owners := map[int64]*mvcc.Definition{}
	for id, c := range a.Latest().Contents.All() {
		report.Rows += c.Count
		for _, p := range a.head(catalog.ID(id)).sealed.Parts.All() {
			for _, run := range p.Rows.Runs() {
				owners[run.Place().Block.ID] = c.Def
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
	for _, c := range a.Latest().Contents.All() {
		if len(report.Problems) == 0 {
			report.add(c.CheckIndexes())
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
func (l *liveBlock) check(def *mvcc.Definition, report *Report) error {
	w := series.NewWorker(nil)
	defer w.Release()
	var rows vector.Batch
	for _, run := range l.runs {
		if run.Run == nil {
			continue
		}
		report.Runs++
		w.Layout = def.LayoutOf(run.part)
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
