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
	byBlock := map[int64]*checkedBlock{}
	for id, c := range a.Latest().Contents.All() {
		report.Rows += c.Count
		for part, p := range a.head(catalog.ID(id)).sealed.Parts.All() {
			for _, run := range p.Rows.Runs() {
				at := run.Place()
				if byBlock[at.Block.ID] == nil {
					byBlock[at.Block.ID] = &checkedBlock{def: c.Def}
				}
				byBlock[at.Block.ID].runs = append(byBlock[at.Block.ID].runs, placedRun{run, part, at})
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(byBlock)) {
		if err := ctx.Err(); err != nil {
			return report, err
		}
		report.Blocks++
		report.add(byBlock[id].check(&report))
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

// checkedBlock is the live runs and pages of a block.
type checkedBlock struct {
	def  *mvcc.Definition
	runs []placedRun
}

// check decodes the runs, and holds them against the block's directory.
func (b *checkedBlock) check(report *Report) error {
	w := series.NewWorker(nil)
	defer w.Release()
	var rows vector.Batch
	for _, run := range b.runs {
		w.Layout = b.def.LayoutOf(run.part)
		alone, _ := series.Of([]*series.Run{run.Run})
		runs, err := alone.Section(0, 1)
		if err != nil {
			return err
		}
		for span := range runs.Spans() {
			report.Runs++
			if err := w.AppendSpan(series.Reset(&rows, w.Layout.Types), runs, span); err != nil {
				return err
			}
			if !agrees(w.Layout, &rows, runs, span) {
				return run.at.Block.Damaged(errors.New("its rows do not agree with its directory"))
			}
		}
	}
	return nil
}

// agrees holds the rows of a span against its bounds and its summaries.
func agrees(layout *series.Layout, rows *vector.Batch, s series.Series, span int) bool {
	first, last, _ := s.Bounds(span)
	keys := rows.Cols[0].Ints
	sound := keys[0] == first && keys[len(keys)-1] == last && slices.IsSorted(keys)
	for place := 1; place < len(rows.Cols) && sound; place++ {
		var stored block.Summary
		complete := s.Summarize(&stored, layout, span, place)
		actual := block.Summarize(rows.Cols[place], 0, rows.Len)
		sound = layout.Dropped[place] || (stored.Count == actual.Count &&
			(!complete || (types.Compare(stored.Min, actual.Min) == 0 && types.Compare(stored.Max, actual.Max) == 0)))
	}
	return sound
}
