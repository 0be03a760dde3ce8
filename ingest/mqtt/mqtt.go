// Package mqtt subscribes to a broker and stores its messages as readings.
//
// Nothing is lost as long as the broker keeps its word: the session outlives the
// connection, the subscription is QoS 1, and a message is acknowledged only once its
// readings are committed or are in lacuna.rejects. Whatever else goes wrong, the
// message is kept and tried again. One that comes twice is a repeated reading.
package mqtt

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/rs/zerolog"

	"lacuna/ingest/intake"
	"lacuna/ingest/points"
	"lacuna/internal/memory"
	"lacuna/sqlplan"
)

const (
	// maxBatch is the most messages that share a commit.
	maxBatch = 256
	// The wait after a failure doubles from firstPause to longestPause.
	roomPause    = 10 * time.Millisecond
	firstPause   = 250 * time.Millisecond
	longestPause = 10 * time.Second
	// partingMillis is how long the last acknowledgements get to leave.
	partingMillis = 250
	atLeastOnce   = 1
)

// Options configure a subscription.
type Options struct {
	// Broker is from ParseBroker.
	Broker *url.URL
	// ClientID starts the name of each session at the broker.
	ClientID string
	Routes   []Route
	// OnConflict, Producer and Spelling apply to the messages of every route.
	OnConflict sqlplan.OnConflict
	Producer   string
	Spelling   intake.Spelling
	// SparkplugGroups are those of Sparkplug B to follow. A + stands for all.
	SparkplugGroups []string
	// Session describes the sessions that write.
	Session sqlplan.SessionOptions
	// Tally accounts for the readings.
	Tally  *intake.Tally
	Logger zerolog.Logger
}

var defaultPorts = map[string]string{"mqtt": "1883", "mqtts": "8883", "ws": "80", "wss": "443"}

// ParseBroker reads a broker's URL. Its error does not quote it, since it may hold a password.
func ParseBroker(text string) (*url.URL, error) {
	broker, err := url.Parse(text)
	if err != nil || defaultPorts[broker.Scheme] == "" || broker.Hostname() == "" {
		return nil, errors.New("want mqtt://[USER:PASSWORD@]HOST[:PORT], or the same with mqtts, ws or wss")
	}
	if broker.Port() == "" {
		broker.Host += ":" + defaultPorts[broker.Scheme]
	}
	return broker, nil
}

// Run stores messages until ctx ends. Each stream has a connection and a session at
// the broker of its own, so that one which cannot be written holds up no other.
func Run(ctx context.Context, engine *sqlplan.Engine, options Options) {
	byStream := map[string][]Route{}
	for _, route := range options.Routes {
		byStream[route.Stream] = append(byStream[route.Stream], route)
	}
	var running sync.WaitGroup
	defer running.Wait()
	start := func(name string, consume func(*subscriber) consumer) {
		s := &subscriber{Options: options, engine: engine, name: name, arrivals: make(chan arrival, maxBatch), noted: map[string]bool{}}
		s.account = engine.Memory().Open(ctx, memory.Writes, engine.Memory().Limit(memory.Writes)/4)
		s.Logger, s.consumer = options.Logger.With().Str("broker", options.Broker.Host).Str("stream", name).Logger(), consume(s)
		running.Go(func() {
			defer s.account.Close()
			s.stayConnected(ctx)
		})
	}
	for stream, routes := range byStream {
		start(stream, func(s *subscriber) consumer { return &documents{subscriber: s, routes: routes} })
	}
	if len(options.SparkplugGroups) > 0 {
		start(points.SparkplugNamespace, func(s *subscriber) consumer { return &sparkplug{subscriber: s, held: s.account.NewHolder()} })
	}
}

// consumer is what a subscriber's messages are for.
type consumer interface {
	filters() []string
	// hasStored reports whether an earlier run has stored any.
	hasStored() bool
	// store commits a batch. After an error the fault is not the messages', and it is given the same batch again.
	store(ctx context.Context, batch []arrival) error
	// leave is called last, when no more messages will come.
	leave(ctx context.Context) error
}

// subscriber holds one session at the broker.
type subscriber struct {
	Options
	consumer consumer
	engine   *sqlplan.Engine
	name     string
	arrivals chan arrival
	// account holds the messages that are not yet stored.
	account *memory.Account
	// client is that of the latest connection.
	client atomic.Pointer[paho.Client]
	// lastStamp is the arrival time of the message before, in microseconds.
	lastStamp int64
	// noted has the notes that were logged, each of which is logged once.
	noted map[string]bool
}

type arrival struct {
	// Message is nil where a connection is sought, and once it is made.
	paho.Message
	// stamp is when it came, in microseconds. No two are the same.
	stamp int64
	held  *memory.Holder
}

func (s *subscriber) arrive(ctx context.Context, message paho.Message) {
	a := arrival{message, time.Now().UnixMicro(), s.account.NewHolder()}
	// While this waits, the broker keeps what follows. A larger message is only there to be rejected.
	for message != nil && ctx.Err() == nil && a.held.Grow(int64(min(len(message.Payload()), maxPayloadBytes))) != nil {
		pause(ctx, roomPause)
	}
	select {
	case s.arrivals <- a:
	case <-ctx.Done():
	}
}

