package types

import (
	"math/rand/v2"
	"testing"
)

func TestTimestampPrinterPrintsAsAppendText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var printer TimestampPrinter
	for _, name := range []string{"UTC", "Europe/Berlin", "America/Havana", "Asia/Kathmandu"} {
		zone, err := LoadZone(name)
		if err != nil {
			t.Fatal(err)
		}
		style := DefaultStyle()
		style.Zone = zone
		// The walks pass the start of the era, of 1970, and a change of the clocks in each direction.
		for _, day := range []int64{-719_170, -10, 19_780, 20_015} {
			for ts := day * MicrosPerDay; ts < (day+40)*MicrosPerDay; ts += random.Int64N(MicrosPerDay/4) - MicrosPerDay/24 {
				of, n := TimestampTZ, ts
				switch random.IntN(20) {
				case 0:
					of = Timestamp
				case 1:
					n = Infinity
				}
				if got, want := printer.Append(nil, of, n, style), AppendText(nil, of, NewInt(n), style); string(got) != string(want) {
					t.Fatalf("in %s, %s prints as %s", name, want, got)
				}
			}
		}
	}
}
