package records

import (
	"strings"
	"time"

	"lacuna/internal/types"
)

// LoadZone reads +01:00 and UTC+1 as east of Greenwich, as people mean them and SQL does not.
func LoadZone(name string) (*time.Location, error) {
	offset := strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(name), "UTC"), "GMT")
	if !strings.HasPrefix(offset, "+") && !strings.HasPrefix(offset, "-") {
		return types.LoadZone(name)
	}
	epoch, err := types.ParseInt(types.TimestampTZ, "1970-01-01 00:00:00"+offset, nil)
	return types.FixedZone(int(-epoch / types.MicrosPerSecond)), err
}
