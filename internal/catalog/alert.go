package catalog

import "time"

// HiddenSchema holds the relations that the server keeps for itself. No statement can name or list them.
const HiddenSchema = "pg_lacuna"

// Alert is what an alert declares beyond its Query.
type Alert struct {
	// Zone is the time zone in which it is evaluated.
	Zone string
	// Created is when it was first declared. It judges every reading from then on.
	Created int64
	// Notify lists its receivers.
	Notify []ID
	// For is how long a state must last before it is sent.
	For time.Duration
	// Possible is whether that state is sent.
	Possible bool
	// Labels are added to those of each instance.
	Labels map[string]string
}

// ReceiverKind is the protocol that a receiver speaks, and the option that gives its URL.
type ReceiverKind string

// The kinds of receiver.
const (
	Alertmanager ReceiverKind = "alertmanager"
	Webhook      ReceiverKind = "webhook"
)

// Receiver is where alerts are sent. Its URL, Token and Secret must never be shown or logged.
type Receiver struct {
	ID   ID
	Name string
	Kind ReceiverKind
	URL  string
	// Token is a bearer token, and Secret the key that signs each request. Either may be empty.
	Token, Secret string
}
