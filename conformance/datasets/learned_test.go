package datasets

import (
	"math"
	"strconv"
	"testing"

	"lacuna/conformance/internal/harness"
)

func TestLearnedGapsAddUpToTheDeclared(t *testing.T) {
	const tolerance = 0.02
	server := harness.Start(t, harness.Options{})
	for _, file := range []struct {
		stream, name string
		flags        []string
		// declared is how many readings are missing by the declared period.
		declared float64
	}{
		{"weather", "weather.csv", nil, 75},
		{"ambient", "ambient_temperature_system_failure.csv", nil, 621},
		// With no sequence the status lines are readings too, and some have a frame's time.
		{"lora", "d1d1e80000000032_campusiot.ndjson.gz", []string{"--on-conflict", "ignore"}, 4369},
	} {
		t.Run(file.stream, func(t *testing.T) {
			args := []string{"import", harness.Shared(t, "data/"+file.name), "--url", server.URL(), "--stream", file.stream, "--period", "none", "--sequence", "none"}
			harness.Run(t, harness.Command(t, append(args, file.flags...)...))
			conn, where := server.Connect(t), " WHERE stream = '"+file.stream+"'"
			harness.Exec(t, conn, "SET lacuna.history_end = '"+harness.Text(t, conn, "SELECT max(last_ts) FROM lacuna.channels"+where)+"'")
			harness.Expect(t, conn, "SELECT DISTINCT schedule FROM lacuna.channels"+where, "learned")
			harness.Expect(t, conn, "SELECT count(*) FROM lacuna.gaps"+where+" AND missing IS NULL", "0")
			learned, err := strconv.ParseFloat(harness.Text(t, conn, "SELECT coalesce(sum(missing), 0) FROM lacuna.gaps"+where), 64)
			if err != nil {
				t.Fatal(err)
			}
			t.Logf("%v missing by the learned schedule, and %v by the declared", learned, file.declared)
			if math.Abs(learned-file.declared) > tolerance*file.declared {
				t.Error("they differ by more than 2%")
			}
		})
	}
}
