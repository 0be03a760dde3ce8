// Package users keeps who may connect: their roles, their SCRAM-SHA-256 verifiers,
// and the statements that change them. What a role may do is sqlplan's to decide.
package users

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/xdg-go/scram"

	"lacuna/archive"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

// Directory answers questions about users. Give its List to sqlplan.Options, and
// then Attach it to the engine. It is safe for concurrent use.
type Directory struct {
	archive archive.Archive
	latest  atomic.Pointer[view]
}

// view is one roster, decoded once for all the statements and logins that meet it.
type view struct {
	*roster
	users []sqlplan.User
	// accepted holds, by name, a keyed hash of the password that was last right.
	// HTTP sends it with each request, and deriving its keys is slow by design.
	accepted sync.Map
}

// Attach gives the engine the statements that change users.
func (d *Directory) Attach(engine *sqlplan.Engine) {
	d.archive = engine.Archive()
	engine.Extend(statements{})
}

func (d *Directory) viewOf(snapshot archive.Snapshot) *view {
	if v := d.latest.Load(); v != nil && snapshot.Get(v.key) != nil {
		return v
	}
	if len(snapshot.Entries(keyPrefix)) == 0 {
		return nil
	}
	r, err := readRoster(snapshot)
	if err != nil {
		// One user who can do nothing: a list that cannot be read must not pass for an empty one.
		return &view{roster: &roster{}, users: []sqlplan.User{{}}}
	}
	v := &view{roster: r, users: lists.Map(r.Accounts, r.user)}
	d.latest.Store(v)
	return v
}

// committed returns nil if there are no users.
func (d *Directory) committed() *view {
	snapshot := d.archive.Stored()
	defer snapshot.Release()
	return d.viewOf(snapshot)
}

// List returns the users that a snapshot has. The caller must not change the slice.
func (d *Directory) List(snapshot archive.Snapshot) []sqlplan.User {
	if v := d.viewOf(snapshot); v != nil {
		return v.users
	}
	return nil
}

// Exist reports whether there are users. Once true, it stays true.
func (d *Directory) Exist() bool { return d.committed() != nil }

// Credentials returns what a SCRAM exchange checks a client against. For a name that
// cannot log in it makes some up, so that the exchange fails as for a wrong password.
func (d *Directory) Credentials(name string) scram.StoredCredentials {
	return d.committed().credentials(name)
}

func (v *view) credentials(name string) scram.StoredCredentials {
	if a := v.find(name); a != nil && !a.NoLogin {
		if stored, ok := parseVerifier(a.Verifier); ok {
			return stored
		}
	}
	// No client key hashes to a stored key of zeros.
	return scram.StoredCredentials{
		KeyFactors: scram.KeyFactors{Salt: string(v.hash("salt", name)[:saltBytes]), Iters: iterations},
		StoredKey:  make([]byte, sha256.Size), ServerKey: make([]byte, sha256.Size),
	}
}

func (v *view) hash(purpose, text string) []byte {
	mac := hmac.New(sha256.New, []byte(purpose+v.Secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// Check verifies a password that was sent as it is.
func (d *Directory) Check(name, password string) bool {
	v := d.committed()
	digest := v.hash("password", password)
	if known, ok := v.accepted.Load(name); !ok || !hmac.Equal(known.([]byte), digest) {
		stored := v.credentials(name)
		derived, err := deriveKeys(password, stored.KeyFactors)
		if err != nil || !hmac.Equal(derived.StoredKey, stored.StoredKey) {
			return false
		}
		v.accepted.Store(name, digest)
	}
	return true
}

// Refusal is the one answer to an unknown name and to a wrong password.
func Refusal(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", name)
}

// SetAdmin creates a user, or takes the one of that name, and gives it the password and the role admin.
func (d *Directory) SetAdmin(name, password string) error {
	verifier, err := verifierOf(password)
	if err := errors.Join(err, checkName(name)); err != nil {
		return err
	}
	txn := d.archive.Begin()
	defer txn.Rollback()
	snapshot := txn.Snapshot(context.Background())
	defer snapshot.Release()
	r, err := readRoster(snapshot)
	if err != nil {
		return err
	}
	if r.find(name) == nil {
		r.Accounts = append(r.Accounts, newAccount(name))
	}
	admin := r.find(name)
	admin.Verifier, admin.NoLogin = verifier, false
	admin.grant(sqlplan.RoleAdmin, true)
	if err := r.write(txn); err != nil {
		return err
	}
	return txn.Commit(context.Background())
}
