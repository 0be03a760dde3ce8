package distribute

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// version changes whenever a request could be misread by a node that knows only the last one.
const version = 3

// request is one run of a fragment.
type request struct {
	// Plan is from encodePlan.
	Plan json.RawMessage
	// Label, if set, sits on the plan.
	Label *wireLabel `json:",omitempty"`
	// From and To bound the times that are scanned, inclusive.
	From, To int64
	// Starts is set if the channels' windows do not all start at From.
	Starts *wireStarts `json:",omitempty"`
	// Newest, if not 0, is how many of each channel's last readings are enough.
	Newest      int
	MemoryLimit int64
	FastPaths   bool
	Workers     int

	// Env's Session and Style.Names stay behind.
	Env        *builtin.Env  `json:"-"`
	Params     []types.Value `json:"-"`
	ParamTypes []types.Type
}

// message is a request, with the fields that need a form of their own.
type message struct {
	Version          int
	Request          *request
	Values           []wireValue
	Zone             zone
	ExtraFloatDigits int
	Notation         types.Notation
	// These are microseconds since 1970.
	Now, TransactionStart, StatementStart int64
}

// zone is a time zone: one that LoadZone finds by name, or else a fixed offset. The name of
// such an offset, as in "-03:30", would be read as a POSIX rule, which has the other sign.
type zone struct {
	Name        string
	SecondsEast *int `json:",omitempty"`
}

func zoneOf(location *time.Location) zone {
	at := time.Unix(0, 0).In(location)
	if start, end := at.ZoneBounds(); location != time.UTC && start.IsZero() && end.IsZero() {
		name, east := at.Zone()
		return zone{Name: name, SecondsEast: &east}
	}
	return zone{Name: location.String()}
}

func (z zone) load() (*time.Location, error) {
	if z.SecondsEast != nil {
		return time.FixedZone(z.Name, *z.SecondsEast), nil
	}
	return types.LoadZone(z.Name)
}

// canSendEnv reports whether another node can rebuild env's time zone.
func canSendEnv(env *builtin.Env) bool {
	z := zoneOf(env.Style.Location())
	loaded, err := z.load()
	return err == nil && loaded.String() == z.Name
}

// marshal returns the request's wire form.
func (r *request) marshal() ([]byte, error) {
	style := r.Env.Style
	return json.Marshal(message{
		Version: version, Request: r, Values: lists.Map(r.Params, newWireValue),
		Zone: zoneOf(style.Location()), ExtraFloatDigits: style.ExtraFloatDigits, Notation: style.Notation,
		Now: style.Now.UnixMicro(), TransactionStart: r.Env.TransactionStart.UnixMicro(), StatementStart: r.Env.StatementStart.UnixMicro(),
	})
}

// unmarshalRequest reads a request, whose Env will be cancelled with ctx.
func unmarshalRequest(ctx context.Context, data []byte) (*request, error) {
	r := &request{}
	m := message{Request: r}
	if err := json.Unmarshal(data, &m); err != nil || m.Version != version || len(m.Values) != len(r.ParamTypes) {
		return nil, notUnderstood(fmt.Sprintf("its format (version %d)", m.Version))
	}
	location, err := m.Zone.load()
	if err != nil {
		return nil, notUnderstood("the time zone " + m.Zone.Name)
	}
	r.Env = &builtin.Env{
		Context: ctx, TransactionStart: time.UnixMicro(m.TransactionStart), StatementStart: time.UnixMicro(m.StatementStart),
		Style: &types.Style{Zone: location, Now: time.UnixMicro(m.Now), ExtraFloatDigits: m.ExtraFloatDigits, Notation: m.Notation},
	}
	for i, value := range m.Values {
		param, err := value.as(r.ParamTypes[i])
		if err != nil {
			return nil, err
		}
		r.Params = append(r.Params, param)
	}
	return r, nil
}
