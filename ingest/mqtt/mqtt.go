// Package mqtt subscribes to a broker and stores its messages as readings.
//
// Nothing is lost as long as the broker keeps its word: the session outlives the
// connection, the subscription is QoS 1, and a message is acknowledged only once its
// readings are committed or it is known to be bad. Whatever else goes wrong, the
// message is kept and tried again. One that comes twice is a repeated reading.
package mqtt

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/rs/zerolog"

	"lacuna/ingest/intake"
	"lacuna/sqlplan"
)

const (
	// maxBatch is the most messages that share a commit.
	maxBatch = 256
	// The wait after a failure doubles from firstPause to longestPause.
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
	// OnConflict and Producer apply to every write.
	OnConflict sqlplan.OnConflict
	Producer   string
	// Session describes the sessions that write.
	Session sqlplan.SessionOptions
	// Tally counts the readings, and as refused the bad messages.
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
	for stream, routes := range byStream {
		s := &subscriber{Options: options, engine: engine, stream: stream, arrivals: make(chan arrival, maxBatch), noted: map[string]bool{}}
		s.Routes, s.Logger = routes, options.Logger.With().Str("broker", options.Broker.Host).Str("stream", stream).Logger()
		running.Go(func() { s.run(ctx) })
	}
}

// subscriber fills one stream.
type subscriber struct {
	Options
	engine   *sqlplan.Engine
	stream   string
	arrivals chan arrival
	// lastStamp is the arrival time of the message before, in microseconds.
	lastStamp int64
	// noted has the notes that were logged, each of which is logged once.
	noted map[string]bool
}

type arrival struct {
	paho.Message
	// stamp is when it came, in microseconds. No two are the same.
	stamp int64
}

func (s *subscriber) run(ctx context.Context) {
	client := paho.NewClient(s.clientOptions(ctx))
	defer client.Disconnect(partingMillis)
	connected := s.persist(ctx, "cannot connect to the MQTT broker", func() error {
		token := client.Connect()
		select {
		case <-token.Done():
			return token.Error()
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	for connected {
		batch := s.nextBatch(ctx)
		if batch == nil || !s.persist(ctx, "cannot store MQTT messages; they are kept", func() error { return s.store(ctx, batch) }) {
			return
		}
		for _, message := range batch {
			message.Ack()
		}
	}
}

func (s *subscriber) clientOptions(ctx context.Context) *paho.ClientOptions {
	options := paho.NewClientOptions().SetClientID(s.ClientID + "-" + s.stream).SetProtocolVersion(4).
		SetCleanSession(false).SetAutoAckDisabled(true).SetOrderMatters(true).SetMaxReconnectInterval(longestPause)
	options.Servers = []*url.URL{s.Broker}
	// A session's backlog comes before any subscription is made again, so this is the only handler.
	options.SetDefaultPublishHandler(func(_ paho.Client, message paho.Message) {
		select {
		case s.arrivals <- arrival{message, time.Now().UnixMicro()}:
		case <-ctx.Done():
		}
	})
	options.SetConnectionLostHandler(func(_ paho.Client, err error) { s.Logger.Warn().Err(err).Msg("lost the MQTT broker; reconnecting") })
	return options.SetOnConnectHandler(s.subscribe)
}

func (s *subscriber) subscribe(client paho.Client) {
	filters := map[string]byte{}
	for _, route := range s.Routes {
		filters[route.filter()] = atLeastOnce
	}
	token := client.SubscribeMultiple(filters, nil)
	if token.Wait(); token.Error() != nil {
		s.Logger.Warn().Err(token.Error()).Msg("cannot subscribe to MQTT topics")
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
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := action()
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		s.Logger.Warn().Err(err).Msg(failure)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}
