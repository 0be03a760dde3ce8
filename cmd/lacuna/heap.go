package main

// heapFloor is how much a server with a small heap may allocate between
// collections. Without it, one query's short-lived rows start several.
const heapFloor = 64 << 20

// raiseHeapFloor returns a block to keep alive. It is never touched, so it takes no
// real memory, but the collector counts it as live.
func raiseHeapFloor() []byte { return make([]byte, heapFloor) }
