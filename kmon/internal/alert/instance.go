package alert

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lacuna/archive"
	"lacuna/internal/catalog"
	"lacuna/internal/lists"
	"lacuna/internal/types"
)

// state is an instance's, as the views print it.
type state string

const (
	// pending is in the answer, but not yet for as long as the alert's "for".
	pending  state = "pending"
	possible state = "possible"
	firing   state = "firing"
	// failed is the one instance that stands for a query's error.
	failed state = "failed"
	// resolved is kept for a while, so that a replay does not raise it again.
	resolved state = "resolved"
	// progress is no instance, but the record of how far its alert has judged the readings.
	progress state = "progress"
)

// The reasons for which an instance is resolved.
const (
	cleared = "cleared"
	retired = "retired"
	dropped = "dropped"
)

// instance is one identity that an alert's query has given. Times are in microseconds.
type instance struct {
	ID    int64
	Alert catalog.ID
	// Name and Labels are those that it was opened with. They never change, since receivers know it by them.
	Name   string
	Labels map[string]string `json:",omitempty"`
	// Identity has the text of each identifying column whose value is known.
	Identity map[string]string `json:",omitempty"`
	// Vague is whether one is not, so that its row may stand for another instance's.
	Vague bool `json:",omitempty"`

	State  state
	Reason string `json:",omitempty"`
	// Since is when it took its state, and Began when its row came. Certain is from when every world has had the row, or 0.
	Since, Began, Certain int64
	// Row is its last row as a JSON object, and Message says what is missing from that. Both are as of AsOf.
	Row     string `json:",omitempty"`
	Message string `json:",omitempty"`
	AsOf    int64
	// Unserved is whether a cluster could not read one of its channels.
	Unserved bool `json:",omitempty"`
	// Belated is whether its channels were retired already when it opened.
	Belated bool `json:",omitempty"`
	// Newest is the time of its channels' newest reading when it last stopped firing.
	Newest *int64 `json:",omitempty"`
	// Sent lists what receivers hold open.
	Sent []sent `json:",omitempty"`
	// Columns, in the record of progress, are those that identify the alert's instances.
	Columns []identifier `json:",omitempty"`

	key string
	// owner is its channel in a query that keeps channels apart, once that is known.
	owner archive.ChannelID
	// members are its channels, or nil until they are needed.
	members []member
	// marks has the newest reading of each when its row was last in the answer. It is nil until that is known.
	marks map[memberID]int64
	// present is whether its row is in the answer.
	present bool
	// awaited, if it is not 0, is until when the next reading may continue a row that has left a short window.
	awaited int64
}

// sent is one alert that a receiver has been told of.
type sent struct {
	Receiver catalog.ID
	Certain  bool
	At       int64
}

func (in *instance) isOpen() bool { return in.State != "" && in.State != resolved }

// keyOf returns what tells an instance from the others of its alert.
func keyOf(identity map[string]string) string {
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(identity)) {
		key = append(append(append(append(key, name...), 0), identity[name]...), 0)
	}
	return string(key)
}

// failureKey is no row's key.
const failureKey = "failure"

// standsFor reports whether a vague instance's row may be another's.
func (in *instance) standsFor(other *instance) bool {
	for name, value := range in.Identity {
		if other.Identity[name] != value {
			return false
		}
	}
	return other != in
}

// labelsOf returns an instance's labels but for certainty. A column's name is made one that
// Alertmanager takes, and that no other label has.
func labelsOf(name string, extra, identity map[string]string) map[string]string {
	labels := map[string]string{"alertname": name}
	maps.Copy(labels, extra)
	for _, column := range slices.Sorted(maps.Keys(identity)) {
		labels[freeName(column, labels)] = identity[column]
	}
	return labels
}

func freeName(column string, taken map[string]string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, column)
	for {
		if _, clashes := taken[name]; !clashes && name != "certainty" && name != "" && name[0] > '9' && !strings.HasPrefix(name, "__") {
			return name
		}
		name = "column_" + name
	}
}

// maxAnnotationBytes keeps one long value from making a request too large.
const maxAnnotationBytes = 8 << 10

