package local

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lacuna/archive"
	"lacuna/archive/internal/disk"
	"lacuna/archive/internal/disk/disktest"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
)

var faultStep = flag.Int("fault-step", 29, "TestFaultAtEveryOperation tries one in so many operations")

// step is a part of the workload, which happens whole or not at all, and can be tried again if it did not.
type step struct {
	name string
	run  func(f simulated) error
}

// relation returns the latest definition of one of the workload's relations.
func (f simulated) relation(name string) *catalog.Relation {
	all := f.Latest().Catalog.Relations()
	return all[slices.IndexFunc(all, func(r *catalog.Relation) bool { return r.Name == name })]
}

func inTxn(name string, body func(f simulated, txn *Txn) error) step {
	return step{name, func(f simulated) error { return f.try(func(txn *Txn) error { return body(f, txn) }) }}
}

func posting(readings, rows string) step {
	return inTxn("commit "+readings, func(f simulated, txn *Txn) error {
		if err := f.write(txn, f.relation("stream"), archive.ConflictError, readings); err != nil {
			return err
		}
		return f.write(txn, f.relation("table"), archive.ConflictReplace, rows)
	})
}

var workload = []step{
	{"first start", simulated.start},
	inTxn("create", func(f simulated, txn *Txn) error {
		stream, table := streamOf(func(s *catalog.Stream) { s.Period, s.Retention = time.Second, 1000*time.Second }), f.tableOf()
		stream.ID, stream.Schema, stream.Name = f.NewID(), "public", "stream"
		table.ID, table.Schema, table.Name = f.NewID(), "public", "table"
		return errors.Join(txn.CreateRelation(stream), txn.CreateRelation(table))
	}),
	inTxn("spill", func(f simulated, txn *Txn) error { return fill(txn, f.relation("stream"), 60) }),
	posting("1,60,60,1; 1,64,64,2", "1,a,1; 2,b,2"),
	{"seal", func(f simulated) error { return f.Compact() }},
	posting("1,62,62,3", "1,c,3"),
	{"recover", func(f simulated) error {
		f.abandon()
		return f.start()
	}},
	{"retention", func(f simulated) error {
		f.clock.Store(1055 * second)
		return f.Maintain(ctx)
	}},
	inTxn("alter", func(f simulated, txn *Txn) error {
		return txn.AlterRelation(ctx, altered(f.relation("table"), func(r *catalog.Relation) {
			r.Columns = append(r.Columns, catalog.Column{Name: "note", Type: types.Text})
		}))
	}),
	posting("2,70,70,4", "3,d,4,e"),
	{"back up and restore", func(f simulated) error {
		// Names are new each time, since the archive shows nothing of how far an earlier try got.
		file := fmt.Sprint(f.disk.Dir, "/", time.Now().UnixNano())
		if err := Backup(ctx, f.dir, file); err != nil {
			return err
		}
		if err := Restore(ctx, file, file+".data"); err != nil {
			return err
		}
		restored, err := Open(file+".data", f.options)
		if err != nil {
			return err
		}
		got, err := describeAll(restored)
		if want, unread := describeAll(f.Archive); err == nil && unread == nil {
			f.want(got, want)
		}
		return errors.Join(err, restored.Close())
	}},
	inTxn("drop", func(f simulated, txn *Txn) error { return txn.DropRelation(f.relation("table")) }),
	{"reopen", func(f simulated) error {
		if err := f.Close(); err != nil {
			f.Archive = nil
			return err
		}
		return f.start()
	}},
}

// describeAll reads every row of an archive, and the gaps of its streams.
func describeAll(a *Archive) (string, error) {
	s := a.Snapshot(ctx)
	defer s.Release()
	var text strings.Builder
	for _, relation := range s.Relations() {
		rows, err := scanAll(s, relation)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(&text, relation.Name, len(relation.Columns), formatRows(rows))
		if relation.Kind != catalog.KindStream {
			continue
		}
		for _, channel := range s.Channels(relation) {
			gaps, err := s.Gaps(relation, channel.ID, 0, 70*second)
			if err != nil {
				return "", err
			}
			fmt.Fprintln(&text, formatGaps(gaps))
		}
	}
	return text.String(), nil
}

// trial is one run of the workload, with one fault.
type trial struct {
	simulated
	fault disktest.Fault
	// truth is what the archive holds before each step, and after the last.
	truth []string
	// struck is the operation that got the fault.
	struck chan disk.Op
}

func newTrial(t *testing.T, seed int) trial {
	return trial{simulated: newSimulated(t, uint64(seed), Options{HeadBytes: 8 << 10, CacheBytes: 1}), struck: make(chan disk.Op, 1)}
}

