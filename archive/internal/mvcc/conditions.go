package mvcc

import (
	"slices"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/ordered"
	"lacuna/internal/types"
	"lacuna/internal/vector"
)

// conditions finds the sets that may take in a key which they don't name. A condition that
// requires equalities is filed under them, so a key is tested only against those that it can satisfy.
type conditions struct {
	of *catalog.Relation
	// subjects has a condition for each archive.Equalities.Subject.
	subjects ordered.Map[string, archive.Condition]
	index    ordered.Index[string]
}

// unfiled is the tag of the sets that every key is tested against.
const unfiled = ""

func filedUnder(subject, value string) string { return subject + "=" + value }

// revised returns the conditions of another version of the relation.
func (c conditions) revised(e *Env, relation *catalog.Relation) (conditions, error) {
	for set := range changedSets(c.of, relation) {
		from, err := c.tagsOf(e, c.of, set.Old)
		if err != nil {
			return conditions{}, err
		}
		to, err := c.tagsOf(e, relation, set.New)
		if err != nil {
			return conditions{}, err
		}
		c.index = c.index.Refile(set.Key, from, to)
	}
	c.of = relation
	return c, nil
}

// tagsOf also notes the subject of the set, which may be nil.
func (c *conditions) tagsOf(e *Env, relation *catalog.Relation, set *catalog.ChannelSet) (tags []string, _ error) {
	switch {
	case set == nil || set.Pinned != nil && !set.Open:
		return nil, nil
	case set.Condition == "":
		return []string{unfiled}, nil
	}
	condition, err := e.compile(relation, set.Condition)
	required := condition.Requires
	if err != nil || required == nil {
		return []string{unfiled}, err
	}
	if c.subjects.Get(required.Subject).Requires == nil {
		c.subjects = c.subjects.Set(required.Subject, condition)
	}
	for _, value := range required.Values {
		tags = append(tags, filedUnder(required.Subject, value))
	}
	return tags, nil
}

func (e *Env) conditionsOf(d *Definition) (conditions, error) {
	all := d.declarations()
	all.conditionsOnce.Do(func() {
		d.lineage.mu.Lock()
		defer d.lineage.mu.Unlock()
		all.conditions, all.conditionsErr = d.lineage.conditions.revised(e, d.Relation)
		d.lineage.conditions = all.conditions
	})
	return all.conditions, all.conditionsErr
}

// matchingKey returns the sets that take in a key, in order, given those that name it.
//
// A key for which a condition raises an error does not satisfy it. Failing
// instead would let one odd channel stop every query of the stream.
func (e *Env) matchingKey(d *Definition, key []types.Value, pinned []uint32) ([]uint32, error) {
	filed, err := e.conditionsOf(d)
	if err != nil {
		return nil, err
	}
	candidates := slices.Collect(filed.index.Under(unfiled))
	for subject, condition := range filed.subjects.All() {
		if value, err := condition.Requires.Of(d.keyRow(condition.Columns, key)); err == nil {
			candidates = slices.AppendSeq(candidates, filed.index.Under(filedUnder(subject, value)))
		}
	}
	matches := slices.Clone(pinned)
	for _, i := range candidates {
		if text := setOf(d.Stream, i).Condition; text != "" && !slices.Contains(pinned, i) {
			condition, err := e.compile(d.Relation, text)
			if err != nil {
				return nil, err
			}
			if marks := []bool{false}; condition.Mark(d.keyRow(condition.Columns, key), marks) != nil || !marks[0] {
				continue
			}
		}
		matches = append(matches, i)
	}
	slices.Sort(matches)
	return slices.Compact(matches), nil
}

// keyRow returns one row of some columns, which are NULL outside the key.
func (d *Definition) keyRow(columns []int, key []types.Value) *vector.Batch {
	batch := &vector.Batch{Len: 1}
	for _, column := range columns {
		values, value := vector.New(d.Relation.Columns[column].Type), types.Null
		if place := d.stored[column]; place < 0 {
			value = key[^place]
		}
		values.Append(value)
		batch.Cols = append(batch.Cols, values)
	}
	return batch
}
