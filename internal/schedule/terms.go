package schedule

import "lacuna/internal/catalog"

// Terms is what a gap has besides its exported fields, as it travels to another node.
type Terms struct {
	Numbers [6]int64
	// Zone is empty if the gap follows no calendar.
	Zone    string
	Monthly bool
}

// Terms returns what WithTerms takes.
func (g Gap) Terms() Terms {
	terms := Terms{Numbers: [...]int64{g.origin, g.step, g.slack, g.likely, g.number, g.modulus}}
	if g.calendar != nil {
		terms.Zone, terms.Monthly = g.calendar.zone.String(), g.calendar.monthly
	}
	return terms
}

// WithTerms completes a gap of which only the exported fields are set.
func (g Gap) WithTerms(terms Terms) Gap {
	n := terms.Numbers
	if g.origin, g.step, g.slack, g.likely, g.number, g.modulus = n[0], n[1], n[2], n[3], n[4], n[5]; terms.Zone != "" {
		g.calendar = &calendar{zone: catalog.Location(terms.Zone), monthly: terms.Monthly}
	}
	return g
}
