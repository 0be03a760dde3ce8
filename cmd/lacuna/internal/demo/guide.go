package demo

import (
	_ "embed"
	"fmt"
	"io"
	"net"
)

//go:embed guide.txt
var guide string

// PrintGuide says how to connect to address, and what to ask.
func PrintGuide(w io.Writer, address *net.TCPAddr) { fmt.Fprintf(w, guide, address.IP, address.Port) }
