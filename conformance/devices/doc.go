// Package devices holds history queries to their promise against the truth. It simulates
// devices, keeps every reading that they took or were due to take, and gives Lacuna those
// that got through, with true declarations or with none. The oracle is the plain query over
// the true history. Nothing here models how Lacuna finds gaps.
//
// Two files hold all that is not asked of Lacuna: knowable.go keeps out what no server can
// know, and truth.go leaves out what docs/promise.md excuses.
//
//	go test ./conformance/devices -run OneServer -v -timeout 0 -queries 200000 -seed 2
package devices
