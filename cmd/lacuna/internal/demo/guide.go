package demo

import (
	_ "embed"
	"fmt"
	"io"
	"net"
)

//go:embed guide.txt
var guide string

// PrintGuide says where the web page is, how to connect to address, and what to ask.
func PrintGuide(w io.Writer, address *net.TCPAddr, pageURL string) {
	fmt.Fprintf(w, guide, pageURL, address.IP, address.Port)
}