// message returns what tells a receiver of the instance's present state.
func (in *instance) message(to sent) *message {
	m := &message{Receiver: to.Receiver, Labels: maps.Clone(in.Labels), Annotations: map[string]string{}, StartsAt: time.UnixMicro(to.At).UTC()}
	summary := in.Name + " is possible"
	if m.Labels["certainty"] = "candidate"; to.Certain {
		m.Labels["certainty"], summary = "certain", in.Name+" is firing"
	}
	switch in.State {
	case resolved:
		summary, m.Annotations["reason"] = in.Name+" is resolved", in.Reason
		m.EndsAt = time.UnixMicro(max(in.Since, to.At+1000)).UTC()
	case failed:
		summary = "the query of " + in.Name + " fails"
	}
	parts := lists.Map(slices.Sorted(maps.Keys(in.Identity)), func(column string) string { return column + " " + in.Identity[column] })
	if len(parts) > 0 {
		summary += " for " + strings.Join(parts, ", ")
	}
	// The row was written as JSON. An instance with none has no more to say.
	var row map[string]json.RawMessage
	_ = json.Unmarshal([]byte(in.Row), &row)
	for _, column := range slices.Sorted(maps.Keys(row)) {
		if _, identifies := in.Identity[column]; !identifies && string(row[column]) != "null" {
			m.Annotations[freeName(column, m.Annotations)] = plainText(row[column])
		}
	}
	// A column of one of these names takes its place.
	for name, text := range map[string]string{"summary": summary, "description": in.Message} {
		if m.Annotations[name] == "" && text != "" {
			m.Annotations[name] = text
		}
	}
	for name, text := range m.Annotations {
		m.Annotations[name] = types.Shorten(text, maxAnnotationBytes)
	}
	return m
}

// plainText returns a JSON string without its quotes, and any other value as it is.
func plainText(value json.RawMessage) string {
	text := string(value)
	if strings.HasPrefix(text, `"`) && json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// namedChannels is how many channels a message names.
const namedChannels = 3

// explain says in words what a row's channel_stats say is missing, and whether that is because a partition is not served.
// Where they blame unwatched time they do not say when the channel's gaps began, so it asks lastGap.
func explain(stats types.Value, lastGap func() string) (message string, unserved bool) {
	if stats.IsNull() {
		return "", false
	}
	var sentences []string
	channels := stats.JSON().Items
	for _, element := range channels[:min(len(channels), namedChannels)] {
		field := func(name string) string {
			if value := element.Member(name); value != nil && value.Kind != types.JSONNull {
				return plainText(value.AppendText(nil))
			}
			return ""
		}
		channel, since := field("stream")+" "+field("channel"), field("first_missing")
		switch {
		case field("unavailable") != "":
			sentences, unserved = append(sentences, fmt.Sprintf("%s cannot be read: %s.", channel, field("unavailable"))), true
		case field("unwatched") != "":
			if gap := lastGap(); gap != "" {
				channel += " lacks readings since " + gap + ", and"
			}
			sentences = append(sentences, fmt.Sprintf("%s was not yet reporting at %s.", channel, since))
		case field("expected") == "":
			sentences = append(sentences, fmt.Sprintf("%s may lack any number of readings since %s.", channel, since))
		case field("expected") == field("received"):
			sentences = append(sentences, fmt.Sprintf("%s lacks a value since %s.", channel, since))
		default:
			sentences = append(sentences, fmt.Sprintf("%s lacks readings since %s: %s of %s arrived.", channel, since, field("received"), field("expected")))
		}
	}
	if len(channels) > namedChannels {
		sentences = append(sentences, "More channels are in channel_stats.")
	}
	return strings.Join(sentences, " "), unserved
}

func jsonOfLabels(labels map[string]string) types.Value {
	var members []types.JSONMember
	for name, value := range labels {
		members = append(members, types.JSONMember{Key: name, Value: types.NewJSONString(value)})
	}
	return types.NewObject(types.NewJSONObject(members))
}

// jsonOrNull gives NULL for an instance that has no row.
func jsonOrNull(text string) types.Value {
	document, err := types.ParseJSON(text)
	if err != nil {
		return types.Null
	}
	return types.NewObject(document)
}

func textOrNull(text string) types.Value {
	if text == "" {
		return types.Null
	}
	return types.NewString(text)
}
