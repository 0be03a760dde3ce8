package threeval

import (
	"strconv"

	"lacuna/archive"
	"lacuna/internal/types"
)

// description returns the start of a channel_stats that begins with this channel: a bracket,
// and its element up to the value of first_missing, whose key is the longest and so the last.
func (c *watchedChannel) description() (string, error) {
	if c.described == "" {
		if c.count(); c.err != nil {
			return "", c.err
		}
		status, err := c.view.shared.snapshot.Status(c.view.relation, c.ID, c.view.to)
		if err != nil {
			return "", err
		}
		c.view.text = c.appendDescription(append(c.view.text[:0], '['), status)
		c.described = string(c.view.text)
	}
	return c.described, nil
}

// appendFirstMissing ends the element.
func (c *watchedChannel) appendFirstMissing(text []byte, firstMissing int64) []byte {
	v := c.view
	first := types.NewInt(firstMissing)
	if c.unserved != nil {
		first = types.Null
	}
	return append(v.shared.appendJSON(text, v.relation.Columns[v.stream.Time].Type, first), '}')
}

func (c *watchedChannel) appendDescription(text []byte, status archive.ChannelStatus) []byte {
	v := c.view
	if v.keyNames == nil {
		v.keyNames, v.measureNames = v.namesOf(v.stream.Key), v.namesOf(v.Measures)
	}
	text = c.appendPeriod(append(text, `{"period": `...), status)
	text = types.AppendJSONString(append(text, `, "stream": `...), v.relation.Name)
	text = append(text, `, "channel": {`...)
	for _, name := range v.keyNames {
		text = v.shared.appendJSON(append(appendComma(text), name.text...), v.relation.Columns[v.stream.Key[name.at]].Type, c.Key[name.at])
	}
	if c.unserved == nil && c.expected.IsExact() {
		share := c.Coverage()
		if share < 1 {
			// A channel with a gap never rounds up to 1.
			share = min(share, 0.9999)
		}
		text = appendRounded(append(text, `}, "coverage": `...), share, 4)
		text = strconv.AppendInt(append(text, `, "expected": `...), c.expected.Min, 10)
	} else {
		text = append(text, `}, "coverage": null, "expected": null`...)
	}
	text = append(text, `, "measures": {`...)
	for _, name := range v.measureNames {
		text = v.appendMeasure(append(appendComma(text), name.text...), v.Measures[name.at], c.summary.Columns[name.at])
	}
	if c.unserved == nil {
		text = strconv.AppendInt(append(text, `}, "received": `...), c.summary.Received, 10)
		text = append(append(append(text, `, "schedule": "`...), status.Schedule...), '"')
	} else {
		text = types.AppendJSONString(append(text, `}, "received": null, "schedule": null, "unavailable": `...), c.unserved.Message)
	}
	return append(text, `, "first_missing": `...)
}

func (v *streamView) namesOf(columns []int) []jsonKey {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = v.relation.Columns[column].Name
	}
	return jsonKeys(names)
}

func (c *watchedChannel) appendPeriod(text []byte, status archive.ChannelStatus) []byte {
	switch {
	case status.Period > 0:
		return appendRounded(text, status.Period.Seconds(), 6)
	case c.summary.Received > 1:
		return appendRounded(text, float64(c.summary.Last-c.summary.First)/1e6/float64(c.summary.Received+c.between-1), 6)
	}
	return append(text, "null"...)
}

func (v *streamView) appendMeasure(text []byte, column int, summary archive.Summary) []byte {
	t := v.relation.Columns[column].Type
	if text = append(text, `{"avg": `...); summary.Count > 0 && t.IsNumber() {
		text = appendSignificant(text, summary.Sum/float64(summary.Count))
	} else {
		text = append(text, "null"...)
	}
	text = v.shared.appendJSON(append(text, `, "max": `...), t, summary.Max)
	return append(v.shared.appendJSON(append(text, `, "min": `...), t, summary.Min), '}')
}
