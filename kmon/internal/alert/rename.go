package alert

import (
	"fmt"
	"slices"

	"lacuna/sqlplan"
)

// identifier is an identifying column.
type identifier struct {
	Name string
	// Key names the part of a stream's key that it equals, if any.
	Key string `json:",omitempty"`
}

func identifiersOf(query *sqlplan.AlertQuery) (columns []identifier) {
	for _, at := range query.Identity {
		column := identifier{Name: query.Columns[at].Name}
		for _, source := range query.Sources {
			if part := slices.Index(source.Shown, at); part >= 0 && column.Key == "" {
				column.Key = fmt.Sprint(source.Stream.ID, ".", source.Stream.Stream.Key[part])
			}
		}
		columns = append(columns, column)
	}
	return columns
}

// successors returns the new name of each old column that a new one stands for: it shows the same
// part of a key, or has the same name, or else neither is a key and they are left over in the same place.
func successors(old, current []identifier) map[string]string {
	names := map[string]string{}
	old, current = slices.Clone(old), slices.Clone(current)
	for _, alike := range []func(a, b identifier) bool{
		func(a, b identifier) bool { return a == b },
		func(a, b identifier) bool { return a.Key != "" && a.Key == b.Key },
		func(a, b identifier) bool { return a.Name == b.Name },
		func(a, b identifier) bool { return a.Key == "" && b.Key == "" && len(old) == len(current) },
	} {
		for i := 0; i < len(old); i++ {
			if j := slices.IndexFunc(current, func(b identifier) bool { return alike(old[i], b) }); j >= 0 {
				names[old[i].Name] = current[j].Name
				old, current = slices.Delete(old, i, i+1), slices.Delete(current, j, j+1)
				i--
			}
		}
	}
	return names
}

// rename has the instances follow their identifying columns into a new query. Receivers go on knowing them by their old labels.
func (r *rule) rename(columns []identifier) {
	if slices.Equal(r.progress.Columns, columns) {
		return
	}
	names := successors(r.progress.Columns, columns)
	r.progress.Columns, r.urgent = columns, true
	renamed, identities := make(map[string]*instance, len(r.instances)), map[*instance]map[string]string{}
	for key, in := range r.instances {
		identity := map[string]string{}
		for name, value := range in.Identity {
			if successor, ok := names[name]; ok {
				name = successor
			}
			identity[name] = value
		}
		if key != failureKey {
			key = keyOf(identity)
		}
		if len(identity) < len(in.Identity) || renamed[key] != nil {
			// A new name is one that an instance has for something else. They all stay as they are, until their channels report.
			return
		}
		renamed[key], identities[in] = in, identity
	}
	for key, in := range renamed {
		if key != in.key {
			in.key, in.Identity = key, identities[in]
			r.touch(in, true)
		}
	}
	r.instances = renamed
}
