package catalog

import "strconv"

// Tag is something by which relations are found, without a walk over all of them.
type Tag string

const (
	// Standing finds continuous queries, roll-ups and alerts.
	Standing Tag = "standing"
	// Expiring finds the streams that have a retention.
	Expiring Tag = "expiring"
)

// InSchema finds a schema's relations.
func InSchema(name string) Tag { return Tag("s:" + name) }

// RefersTo finds the relations that depend on one, have a foreign key to it, sum it up, or are sequences of its columns.
func RefersTo(id ID) Tag { return numbered("r:", int(id)) }

// HasIndex finds the relations, of any schema, that have an index of some name.
func HasIndex(name string) Tag { return Tag("i:" + name) }

// HasPart finds the relation that has an index or a constraint.
func HasPart(id ID) Tag { return numbered("c:", int(id)) }

// HasProducer finds the streams that have a producer of some name.
func HasProducer(name string) Tag { return Tag("p:" + name) }

// NamesRole finds the relations that have a role, by its id, as their Access.Owner or in a grant.
func NamesRole(id string) Tag { return Tag("a:" + id) }

func numbered(kind string, n int) Tag { return Tag(kind + strconv.Itoa(n)) }

// Tags lists those of a relation, which may be nil, but for HasProducer.
func (r *Relation) Tags() []Tag {
	if r == nil {
		return nil
	}
	tags := []Tag{InSchema(r.Schema)}
	for _, id := range r.DependsOn {
		tags = append(tags, RefersTo(id))
	}
	for _, index := range r.Indexes {
		tags = append(tags, HasIndex(index.Name), HasPart(index.ID))
	}
	for _, check := range r.Checks {
		tags = append(tags, HasPart(check.ID))
	}
	for _, key := range r.ForeignKeys {
		tags = append(tags, RefersTo(key.Parent), HasPart(key.ID))
	}
	for _, grant := range r.Access.Grants {
		tags = append(tags, NamesRole(grant.To))
	}
	if r.Access.Owner != "" {
		tags = append(tags, NamesRole(r.Access.Owner))
	}
	if r.Counter != nil && r.Counter.Owner != 0 {
		tags = append(tags, RefersTo(r.Counter.Owner))
	}
	if r.Stream != nil && r.Stream.Retention > 0 {
		tags = append(tags, Expiring)
	}
	if r.Continuous != nil || r.Alert != nil {
		tags = append(tags, Standing)
	}
	if rollup := r.Rollup(); rollup != nil {
		tags = append(tags, RefersTo(rollup.Root))
	} else if r.Continuous != nil {
		for _, source := range r.Continuous.Sources {
			tags = append(tags, RefersTo(source.Stream))
		}
	}
	return tags
}
