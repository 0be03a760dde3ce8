package trie

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestVersionsEqualMaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 8))
	versions, models := []Map[int]{{}}, []map[uint32]*int{{}}
	for range 200 {
		from := random.IntN(len(versions))
		m, model, edit := versions[from], maps.Clone(models[from]), []*Edit{nil, {}}[random.IntN(2)]
		for range random.IntN(20) {
			key, value := random.Uint32()>>random.IntN(32), new(int)
			if model[key] = value; random.IntN(4) == 0 {
				value = nil
				delete(model, key)
			}
			m = m.Set(edit, key, value)
		}
		versions, models = append(versions, m), append(models, model)
	}
	for i, m := range versions {
		other := random.IntN(len(versions))
		patched := maps.Clone(models[other])
		for change := range Diff(versions[other], m) {
			if change.Old != patched[change.Key] || change.New != m.Get(change.Key) || change.Old == change.New {
				t.Fatalf("version %d: wrong change %+v", i, change)
			}
			if patched[change.Key] = change.New; change.New == nil {
				delete(patched, change.Key)
			}
		}
		if !maps.Equal(patched, models[i]) || !maps.Equal(maps.Collect(m.All()), models[i]) {
			t.Fatalf("version %d differs from its model", i)
		}
	}
}
