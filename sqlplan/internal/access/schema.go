package access

// A schema's grants are one value in the key-value area, under a key that is never used again.
// The last commit wins there, so two changes that read the same value leave two keys, and
// the second fails at its commit. Otherwise a GRANT could undo the REVOKE that overtook it.

import (
	"crypto/rand"
	"encoding/json"
	"fmt"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Schema says who may use a schema.
type Schema struct {
	catalog.Access
	// Tables and Sequences are granted on each one that an admin creates in it.
	Tables, Sequences []catalog.Grant `json:",omitempty"`
}

// Names reports whether a role has a grant, or a default one.
func (s Schema) Names(role string) bool {
	return GrantedTo(s.Grants, role)|GrantedTo(s.Tables, role)|GrantedTo(s.Sequences, role) != 0
}

func prefixOf(schema archive.Schema) string { return fmt.Sprintf("schemas/%d/", schema.ID) }

// OfSchema returns what is stored for a schema. Anyone may use public, until that is revoked.
func OfSchema(declared archive.Catalog, name string) (stored Schema) {
	schema, _ := declared.Schema(name)
	entries := declared.Entries(prefixOf(schema))
	if len(entries) == 0 && name == "public" {
		stored.Grants = []catalog.Grant{{To: Public, Privileges: catalog.Usage}}
	} else if len(entries) != 1 || json.Unmarshal(entries[0].Value, &stored) != nil {
		return Schema{}
	}
	return stored
}

// PutSchema replaces what is stored for a schema, or removes it if next is nil.
func PutSchema(txn archive.Txn, declared archive.Catalog, name string, next *Schema) error {
	schema, _ := declared.Schema(name)
	prefix := prefixOf(schema)
	for _, entry := range declared.Entries(prefix) {
		txn.Put(entry.Key, nil)
	}
	if next == nil {
		return nil
	}
	value, err := json.Marshal(next)
	txn.Put(prefix+rand.Text(), value)
	txn.BeforeCommit(func(final archive.Snapshot) error {
		if len(final.Entries(prefix)) > 1 {
			return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent change of the privileges on schema %q", name)
		}
		return nil
	})
	return err
}
