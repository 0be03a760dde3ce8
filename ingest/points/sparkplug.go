package points

// A Sparkplug node reports a metric only when it changes, and numbers its messages, not its
// metrics. So a metric's last value holds for as long as no number is skipped, and a lost
// message may have changed any of them.
//
// When a number is skipped, a node or device dies, or we were not listening, each metric
// concerned gets a mark just after the node's last message, by the node's own clock. From
// there to the metric's next reading is a gap. The node is then asked for a rebirth, which
// states every value again.

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"lacuna/ingest/intake"
	"lacuna/internal/catalog"
	"lacuna/internal/sqlerr"
	"lacuna/internal/types"
	"lacuna/sqlplan"
)

const (
	// SparkplugNamespace is the first level of every topic.
	SparkplugNamespace = "spBv1.0"
	// SparkplugSchema holds a stream for each name of a metric.
	SparkplugSchema = "sparkplug"

	deviceTag, nodeTag, groupTag = "device_id", "edge_node_id", "group_id"
	// rebirthPause is the least time between two requests to a node, in microseconds.
	rebirthPause = 5 * types.MicrosPerSecond
	// maxRemembered bounds the nodes, metrics and aliases together.
	maxRemembered    = 2_000_000
	maxTemplateDepth = 16
	maxMetricName    = 1024
)

// Sparkplug follows edge nodes from message to message. Its zero value knows none.
type Sparkplug struct {
	nodes      map[nodeID]*node
	remembered int
}

type nodeID struct{ group, name string }

type node struct {
	nodeID
	// born is whether its birth was seen, and it has not died since. Session is that birth's bdSeq.
	born    bool
	session uint64
	// next is the number that its next message should have, or -1.
	next int
	// heard is the time of its last message, in microseconds.
	heard   int64
	aliases map[uint64]string
	metrics map[metricID]*metric
	// needsBirth is set from any doubt to the next birth. Asked is when that was
	// last requested, and silent whether nothing has come from the node since.
	needsBirth, silent bool
	asked              int64
}

// metricID names a metric. The device is empty for the node's own.
type metricID struct{ device, stream string }

type metric struct {
	datatype uint64
	// last is the time of its newest reading or mark, and value that reading's.
	last  int64
	value field
	// doubted is whether the newest is a mark.
	doubted bool
}

func (s *Sparkplug) remember() error {
	if s.remembered == maxRemembered {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "there are more than %d Sparkplug nodes, metrics and aliases", maxRemembered)
	}
	s.remembered++
	return nil
}

func (s *Sparkplug) node(id nodeID) (*node, error) {
	if s.nodes[id] == nil {
		if err := s.remember(); err != nil {
			return nil, err
		} else if s.nodes == nil {
			s.nodes = map[nodeID]*node{}
		}
		s.nodes[id] = &node{nodeID: id, next: -1, aliases: map[uint64]string{}, metrics: map[metricID]*metric{}}
	}
	return s.nodes[id], nil
}

func (n *node) point(device string, time int64, fields ...field) point {
	return point{time: time, tags: []tag{{deviceTag, device}, {nodeTag, n.name}, {groupTag, n.group}}, fields: fields}
}

// doubt makes unknown the metrics of a device, or all if device is empty.
func (n *node) doubt(b *Batch, device string) {
	for id, m := range n.metrics {
		if device == "" || id.device == device {
			n.doubtMetric(b, id, m, n.heard)
		}
	}
}

func (n *node) doubtMetric(b *Batch, id metricID, m *metric, after int64) {
	if !m.doubted && m.last != 0 {
		m.last, m.doubted = max(m.last, after)+1, true
		b.markLoss(id.stream, n.point(id.device, m.last))
	}
}

// Resume starts again from what is stored, after a time in which messages may have been missed.
// It adds to the batch the doubt that this casts on the metrics of the groups that are followed.
func (s *Sparkplug) Resume(ctx context.Context, b *Batch, engine *sqlplan.Engine, follows func(group string) bool) error {
	if err := engine.Archive().Sync(ctx); err != nil {
		return err
	}
	snapshot := engine.Archive().Snapshot(ctx)
	defer snapshot.Release()
	*s = Sparkplug{}
	for _, stream := range snapshot.Tagged(catalog.InSchema(SparkplugSchema)) {
		if !stream.Origin.MarksLosses {
			continue
		}
		for _, channel := range snapshot.Channels(stream) {
			keyed := func(name string) string {
				if at := slices.Index(stream.Stream.Key, stream.ColumnIndex(name)); at >= 0 {
					return types.Format(stream.Columns[stream.Stream.Key[at]].Type, channel.Key[at], nil)
				}
				return ""
			}
			id := nodeID{keyed(groupTag), keyed(nodeTag)}
			if id.name == "" || !follows(id.group) {
				continue
			}
			newest, err := snapshot.LastReadings(stream, channel.ID, catalog.Forever, 1, []int{stream.Stream.Time})
			if err != nil {
				return err
			}
			if n, err := s.node(id); err == nil && newest.Len > 0 && s.remember() == nil {
				m := &metric{last: stream.FromStored(newest.Cols[0].Ints[0])}
				n.metrics[metricID{keyed(deviceTag), stream.Name}], n.heard, n.needsBirth = m, max(n.heard, m.last), true
			}
		}
	}
	for _, n := range s.nodes {
		n.doubt(b, "")
	}
	return nil
}

