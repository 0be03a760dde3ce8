package mqtt

import (
	"fmt"
	"testing"
)

func TestTopicsFillColumns(t *testing.T) {
	for _, c := range []struct{ route, topic, want string }{
		{"s=a/{x}/+/{y}", "a/1/z/", "a/+/+/+ [{x 1} {y }] true"},
		{"s=a/{x}", "a/1/2", "a/+ [{x 1}] false"},
		{"s=a/{x}/b", "a/1", "a/+/b [] false"},
		{"s={x}/#", "1", "+/# [{x 1}] true"},
		{"s=/a", "/b", "/a [] false"},
	} {
		route, err := ParseRoute(c.route)
		parts, matches := route.match(c.topic)
		if got := fmt.Sprint(route.filter(), " ", parts, " ", matches); err != nil || got != c.want {
			t.Errorf("%s on %s: got %s (%v), want %s", c.route, c.topic, got, err, c.want)
		}
	}
	for _, text := range []string{"a/b", "=a", "s=a/#/b", "s=dev-{id}", "s={a}/{a}", "s={}", "s={a}{b}", "s=a+"} {
		if _, err := ParseRoute(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}
