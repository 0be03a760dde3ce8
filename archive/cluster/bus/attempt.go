package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// attempt makes requests once each. It speaks JetStream's API itself, since the client's
// stream handles cost a round trip, and choose for themselves whether a replica may answer.
type attempt struct {
	ctx     context.Context
	conn    *nats.Conn
	timeout time.Duration
}

var (
	errDisconnected = passing{errors.New("there is no connection to NATS")}
	errNoResponders = passing{errors.New("nothing on NATS is listening")}
	errTimeout      = passing{errors.New("no answer came in time")}
	errNoLeader     = passing{errors.New("it has no leader that most of its replicas follow")}
)

// unsent reports whether the request that failed with err certainly reached nobody.
func unsent(err error) bool {
	return errors.Is(err, errDisconnected) || errors.Is(err, errNoResponders)
}

func (a attempt) request(message *nats.Msg) ([]byte, error) {
	ctx, cancel := context.WithTimeout(a.ctx, a.timeout)
	defer cancel()
	answer, err := a.conn.RequestMsgWithContext(ctx, message)
	switch {
	case err == nil:
		return answer.Data, nil
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errNoResponders
	case errors.Is(err, nats.ErrReconnectBufExceeded):
		return nil, errDisconnected
	case a.ctx.Err() != nil, errors.Is(err, nats.ErrConnectionClosed), errors.Is(err, nats.ErrMaxPayload):
		return nil, err
	case ctx.Err() != nil:
		return nil, errTimeout
	}
	return nil, passing{err}
}

// answer is whatever JetStream says to the requests that we make.
type answer struct {
	Error *jetstream.APIError `json:"error"`
	// Sequence is where a published message was stored.
	Sequence uint64  `json:"seq"`
	Message  *stored `json:"message"`

	Config  json.RawMessage        `json:"config"`
	State   jetstream.StreamState  `json:"state"`
	Cluster *jetstream.ClusterInfo `json:"cluster"`
	Time    time.Time              `json:"ts"`
}

type stored struct {
	Header []byte `json:"hdrs"`
	Data   []byte `json:"data"`
}

func (a attempt) exchange(message *nats.Msg) (*answer, error) {
	data, err := a.request(message)
	if err != nil {
		return nil, err
	}
	var said answer
	if err := json.Unmarshal(data, &said); err != nil {
		return nil, fmt.Errorf("JetStream's answer cannot be read: %w", err)
	}
	if said.Error != nil {
		return nil, said.Error
	}
	return &said, nil
}

func (a attempt) api(verb string, s stream, body any) (*answer, error) {
	message := &nats.Msg{Subject: "$JS.API.STREAM." + verb + "." + s.name}
	if body != nil {
		var err error
		if message.Data, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	return a.exchange(message)
}

// info returns a stream's state, with every write acknowledged so far. It counts the
// messages of each subject that matches filter, if there is one.
//
// A message get cannot serve for this. It reports any failure of the store as "no message",
// and a leader that is cut off answers it for 10 s or more after another has been elected.
func (a attempt) info(s stream, filter string) (*answer, error) {
	var body any
	if filter != "" {
		body = map[string]string{"subjects_filter": filter}
	}
	began := time.Now()
	info, err := a.leaderInfo(s, body)
	if err != nil || info.heardWithin(followed) == info.followers() {
		return info, err
	}
	// A silent follower may have been elected: NATS's servers vote even while they have a leader.
	// So the leader must hear from a majority now. A purge that matches nothing makes it ask them.
	if _, err := a.api("PURGE", s, jetstream.StreamPurgeRequest{Subject: noSubject, Sequence: 1}); err != nil {
		return nil, err
	}
	elapsed := time.Since(began)
	if info, err = a.leaderInfo(s, body); err == nil && 2*(info.heardWithin(elapsed)+1) <= info.followers()+1 {
		return nil, errNoLeader
	}
	return info, err
}

const (
	// followed is how lately every follower must have answered, for its leader to be believed unasked.
	// It does so every second, and stands for election after no less than four.
	followed = 1500 * time.Millisecond
	// settled covers the moment between a server's reading the state and its saying that it leads.
	settled = 20 * time.Millisecond
	// noSubject is in no stream of ours, whose subjects all have several tokens.
	noSubject = "nothing"
)

func (a attempt) leaderInfo(s stream, body any) (*answer, error) {
	info, err := a.api("INFO", s, body)
	if err == nil && !info.fromLeader() {
		return nil, errNoLeader
	}
	return info, err
}

// fromLeader is needed because followers answer too, while they know no leader or have just
// started. Only a leader that has applied all of its predecessor's writes sets LeaderSince.
func (info *answer) fromLeader() bool {
	if info.followers() == 0 {
		// A replica that has yet to join its group also describes itself as alone.
		var config jetstream.StreamConfig
		return json.Unmarshal(info.Config, &config) == nil && config.Replicas == 1
	}
	since := info.Cluster.LeaderSince
	return since != nil && info.Time.Sub(*since).Abs() >= settled
}

func (info *answer) followers() int {
	if info.Cluster == nil {
		return 0
	}
	return len(info.Cluster.Replicas)
}

// heardWithin counts the followers that have answered the leader lately.
func (info *answer) heardWithin(d time.Duration) (heard int) {
	for i := range info.followers() {
		if active := info.Cluster.Replicas[i].Active; active > 0 && active < d {
			heard++
		}
	}
	return heard
}

var errRemoved = errors.New("a message has been removed from it")

// get returns a message that the stream has held, or errRemoved.
func (a attempt) get(s stream, sequence uint64) (*stored, error) {
	said, err := a.api("MSG.GET", s, map[string]uint64{"seq": sequence})
	if codeOf(err) == codeNoMessage {
		return nil, errRemoved
	}
	return said.message(err)
}

func (said *answer) message(err error) (*stored, error) {
	if err != nil {
		return nil, err
	}
	if said.Message == nil {
		return nil, jetstream.ErrInvalidJetStreamResponse
	}
	return said.Message, nil
}

// header returns the value of one of a message's headers, or "".
func (m *stored) header(name string) string {
	header, err := nats.DecodeHeadersMsg(m.Header)
	if err != nil {
		return ""
	}
	return header.Get(name)
}
