package local

import (
	"context"
	"errors"

	"lacuna/archive/internal/store"
)

// Backup copies the archive in dir, which a server may be using, to a new file.
// It refuses one that has lost writes, since nothing in the copy would show that.
func Backup(ctx context.Context, dir, file string) (err error) {
	database, err := store.OpenReadOnly(dir, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.Close()) }()
	if err := database.Verify(); err != nil {
		return err
	}
	if err := refuseFollower(database); err != nil {
		return err
	}
	return database.CopyTo(ctx, file)
}

// Restore checks a backup and makes it the archive of dir, which must hold none.
func Restore(ctx context.Context, file, dir string) error {
	report, err := Check(ctx, file)
	if err != nil {
		return err
	}
	if len(report.Problems) > 0 {
		return report.Problems[0]
	}
	database, err := store.OpenReadOnly(file, 0)
	if err != nil {
		return err
	}
	return errors.Join(database.RestoreTo(ctx, dir), database.Close())
}

// Salvage takes a data directory that has lost writes back to its last sound state.
func Salvage(dir string) (store.Salvaged, error) { return store.Salvage(dir) }
