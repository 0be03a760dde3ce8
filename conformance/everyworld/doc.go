// Package everyworld holds history queries to their promise. It makes small
// archives and random queries, lists the worlds that each archive allows, answers
// the query in each on real PostgreSQL, and checks Lacuna's labels and bounds
// against those answers. It knows Lacuna only through its socket.
//
// Where an unknown has endlessly many values (a float, a time, the size of a gap)
// or there are too many worlds, some are sampled. Each sampled world is still a
// world, so a failure is always real; but precision is measured only on queries
// whose worlds were all listed.
//
//	go test ./conformance/everyworld -v -timeout 0 -queries 100000 -seed 2
package everyworld
