package testpg

import (
	"os"
	"testing"
)

func TestServerTakesSettingsAndLeavesNothing(t *testing.T) {
	server := New(t, Options{Settings: map[string]string{"work_mem": "7MB"}})
	var got string
	err := server.Connect(t).QueryRow(t.Context(), `SELECT concat_ws(' ', current_setting('work_mem'),
		current_setting('fsync'), current_setting('timezone'), 'B' < 'a')`).Scan(&got)
	if want := "7MB off UTC t"; err != nil || got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
	server.Stop()
	if _, err := os.Stat(server.dir); !os.IsNotExist(err) {
		t.Fatalf("the data directory remains: %v", err)
	}
}
