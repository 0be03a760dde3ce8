package survey

import "lacuna/ingest/records"

// SnakeCase and LoadZone are those of package records.
var (
	SnakeCase = records.SnakeCase
	LoadZone  = records.LoadZone
)
