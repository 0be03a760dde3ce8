package fragment

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"lacuna/internal/builtin"
	"lacuna/internal/types"
)

// version changes whenever a request could be misread by a node that knows only the last one.
const version = 2

// Request is one run of a fragment.
type Request struct {
	// Plan is from Encode.
	Plan json.RawMessage
	// Head describes an operator of another package that sits on the plan.
	Head []byte `json:",omitempty"`
	// From and To bound the times that are scanned, inclusive.
	From, To int64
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

// message is a Request, with the fields that need a form of their own.
type message struct {
	Version int
	*Request
	Values           []Value
	Zone             zone
	ExtraFloatDigits int
	DayFirst         bool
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

// CanShipEnv reports whether another node can rebuild env's time zone.
func CanShipEnv(env *builtin.Env) bool {
	z := zoneOf(env.Style.Location())
	loaded, err := z.load()
	return err == nil && loaded.String() == z.Name
}

// Marshal returns the request's wire form.
func (r *Request) Marshal() ([]byte, error) {
	style := r.Env.Style
	return json.Marshal(message{
		Version: version, Request: r, Values: each(r.Params, NewValue),
		Zone: zoneOf(style.Location()), ExtraFloatDigits: style.ExtraFloatDigits, DayFirst: style.DayFirst,
		Now: style.Now.UnixMicro(), TransactionStart: r.Env.TransactionStart.UnixMicro(), StatementStart: r.Env.StatementStart.UnixMicro(),
	})
}

// Unmarshal reads a request, whose Env will be cancelled with ctx.
func Unmarshal(ctx context.Context, data []byte) (*Request, error) {
	m := message{Request: &Request{}}
	if err := json.Unmarshal(data, &m); err != nil || m.Version != version || len(m.Values) != len(m.ParamTypes) {
		return nil, notUnderstood(fmt.Sprintf("its format (version %d)", m.Version))
	}
	location, err := m.Zone.load()
	if err != nil {
		return nil, notUnderstood("the time zone " + m.Zone.Name)
	}
	m.Env = &builtin.Env{
		Context: ctx, TransactionStart: time.UnixMicro(m.TransactionStart), StatementStart: time.UnixMicro(m.StatementStart),
		Style: &types.Style{Zone: location, Now: time.UnixMicro(m.Now), ExtraFloatDigits: m.ExtraFloatDigits, DayFirst: m.DayFirst},
	}
	for i, value := range m.Values {
		param, err := value.As(m.ParamTypes[i])
		if err != nil {
			return nil, err
		}
		m.Params = append(m.Params, param)
	}
	return m.Request, nil
}
