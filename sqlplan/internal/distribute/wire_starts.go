package distribute

import (
	"encoding/base64"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/exec"
)

// wireStarts is an extent's Start. It goes by key, since nodes number their channels differently.
type wireStarts struct {
	Latest  int64
	Earlier map[string]int64 `json:",omitempty"`
}

func startsOf(extent exec.Extent) *wireStarts {
	if extent.Start == nil {
		return nil
	}
	starts := &wireStarts{Latest: catalog.Always, Earlier: map[string]int64{}}
	for _, channel := range extent.Channels {
		starts.Latest = max(starts.Latest, extent.Start(channel))
	}
	for _, channel := range extent.Channels {
		if start := extent.Start(channel); start < starts.Latest {
			starts.Earlier[wireKey(channel)] = start
		}
	}
	return starts
}

func wireKey(channel archive.Channel) string {
	return base64.RawStdEncoding.EncodeToString(types.AppendKeys(nil, channel.Key))
}

// narrow leaves of an extent the times that the request asks for.
func (r *request) narrow(extent exec.Extent) exec.Extent {
	if r.Starts != nil {
		extent.Start = func(channel archive.Channel) int64 {
			if start, ok := r.Starts.Earlier[wireKey(channel)]; ok {
				return start
			}
			return r.Starts.Latest
		}
	}
	return extent.Within(r.From, r.To)
}
