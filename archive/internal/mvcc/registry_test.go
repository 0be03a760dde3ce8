package mvcc

import (
	"testing"

	"lacuna/internal/types"
)

func TestStreamsShareOnlyTheVerySameKeys(t *testing.T) {
	register := func(of types.Type, text string) *ChannelState {
		value, err := types.Parse(of, text, types.DefaultStyle())
		if err != nil {
			t.Fatal(err)
		}
		r := NewRegistry()
		return r.newState(r.Register([]types.Value{value}, 1))
	}
	for _, c := range []struct {
		of            types.Type
		first, second string
	}{
		{types.Text, "a", "a"}, {types.JSONB, `{"a": "b"}`, `{"a": "b"}`},
		{types.Numeric, "1.0", "1.00"}, {types.JSONB, "[1.0]", "[1.00]"}, {types.Float8, "0", "-0"}, {types.Interval, "1 day", "24:00:00"},
	} {
		first, second := register(c.of, c.first), register(c.of, c.second)
		if got := types.Format(c.of, second.Key[0], types.DefaultStyle()); got != c.second || (first == second) != (c.first == c.second) {
			t.Errorf("after %s, the key %s is %s, and is shared: %v", c.first, c.second, got, first == second)
		}
	}
}
