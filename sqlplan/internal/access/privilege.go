package access

import (
	"iter"
	"slices"

	"lacuna/internal/catalog"
	"lacuna/internal/lists"
)

// All that each kind of object can be granted.
const (
	OnTables    = catalog.Insert | catalog.Select | catalog.Update | catalog.Delete | catalog.Truncate | catalog.References | catalog.Trigger
	OnSequences = catalog.Select | catalog.Update | catalog.Usage
	OnSchemas   = catalog.Usage | catalog.Create
)

// The words and the letters are in the order of the privileges' bits.
var words = []string{"INSERT", "SELECT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "USAGE", "CREATE"}

const letters = "arwdDxtUC"

// ofRank is what each of Ranks may do to every object.
var ofRank = map[string]catalog.Privileges{
	Reader: catalog.Select,
	Writer: catalog.Select | catalog.Insert | catalog.Update | catalog.Delete | catalog.Usage,
	Admin:  OnTables | OnSequences | OnSchemas,
}

// OfRank returns what one of Ranks may do to every object that has all of some privileges.
func OfRank(rank string, all catalog.Privileges) catalog.Privileges {
	if all == OnSchemas && rank == Reader {
		return catalog.Usage
	}
	return ofRank[rank] & all
}

// Grantable returns the privileges that a relation has.
func Grantable(relation *catalog.Relation) catalog.Privileges {
	if relation.Kind == catalog.KindSequence {
		return OnSequences
	}
	return OnTables
}

// Privilege returns the privilege with a name in capitals, or 0.
func Privilege(word string) catalog.Privileges {
	if i := slices.Index(words, word); i >= 0 {
		return 1 << i
	}
	return 0
}

// Words yields the names of some privileges.
func Words(set catalog.Privileges) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, word := range words {
			if set&(1<<i) != 0 && !yield(word) {
				return
			}
		}
	}
}

// Letters returns some privileges as an aclitem has them.
func Letters(set catalog.Privileges) (text string) {
	for i, letter := range letters {
		if set&(1<<i) != 0 {
			text += string(letter)
		}
	}
	return text
}

// Changed returns a copy of some grants, in which a role has gained some privileges and lost others.
func Changed(grants []catalog.Grant, role string, gained, lost catalog.Privileges) []catalog.Grant {
	i := slices.IndexFunc(grants, func(g catalog.Grant) bool { return g.To == role })
	if grants = slices.Clone(grants); i < 0 {
		i, grants = len(grants), append(grants, catalog.Grant{To: role})
	}
	grants[i].Privileges = grants[i].Privileges&^lost | gained
	return slices.DeleteFunc(grants, func(g catalog.Grant) bool { return g.Privileges == 0 })
}

// GrantedTo returns what a role itself has been given.
func GrantedTo(grants []catalog.Grant, role string) catalog.Privileges {
	grant, _ := lists.Find(grants, func(g catalog.Grant) bool { return g.To == role })
	return grant.Privileges
}