// stayConnected reconnects by itself, since paho's own way does not tell whether the session was kept.
func (s *subscriber) stayConnected(ctx context.Context) {
	var storing sync.WaitGroup
	storing.Go(func() { s.storeAll(ctx) })
	for hadSession := s.consumer.hasStored(); ctx.Err() == nil; hadSession = true {
		lost := make(chan error, 1)
		client := paho.NewClient(s.clientOptions(ctx, lost))
		s.client.Store(&client)
		s.arrive(ctx, nil)
		if s.persist(ctx, "cannot connect to the MQTT broker", func() error { return s.connect(ctx, client, hadSession) }) {
			s.subscribe(ctx, client)
			s.arrive(ctx, nil)
		}
		select {
		case err := <-lost:
			s.Logger.Warn().Err(err).Msg("lost the MQTT broker; reconnecting")
			pause(ctx, firstPause)
		case <-ctx.Done():
			storing.Wait()
			client.Disconnect(partingMillis)
		}
	}
	storing.Wait()
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestPause)
	defer cancel()
	if err := s.consumer.leave(parting); err != nil {
		s.Logger.Warn().Err(err).Msg("cannot record that MQTT messages are no longer followed")
	}
}

func (s *subscriber) connect(ctx context.Context, client paho.Client, hadSession bool) error {
	token := client.Connect()
	if err := await(ctx, token); err != nil {
		return err
	}
	if hadSession && !token.(*paho.ConnectToken).SessionPresent() {
		s.Logger.Warn().Msg("the MQTT broker has forgotten our session, so what was published while we were away is lost")
	}
	return nil
}

func await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *subscriber) storeAll(ctx context.Context) {
	for {
		batch := s.nextBatch(ctx)
		if batch == nil || !s.persist(ctx, "cannot store MQTT messages; they are kept", func() error { return s.consumer.store(ctx, batch) }) {
			return
		}
		for _, message := range batch {
			if message.held.Release(); message.Message != nil {
				message.Ack()
			}
		}
	}
}

func (s *subscriber) clientOptions(ctx context.Context, lost chan<- error) *paho.ClientOptions {
	options := paho.NewClientOptions().SetClientID(s.ClientID + "-" + s.name).SetProtocolVersion(4).
		SetCleanSession(false).SetAutoAckDisabled(true).SetOrderMatters(true).SetAutoReconnect(false)
	options.Servers = []*url.URL{s.Broker}
	// A session's backlog comes before any subscription is made again, so this is the only handler.
	options.SetDefaultPublishHandler(func(_ paho.Client, message paho.Message) { s.arrive(ctx, message) })
	return options.SetConnectionLostHandler(func(_ paho.Client, err error) { lost <- err })
}

func (s *subscriber) subscribe(ctx context.Context, client paho.Client) {
	filters := map[string]byte{}
	for _, filter := range s.consumer.filters() {
		filters[filter] = atLeastOnce
	}
	token := client.SubscribeMultiple(filters, nil)
	if err := await(ctx, token); err != nil {
		s.Logger.Warn().Err(err).Msg("cannot subscribe to MQTT topics")
		return
	}
	for filter, granted := range token.(*paho.SubscribeToken).Result() {
		switch granted {
		case atLeastOnce:
			s.Logger.Info().Str("topics", filter).Msg("subscribed")
		case 0:
			s.Logger.Warn().Str("topics", filter).Msg("the MQTT broker grants only QoS 0, so messages may be lost")
		default:
			s.Logger.Error().Str("topics", filter).Msg("the MQTT broker refused the subscription")
		}
	}
}

// nextBatch waits for a message, and takes those that are waiting behind it. It returns nil when ctx ends.
func (s *subscriber) nextBatch(ctx context.Context) (batch []arrival) {
	select {
	case first := <-s.arrivals:
		batch = append(slices.Grow(batch, 1+len(s.arrivals)), first)
	case <-ctx.Done():
		return nil
	}
	for len(batch) < maxBatch && len(s.arrivals) > 0 {
		batch = append(batch, <-s.arrivals)
	}
	for i := range batch {
		s.lastStamp = max(s.lastStamp+1, batch[i].stamp)
		batch[i].stamp = s.lastStamp
	}
	return batch
}

// persist repeats an action until it succeeds, and reports false if ctx ends first.
func (s *subscriber) persist(ctx context.Context, failure string, action func() error) bool {
	for wait := firstPause; ctx.Err() == nil; wait = min(2*wait, longestPause) {
		err := action()
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		s.Logger.Warn().Err(err).Msg(failure)
		pause(ctx, wait)
	}
	return false
}

func pause(ctx context.Context, wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

// maxLoggedBytes of a rejected payload are logged, and maxNotes notes in all.
const (
	maxLoggedBytes = 200
	maxNotes       = 100
)

// settle accounts for a batch that has been committed.
func (s *subscriber) settle(ctx context.Context, result intake.Result) error {
	if err := s.Tally.Settle(ctx, result); err != nil {
		return err
	}
	for _, reject := range result.Rejects {
		s.Logger.Warn().Str("source", reject.Source).Str("payload", reject.Payload[:min(len(reject.Payload), maxLoggedBytes)]).
			Str("code", string(reject.Cause.Code)).Str("error", reject.Sentence()).Int64("rejected", s.Tally.Rejected.Load()).Msg("bad MQTT message")
	}
	for _, note := range result.Notes {
		if !s.noted[note] && len(s.noted) < maxNotes {
			s.noted[note] = true
			s.Logger.Info().Str("note", strings.ReplaceAll(note, "--zone", "--mqtt-zone")).Msg("read an MQTT message")
		}
	}
	return nil
}
