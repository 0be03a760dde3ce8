package store

import (
	"cmp"
	"errors"
	"path/filepath"
	"time"

	"lacuna/archive/internal/disk"
	"lacuna/internal/sqlerr"
)

// Salvaged is what Salvage did.
type Salvaged struct {
	// Copy is the directory with the files as they were, or "" if nothing was wrong with them.
	Copy string
	// Loss says which writes were given up.
	Loss string
}

// Salvage takes a data directory that has lost writes back to its last sound state.
// If it is cut short, it can be run again.
func Salvage(dir string) (done Salvaged, err error) {
	path, err := locate(filepath.Join(dir, "."))
	if err != nil {
		return done, err
	} else if filepath.Base(path) != DatabaseFile {
		return done, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%q is not a data directory", dir)
	}
	lock, err := lockDirectory(filepath.Dir(path))
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	found, err := gatherEvidence(path)
	if err != nil {
		return done, fileError(err, "could not read the archive")
	}
	best, problem := soundState(path, readOnly, found)
	if problem == nil && best.loss(true) == "" {
		return done, nil
	}
	// If a checkpoint had already copied the log, replaying a part of it mixes old pages with new.
	alone, aloneProblem := soundState(path, withoutLog, found)
	for _, err := range []error{problem, aloneProblem} {
		if err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
			return done, err
		}
	}
	keep := found.log.Sound
	if aloneProblem == nil && (problem != nil || alone.tally.writes > best.tally.writes) {
		best, keep = alone, 0
	} else if problem != nil {
		return done, sqlerr.From(problem).WithHint("It has no earlier state that is sound, so nothing was changed. Restore a backup.")
	}
	if done.Copy, err = keepCopy(path); err == nil {
		err = rewind(path, keep)
	}
	done.Loss = cmp.Or(best.loss(true), "Whatever was only in the write-ahead log is lost.")
	if found.receipt.writes > 0 && best.tally.writes >= found.receipt.writes {
		done.Loss = "It has every write that is known to have been acknowledged, the last of " + best.tally.time() + "."
	}
	return done, fileError(err, "could not salvage %q", dir)
}

// soundState returns a closed store that has the tally of the database, if that is sound.
func soundState(path, mode string, found evidence) (*Store, error) {
	s := newStore(path, 0)
	s.evidence = found
	err := s.beginReading(mode)
	if err == nil {
		err = s.checkContent()
	}
	if err == nil {
		err = cmp.Or(s.CheckStructure()...)
	}
	return s, cmp.Or(err, s.Close())
}

func keepCopy(path string) (string, error) {
	dir := filepath.Dir(path)
	scratch, err := disk.NewScratch(dir)
	if err != nil {
		return "", err
	}
	defer scratch.Close()
	partial := filepath.Join(scratch.Dir, "copy")
	err = disk.Mkdir(partial)
	for _, suffix := range []string{"", walSuffix, receiptSuffix} {
		if err == nil && disk.Exists(path+suffix) {
			err = disk.Copy(path+suffix, filepath.Join(partial, DatabaseFile+suffix))
		}
	}
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "damaged-"+time.Now().UTC().Format("20060102-150405.000"))
	return name, disk.Install(partial, name)
}

// rewind cuts the log to a length, and forgets what was acknowledged.
func rewind(path string, length int64) error {
	database, err := filepath.EvalSymlinks(path)
	if err == nil && disk.Exists(database+walSuffix) {
		err = disk.Truncate(database+walSuffix, length)
	}
	if err == nil {
		err = disk.Remove(path + receiptSuffix)
	}
	if err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(path))
}
