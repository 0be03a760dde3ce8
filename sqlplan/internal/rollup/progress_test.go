package rollup

import (
	"reflect"
	"testing"

	"lacuna/internal/schedule"
)

func TestProgressOfTheFirstForm(t *testing.T) {
	hourly := era{Era: schedule.Era{From: allTime.from, Period: 3600, Declared: 1}, limits: []limits{{high: 5}}}
	stored := progress{stored: spans{{100, 200}}, marks: map[string]mark{"a": {first: 100, last: 190, eras: []era{hourly}}}}.encode()
	// That form lacks the two lists at the end, which are empty here.
	p, err := decodeProgress(stored[:len(stored)-2])
	hourly.From = 100
	if want := []era{absent, hourly}; err != nil || !reflect.DeepEqual(p.marks["a"].eras, want) || !p.stored.has(199) {
		t.Errorf("got %+v and %v, want the eras %+v", p, err, want)
	}
}
