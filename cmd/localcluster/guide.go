package main

import (
	"fmt"
	"strings"

	"lacuna/internal/localnats"
)

const guide = `
In psql, on any node:

  CREATE STREAM temps (freezer int, ts timestamptz, temp float8, PRIMARY KEY (freezer, ts)) WITH (period = '10s');
  INSERT INTO temps SELECT f, '2024-01-01 00:00:00Z', -20 FROM generate_series(1, 100) f;
  SELECT node, live, serving, readings FROM lacuna.nodes;
  SELECT count(*) FROM temps;

Then kill a node, and repeat the last two on another while the rest take over:

  kill -9 %d

Data and logs are in %s.
Enter restarts whatever has stopped. Ctrl-C stops the cluster.
`

func printGuide(nodes []*node, nats *localnats.Cluster, dataDir string) {
	fmt.Print("\nThe cluster is ready.\n\n")
	for _, n := range nodes {
		fmt.Println(n.describe())
	}
	for _, s := range nats.Servers {
		fmt.Println(describeNATS(s))
	}
	fmt.Printf(guide, nodes[len(nodes)-1].process.Pid, dataDir)
}

func (n *node) describe() string {
	host, port, _ := strings.Cut(n.address, ":")
	return fmt.Sprintf("  %-6s pid %-7d psql -h %s -p %s   http://%s", n.name, n.process.Pid, host, port, n.httpAddress)
}

func describeNATS(s *localnats.Server) string {
	return fmt.Sprintf("  %-6s pid %-7d nats://%s", s.Name, s.PID(), s.Address)
}
