package ddl

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
)

// Known holds the versions of relations that a transaction's declarations have taken into account.
type Known map[*catalog.Relation]bool

// guard keeps a change to a relation from crossing another transaction's change to
// its neighbours: what it depends on, and what depends on it. Each would be sound
// alone, and together they could leave a view with no table. Next is nil for a drop.
func (d definer) guard(id catalog.ID, next *catalog.Relation) {
	known := d.Known()
	known[next] = next != nil
	for _, neighbour := range neighbours(d.snapshot(), id, next) {
		known[neighbour] = neighbour != nil
	}
	d.Txn().BeforeCommit(func(final archive.Snapshot) error {
		if slices.ContainsFunc(neighbours(final, id, final.RelationByID(id)), func(r *catalog.Relation) bool { return !known[r] }) {
			return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to a concurrent change to a related object").
				WithHint("The transaction might succeed if retried.")
		}
		return nil
	})
}

// neighbours lists the relations linked to one, with nil for each that it needs and that is gone.
func neighbours(snapshot archive.Snapshot, id catalog.ID, relation *catalog.Relation) (list []*catalog.Relation) {
	for _, other := range snapshot.Tagged(catalog.RefersTo(id)) {
		if other.ID != id && slices.Contains(needs(other), id) {
			list = append(list, other)
		}
	}
	if relation != nil {
		for _, needed := range needs(relation) {
			if needed != id {
				list = append(list, snapshot.RelationByID(needed))
			}
		}
	}
	return list
}

func needs(relation *catalog.Relation) []catalog.ID {
	ids := slices.Clip(relation.DependsOn)
	for _, key := range relation.ForeignKeys {
		ids = append(ids, key.Parent)
	}
	return ids
}
