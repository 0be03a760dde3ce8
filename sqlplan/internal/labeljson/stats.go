package labeljson

import (
	"slices"
	"strconv"

	"lacuna/archive"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/streamview"
)

// streamFields is what the elements of a view's channels have in common.
type streamFields struct {
	view *streamview.View
	// name is the text from "stream" to the start of "channel".
	name string
	// key and measures are the members of "channel" and "measures".
	key, measures []field
}

// The forms of an element. The second gives each float a fraction, for a list that would else mix them with whole numbers.
const (
	shortest = iota
	withFractions
)

// Stats returns channel_stats. A channel's rows share all of its element but the value of
// first_missing, whose key is the longest and so the last. The first element is not even copied.
func (p *Printer) Stats(blame nullsem.Blame) (types.Value, error) {
	if len(blame) == 0 {
		return types.Null, nil
	}
	p.causes = blame.WorstFirst(p.causes)
	form := shortest
	for i, cause := range p.causes {
		c, _ := cause.Channel.(*streamview.Channel)
		if err := p.print(c, shortest); err != nil {
			return types.Null, err
		} else if form == shortest && slices.ContainsFunc(p.causes[:i], func(earlier nullsem.Cause) bool { return mixes(c, earlier) }) {
			form = withFractions
		}
	}
	for i := 0; form != shortest && i < len(p.causes); i++ {
		c, _ := p.causes[i].Channel.(*streamview.Channel)
		if err := p.print(c, form); err != nil {
			return types.Null, err
		}
	}
	head, text := "", p.text[:0]
	for i, cause := range p.causes {
		c, _ := cause.Channel.(*streamview.Channel)
		if i == 0 {
			head = c.Printed.Forms[form]
		} else {
			text = append(append(text, ", "...), c.Printed.Forms[form][len("["):]...)
		}
		first := types.NewInt(cause.FirstMissing)
		if c.Unserved != nil || cause.FirstMissing == nullsem.NoneMissing {
			first = types.Null
		}
		text = append(p.appendJSON(text, c.View.Relation.Columns[c.View.Stream.Time].Type, first), '}')
	}
	return p.jsonb(head, append(text, ']')), nil
}

// mixes reports whether two elements share a field that is whole in only one. Those of two streams share only the first two floats.
func mixes(c *streamview.Channel, cause nullsem.Cause) bool {
	other, _ := cause.Channel.(*streamview.Channel)
	differ := c.Printed.Whole ^ other.Printed.Whole
	return differ&0b11 != 0 || differ != 0 && c.View.Relation.ID == other.View.Relation.ID
}

// print makes sure that a channel keeps its element in a form.
func (p *Printer) print(c *streamview.Channel, form int) error {
	if c.Printed.Forms[form] != "" {
		return nil
	}
	status, err := c.Status()
	if err != nil {
		return err
	}
	p.form, p.floats, p.whole = form, 0, 0
	p.text = p.appendChannel(append(p.text[:0], '['), c, status)
	c.Printed.Forms[form], c.Printed.Whole = p.kept.Keep(p.text), p.whole
	return nil
}

// float is told that text ends in a float, or in null in its place.
func (p *Printer) float(text []byte) []byte {
	if endsInWhole(text) {
		if p.whole |= 1 << min(p.floats, 63); p.form == withFractions {
			text = append(text, ".0"...)
		}
	}
	p.floats++
	return text
}

// appendChannel appends a channel's element, up to the value of first_missing.
func (p *Printer) appendChannel(text []byte, c *streamview.Channel, status archive.ChannelStatus) []byte {
	fields := p.fieldsOf(c.View)
	text = append(p.float(appendPeriod(append(text, `{"period": `...), c, status)), fields.name...)
	for _, f := range fields.key {
		text = p.appendJSON(append(appendComma(text), f.key...), f.of, c.Key[f.at])
	}
	if c.Unserved == nil && c.Expected.IsExact() {
		share := c.Coverage()
		if share < 1 {
			// A channel with a gap never rounds up to 1.
			share = min(share, 0.9999)
		}
		text = p.float(appendRounded(append(text, `}, "coverage": `...), share, 4))
		text = strconv.AppendInt(append(text, `, "expected": `...), c.Expected.Min, 10)
	} else {
		text = append(p.float(append(text, `}, "coverage": null`...)), `, "expected": null`...)
	}
	text = append(text, `, "measures": {`...)
	for _, f := range fields.measures {
		text = p.appendMeasure(append(appendComma(text), f.key...), f.of, c.Summary.Columns[f.at])
	}
	if c.Unserved == nil {
		text = strconv.AppendInt(append(text, `}, "received": `...), c.Summary.Received, 10)
		text = append(append(append(text, `, "schedule": "`...), status.Schedule...), '"')
	} else {
		text = types.AppendJSONString(append(text, `}, "received": null, "schedule": null, "unavailable": `...), c.Unserved.Message)
	}
	if c.Unwatched {
		text = append(text, `, "unwatched": true`...)
	}
	return append(text, `, "first_missing": `...)
}

func (p *Printer) fieldsOf(v *streamview.View) *streamFields {
	for i := range p.streams {
		if p.streams[i].view == v {
			return &p.streams[i]
		}
	}
	of := func(columns []int) []field {
		return fieldsOf(len(columns), func(i int) (string, types.Type) {
			return v.Relation.Columns[columns[i]].Name, v.Relation.Columns[columns[i]].Type
		})
	}
	fields := streamFields{view: v, name: `, "stream": ` + string(types.AppendJSONString(nil, v.Relation.Name)) + `, "channel": {`, key: of(v.Stream.Key)}
	if !v.NoMeasures {
		fields.measures = of(v.Measures)
	}
	p.streams = append(p.streams, fields)
	return &p.streams[len(p.streams)-1]
}

func appendPeriod(text []byte, c *streamview.Channel, status archive.ChannelStatus) []byte {
	switch {
	case status.Period > 0:
		return appendRounded(text, status.Period.Seconds(), 6)
	case c.Summary.Received > 1 && c.Member == nil:
		return appendRounded(text, float64(c.Summary.Last-c.Summary.First)/1e6/float64(c.Summary.Received+c.Between-1), 6)
	}
	return append(text, "null"...)
}

func (p *Printer) appendMeasure(text []byte, t types.Type, summary archive.Summary) []byte {
	if text = append(text, `{"avg": `...); summary.Count > 0 && t.IsNumber() {
		text = appendSignificant(text, summary.Sum/float64(summary.Count))
	} else {
		text = append(text, "null"...)
	}
	value := func(text []byte, v types.Value) []byte {
		if text = p.appendJSON(text, t, v); hasFractions(t) {
			return p.float(text)
		}
		return text
	}
	text = value(append(p.float(text), `, "max": `...), summary.Max)
	return append(value(append(text, `, "min": `...), summary.Min), '}')
}
