// Goroutines that compute, allocate and wait in a system call, until the program is killed.
package main

import (
	"fmt"
	"os"
)

var kept [1024][]*int

//go:noinline
func leaf(value uint64) uint64 {
	for i := 0; i < 100000; i++ {
		value = value*value + 1
	}
	return value
}

//go:noinline
func middle(value uint64) uint64 { return leaf(value) + 1 }

func compute() {
	for value := uint64(3); ; {
		value = middle(value)
	}
}

func allocate() {
	for i := 0; ; i++ {
		kept[i%len(kept)] = make([]*int, 200)
	}
}

//go:noinline
func awaitInput() {
	os.Stdin.Read(make([]byte, 1))
}

func main() {
	go compute()
	go allocate()
	fmt.Println("ready")
	awaitInput()
}
