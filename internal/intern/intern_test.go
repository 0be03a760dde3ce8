package intern

import (
	"slices"
	"testing"
)

func TestSlice(t *testing.T) {
	given := []int{1, 2, 3}
	first := Slice(given)
	given[0] = 7
	if second := Slice([]int{1, 2, 3}); &first[0] != &second[0] || cap(second) != 3 {
		t.Errorf("%v and %v are not one slice with no room to append in", first, second)
	}
	// These are more than there are slots.
	for i := range 5000 {
		if want := []int{i, i % 7}; !slices.Equal(Slice(want), want) || Slice([]int64{int64(i)})[0] != int64(i) {
			t.Fatalf("%v came back as another slice", want)
		}
	}
}
