package local

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"lacuna/archive/internal/disk/disktest"
	"lacuna/internal/catalog"
)

var (
	powerCuts = flag.Int("power-cuts", 40, "how many times TestPowerCuts cuts the power")
	crashSeed = flag.Uint64("crash-seed", 1, "the seed of TestKill and TestPowerCuts")
)

// simulated is a fixture on a simulated disk, whose archive may be closed.
type simulated struct {
	*fixture
	disk *disktest.Disk
}

func newSimulated(t *testing.T, seed uint64, options Options) simulated {
	d := disktest.New(t, seed)
	f := simulated{closedFixture(t, d.Dir+"/data", options), d}
	t.Cleanup(f.kill)
	return f
}

func (f simulated) start() (err error) {
	f.Archive, err = Open(f.dir, f.options)
	return err
}

// abandon ends the archive with no further operation on the disk.
func (f simulated) abandon() {
	if f.Archive != nil {
		f.disk.Suspend(func() { _ = f.Abort() })
	}
	f.Archive = nil
}

// kill is abandon, and ends the disk's faults.
func (f simulated) kill() {
	f.abandon()
	f.disk.Restart()
}

func TestPowerCuts(t *testing.T) {
	t.Parallel()
	f, random := newSimulated(t, *crashSeed, Options{HeadBytes: 48 << 10}), rand.New(rand.NewPCG(*crashSeed, 5))
	f.open()
	f.alter(newLedger(f.fixture).stream, func(r *catalog.Relation) { r.Stream.Retention = 100 * time.Second })
	f.kill()
	// The total must not fall below what was acknowledged or read, nor pass what was tried.
	var least, most int64
	audit := func() error {
		total, err := ledgerOf(f.Archive).audit(f.Archive)
		if err != nil {
			return err
		} else if total < least || total > most {
			t.Fatalf("%d transactions were acknowledged, %d were tried, and %d are stored", least, most, total)
		}
		least, most = total, total
		return nil
	}
	work := func() error {
		switch choice := random.IntN(20); {
		case f.Archive == nil:
			if err := f.start(); err != nil {
				return err
			}
			return audit()
		case choice == 0:
			defer func() { f.Archive = nil }()
			return f.Close()
		case choice == 1:
			return f.Maintain(ctx)
		}
		f.clock.Store(least * second)
		most++
		_, err := ledgerOf(f.Archive).post(f.Archive, least)
		if err == nil {
			least++
		}
		return err
	}
	kills := 0
	for cuts := 0; cuts < *powerCuts; {
		// Most cuts come after the recovery from the last one, and some during it.
		if random.IntN(4) > 0 {
			f.must(work())
		}
		f.disk.Inject(disktest.NthChange(random.IntN(120), disktest.Halt))
		for !f.disk.Halted() {
			if err := work(); !f.disk.Halted() {
				f.must(err)
			}
		}
		// A kill leaves changes that the next start sees, and that a cut may still take away.
		if f.kill(); random.IntN(5) == 0 {
			kills++
		} else {
			f.disk.CutPower()
			cuts++
		}
		if random.IntN(3) == 0 {
			f.wantSound()
		}
	}
	f.must(work())
	t.Logf("%d power cuts and %d kills lost none of %d transactions", *powerCuts, kills, least)
}
