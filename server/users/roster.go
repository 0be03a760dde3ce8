package users

// All users are stored as one value, the roster, under a key that is never used
// again. A change deletes the key that it read and puts a new one. The archive lets
// the last commit win, so two changes that read the same roster would leave two
// keys; the second finds that at its commit, and fails. Without this, a transaction
// that changed its user's password could undo the REVOKE that overtook it.

import (
	"crypto/rand"
	"encoding/json"
	"slices"

	"lacuna/archive"
	"lacuna/internal/lists"
	"lacuna/internal/sqlerr"
	"lacuna/sqlplan"
)

const keyPrefix = "users/"

var roles = []string{sqlplan.RoleReader, sqlplan.RoleWriter, sqlplan.RoleAdmin}

type account struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Roles has the ids of those granted. A built-in role's is its name.
	Roles   []string `json:"roles"`
	NoLogin bool     `json:"nologin,omitzero"`
	// Verifier is in PostgreSQL's form, or empty if the user has no password and so cannot log in.
	Verifier string `json:"verifier"`
}

func newAccount(name string) account { return account{Name: name, ID: rand.Text()} }

// id cannot be a built-in role's.
func (a account) id() string { return "#" + a.ID }

// grant gives or takes a role, and reports whether that changed anything.
func (a *account) grant(role string, held bool) bool {
	if slices.Contains(a.Roles, role) == held {
		return false
	}
	if held {
		a.Roles = append(a.Roles, role)
	} else {
		a.Roles = slices.DeleteFunc(a.Roles, func(r string) bool { return r == role })
	}
	return true
}

type roster struct {
	Accounts []account `json:"accounts"`
	// Secret gives a name that is no user's the same false salt at every attempt.
	Secret string `json:"secret"`
	// key is empty until there are users.
	key string
}

func readRoster(snapshot archive.Snapshot) (*roster, error) {
	switch entries := snapshot.Entries(keyPrefix); len(entries) {
	case 0:
		return &roster{Secret: rand.Text()}, nil
	case 1:
		r := &roster{key: entries[0].Key}
		if json.Unmarshal(entries[0].Value, r) != nil {
			return nil, sqlerr.New(sqlerr.DataCorrupted, "the stored list of users is damaged")
		}
		return r, nil
	}
	return nil, sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent change of users").
		WithHint("Run the transaction again.")
}

// find returns nil if there is no such user.
func (r *roster) find(name string) *account {
	if i := slices.IndexFunc(r.Accounts, func(a account) bool { return a.Name == name }); i >= 0 {
		return &r.Accounts[i]
	}
	return nil
}

// user returns an account with the roles that it holds, itself or through others.
func (r *roster) user(a account) sqlplan.User {
	user := sqlplan.User{Name: a.Name, ID: a.id(), NoLogin: a.NoLogin, Granted: a.Roles, Groups: slices.Clone(a.Roles)}
	for i := 0; i < len(user.Groups); i++ {
		if slices.Contains(roles, user.Groups[i]) {
			user.Role = roles[max(slices.Index(roles, user.Role), slices.Index(roles, user.Groups[i]))]
			continue
		}
		group, _ := lists.Find(r.Accounts, func(other account) bool { return other.ID == user.Groups[i][1:] })
		for _, id := range group.Roles {
			if !slices.Contains(user.Groups, id) {
				user.Groups = append(user.Groups, id)
			}
		}
	}
	return user
}

func (r *roster) write(txn archive.Txn) error {
	value, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if r.key != "" {
		txn.Put(r.key, nil)
	}
	txn.Put(keyPrefix+rand.Text(), value)
	txn.BeforeCommit(checkRoster)
	return nil
}

// checkRoster keeps a server from being locked for good, or from going back to trusting everyone.
func checkRoster(snapshot archive.Snapshot) error {
	r, err := readRoster(snapshot)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(r.Accounts, func(a account) bool { return a.Verifier != "" && !a.NoLogin && r.user(a).Has(sqlplan.RoleAdmin) }) {
		return nil
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "there must be an admin who has a password").
		WithHint("Make one first: CREATE USER name PASSWORD '...' IN ROLE admin.")
}