// Rebirths returns the commands, by topic, that ask the nodes in doubt to state every value again.
func (s *Sparkplug) Rebirths(now int64) map[string][]byte {
	commands := map[string][]byte{}
	for _, n := range s.nodes {
		if n.needsBirth && !n.silent && now-n.asked >= rebirthPause {
			n.silent, n.asked = true, now
			commands[SparkplugNamespace+"/"+n.group+"/NCMD/"+n.name] = rebirthPayload(now / 1000)
		}
	}
	return commands
}

// Read adds the readings of a message to a batch. A message that cannot be read is a reject.
func (s *Sparkplug) Read(b *Batch, topic string, payload []byte, arrival int64) {
	levels := strings.Split(topic, "/")
	if len(levels) < 4 || levels[1] == "STATE" || levels[2] == "NCMD" || levels[2] == "DCMD" {
		return
	}
	m := sparkplugMessage{Sparkplug: s, batch: b, kind: levels[2], time: arrival}
	if len(levels) > 4 {
		m.device = levels[4]
	}
	var err error
	if !slices.Contains([]string{"NBIRTH", "NDATA", "NDEATH", "DBIRTH", "DDATA", "DDEATH"}, m.kind) ||
		len(levels) > 5 || (m.kind[0] == 'D') != (m.device != "") || levels[1] == "" || levels[3] == "" {
		err = malformed("the topic is not one of Sparkplug B's")
	} else if m.from, err = s.node(nodeID{levels[1], levels[3]}); err == nil {
		if err = cmp.Or(checkText(topic), m.read(payload)); err != nil {
			m.from.doubt(b, "")
			m.from.needsBirth = true
		}
	}
	if err != nil {
		b.unread.Reject(intake.Reject{Reject: sqlplan.Reject{Cause: sqlerr.From(err)}, Source: "mqtt " + topic, Payload: string(payload)})
	}
}

type sparkplugMessage struct {
	*Sparkplug
	batch        *Batch
	from         *node
	kind, device string
	// time is when it was published, in microseconds.
	time int64
}