func TestFaultAtEveryOperation(t *testing.T) {
	t.Parallel()
	sound, truth := newTrial(t, 0), []string{""}
	for _, s := range workload {
		sound.must(s.run(sound.simulated))
		text, err := describeAll(sound.Archive)
		sound.must(err)
		truth = append(truth, text)
	}
	sound.kill()
	for fault, kinds := range map[disktest.Fault][]disk.Kind{
		disktest.Fail: {disk.OpCreate, disk.OpMkdir, disk.OpRead, disk.OpWrite, disk.OpTruncate, disk.OpSync, disk.OpRename, disk.OpRemove},
		disktest.Halt: {disk.OpCreate, disk.OpMkdir, disk.OpWrite, disk.OpTruncate, disk.OpSync, disk.OpRename, disk.OpRemove},
		disktest.Full: {disk.OpCreate, disk.OpMkdir, disk.OpWrite, disk.OpSync, disk.OpRename},
		disktest.Tear: {disk.OpWrite},
		disktest.Drop: {disk.OpWrite, disk.OpSync},
	} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			faults, reported := 0, 0
			for n, struck := *faultStep/2, true; struck; n += *faultStep {
				struck = false
				t.Run(fmt.Sprint(n), func(t *testing.T) {
					r := newTrial(t, n)
					r.fault, r.truth = fault, truth
					r.strike(n, kinds)
					defer func() {
						if struck = len(r.struck) > 0; struck {
							if faults++; t.Failed() {
								op := <-r.struck
								t.Logf("the fault was in a %s of %s at %d", op.Kind, op.Path, op.Offset)
							}
						}
					}()
					if r.run(n%2 == 0) {
						reported++
					}
				})
			}
			if t.Logf("%s: of %d faults, %d gave a clear error", fault, faults, reported); faults == 0 {
				t.Error("no fault was injected")
			}
		})
	}
}

// strike has the fault come at the nth operation of some kinds.
func (r trial) strike(n int, kinds []disk.Kind) {
	r.disk.Inject(func(op disk.Op) disktest.Fault {
		if !slices.Contains(kinds, op.Kind) {
			return disktest.None
		} else if n--; n != -1 {
			return disktest.None
		}
		r.struck <- op
		return r.fault
	})
}

// run goes through the workload until an error that ends it, and then recovers. It reports whether there was an error.
func (r trial) run(cutPower bool) (reported bool) {
	done, failed := 0, false
	for done < len(workload) && !failed {
		err := workload[done].run(r.simulated)
		// Space may come free, and then no restart is needed.
		if reported = reported || err != nil; sqlerr.Is(err, sqlerr.DiskFull) && r.Archive != nil && r.ReadOnly() == nil {
			r.must(workload[done].run(r.simulated))
			err = nil
		}
		if failed = err != nil; failed {
			r.wantClear(err)
		} else {
			done++
		}
		if r.Archive != nil && len(r.struck) > 0 {
			reported = r.wantHolds(done, failed) != nil || reported
		}
	}
	// A disk that claims a sync that it did not make, and then loses power, leaves no trace of either.
	if r.kill(); cutPower && r.fault != disktest.Drop {
		r.disk.CutPower()
	}
	err := r.start()
	if err == nil {
		err = r.wantHolds(done, failed)
	}
	if r.fault == disktest.Drop && err != nil {
		r.wantCode(err, sqlerr.DataCorrupted)
		return true
	}
	r.must(err)
	r.do(func(txn *Txn) error { return txn.CreateSchema("afterwards") })
	if r.fault != disktest.Drop {
		r.wantSound()
	}
	return reported
}

// wantClear expects an error that blames the disk. Only a write that was dropped leaves damage.
func (r trial) wantClear(err error) {
	r.Helper()
	code := sqlerr.From(err).Code
	if r.fault == disktest.Fail && strings.Contains(err.Error(), "or could not be read") {
		return // SQLite's own check does not tell the two apart
	}
	if !slices.Contains([]sqlerr.Code{sqlerr.IOError, sqlerr.DiskFull, sqlerr.ReadOnlySQLTransaction}, code) && (code != sqlerr.DataCorrupted || r.fault != disktest.Drop) {
		r.Fatalf("got %s: %v", code, err)
	}
}

// wantHolds expects what some steps leave, or a clear error, which it returns. A step that failed may have happened.
func (r trial) wantHolds(done int, failed bool) error {
	r.Helper()
	got, err := describeAll(r.Archive)
	if err != nil {
		r.wantClear(err)
	} else if got != r.truth[done] && (!failed || got != r.truth[done+1]) {
		r.Fatalf("after %d steps, the last of them %q, the archive holds\n%s\nwant\n%s", done, workload[max(0, done-1)].name, got, r.truth[done])
	}
	return err
}
