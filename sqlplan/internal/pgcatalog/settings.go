package pgcatalog

import "lacuna/sqlplan/internal/settings"

func init() {
	defineView(pgCatalog, "pg_settings", `name text, setting text, unit text, category text = Lacuna, short_desc text,
		extra_desc text = null, context text, vartype text, source text, min_val text = null, max_val text = null,
		enumvals _text, boot_val text, reset_val text, sourcefile text = null, sourceline int4 = null,
		pending_restart bool = f`, settingRows)
}

func settingRows(s *scope, out *output) {
	for _, d := range settings.All() {
		value, _ := s.conn.Setting(d.Name)
		initial := text(d.InUnits(either(d.ReadOnly, value, d.Default)))
		out.add(text(d.Name), text(d.InUnits(value)), textOrNull(d.Unit), text(d.Description),
			text(either(d.ReadOnly, "internal", "user")), text(d.Type),
			text(either(d.ReadOnly || value == d.Default, "default", "session")), textArray(d.Choices), initial, initial)
	}
}
