package ordered

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestVersionsAgreeWithPlainMaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	versions, models := []Map[int, int]{{}}, []map[int]int{{}}
	for step := 1; step < 1500; step++ {
		from, key := max(0, step-1-random.IntN(3)), random.IntN(200)
		m, model := versions[from].Set(key, step), maps.Clone(models[from])
		if model[key] = step; random.IntN(3) == 0 {
			m = versions[from].Delete(key)
			delete(model, key)
		}
		versions, models = append(versions, m), append(models, model)
		last, _ := m.Last()
		if !maps.Equal(maps.Collect(m.All()), model) || m.Len() != len(model) || m.Get(key) != model[key] || last != slices.Max(append(slices.Collect(maps.Keys(model)), 0)) {
			t.Fatalf("step %d: got %v, want %v", step, maps.Collect(m.All()), model)
		}
		other := random.IntN(step)
		var want []Change[int, int]
		for key := range 200 {
			if models[other][key] != model[key] {
				want = append(want, Change[int, int]{key, models[other][key], model[key]})
			}
		}
		if got := slices.Collect(Diff(versions[other], m)); !slices.Equal(got, want) {
			t.Fatalf("from step %d to %d: got %v, want %v", other, step, got, want)
		}
	}
}

func TestIndexKeepsTagsApart(t *testing.T) {
	x := Index[string]{}.Refile(300, nil, []string{"p1", ""}).Refile(2, nil, []string{"p1", "p10"}).Refile(7, nil, []string{"p1"}).Refile(7, []string{"p1"}, []string{"p"})
	for tag, want := range map[string]string{"p1": "[2 300]", "p10": "[2]", "p": "[7]", "": "[300]", "q": "[]"} {
		if got := fmt.Sprint(slices.Collect(x.Under(tag))); got != want {
			t.Errorf("under %q: got %s, want %s", tag, got, want)
		}
	}
}
