package labeljson

import (
	"slices"
	"strconv"

	"lacuna/archive"
	"lacuna/internal/types"
	"lacuna/nullsem"
	"lacuna/sqlplan/internal/streamview"
)

// streamFields are the members of an element's "channel" and "measures".
type streamFields struct{ key, measures []field }

// Stats returns channel_stats. A channel's rows share all of its element but the value of
// first_missing, whose key is the longest and so the last. The first element is not even copied.
func (p *Printer) Stats(blame nullsem.Blame) (types.Value, error) {
	if len(blame) == 0 {
		return types.Null, nil
	}
	causes, form := blame.WorstFirst(), 0
	leader, _ := causes[0].Channel.(*streamview.Channel)
	for i, cause := range causes {
		c, _ := cause.Channel.(*streamview.Channel)
		if err := p.print(c); err != nil {
			return types.Null, err
		} else if form == 0 && slices.ContainsFunc(causes[:i], func(earlier nullsem.Cause) bool { return mixes(c, earlier) }) {
			form = 1
		}
	}
	head, text := leader.Printed.Forms[form], p.text[:0]
	for i, cause := range causes {
		c, _ := cause.Channel.(*streamview.Channel)
		if i > 0 {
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

// print keeps a channel's element in two forms. The second gives each float a fraction, for a list that would else mix them with whole numbers.
func (p *Printer) print(c *streamview.Channel) error {
	if c.Printed.Forms[0] != "" {
		return nil
	}
	status, err := c.Status()
	if err != nil {
		return err
	}
	p.floats, p.wholeEnds = 0, p.wholeEnds[:0]
	p.text = p.appendChannel(append(p.text[:0], '['), c, status)
	c.Printed.Forms[0] = string(p.text)
	for _, end := range slices.Backward(p.wholeEnds) {
		p.text, c.Printed.Whole = slices.Insert(p.text, end.at, '.', '0'), c.Printed.Whole|1<<min(end.float, 63)
	}
	c.Printed.Forms[1] = string(p.text)
	return nil
}

// wholeEnd is where a float that is a whole number ends in an element's text, and which of its floats it is.
type wholeEnd struct{ at, float int }

// float notes that text ends in a float, or in null in its place.
func (p *Printer) float(text []byte) []byte {
	if endsInWhole(text) {
		p.wholeEnds = append(p.wholeEnds, wholeEnd{len(text), p.floats})
	}
	p.floats++
	return text
}

// appendChannel appends a channel's element, up to the value of first_missing.
func (p *Printer) appendChannel(text []byte, c *streamview.Channel, status archive.ChannelStatus) []byte {
	fields := p.fieldsOf(c.View)
	text = p.float(appendPeriod(append(text, `{"period": `...), c, status))
	text = types.AppendJSONString(append(text, `, "stream": `...), c.View.Relation.Name)
	text = append(text, `, "channel": {`...)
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

func (p *Printer) fieldsOf(v *streamview.View) streamFields {
	if _, known := p.streams[v]; !known {
		of := func(columns []int) []field {
			return fieldsOf(len(columns), func(i int) (string, types.Type) {
				return v.Relation.Columns[columns[i]].Name, v.Relation.Columns[columns[i]].Type
			})
		}
		fields := streamFields{key: of(v.Stream.Key)}
		if !v.NoMeasures {
			fields.measures = of(v.Measures)
		}
		p.streams[v] = fields
	}
	return p.streams[v]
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