func (m *sparkplugMessage) read(payload []byte) error {
	n, number := m.from, -1
	var session uint64
	err := eachField(payload, func(f protoField) error {
		switch f.number {
		case payloadSeq:
			number = int(f.scalar % 256)
		case payloadTime:
			var at point
			err := at.setMillis(int64(f.scalar))
			m.time = cmp.Or(at.time, m.time)
			return err
		case payloadMetric:
			sent, err := readSentMetric(f.bytes)
			if sent.name == "bdSeq" {
				session = sent.value.scalar
			}
			return err
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case number < 0 && m.kind != "NDEATH":
		return malformed("the message has no seq")
	case m.kind == "NDEATH":
		// The will of an earlier connection can come after the birth of the next.
		if !n.born || session == n.session {
			n.doubt(m.batch, "")
			m.forgetAliases()
			n.born, n.next, n.needsBirth = false, -1, false
		}
		return nil
	case m.kind == "NBIRTH":
		// A birth starts the counter again, which would hide a loss just before it.
		if !n.born || session != n.session || number != n.next {
			n.doubt(m.batch, "")
		}
		m.forgetAliases()
		n.born, n.session, n.needsBirth = true, session, false
	case number != n.next:
		n.doubt(m.batch, "")
		n.needsBirth = true
	}
	if n.next, n.heard, n.silent = (number+1)%256, m.time, false; m.kind == "DDEATH" {
		n.doubt(m.batch, m.device)
		return nil
	}
	return m.readMetrics(payload, sentMetric{}, 0)
}

func (m *sparkplugMessage) forgetAliases() {
	m.remembered -= len(m.from.aliases)
	clear(m.from.aliases)
}

// readMetrics reads those of a payload, or the members of a template, which has the same field for them.
func (m *sparkplugMessage) readMetrics(message []byte, parent sentMetric, depth int) error {
	if depth > maxTemplateDepth {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "templates are nested more than %d deep", maxTemplateDepth)
	}
	return eachField(message, func(f protoField) error {
		if f.number != payloadMetric {
			return nil
		}
		sent, err := readSentMetric(f.bytes)
		if err != nil {
			return err
		}
		sent.time, sent.historical = cmp.Or(sent.time, parent.time), sent.historical || parent.historical
		if err := m.name(&sent, parent); err != nil {
			m.from.needsBirth = true
			return m.reject(sent, f.bytes, err)
		}
		switch {
		case sent.transient, sent.name == "bdSeq", strings.HasPrefix(sent.name, "Node Control/"), strings.HasPrefix(sent.name, "Device Control/"):
			return nil
		case sent.value.number == metricTemplate:
			isDefinition := false
			err := eachField(sent.value.bytes, func(f protoField) error {
				isDefinition = isDefinition || f.number == templateIsDefinition && f.scalar != 0
				return nil
			})
			if err != nil || isDefinition {
				return err
			}
			return m.readMetrics(sent.value.bytes, sent, depth+1)
		}
		return m.readValue(sent, f.bytes)
	})
}

// name gives a metric its whole name, and notes the alias of a birth.
func (m *sparkplugMessage) name(sent *sentMetric, parent sentMetric) error {
	aliases := m.from.aliases
	if sent.name == "" {
		if !sent.hasAlias || aliases[sent.alias] == "" {
			return malformed("no birth has named the alias %d", sent.alias)
		}
		sent.name = aliases[sent.alias]
		return nil
	}
	if parent.name != "" {
		sent.name = parent.name + "/" + sent.name
	}
	if len(sent.name) > maxMetricName {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the metric's name is longer than %d bytes", maxMetricName)
	} else if err := checkText(sent.name); err != nil || !sent.hasAlias || !strings.HasSuffix(m.kind, "BIRTH") {
		return err
	}
	if aliases[sent.alias] == "" {
		if err := m.remember(); err != nil {
			return err
		}
	}
	aliases[sent.alias] = sent.name
	return nil
}

func (m *sparkplugMessage) reject(sent sentMetric, raw []byte, cause error) error {
	encoded := field{"protobuf", types.Text, types.NewString(base64.StdEncoding.EncodeToString(raw))}
	return m.batch.reject(sent.name, m.from.point(m.device, m.time, encoded), cause)
}

func (m *sparkplugMessage) readValue(sent sentMetric, raw []byte) error {
	id := metricID{m.device, identifier(sent.name)}
	known := m.from.metrics[id]
	if known == nil {
		if err := m.remember(); err != nil {
			return m.reject(sent, raw, err)
		}
		known = &metric{}
		m.from.metrics[id] = known
	}
	known.datatype = cmp.Or(sent.datatype, known.datatype)
	value, err := sent.field(known.datatype)
	p := m.from.point(m.device, m.time, value)
	if sent.time != 0 && err == nil {
		err = p.setMillis(int64(sent.time))
	}
	if err != nil {
		m.from.doubtMetric(m.batch, id, known, min(p.time, m.time)-1)
		return m.reject(sent, raw, err)
	}
	if sent.untrusted && !value.value.IsNull() {
		if err := m.batch.reject(id.stream, p, sqlerr.New(sqlerr.InvalidParameterValue, "the value's Quality is bad or stale")); err != nil {
			return err
		}
		p.fields[0].value, value.value = types.Null, types.Null
	}
	changed := value.of != known.value.of || value.value.IsNull() != known.value.value.IsNull() ||
		!value.value.IsNull() && types.Compare(value.value, known.value.value) != 0
	if !sent.historical && !known.doubted && known.last/1000 == p.time/1000 {
		// Times are in milliseconds, and a metric can change twice in one.
		if p.time = known.last; changed {
			p.time++
		}
	}
	if err := m.batch.add(id.stream, p); err != nil {
		return err
	} else if sent.historical {
		// A node keeps what it can while it is away, so one such value must not end the gap that it lies in.
		if p.time >= known.last {
			known.last, known.doubted, m.from.needsBirth = p.time+1, true, m.from.needsBirth || !known.doubted
		}
		m.batch.markLoss(id.stream, m.from.point(m.device, p.time+1))
		return nil
	}
	if known.doubted && p.time < known.last {
		// It was measured before the doubt began, and is still the value now.
		p.time = max(m.time, known.last+1)
		err = m.batch.add(id.stream, p)
	}
	known.last, known.value, known.doubted = max(known.last, p.time), value, false
	return err
}
