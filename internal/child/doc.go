// Package child ties the processes that tests and tools start to the life of their parent.
package child
