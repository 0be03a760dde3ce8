package settings

import "testing"

func TestDefaultsAreValidAndCanonical(t *testing.T) {
	for _, d := range All() {
		values := *builtIn()
		if got, err := d.assign(&values, d.Default); err != nil || got != d.Default {
			t.Errorf("%s: the default %q reads as %q, %v", d.Name, d.Default, got, err)
		}
	}
}

func TestStartupParametersAreWhatResetReturnsTo(t *testing.T) {
	s, err := New(nil, map[string]string{"lacuna.history_end": "2026-01-01 09:00", "timezone": "Asia/Tokyo", "default_transaction_read_only": "yes"})
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Set("lacuna.history_end", "", false); err != nil {
		t.Fatal(err)
	}
	s.ResetAll()
	if got, _ := s.Current().Get("lacuna.history_end"); got != "2026-01-01 09:00:00+09" || !s.Current().ReadOnly {
		t.Errorf("after RESET ALL, history_end is %q and read-only is %v", got, s.Current().ReadOnly)
	}
}
