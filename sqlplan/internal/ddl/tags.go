package ddl

import (
	"slices"

	"lacuna/internal/ast"
	"lacuna/internal/catalog"
	"lacuna/internal/types"
	"lacuna/sqlplan/internal/parse"
)

// otherTags is the key column in which a stream that line protocol made keeps the tags that have no column.
const otherTags = "other_tags"

// pinByTags makes a producer that names every tag of such a stream expect the channels that
// have just those tags. It still covers any that come with more.
func (d definer) pinByTags(stream *catalog.Relation, view *catalog.ChannelSet) (err error) {
	key := stream.Stream.Key
	at := slices.Index(key, stream.ColumnIndex(otherTags))
	if view.Pinned != nil || view.Condition == "" || at < 0 || !stream.Columns[key[at]].Type.Is(types.JSONB) {
		return nil
	}
	condition, err := parse.Expression(view.Condition)
	if err != nil {
		return err
	}
	p := pinner{definer: d, stream: stream}
	ast.WalkExpr(condition, func(e ast.Expr) bool {
		if tag, ok := tagOf(e); ok && !slices.Contains(p.tags, tag) {
			p.tags = append(p.tags, tag)
		}
		return true
	})
	keys, err := p.pins(condition)
	if err != nil {
		return err
	}
	for i, named := range keys {
		if named[at].IsNull() {
			named[at] = tagObject(p.tags, named[len(key):])
		}
		if keys[i] = named[:len(key)]; keys[i].incomplete() {
			return nil
		}
	}
	pinned, err := d.satisfying(stream, condition, keys)
	if pinned = d.withoutUnderNamed(stream, pinned, at); len(pinned) > 0 {
		view.Pinned, view.Open = pinned, true
	}
	return err
}

// withoutUnderNamed drops the keys that leave out a tag: those that no channel has, where
// one has the same tags and more. Such a key would be silent for ever.
func (d definer) withoutUnderNamed(stream *catalog.Relation, keys [][]types.Value, at int) [][]types.Value {
	columns := func(key []types.Value, encoded []byte) []byte {
		for i, value := range key {
			if i != at {
				encoded = value.AppendKey(encoded)
			}
		}
		return encoded
	}
	unseen := map[string][]int{}
	for i, key := range keys {
		if _, exists := d.snapshot().Channel(stream, key); !exists {
			name := string(columns(key, nil))
			unseen[name] = append(unseen[name], i)
		}
	}
	if len(unseen) == 0 {
		return keys
	}
	var name []byte
	for _, channel := range d.snapshot().Channels(stream) {
		name = columns(channel.Key, name[:0])
		for _, i := range unseen[string(name)] {
			if keys[i] != nil && hasTags(channel.Key[at].JSON(), keys[i][at].JSON()) {
				keys[i] = nil
			}
		}
	}
	return slices.DeleteFunc(keys, func(key []types.Value) bool { return key == nil })
}

func hasTags(all, some *types.JSONValue) bool {
	return !slices.ContainsFunc(some.Members, func(tag types.JSONMember) bool {
		value := all.Member(tag.Key)
		return value == nil || value.Compare(tag.Value) != 0
	})
}

// tagOf returns the name in other_tags->>'name'.
func tagOf(expr ast.Expr) (string, bool) {
	operator, ok := expr.(*ast.Operator)
	if !ok || operator.Name != "->>" {
		return "", false
	}
	ref, isColumn := operator.Left.(*ast.ColumnRef)
	name, isLiteral := operator.Right.(*ast.Literal)
	if !isColumn || !isLiteral || ref.Star || ref.Parts[0] != otherTags {
		return "", false
	}
	return name.Text, true
}

func tagObject(names []string, values []types.Value) types.Value {
	var members []types.JSONMember
	for i, value := range values {
		if !value.IsNull() {
			members = append(members, types.JSONMember{Key: names[i], Value: types.NewJSONString(value.Str())})
		}
	}
	return types.NewObject(types.NewJSONObject(members))
}
